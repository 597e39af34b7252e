"""The confidence interval of an evaluation without errors."""

import pytest

from tests.helpers import create_table_project, make_synthetic_table

RENDERS_FIGURES = True

pytestmark = pytest.mark.slow

SPEAKER_COUNT = 24


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    rows = make_synthetic_table()
    for feature_index, label in enumerate("abc"):
        rows[f"x{feature_index}"] += 50 * (rows["label"] == label)
    project = create_table_project(tmp_path_factory.mktemp("table"), rows)
    return project.run_command("evaluate", select__method="all")


def test_separable_classes_have_accuracy_of_one(result):
    assert result["accuracy"] == 1


def test_interval_has_clopper_pearson_lower_bound(result):
    assert result["interval"] == pytest.approx([0.025 ** (1 / SPEAKER_COUNT), 1])
