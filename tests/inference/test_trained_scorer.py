"""Prediction and rejection with a speaker identification model that uses spectral features."""

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr

import slidcli
from tests.helpers import read_demo_clip, run_predict, write_audio
from tests.inference.support import HELD_OUT_ROWS, create_speaker_project

pytestmark = pytest.mark.slow

EXCLUDED_SPEAKER = "carlo"
IN_SET_ROWS = HELD_OUT_ROWS[HELD_OUT_ROWS["speaker"] != EXCLUDED_SPEAKER]
CLIP_PATH = HELD_OUT_ROWS["path"][0]


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    project = create_speaker_project(tmp_path_factory.mktemp("speakers"))
    result = project.run_command(
        "train", corpus__where={"speaker": {"not": EXCLUDED_SPEAKER}}, select__method="hs_nmr"
    )
    return result["models"]["lda"]


@pytest.fixture(scope="module")
def model(model_path):
    return slidcli.load_model(model_path)


@pytest.fixture(scope="module")
def in_set_predictions(model_path):
    return pd.DataFrame(run_predict("--model", model_path, *IN_SET_ROWS["path"]))


def test_accuracy_on_held_out_clips(in_set_predictions):
    assert (in_set_predictions["label"] == IN_SET_ROWS["speaker"].tolist()).mean() > 0.8


def test_predictions_are_calibrated(in_set_predictions):
    assert in_set_predictions["calibrated"].all()


@pytest.fixture(scope="module", params=HELD_OUT_ROWS.index[::6], ids=HELD_OUT_ROWS["speaker"].get)
def pitch_shifted_prediction(request, model):
    samples, _ = soundfile.read(HELD_OUT_ROWS["path"][request.param])
    shifted_samples = soxr.resample(samples, 8000, 4500)
    return model.predict(np.tile(shifted_samples, 2), 8000)


def test_pitch_shifted_speech_is_rejected_as_out_of_set(pitch_shifted_prediction):
    assert pitch_shifted_prediction.label is None
    assert pitch_shifted_prediction.reason_code == "unfamiliar"
    assert "low similarity to every label" in pitch_shifted_prediction.reason


def test_out_of_set_rejection_retains_probabilities(model, pitch_shifted_prediction):
    assert list(pitch_shifted_prediction.probabilities) == model.labels


@pytest.fixture(scope="module")
def non_speech_predictions(model_path, tmp_path_factory):
    """The prediction for each file of a directory that has no usable speech, by file stem."""
    directory = tmp_path_factory.mktemp("non_speech")
    waveforms = {
        "noise": 0.1 * np.random.default_rng(0).standard_normal(24_000),
        "short": read_demo_clip()[4000:5600],
        "silent": np.zeros(24_000),
        "tone": 0.3 * np.sin(np.arange(24_000) / 3),
    }
    for stem, samples in waveforms.items():
        write_audio(directory / f"{stem}.wav", samples)
    (directory / "web page.wav").write_text("<html>")
    predictions = run_predict("--model", model_path, directory)
    return dict(zip([*waveforms, "web page"], predictions, strict=True))


@pytest.mark.parametrize(
    ("stem", "expected_reason"),
    [
        pytest.param("noise", "noise", id="noise"),
        pytest.param("short", "short", id="too_short"),
        pytest.param("silent", "silent", id="silence"),
        pytest.param("tone", "tone", id="tone"),
        pytest.param("web page", "not audio", id="html"),
    ],
)
def test_non_speech_is_rejected_with_reason(non_speech_predictions, stem, expected_reason):
    prediction = non_speech_predictions[stem]
    assert prediction["label"] is None
    assert prediction["probability"] is None
    assert expected_reason in prediction["reason"]


def test_predict_returns_speaker_label_for_path(model):
    assert model.predict(CLIP_PATH).label == "allison"


def test_probabilities_sum_to_one(model):
    assert sum(model.predict(CLIP_PATH).probabilities.values()) == pytest.approx(1)


@pytest.mark.parametrize(
    "convert_samples",
    [
        pytest.param(lambda samples: samples, id="int16"),
        pytest.param(lambda samples: samples / 32768, id="float"),
        pytest.param(lambda samples: np.column_stack([samples] * 2), id="channels_last"),
        pytest.param(lambda samples: np.stack([samples] * 2), id="channels_first"),
    ],
)
def test_array_prediction_equals_file_prediction(model, convert_samples):
    samples, sample_rate = soundfile.read(CLIP_PATH, dtype="int16")
    assert model.predict(convert_samples(samples), sample_rate) == model.predict(CLIP_PATH)


def test_empty_array_is_rejected_as_too_short(model):
    assert "too short" in model.predict(np.zeros(0), 8000).reason


def test_array_without_sample_rate_raises_value_error(model):
    samples, _ = soundfile.read(CLIP_PATH, dtype="int16")
    with pytest.raises(ValueError, match="sample rate"):
        model.predict(samples)


def read_speaker_turn(first_index):
    """Return 16 held-out clips of the speaker whose first clip is at `first_index`."""
    return np.concatenate([read_demo_clip(first_index + offset) for offset in range(20, 36)])


@pytest.fixture(scope="module")
def first_turn():
    return read_speaker_turn(0)


@pytest.fixture(scope="module")
def two_speaker_path(first_turn, tmp_path_factory):
    """A turn of "allison", 10 s of silence, and two turns of "june"."""
    second_turn = read_speaker_turn(96)
    samples = np.concatenate([first_turn, np.zeros(80_000), second_turn, second_turn])
    return write_audio(tmp_path_factory.mktemp("two_speakers") / "long.wav", samples)


@pytest.fixture(scope="module")
def timeline(model_path, two_speaker_path):
    return pd.DataFrame(run_predict("--model", model_path, "--timeline", two_speaker_path))


def test_timeline_accepts_majority_of_windows(timeline):
    assert timeline["label"].notna().mean() > 0.6


def test_timeline_is_sorted_by_start_time(timeline):
    assert timeline["start"].is_monotonic_increasing


def test_timeline_labels_match_speaker_turns(timeline, first_turn):
    accepted_windows = timeline.dropna(subset="label")
    boundary_seconds = len(first_turn) / 8000 + 5
    expected_labels = np.where(accepted_windows["end"] < boundary_seconds, "allison", "june")
    assert accepted_windows["label"].tolist() == expected_labels.tolist()


def test_long_recording_is_assigned_majority_label(model_path, two_speaker_path):
    [prediction] = run_predict("--model", model_path, two_speaker_path)
    assert prediction["label"] == "june"
