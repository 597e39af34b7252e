"""Confidence intervals for scores on unseen speakers.

The sampling unit is the speaker, because the clips of one speaker are correlated.
`make bench-intervals` measures the coverage of the intervals.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

SIGNIFICANCE_LEVEL = 0.05
MIN_INTERVAL_SPEAKERS = 8
# In cross-validation, each speaker is also in the training set of the other folds. The errors of
# similar speakers are then correlated, which can double the variance of independent speakers.
SHARED_TRAINING_VARIANCE_FACTOR = 2.0
_MIN_VARIANCE = 1e-18

ConfidenceInterval = tuple[float, float]


@dataclass(frozen=True)
class ScoreEstimate:
    """A score, and error terms whose sum of squares estimates its variance.

    The terms of two systems are paired by their index labels.

    Attributes:
        mean: The score.
        speaker_weights: The weight of each speaker in `mean`. They sum to 1.
        speaker_errors: The error term of each speaker.
        fit_errors: The error term of each fold or repeat. The randomness of a search affects all
            speakers that its model scores.
        fit_degrees_of_freedom: The degrees of freedom of `fit_errors`.
        corpus_estimates: The estimate of each corpus, if `mean` is an average over several.
    """

    mean: float
    speaker_weights: pd.Series
    speaker_errors: pd.Series
    fit_errors: pd.Series
    fit_degrees_of_freedom: int
    corpus_estimates: tuple["ScoreEstimate", ...] = ()

    @property
    def effective_speaker_count(self) -> float:
        """Kish's effective sample size of `speaker_weights`."""
        return float(1 / (self.speaker_weights.to_numpy() ** 2).sum())

    @property
    def has_interval(self) -> bool:
        """Whether there are enough speakers for a confidence interval."""
        speaker_count = len(self.speaker_weights)
        return speaker_count >= MIN_INTERVAL_SPEAKERS and self.effective_speaker_count >= 2


def estimate_score(
    is_correct: np.ndarray, clip_weights: np.ndarray, speakers: np.ndarray, fold_indices: np.ndarray
) -> ScoreEstimate:
    """Estimate the weighted accuracy and its cluster-robust error terms.

    Args:
        is_correct: Whether each prediction is correct, of shape (repeats, clips).
        clip_weights: The unnormalised weight of each clip.
        speakers: The speaker of each clip.
        fold_indices: The test fold of each clip.
    """
    clip_weights = clip_weights / clip_weights.sum()
    repeat_scores = is_correct @ clip_weights
    mean = float(repeat_scores.mean())
    clip_residuals = is_correct.mean(axis=0) - mean
    speaker_weights, speaker_errors = _compute_group_errors(clip_residuals, clip_weights, speakers)
    has_multiple_folds = np.ptp(fold_indices) > 0
    if has_multiple_folds:
        speaker_errors = speaker_errors * SHARED_TRAINING_VARIANCE_FACTOR**0.5
        _, fit_errors = _compute_group_errors(clip_residuals, clip_weights, fold_indices)
    else:
        repeat_count = len(is_correct)
        repeat_weights = np.full(repeat_count, 1 / repeat_count)
        _, fit_errors = _compute_group_errors(
            repeat_scores - mean, repeat_weights, np.arange(repeat_count)
        )
    return ScoreEstimate(mean, speaker_weights, speaker_errors, fit_errors, len(fit_errors) - 1)


def _compute_group_errors(
    residuals: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> tuple[pd.Series, pd.Series]:
    """Return each group's total weight, and its weighted residual sum corrected for leverage."""
    group_codes, group_names = pd.factorize(groups)
    group_weights = np.bincount(group_codes, weights)
    residual_sums = np.bincount(group_codes, weights * residuals)
    group_errors = residual_sums / np.sqrt(np.maximum(1 - group_weights, 1e-9))
    index = pd.Index(group_names)
    return pd.Series(group_weights, index), pd.Series(group_errors, index)


def average_estimates(estimates: Sequence[ScoreEstimate]) -> ScoreEstimate:
    """Average the `estimates` of several corpora. A speaker in several corpora is one cluster."""
    corpus_count = len(estimates)
    if corpus_count == 1:
        return estimates[0]

    def average_by_speaker(corpus_terms: Iterable[pd.Series]) -> pd.Series:
        return pd.concat(corpus_terms).groupby(level=0, sort=False).sum() / corpus_count

    fit_errors_by_corpus = {index: estimate.fit_errors for index, estimate in enumerate(estimates)}
    return ScoreEstimate(
        mean=float(np.mean([estimate.mean for estimate in estimates])),
        speaker_weights=average_by_speaker(estimate.speaker_weights for estimate in estimates),
        speaker_errors=average_by_speaker(estimate.speaker_errors for estimate in estimates),
        fit_errors=pd.concat(fit_errors_by_corpus) / corpus_count,
        fit_degrees_of_freedom=sum(estimate.fit_degrees_of_freedom for estimate in estimates),
        corpus_estimates=tuple(estimates),
    )


def compute_accuracy_interval(estimate: ScoreEstimate) -> ConfidenceInterval | None:
    """Return the 95% interval of `estimate`, or None if it has too few speakers.

    This generalises the Clopper-Pearson interval to speakers with fractional accuracy. The lower
    bound adds a pseudo-speaker with accuracy 0 and the upper bound one with accuracy 1, so the
    width is positive even at 100%.
    """
    if not estimate.has_interval:
        return None
    lower_bound = _compute_accuracy_bound(estimate, 0, SIGNIFICANCE_LEVEL / 2)
    upper_bound = _compute_accuracy_bound(estimate, 1, 1 - SIGNIFICANCE_LEVEL / 2)
    return lower_bound, upper_bound


def compute_accuracy_p_value(estimate: ScoreEstimate, chance_accuracy: float) -> float:
    """Return the one-sided p-value of the hypothesis that the score is at most `chance_accuracy`.

    It inverts the lower bound of `compute_accuracy_interval`, and is NaN with too few speakers.
    """
    if not estimate.has_interval:
        return np.nan
    beta_parameters = _fit_beta_distribution(estimate, 0)
    return float(special.betainc(*beta_parameters, chance_accuracy)) if beta_parameters else 1.0


def _compute_accuracy_bound(
    estimate: ScoreEstimate, pseudo_speaker_accuracy: int, quantile_level: float
) -> float:
    """Return a quantile of the distribution from `_fit_beta_distribution`."""
    beta_parameters = _fit_beta_distribution(estimate, pseudo_speaker_accuracy)
    if beta_parameters is None:
        return float(pseudo_speaker_accuracy)
    return float(special.betaincinv(*beta_parameters, quantile_level))


def _fit_beta_distribution(
    estimate: ScoreEstimate, pseudo_speaker_accuracy: int
) -> tuple[float, float] | None:
    """Add a pseudo-speaker to `estimate`, and return the parameters of the moment-matched beta.

    The result is None if every speaker has `pseudo_speaker_accuracy`.
    """
    speaker_count = estimate.effective_speaker_count
    mean = (speaker_count * estimate.mean + pseudo_speaker_accuracy) / (speaker_count + 1)
    speaker_variance = float((estimate.speaker_errors**2).sum())
    pseudo_speaker_residual = estimate.mean - pseudo_speaker_accuracy
    sum_of_squares = speaker_count * (speaker_count - 1) * speaker_variance
    sum_of_squares += speaker_count / (speaker_count + 1) * pseudo_speaker_residual**2
    variance = sum_of_squares / ((speaker_count + 1) * (speaker_count + 2))
    if variance < _MIN_VARIANCE:
        return None
    concentration = max(mean * (1 - mean) / variance - 1, 1.0)
    return mean * concentration, (1 - mean) * concentration


class _PairwiseErrors(NamedTuple):
    """The sampling error of score differences, in arrays of shape (systems, systems).

    Attributes:
        standard_errors: The standard errors. NaN where a system has too few speakers.
        degrees_of_freedom: Those of each difference's t distribution.
        min_margins: The weight of one speaker. Systems that agree on every test speaker may still
            differ on the next, so no margin of error is smaller.
    """

    standard_errors: np.ndarray
    degrees_of_freedom: np.ndarray
    min_margins: np.ndarray


def compute_pairwise_margins(
    estimates: Sequence[ScoreEstimate], comparison_count: int
) -> np.ndarray:
    """Return the margin of error of the score difference of each pair of systems.

    Args:
        estimates: The estimate of each system.
        comparison_count: The Bonferroni factor. This many intervals have simultaneous 95%
            coverage, so the pairs may be selected among them after seeing the scores.

    Returns:
        Interval half-widths, of shape (systems, systems). NaN where a system has too few speakers.
    """
    errors = _compute_pairwise_errors(estimates)
    quantile_level = 1 - SIGNIFICANCE_LEVEL / 2 / comparison_count
    critical_values = special.stdtrit(errors.degrees_of_freedom, quantile_level)
    return np.maximum(critical_values * errors.standard_errors, errors.min_margins)


def compute_pairwise_p_values(estimates: Sequence[ScoreEstimate]) -> np.ndarray:
    """Return the one-sided p-value of the hypothesis that system i scores no more than system j.

    It inverts `compute_pairwise_margins`. The shape is (systems, systems), and the value is NaN
    where a system has too few speakers.
    """
    errors = _compute_pairwise_errors(estimates)
    scores = np.array([estimate.mean for estimate in estimates])
    differences = np.subtract.outer(scores, scores)
    p_values = special.stdtr(errors.degrees_of_freedom, -differences / errors.standard_errors)
    return np.maximum(p_values, differences <= errors.min_margins)


def _compute_pairwise_errors(estimates: Sequence[ScoreEstimate]) -> _PairwiseErrors:
    speaker_variances = _compute_difference_variances(
        [estimate.speaker_errors for estimate in estimates]
    )
    fit_variances = _compute_difference_variances([estimate.fit_errors for estimate in estimates])
    variances = np.maximum(np.maximum(speaker_variances, fit_variances), _MIN_VARIANCE)

    speaker_counts = _compute_pairwise_speaker_counts(estimates)
    speaker_dof = np.maximum(speaker_counts - 1, 1)
    if estimates[0].corpus_estimates:
        speaker_dof = np.minimum(speaker_dof, _compute_satterthwaite_dof(estimates))
    fit_dof = _compute_pairwise_minima(
        [max(1, estimate.fit_degrees_of_freedom) for estimate in estimates]
    )
    # Variance in excess of the speaker variance is estimated from only a few folds, which reduces
    # the degrees of freedom (dof).
    fit_weights = np.where(
        fit_variances > speaker_variances, 1 - (speaker_variances / variances) ** 2, 0
    )
    combined_dof = 1 / ((1 - fit_weights) / speaker_dof + fit_weights / fit_dof)

    has_interval = np.array([estimate.has_interval for estimate in estimates])
    standard_errors = np.where(np.outer(has_interval, has_interval), np.sqrt(variances), np.nan)
    return _PairwiseErrors(standard_errors, combined_dof, 1 / speaker_counts)


def _compute_satterthwaite_dof(estimates: Sequence[ScoreEstimate]) -> np.ndarray:
    """Return Satterthwaite's degrees of freedom over corpora, of shape (systems, systems).

    A small corpus contributes high variance with few degrees of freedom. Its variance can be
    underestimated by chance, so the result is the minimum for the measured variances and for
    variances inversely proportional to the speaker counts.
    """
    speaker_counts_by_corpus = []
    variances_by_corpus = []
    for system_estimates in zip(*(estimate.corpus_estimates for estimate in estimates)):
        speaker_errors = [estimate.speaker_errors for estimate in system_estimates]
        speaker_counts_by_corpus.append(_compute_pairwise_speaker_counts(system_estimates))
        variances_by_corpus.append(_compute_difference_variances(speaker_errors))
    speaker_counts = np.array(speaker_counts_by_corpus)
    corpus_dof = np.maximum(speaker_counts - 1, 1)

    def combine_dof(variances: np.ndarray) -> np.ndarray:
        return variances.sum(axis=0) ** 2 / (variances**2 / corpus_dof).sum(axis=0)

    measured_variances = np.array(variances_by_corpus) + _MIN_VARIANCE
    return np.minimum(combine_dof(measured_variances), combine_dof(1 / speaker_counts))


def _compute_pairwise_speaker_counts(estimates: Sequence[ScoreEstimate]) -> np.ndarray:
    """Return the smaller effective speaker count of each pair of `estimates`."""
    return _compute_pairwise_minima([estimate.effective_speaker_count for estimate in estimates])


def _compute_pairwise_minima(values: Sequence[float]) -> np.ndarray:
    return np.minimum.outer(values, values)


def _compute_difference_variances(errors_by_system: list[pd.Series]) -> np.ndarray:
    """Return the variance of each pairwise score difference, of shape (systems, systems)."""
    aligned_errors = pd.concat(errors_by_system, axis=1).fillna(0).to_numpy()
    covariances = aligned_errors.T @ aligned_errors
    variances = np.diag(covariances)
    return np.maximum(np.add.outer(variances, variances) - 2 * covariances, 0)
