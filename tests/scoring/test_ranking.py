"""Interval coverage, false positive rates and the choice of the best system, by simulation."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.intervals import detect_false_positives, simulate_corpus
from slidcli.scoring.ranking import SystemRanking

SYSTEM_COUNT = 16


def permute_predictions(predictions, clip_count=None):
    """Rotate the class probabilities of the first `clip_count` clips; by default, of all clips."""
    probabilities = predictions.probabilities.copy()
    probabilities[:clip_count] = np.roll(probabilities[:clip_count], 1, axis=1)
    return replace(predictions, probabilities=probabilities)


def rank_unstable_and_stable_systems(corpus_count, failure_index):
    """Rank two systems, of which "unstable" is slightly better on every corpus except one.

    On the corpus at `failure_index`, "unstable" misclassifies almost every clip.
    """
    rng = np.random.default_rng(0)
    predictions_by_corpus = {}
    for corpus_index in range(corpus_count):
        predictions = simulate_corpus(rng, 20, 2.0, corpus_index)[0]
        stable_predictions = permute_predictions(predictions, 9)
        if corpus_index == failure_index:
            predictions = permute_predictions(predictions)
        predictions_by_corpus[str(corpus_index)] = {
            "unstable": [predictions],
            "stable": [stable_predictions],
        }
    return SystemRanking(predictions_by_corpus)


@pytest.fixture(scope="module", params=[3, 20], ids=["3_speakers", "20_speakers"])
def null_corpora(request):
    """For each of 50 corpora with uninformative features, the predictions of equivalent systems."""
    speakers_per_label = request.param
    rng = np.random.default_rng(speakers_per_label)
    return [simulate_corpus(rng, speakers_per_label, 0.0, 0)[:SYSTEM_COUNT] for _ in range(50)]


@pytest.fixture(scope="module")
def three_corpus_ranking():
    return rank_unstable_and_stable_systems(3, failure_index=2)


@pytest.fixture(scope="module")
def fourteen_corpus_ranking():
    return rank_unstable_and_stable_systems(14, failure_index=0)


@pytest.fixture(scope="module")
def baseline_differences():
    """One system's difference from a baseline, as the best of 16 systems and as the only system."""
    *systems, baseline = simulate_corpus(np.random.default_rng(0), 10, 0.0, 0)[: SYSTEM_COUNT + 1]
    repeats_by_system = {str(index): [system] for index, system in enumerate(systems)}
    full_ranking = SystemRanking({"": repeats_by_system})
    single_ranking = SystemRanking({"": {"0": repeats_by_system[full_ranking.best_system]}})
    baselines = {"all": {"": {"": [baseline]}}}
    return {
        "best_system": full_ranking.compare_with_baselines(baselines)["all"],
        "single_system": single_ranking.compare_with_baselines(baselines)["all"],
    }


@pytest.mark.slow
def test_intervals_cover_chance_accuracy(null_corpora):
    intervals = [system.accuracy_interval for systems in null_corpora for system in systems]
    lower_bounds, upper_bounds = np.array(intervals).T
    assert np.mean((lower_bounds < 1 / 3) & (upper_bounds > 1 / 3)) > 0.94


@pytest.mark.slow
def test_pairwise_false_positive_rate_is_controlled(null_corpora):
    false_positives = [
        detect_false_positives([systems[index : index + 2]], 2)
        for systems in null_corpora
        for index in range(0, SYSTEM_COUNT, 2)
    ]
    assert np.mean(false_positives) < 0.07


@pytest.mark.slow
def test_family_wise_error_rate_is_controlled(null_corpora):
    false_positives = [detect_false_positives([systems], SYSTEM_COUNT) for systems in null_corpora]
    assert np.mean(false_positives) < 0.07


@pytest.mark.slow
def test_family_wise_error_rate_is_controlled_for_unequal_corpus_sizes():
    rng = np.random.default_rng(0)
    false_positives = []
    for _ in range(25):
        corpora = [
            simulate_corpus(rng, speakers_per_label, 0.8, corpus_index)
            for corpus_index, speakers_per_label in enumerate((2, 20, 20))
        ]
        false_positives.append(detect_false_positives(corpora, 28))
    assert np.mean(false_positives) < 0.1


def test_large_deficit_on_one_corpus_is_significant(three_corpus_ranking):
    assert three_corpus_ranking.significant_pairs == [("stable", "unstable")]


@pytest.mark.parametrize("ranking_fixture", ["three_corpus_ranking", "fourteen_corpus_ranking"])
def test_significantly_worse_system_does_not_rank_first(request, ranking_fixture):
    assert request.getfixturevalue(ranking_fixture).best_system == "stable"


def test_wilcoxon_test_detects_consistent_small_difference(fourteen_corpus_ranking):
    assert fourteen_corpus_ranking.pairwise_table["Holm p"][0] < 0.05


def test_rank_test_in_opposite_direction_does_not_support_best_system(fourteen_corpus_ranking):
    assert not fourteen_corpus_ranking.pairwise_table["significant across corpora"].any()


def test_mean_baseline_difference_is_independent_of_system_count(baseline_differences):
    assert baseline_differences["best_system"].mean == baseline_differences["single_system"].mean


def test_baseline_margin_is_corrected_for_system_selection(baseline_differences):
    uncorrected_margin = baseline_differences["single_system"].margin
    assert baseline_differences["best_system"].margin > 1.4 * uncorrected_margin
