"""Detection of multiple languages in one recording by `diarize` and `predict`."""

import json
from itertools import cycle
from types import SimpleNamespace

import numpy as np
import pytest

import slidcli
from slidcli.inference.scorer import SegmentScores
from slidcli.inference.zero_shot_scorer import ZERO_SHOT_AUDIO_LIMITS
from tests.helpers import invoke_cli, run_predict, synthesise_melody, write_audio
from tests.inference.support import (
    FRENCH_SPEECH,
    SAMPLE_RATE,
    TINY_CHECKPOINT_ARGUMENTS,
    concatenate_demo_clips,
    load_zero_shot_model,
)

pytestmark = [pytest.mark.network, pytest.mark.slow]

LABELS = "es,fr,it"
MODEL_ARGUMENTS = (*TINY_CHECKPOINT_ARGUMENTS, "--labels", LABELS)
ITALIAN_SPEECH = concatenate_demo_clips(200, 4)
SECOND_FRENCH_TURN = concatenate_demo_clips(110, 4)
REGIONS = [FRENCH_SPEECH, ITALIAN_SPEECH, synthesise_melody(5), SECOND_FRENCH_TURN]
REGION_END_SECONDS = np.cumsum([len(region) for region in REGIONS]) / SAMPLE_RATE


@pytest.fixture(scope="module")
def bilingual_path(tmp_path_factory):
    audio_path = tmp_path_factory.mktemp("bilingual") / "bilingual.wav"
    return write_audio(audio_path, np.concatenate(REGIONS), SAMPLE_RATE)


@pytest.fixture(scope="module")
def diarize_result(bilingual_path):
    return invoke_cli("diarize", bilingual_path, *MODEL_ARGUMENTS, "--json")


@pytest.fixture(scope="module")
def segment_rows(diarize_result):
    return [json.loads(line) for line in diarize_result.stdout.splitlines()]


def test_diarize_json_has_documented_fields(segment_rows):
    assert list(segment_rows[0]) == ["path", "start", "end", "label", "probability"]


def test_diarize_labels_each_turn(segment_rows):
    assert [row["label"] for row in segment_rows] == ["fr", "it", "fr"]


def test_segment_ends_match_turn_boundaries(segment_rows):
    expected_ends = REGION_END_SECONDS[[0, 1, 3]]
    assert [row["end"] for row in segment_rows] == pytest.approx(expected_ends, abs=1)


def test_diarize_excludes_music(segment_rows):
    assert segment_rows[2]["start"] == pytest.approx(REGION_END_SECONDS[2], abs=0.7)


def test_diarize_prints_language_percentage_to_stderr(diarize_result):
    assert "fr French 6" in diarize_result.stderr  # from 60% to 69%


def test_python_api_matches_cli_segments(bilingual_path, segment_rows):
    segments = load_zero_shot_model(labels=[LABELS]).diarize(bilingual_path)
    assert [{"path": str(bilingual_path), **vars(segment)} for segment in segments] == segment_rows


@pytest.fixture(scope="module")
def bilingual_prediction(bilingual_path):
    [prediction] = run_predict(*MODEL_ARGUMENTS, bilingual_path)
    return prediction


def test_predict_estimates_language_fractions(bilingual_prediction):
    assert bilingual_prediction["shares"] == pytest.approx({"fr": 2 / 3, "it": 1 / 3}, abs=0.15)


def test_predict_adds_note_for_multiple_languages(bilingual_prediction):
    assert "more than one language (fr" in bilingual_prediction["note"]


def test_monolingual_recording_is_not_reported_as_multilingual(tmp_path):
    samples = np.concatenate([FRENCH_SPEECH, SECOND_FRENCH_TURN])
    audio_path = write_audio(tmp_path / "monolingual.wav", samples, SAMPLE_RATE)
    [prediction] = run_predict(*MODEL_ARGUMENTS, audio_path)
    assert prediction["label"] == "fr"
    assert prediction["shares"] == {}
    assert prediction["note"] is None


def test_second_language_is_detected_in_unsegmented_recording():
    model = load_zero_shot_model(labels=[LABELS])
    model._audio_limits = model._audio_limits.model_copy(update={"max_unsegmented_seconds": 30})
    prediction = model.predict(np.concatenate([FRENCH_SPEECH, ITALIAN_SPEECH]), SAMPLE_RATE)
    assert 15 < prediction.end < 30
    assert set(prediction.shares) == {"fr", "it"}


def test_turns_shorter_than_window_are_detected():
    turns = [
        concatenate_demo_clips(first_index + offset, 2)
        for offset in (0, 2, 4, 6)
        for first_index in (144, 0)
    ]
    model = load_zero_shot_model(labels=["es", "fr"])
    assert set(model.predict(np.concatenate(turns), SAMPLE_RATE).shares) == {"es", "fr"}


def test_subwindows_are_restricted_to_candidate_labels():
    subwindow_probabilities = cycle([[0.98, 0.01, 0.01], [0.001, 0.001, 0.998]])
    stub_scorer = SimpleNamespace(
        name="stub",
        labels=["hi", "ur", "pt"],
        language_names={},
        is_calibrated=False,
        audio_limits=ZERO_SHOT_AUDIO_LIMITS,
        restrict_early_exits=lambda labels: stub_scorer,
        score_segment=lambda *_: SegmentScores(np.log([0.8, 0.19, 0.01])),
        score_window=lambda *_: SegmentScores(np.log(next(subwindow_probabilities))),
    )
    samples = concatenate_demo_clips(100, 12)
    assert slidcli.Identifier(stub_scorer).predict(samples, SAMPLE_RATE).shares == {}
