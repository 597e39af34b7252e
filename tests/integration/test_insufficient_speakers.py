"""Corpora with unknown speakers, or with only one or two speakers per label."""

import pandas as pd
import pytest

from tests.helpers import (
    create_table_project,
    make_speaker_confounded_table,
    make_synthetic_table,
    read_csv,
)


def make_table_with_unknown_speakers():
    """Return a table in which only the first row has a speaker."""
    rows = make_synthetic_table()
    rows.loc[1:, "speaker"] = ""
    return rows


@pytest.fixture(scope="module", params=["one_speaker_per_label", "unknown_speakers"])
def unsplittable_project(request, tmp_path_factory):
    rows = make_table_with_unknown_speakers()
    if request.param == "one_speaker_per_label":
        rows["speaker"] = rows["label"]
    return create_table_project(tmp_path_factory.mktemp("table"), rows)


@pytest.fixture(scope="module")
def unknown_speaker_project(tmp_path_factory):
    return create_table_project(
        tmp_path_factory.mktemp("table"), make_table_with_unknown_speakers()
    )


@pytest.fixture(scope="module")
def recording_split_result(unknown_speaker_project):
    return unknown_speaker_project.run_command("evaluate", split__by="recording")


@pytest.fixture(scope="module")
def two_speaker_project(tmp_path_factory):
    rows = make_speaker_confounded_table(speakers_per_label=2)
    return create_table_project(tmp_path_factory.mktemp("table"), rows)


@pytest.fixture(scope="module")
def two_speaker_evaluation(two_speaker_project):
    return two_speaker_project.run_command("evaluate", split={}, select__method="all")


@pytest.fixture(scope="module")
def two_speaker_comparison(two_speaker_project):
    compare = {"vary": {"classifiers": ["lda", "nb"]}}
    return two_speaker_project.run_command("compare", split={}, compare=compare)


def test_extract_does_not_require_speaker_split(unsplittable_project):
    assert unsplittable_project.run_command("extract")["clips"] == 240


@pytest.mark.parametrize("suggestion", ["split.by: recording", "Set test to"])
def test_split_error_suggests_alternative(unsplittable_project, suggestion):
    assert suggestion in unsplittable_project.get_cli_error("train")


@pytest.mark.slow
class TestRecordingSplit:
    def test_protocol_is_labelled_speaker_confounded(self, recording_split_result):
        assert "speaker-confounded" in recording_split_result["protocol"]

    def test_seen_speaker_accuracy_is_omitted(self, recording_split_result):
        assert recording_split_result["accuracy_heard_voices"] is None

    def test_evaluation_is_uncalibrated(self, recording_split_result):
        assert not recording_split_result["calibrated"]

    def test_trained_model_is_uncalibrated(self, unknown_speaker_project):
        assert not unknown_speaker_project.run_command("train", split__by="recording")["calibrated"]


@pytest.mark.slow
class TestTwoSpeakersPerLabel:
    def test_folds_are_balanced(self, two_speaker_evaluation):
        predictions = read_csv(two_speaker_evaluation["predictions"])
        clip_counts = pd.crosstab(predictions["fold"], predictions["label"])
        assert clip_counts.to_numpy().tolist() == [[10] * 3] * 2

    def test_confidence_interval_is_omitted(self, two_speaker_evaluation):
        assert two_speaker_evaluation["interval"] is None

    def test_note_explains_omitted_confidence_interval(self, two_speaker_evaluation):
        assert "There is no confidence interval" in " ".join(two_speaker_evaluation["notes"])

    def test_comparison_has_no_significant_pairs(self, two_speaker_comparison):
        assert two_speaker_comparison["separated"] == []

    def test_comparison_reports_no_conclusion(self, two_speaker_comparison):
        assert two_speaker_comparison["verdict"].startswith("No conclusion")
