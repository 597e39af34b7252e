"""Non-parametric tests on a (blocks, methods) table of scores, where higher is better."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from slidcli.scoring.intervals import SIGNIFICANCE_LEVEL

MAX_EXACT_WILCOXON_PAIRS = 20
# Scores are rounded to this precision, so that floating-point error does not break ties.
TIE_DECIMALS = 12


@dataclass(frozen=True)
class FriedmanResult:
    """The result of a Friedman test.

    Attributes:
        mean_ranks: The mean rank of each method, where 1 is best.
        chi_squared: The Friedman statistic, corrected for ties.
        p_value: The p-value of `chi_squared`.
        iman_davenport_statistic: The F statistic of Iman and Davenport.
        iman_davenport_p_value: The p-value of the F statistic.
        critical_difference: The minimum significant difference in mean rank, by Nemenyi's test.
    """

    mean_ranks: np.ndarray
    chi_squared: float
    p_value: float
    iman_davenport_statistic: float
    iman_davenport_p_value: float
    critical_difference: float


def run_friedman_test(scores: np.ndarray) -> FriedmanResult:
    """Test whether the methods in `scores`, of shape (blocks, methods), have equal mean ranks.

    Raises:
        ValueError: If a score is not finite, or there are fewer than 2 blocks or methods.
    """
    # Imported lazily: it takes a second, and a run with one system needs no test.
    from scipy import stats

    if not np.isfinite(scores).all() or min(scores.shape) < 2:
        raise ValueError(
            "the Friedman test requires a complete table of finite scores, with at least 2 blocks "
            f"and 2 methods; scores has shape {scores.shape}"
        )
    block_count, method_count = scores.shape
    ranks = stats.rankdata(-scores.round(TIE_DECIMALS), axis=1)
    squared_rank_sum = (ranks.sum(axis=0) ** 2).sum()
    rank_term = 12 * squared_rank_sum / (block_count * method_count * (method_count + 1))
    uncorrected_chi_squared = rank_term - 3 * block_count * (method_count + 1)
    tie_sizes = np.concatenate([np.unique(row, return_counts=True)[1] for row in ranks])
    tie_term = (tie_sizes**3 - tie_sizes).sum()
    tie_correction = 1 - tie_term / (block_count * method_count * (method_count**2 - 1))
    chi_squared = uncorrected_chi_squared / tie_correction if tie_correction else 0.0

    f_denominator = block_count * (method_count - 1) - chi_squared
    f_numerator = (block_count - 1) * chi_squared
    f_statistic = f_numerator / f_denominator if f_denominator > 1e-9 else np.inf
    f_p_value = stats.f.sf(f_statistic, method_count - 1, (method_count - 1) * (block_count - 1))

    range_quantile = stats.studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, method_count, np.inf)
    rank_standard_error = np.sqrt(method_count * (method_count + 1) / (6 * block_count))
    return FriedmanResult(
        mean_ranks=ranks.mean(axis=0),
        chi_squared=float(chi_squared),
        p_value=float(stats.chi2.sf(chi_squared, method_count - 1)),
        iman_davenport_statistic=float(f_statistic),
        iman_davenport_p_value=float(f_p_value),
        critical_difference=float(range_quantile / np.sqrt(2) * rank_standard_error),
    )


def run_wilcoxon_test(differences: np.ndarray) -> tuple[float, float]:
    """Return the Wilcoxon signed-rank statistic of `differences`, and its two-sided p-value.

    The p-value is exact, also with ties, for up to `MAX_EXACT_WILCOXON_PAIRS` non-zero differences.
    """
    differences = _drop_zero_differences(differences)
    if len(differences) > MAX_EXACT_WILCOXON_PAIRS:
        from scipy import stats

        result = stats.wilcoxon(differences, method="asymptotic")
        return float(result.statistic), float(result.pvalue)
    # Tied ranks can be half-integers, so doubling makes every rank an integer.
    doubled_ranks = (2 * _rank_magnitudes(differences)).astype(int)
    positive_rank_sum = doubled_ranks[differences > 0].sum()
    negative_rank_sum = doubled_ranks[differences < 0].sum()
    doubled_statistic = min(positive_rank_sum, negative_rank_sum)
    null_pmf = np.ones(1)
    for rank in doubled_ranks:
        null_pmf = (np.pad(null_pmf, (0, rank)) + np.pad(null_pmf, (rank, 0))) / 2
    p_value = min(1.0, float(2 * null_pmf[: doubled_statistic + 1].sum()))
    return doubled_statistic / 2, p_value


def compute_signed_rank_sum(differences: np.ndarray) -> float:
    """Sum the signed ranks of `differences`. The sign gives the direction of the Wilcoxon test."""
    differences = _drop_zero_differences(differences)
    return float(_rank_magnitudes(differences) @ np.sign(differences))


def _drop_zero_differences(differences: np.ndarray) -> np.ndarray:
    """Round `differences` to `TIE_DECIMALS`, and return the non-zero values."""
    differences = differences.round(TIE_DECIMALS)
    return differences[differences != 0]


def _rank_magnitudes(differences: np.ndarray) -> np.ndarray:
    return pd.Series(np.abs(differences)).rank().to_numpy()


def apply_holm_correction(p_values: np.ndarray) -> np.ndarray:
    """Return the Holm-adjusted `p_values`, in their original order."""
    sorted_indices = np.argsort(p_values, kind="stable")
    multipliers = np.arange(len(p_values), 0, -1)
    adjusted_p_values = np.empty(len(p_values))
    adjusted_p_values[sorted_indices] = np.maximum.accumulate(
        p_values[sorted_indices] * multipliers
    )
    return np.minimum(adjusted_p_values, 1)


def compute_min_block_count(comparison_count: int) -> int:
    """Return the minimum block count at which a Wilcoxon test can reach `SIGNIFICANCE_LEVEL`.

    The p-value is Holm-adjusted for `comparison_count` comparisons.
    """
    return int(np.ceil(1 + np.log2(comparison_count / SIGNIFICANCE_LEVEL)))
