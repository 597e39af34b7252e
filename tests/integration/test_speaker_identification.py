"""Evaluation of a tuned classifier with the speaker as the target."""

import pytest

from tests.helpers import create_speech_project, read_report_table

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    tuning = {"method": "goa", "space": {"C": {"log": [0.1, 100]}}, "budget": 12, "folds": 1}
    return create_speech_project(tmp_path_factory.mktemp("speech")).run_command(
        "evaluate",
        corpus__target="speaker",
        features="mfcc_lpc",
        classifiers=[{"kind": "svm", "tune": tuning}],
    )


def test_speaker_target_is_split_by_recording(result):
    assert result["protocol"] == "new recordings (split by recording)"


def test_speaker_accuracy_exceeds_80_percent(result):
    assert result["accuracy"] > 0.8


def test_tuning_evaluation_count_equals_budget(result):
    assert read_report_table(result, "tuning")["evaluations"].tolist() == [12] * 4
