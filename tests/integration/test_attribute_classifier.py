"""Evaluation of the classifier that predicts binary attributes and decodes them to labels."""

import pytest

from tests.helpers import create_table_project, read_report_table

SETTINGS = {
    "classifiers": [{"kind": "attributes", "table": "attributes.csv", "classifier": "lda"}],
    "evaluate__heard_voices": False,
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    project = create_table_project(tmp_path_factory.mktemp("table"))
    (project.directory / "attributes.csv").write_text(
        "label,note,first,second,constant\na,x,1,0,1\nb,y,0,1,1\nc,z,0,0,1\n"
    )
    return project.run_command("evaluate", **SETTINGS)


@pytest.mark.slow
def test_each_attribute_has_a_separate_search(result):
    # Each of 2 attributes has a search for each of 3 folds and for the final model.
    assert result["evaluations"] == 2 * 4 * 60


@pytest.mark.slow
def test_decoded_label_accuracy_exceeds_70_percent(result):
    assert result["accuracy"] > 0.7


@pytest.mark.slow
def test_only_non_constant_binary_columns_are_attributes(result):
    assert read_report_table(result, "attributes")["attribute"].tolist() == ["first", "second"]


@pytest.mark.slow
def test_attribute_accuracy_exceeds_majority_baseline(result):
    attributes = read_report_table(result, "attributes")
    assert (attributes["accuracy %"] > attributes["majority baseline %"]).all()


def test_label_missing_from_attribute_table_is_rejected(table_project):
    (table_project.directory / "attributes.csv").write_text("label,first\na,1\nb,0\n")
    assert "no row for these labels: c" in table_project.get_cli_error("select", **SETTINGS)
