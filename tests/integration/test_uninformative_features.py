"""Accuracy and confidence on features that are independent of the label."""

import pytest

from tests.helpers import (
    create_table_project,
    make_speaker_confounded_table,
    make_synthetic_table,
    read_csv,
    read_report_table,
    write_table,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def noise_result(tmp_path_factory):
    """The result of a search on noise features, under the main and the as-published protocol."""
    rows = make_synthetic_table(row_count=120, feature_count=60, informative_count=0)
    project = create_table_project(tmp_path_factory.mktemp("table"), rows)
    protocols = {"heard_voices": False, "as_published": True}
    return project.run_command(
        "evaluate", select={"method": "hs_nmr", "budget": 400}, evaluate=protocols
    )


@pytest.fixture(scope="module")
def speaker_confounded_result(tmp_path_factory):
    rows = make_speaker_confounded_table(speakers_per_label=15, feature_count=80)
    project = create_table_project(tmp_path_factory.mktemp("table"), rows)
    return project.run_command("evaluate", select__method="all", evaluate__heard_voices=False)


def test_main_protocol_accuracy_is_at_chance(noise_result):
    assert abs(noise_result["accuracy"] - 1 / 3) < 0.12


def test_as_published_protocol_inflates_accuracy(noise_result):
    assert noise_result["accuracy_as_published"] - noise_result["accuracy"] > 0.12


def test_as_published_column_is_labelled_leaky(noise_result):
    assert "as published (leaky) %" in read_report_table(noise_result, "headline")


def test_as_published_classifier_is_not_trained_on_test_rows(table_project):
    write_table(table_project, make_synthetic_table(informative_count=0))
    # A 1-nearest-neighbour classifier has an accuracy of 1 on its training rows.
    result = table_project.run_command(
        "evaluate",
        evaluate={"as_published": True},
        classifiers=[{"kind": "knn", "neighbours": 1}],
        select__method="all",
    )
    assert result["accuracy_as_published"] < 0.5


def test_model_on_speaker_features_is_calibrated(speaker_confounded_result):
    assert speaker_confounded_result["calibrated"]


def test_model_on_speaker_features_has_low_confidence(speaker_confounded_result):
    probabilities = read_csv(speaker_confounded_result["predictions"]).filter(like="p:")
    assert probabilities.max(axis=1).mean() < 0.6
