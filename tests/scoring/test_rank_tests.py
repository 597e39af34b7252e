"""The Friedman, Nemenyi and Wilcoxon tests, on a published table and on edge cases."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from slidcli.scoring import rank_tests
from tests.helpers import REPOSITORY_ROOT


@pytest.fixture(scope="module")
def published_accuracies():
    """The accuracies in Guha et al. (2020), with one row per corpus and one column per method."""
    rows = pd.read_csv(REPOSITORY_ROOT / "reproduce/published/guha_rivals.csv")
    return rows.pivot(index="corpus", columns="method", values="accuracy_pct")


@pytest.fixture(scope="module")
def friedman_result(published_accuracies):
    return rank_tests.run_friedman_test(published_accuracies.to_numpy())


@pytest.fixture(scope="module")
def wilcoxon_p_values(published_accuracies):
    """The p-value of HS-NMR against each other method."""
    p_values = []
    for method in published_accuracies.columns.drop("HS-NMR"):
        differences = published_accuracies["HS-NMR"] - published_accuracies[method]
        p_values.append(rank_tests.run_wilcoxon_test(differences.to_numpy())[1])
    return np.array(p_values)


def test_mean_ranks_match_reference(published_accuracies, friedman_result):
    mean_ranks = pd.Series(friedman_result.mean_ranks, published_accuracies.columns)
    expected_ranks = {"HS-NMR": 1, "BKHA": 2.3333, "BMFO": 3.1667, "BALO": 4.6667, "BBA": 14.1667}
    assert mean_ranks[list(expected_ranks)].to_dict() == pytest.approx(expected_ranks, abs=1e-4)


@pytest.mark.parametrize(
    ("field_name", "expected_value", "tolerance"),
    [
        ("chi_squared", 29.3023, 1e-4),
        ("p_value", 0.0147, 1e-4),
        ("iman_davenport_statistic", 3.7333, 1e-4),
        ("iman_davenport_p_value", 0.00104, 1e-5),
        ("critical_difference", 13.3181, 1e-4),
    ],
)
def test_friedman_statistic_matches_reference(
    friedman_result, field_name, expected_value, tolerance
):
    assert getattr(friedman_result, field_name) == pytest.approx(expected_value, abs=tolerance)


def test_published_rank_range_is_below_critical_difference(friedman_result):
    assert np.ptp(friedman_result.mean_ranks) < friedman_result.critical_difference


def test_wilcoxon_p_value_of_three_positive_differences_is_one_quarter(wilcoxon_p_values):
    assert set(wilcoxon_p_values) == {0.25}


def test_holm_correction_caps_p_values_at_one(wilcoxon_p_values):
    assert set(rank_tests.apply_holm_correction(wilcoxon_p_values)) == {1}


def test_holm_correction_matches_reference():
    adjusted_p_values = rank_tests.apply_holm_correction(np.array([0.01, 0.04, 0.03]))
    assert adjusted_p_values == pytest.approx([0.03, 0.06, 0.06])


def test_friedman_p_value_of_equal_scores_is_one():
    assert rank_tests.run_friedman_test(np.ones((3, 4))).p_value == 1


def test_iman_davenport_statistic_of_identical_rankings_is_infinite():
    result = rank_tests.run_friedman_test(np.tile(np.arange(4.0), (3, 1)))
    assert result.iman_davenport_statistic == np.inf


def test_friedman_test_rejects_missing_score():
    with pytest.raises(ValueError, match="complete table"):
        rank_tests.run_friedman_test(np.array([[1, np.nan], [1, 2]]))


def test_exact_wilcoxon_result_matches_reference():
    assert rank_tests.run_wilcoxon_test(np.array([1, 2, 3, 4, 5, -6, 7, 8])) == (6, 0.109375)


def test_wilcoxon_p_value_with_ties_matches_scipy():
    differences = np.array([1, 1, -1, 2, 2, 3, 0, 4])
    _, p_value = rank_tests.run_wilcoxon_test(differences)
    assert p_value == pytest.approx(stats.wilcoxon(differences).pvalue)


def test_wilcoxon_p_value_of_zero_differences_is_one():
    _, p_value = rank_tests.run_wilcoxon_test(np.zeros(5))
    assert p_value == 1


@pytest.mark.parametrize(("comparison_count", "expected_block_count"), [(1, 6), (15, 10)])
def test_min_block_count_matches_reference(comparison_count, expected_block_count):
    assert rank_tests.compute_min_block_count(comparison_count) == expected_block_count


def test_signed_rank_sum_weights_signs_by_rank():
    assert rank_tests.compute_signed_rank_sum(np.array([1, 2, 3, 0, -4, -5])) == 6 - 9
