"""Rejection of audio that has less bandwidth than the training audio."""

import pytest
import soundfile
import soxr
from scipy.signal import butter, sosfilt

import slidcli
from slidcli.audio.front_end import FrontEnd
from slidcli.audio.quality import measure_quality
from slidcli.inference.rejection import AudioLimits
from tests.helpers import (
    MODEL_V2_PATH,
    read_demo_clip,
    read_demo_rows,
    synthesise_wideband,
    write_audio,
)
from tests.inference.support import (
    FRENCH_SPEECH,
    SAMPLE_RATE,
    SHORT_FRENCH_SPEECH,
    create_speaker_project,
)


@pytest.fixture(scope="module")
def wideband_rows(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wideband_audio")
    rows = read_demo_rows(8)
    wideband_paths = []
    for index, path in enumerate(rows["path"]):
        samples = synthesise_wideband(soundfile.read(path)[0]) / 2
        wideband_paths.append(str(write_audio(directory / f"{index}.wav", samples, SAMPLE_RATE)))
    return rows.assign(path=wideband_paths)


@pytest.fixture(scope="module")
def wideband_model(wideband_rows, tmp_path_factory):
    project = create_speaker_project(tmp_path_factory.mktemp("wideband_model"), wideband_rows)
    return slidcli.load_model(project.run_command("train")["models"]["lda"])


@pytest.mark.slow
def test_wideband_model_accepts_wideband_audio(wideband_model, wideband_rows):
    assert wideband_model.predict(wideband_rows["path"][0]).label == "allison"


@pytest.mark.slow
@pytest.mark.parametrize("sample_rate", [8000, 44_100], ids=["native", "upsampled"])
def test_wideband_model_rejects_narrowband_audio(wideband_model, sample_rate):
    samples = soxr.resample(read_demo_clip(), 8000, sample_rate)
    assert "less bandwidth" in wideband_model.predict(samples, sample_rate).reason


@pytest.mark.parametrize(
    ("filter_order", "expected_code"), [(3, None), (20, "bandwidth")], ids=["gradual", "steep"]
)
def test_low_pass_speech_is_rejected_only_for_steep_rolloff(filter_order, expected_code):
    max_rolloff_db = 25
    limits = AudioLimits(
        front_end=FrontEnd(),
        min_seconds=0,
        max_unsegmented_seconds=30,
        window_seconds=5,
        max_rolloffs_db=[max_rolloff_db] * 3,
    )
    low_pass_filter = butter(filter_order, 1400, fs=SAMPLE_RATE, output="sos")
    samples = sosfilt(low_pass_filter, synthesise_wideband(SHORT_FRENCH_SPEECH[::2]))
    segment = next(FrontEnd().segment_audio([(samples, SAMPLE_RATE)]))
    quality = measure_quality(segment, SAMPLE_RATE)
    assert quality["band_edges"][:3].max() > max_rolloff_db
    assert limits.get_rejection_code(quality) == expected_code


@pytest.fixture(scope="module")
def undersampled_diarization():
    """The diarization of 16 kHz speech by a model that requires 32 kHz."""
    model = slidcli.load_model(MODEL_V2_PATH)
    model._audio_limits = model._audio_limits.model_copy(update={"min_sample_rate": 32_000})
    return model.diarize(FRENCH_SPEECH, SAMPLE_RATE)


@pytest.mark.network
def test_diarize_labels_undersampled_speech_unknown(undersampled_diarization):
    assert set(undersampled_diarization.shares) == {"unknown"}


@pytest.mark.network
def test_diarize_reports_bandwidth_mismatch(undersampled_diarization):
    assert "some speech has less bandwidth" in undersampled_diarization.note
