"""The folds, budgets, caching and conclusion of `slid compare` on one corpus."""

from pathlib import Path

import pandas as pd
import pytest

from tests.helpers import create_table_project, read_csv

RENDERS_FIGURES = True

pytestmark = pytest.mark.slow

METHODS = ["hs_nmr", "random", "all"]
REPEAT_COUNT = 2
FOLD_COUNT = 3
BUDGET = 60


def compare_methods(project, methods):
    compare = {"vary": {"select.method": methods}, "repeats": REPEAT_COUNT}
    return project.run_command("compare", compare=compare)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return create_table_project(tmp_path_factory.mktemp("table"))


@pytest.fixture(scope="module")
def comparison(project):
    return compare_methods(project, METHODS)


@pytest.fixture(scope="module")
def fold_rows(comparison):
    return read_csv(comparison["table"])


@pytest.fixture(scope="module")
def extended_comparison(project, fold_rows):
    """The comparison with one more method, after that of `fold_rows` has filled the cache."""
    return compare_methods(project, [*METHODS, "bgwo"])


@pytest.fixture(scope="module")
def shrinkage_comparison(project):
    compare = {"vary": {"classifiers.lda.shrinkage": [0.3, 0.31]}, "repeats": 1}
    return project.run_command("compare", compare=compare, select__method="all")


@pytest.fixture(scope="module")
def significant_conclusion(project):
    variants = {
        "all_features": {"select.method": "all"},
        "one_feature": {"select.method": "anova", "select.keep": 1},
    }
    return project.run_command("compare", compare={"variants": variants, "repeats": 1})["verdict"]


def test_table_has_one_row_per_fold_of_each_repeat(fold_rows):
    assert len(fold_rows) == len(METHODS) * REPEAT_COUNT * FOLD_COUNT


def test_variants_have_equal_fold_sizes(fold_rows):
    assert fold_rows.groupby("fold")["clips"].nunique().max() == 1


def test_searches_have_equal_budgets(fold_rows):
    evaluation_counts = fold_rows.groupby("select.method")["evaluations"].max().to_dict()
    assert evaluation_counts == {"all": 1, "hs_nmr": BUDGET, "random": BUDGET}


def test_repeats_have_different_fitness(fold_rows):
    hs_nmr_rows = fold_rows[fold_rows["variant"] == "hs_nmr"]
    assert hs_nmr_rows.groupby("fold")["fitness"].nunique().max() == REPEAT_COUNT


@pytest.mark.parametrize("baseline_name", ["all features", "a random mask of its size"])
def test_conclusion_reports_baseline_difference(comparison, baseline_name):
    assert f"against {baseline_name}" in comparison["verdict"]


def test_only_added_variant_is_evaluated(extended_comparison):
    assert extended_comparison["evaluations"] == REPEAT_COUNT * FOLD_COUNT * BUDGET


def test_added_variant_preserves_existing_rows(fold_rows, extended_comparison):
    extended_rows = read_csv(extended_comparison["table"])
    pd.testing.assert_frame_equal(extended_rows[: len(fold_rows)], fold_rows)


def test_conclusion_names_best_variant(significant_conclusion):
    assert significant_conclusion.startswith("all_features ranks first")


def test_large_difference_is_significant(significant_conclusion):
    assert "significantly better than every other system" in significant_conclusion


def test_small_difference_is_not_significant(shrinkage_comparison):
    conclusion = shrinkage_comparison["verdict"]
    assert conclusion.startswith("No difference between the systems is significant")


def test_numeric_sweep_writes_figure(shrinkage_comparison):
    figure_directory = Path(shrinkage_comparison["report"]).parent / "figures"
    assert (figure_directory / "sweep_classifiers_lda_shrinkage.pdf").exists()


def test_variants_with_different_folds_are_unpaired(project):
    compare = {"vary": {"split.folds": [2, 4]}, "repeats": 1}
    result = project.run_command("compare", compare=compare, select__method="all")
    assert "unpaired" in result["verdict"]
