"""Confidence intervals over speakers, against exact intervals."""

import numpy as np
import pytest
from scipy import stats

from slidcli.scoring.intervals import (
    average_estimates,
    compute_accuracy_interval,
    compute_accuracy_p_value,
    compute_pairwise_margins,
    compute_pairwise_p_values,
    estimate_score,
)

SPEAKER_SCORES = np.random.default_rng(0).random(12)


def estimate_from_speaker_scores(scores, fold_count=1):
    """Return the estimate for one clip per speaker, with speakers assigned to folds in rotation."""
    speakers = np.arange(len(scores))
    clip_weights = np.ones(len(scores))
    return estimate_score(np.array([scores], float), clip_weights, speakers, speakers % fold_count)


@pytest.fixture
def repeated_clip_estimate():
    """The estimate for 50 clips per speaker, each with its speaker's score in `SPEAKER_SCORES`."""
    speakers = np.arange(12).repeat(50)
    return estimate_score(SPEAKER_SCORES[speakers][None], np.ones(600), speakers, np.zeros(600))


@pytest.mark.parametrize("correct_count", [0, 3, 10, 20])
def test_binary_speaker_scores_give_clopper_pearson_interval(correct_count):
    estimate = estimate_from_speaker_scores(np.arange(20) < correct_count)
    expected_interval = stats.binomtest(correct_count, 20).proportion_ci()
    assert compute_accuracy_interval(estimate) == pytest.approx(tuple(expected_interval))


def test_hold_out_margin_matches_paired_t_interval():
    system_scores = np.random.default_rng(0).random((2, 30))
    estimates = [estimate_from_speaker_scores(scores) for scores in system_scores]
    expected_interval = stats.ttest_rel(*system_scores).confidence_interval(1 - 0.05 / 3)
    margin = compute_pairwise_margins(estimates, 3)[0, 1]
    assert margin == pytest.approx(np.ptp(expected_interval) / 2)


def test_interval_is_independent_of_clips_per_speaker(repeated_clip_estimate):
    expected_interval = compute_accuracy_interval(estimate_from_speaker_scores(SPEAKER_SCORES))
    assert compute_accuracy_interval(repeated_clip_estimate) == pytest.approx(expected_interval)


def test_corpora_with_same_speakers_do_not_narrow_interval(repeated_clip_estimate):
    mean_estimate = average_estimates([repeated_clip_estimate] * 4)
    expected_interval = compute_accuracy_interval(estimate_from_speaker_scores(SPEAKER_SCORES))
    assert compute_accuracy_interval(mean_estimate) == pytest.approx(expected_interval)


def test_difference_in_one_fold_is_within_margin():
    baseline_scores = 0.6 + np.random.default_rng(0).normal(0, 0.01, 200)
    # A difference of 0.2 in one of 5 folds is a mean difference of 0.04.
    shifted_scores = baseline_scores + 0.2 * (np.arange(200) % 5 == 0)
    estimates = [
        estimate_from_speaker_scores(scores, fold_count=5)
        for scores in (baseline_scores, shifted_scores)
    ]
    assert compute_pairwise_margins(estimates, 1)[0, 1] > 0.04


def test_accuracy_p_value_matches_the_exact_binomial_test():
    estimate = estimate_from_speaker_scores([1] * 15 + [0] * 5)
    expected = stats.binomtest(15, 20, 0.4, alternative="greater").pvalue
    assert compute_accuracy_p_value(estimate, 0.4) == pytest.approx(expected)


def test_pairwise_p_value_matches_the_paired_t_test():
    lower_scores = SPEAKER_SCORES**3
    estimates = list(map(estimate_from_speaker_scores, [SPEAKER_SCORES, lower_scores]))
    expected = stats.ttest_rel(SPEAKER_SCORES, lower_scores, alternative="greater").pvalue
    assert compute_pairwise_p_values(estimates)[0, 1] == pytest.approx(expected)


def test_difference_below_the_weight_of_one_speaker_is_not_significant():
    estimates = list(map(estimate_from_speaker_scores, [SPEAKER_SCORES, SPEAKER_SCORES - 0.01]))
    assert compute_pairwise_p_values(estimates)[0, 1] == 1
