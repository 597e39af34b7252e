"""Training and evaluation on segments of several durations."""

import numpy as np
import pytest

from tests.helpers import create_speech_project, read_csv, read_report_table

RENDERS_FIGURES = True

pytestmark = pytest.mark.slow

SETTINGS = {
    "audio__durations": [1, 0.5, 30],
    "split__by": "recording",
    "features": "mfcc_lpc",
    "select": {"method": {"kind": "dnfs", "trees": 5}, "keep": 20},
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return create_speech_project(tmp_path_factory.mktemp("speech"))


@pytest.fixture(scope="module")
def result(project):
    return project.run_command("evaluate", **SETTINGS)


@pytest.fixture(scope="module")
def mixed_duration_result(project, result):
    """The result of training on all durations together, after `result` has filled the cache."""
    return project.run_command("evaluate", audio__train_on="mixed", **SETTINGS)


def test_segments_of_a_recording_share_one_fold(result):
    predictions = read_csv(result["predictions"])
    assert predictions.groupby("recording")["fold"].nunique().max() == 1


def test_segment_bounds_match_duration(result):
    predictions = read_csv(result["predictions"])
    assert np.allclose(predictions["end"] - predictions["start"], predictions["duration"])


def test_matrix_rows_are_training_durations(result):
    assert read_report_table(result, "durations")["trained on"].tolist() == ["1s", "0.5s"] * 2


def test_matrix_columns_are_test_durations(result):
    assert list(read_report_table(result, "durations"))[3:] == ["1s %", "0.5s %"]


def test_note_reports_duration_that_exceeds_clip_length(result):
    assert "Too few clips are long enough to train on 30 s (audio.durations)." in result["notes"]


def test_recording_level_table_counts_every_recording(result):
    assert read_report_table(result, "by_recording")["recordings"].tolist() == [48] * 4


def test_train_saves_one_model_per_duration(project):
    assert list(project.run_command("train", **SETTINGS)["models"]) == ["lda", "lda@0.5s"]


def test_mixed_training_reuses_cached_features(mixed_duration_result):
    assert mixed_duration_result["extracted"] == 0


def test_mixed_training_has_one_training_condition(mixed_duration_result):
    assert set(read_report_table(mixed_duration_result, "durations")["trained on"]) == {"mixed"}
