"""The result of `slid evaluate` with default settings on a feature table, and its reuse."""

import numpy as np
import pytest

from tests.helpers import create_table_project, read_csv

pytestmark = pytest.mark.slow


def read_modification_times(project):
    return {path: path.stat().st_mtime_ns for path in project.runs_directory.rglob("*.npz")}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return create_table_project(tmp_path_factory.mktemp("table"))


@pytest.fixture(scope="module")
def result(project):
    return project.run_command("evaluate")


@pytest.fixture(scope="module")
def predictions(result):
    return read_csv(result["predictions"])


@pytest.fixture(scope="module")
def rerun(project, result):
    """The result of a second run, and the archives' modification times before and after it."""
    times_before = read_modification_times(project)
    rerun_result = project.run_command("evaluate")
    times_after = read_modification_times(project)
    return {"result": rerun_result, "times_before": times_before, "times_after": times_after}


def test_default_protocol_splits_by_speaker(result):
    assert result["protocol"] == "new voices (split by speaker)"


def test_seen_speaker_protocol_has_only_seen_speakers(result):
    assert result["heard_share"] == 1


def test_accuracy_matches_predictions(result, predictions):
    is_correct = predictions["label"] == predictions["predicted"]
    assert result["accuracy"] == pytest.approx(is_correct.mean())


def test_accuracy_exceeds_75_percent(result):
    assert result["accuracy"] > 0.75


def test_probabilities_are_calibrated(result):
    assert result["calibrated"]


def test_predictions_have_one_row_per_clip(predictions):
    assert len(predictions) == 240


def test_each_speaker_is_in_one_fold(predictions):
    assert predictions.groupby("speaker")["fold"].nunique().max() == 1


def test_probabilities_sum_to_one(predictions):
    assert np.allclose(predictions[["p:a", "p:b", "p:c"]].sum(axis=1), 1)


def test_evaluation_count_is_budget_times_search_count(result):
    # Two protocols have three folds each, and the final model has one more search.
    assert result["evaluations"] == 7 * 60


def test_rerun_returns_cached_result(result, rerun):
    assert rerun["result"] == result | {"evaluations": 0, "extracted": 0}


def test_rerun_does_not_rewrite_archives(rerun):
    assert rerun["times_after"] == rerun["times_before"]


@pytest.mark.usefixtures("result")
def test_training_another_classifier_reuses_cached_mask(project):
    assert project.run_command("train", classifiers=["lda", "nb"])["evaluations"] == 0
