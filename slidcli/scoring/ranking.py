"""Ranking of systems by balanced accuracy, with significance tests of their differences."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import permutations

import numpy as np
import pandas as pd

from slidcli.scoring import rank_tests
from slidcli.scoring.intervals import (
    SIGNIFICANCE_LEVEL,
    ScoreEstimate,
    average_estimates,
    compute_pairwise_margins,
)
from slidcli.scoring.predictions import Predictions

# The predictions of each repeat, keyed by corpus name and then by system name.
PredictionsByCorpus = dict[str, dict[str, list[Predictions]]]


class Baseline(StrEnum):
    """A baseline against which the best system is tested. Values are the names in reports."""

    ALL_FEATURES = "all features"
    RANDOM_MASK = "a random mask of its size"


@dataclass(frozen=True)
class ScoreDifference:
    """The difference between the balanced accuracies of two systems.

    Attributes:
        mean: The first system's score minus the second's.
        margin: The half-width of the confidence interval. NaN if there are too few speakers.
    """

    mean: float
    margin: float

    @property
    def interval(self) -> tuple[float, float]:
        """The confidence interval, clipped to [-1, 1]."""
        low, high = np.clip([self.mean - self.margin, self.mean + self.margin], -1, 1)
        return float(low), float(high)

    @property
    def is_significant(self) -> bool:
        """Whether the first system is significantly better."""
        return bool(self.mean > self.margin)


def estimate_balanced_accuracy(repeats_by_corpus: list[list[Predictions]]) -> ScoreEstimate:
    """Estimate one system's balanced accuracy, averaged over `repeats_by_corpus`."""
    estimates = []
    for repeats in repeats_by_corpus:
        is_correct = np.array([repeat.is_correct for repeat in repeats])
        estimates.append(repeats[0].estimate_balanced_score(is_correct))
    return average_estimates(estimates)


def _has_same_folds(
    first_system: list[list[Predictions]], second_system: list[list[Predictions]]
) -> bool:
    """Return whether two systems have the same clips, labels and folds in every corpus."""
    return all(
        np.array_equal(first_repeats[0].clips[column], second_repeats[0].clips[column])
        for first_repeats, second_repeats in zip(first_system, second_system)
        for column in ("id", "label", "fold")
    )


def compute_mean_balanced_accuracy(repeats: list[Predictions]) -> float:
    return float(np.mean([repeat.balanced_accuracy for repeat in repeats]))


def compute_mean_fitness(repeats: list[Predictions]) -> float:
    """Return the mean fitness of the selected masks, over all folds of `repeats`."""
    fitness_values = [selection.fitness for repeat in repeats for selection in repeat.selections]
    return float(np.mean(fitness_values))


@dataclass(frozen=True)
class SystemRanking:
    """The ranking of the systems in `predictions_by_corpus`, and its significance tests."""

    predictions_by_corpus: PredictionsByCorpus

    def _build_metric_table(
        self, compute_metric: Callable[[list[Predictions]], float]
    ) -> pd.DataFrame:
        """Apply `compute_metric` to the repeats of each cell of a (corpora, systems) table."""
        metrics_by_corpus = {
            corpus: {system: compute_metric(repeats) for system, repeats in systems.items()}
            for corpus, systems in self.predictions_by_corpus.items()
        }
        return pd.DataFrame(metrics_by_corpus).T

    @cached_property
    def balanced_accuracy_table(self) -> pd.DataFrame:
        """Balanced accuracy (corpora, systems), pooled over folds and averaged over repeats."""
        return self._build_metric_table(compute_mean_balanced_accuracy)

    @cached_property
    def fitness_table(self) -> pd.DataFrame:
        """The mean fitness of the selected masks, of shape (corpora, systems)."""
        return self._build_metric_table(compute_mean_fitness)

    @property
    def has_multiple_corpora(self) -> bool:
        return len(self.predictions_by_corpus) > 1

    @cached_property
    def block_scores(self) -> pd.DataFrame | None:
        """The (blocks, systems) scores for the rank tests, or None if no test applies.

        The blocks are the corpora. With one corpus they are its folds, provided that there are at
        least two and that all systems have the same folds.
        """
        if self.balanced_accuracy_table.shape[1] < 2:
            return None
        if self.has_multiple_corpora:
            return self.balanced_accuracy_table
        (repeats_by_system,) = self.predictions_by_corpus.values()
        fold_count = len(repeats_by_system[self.best_system][0].fold_records)
        if fold_count < 2 or not all(self.is_paired_with_best.values()):
            return None
        fold_scores_by_system = {
            system: np.mean([repeat.balanced_accuracy_by_fold for repeat in repeats], axis=0)
            for system, repeats in repeats_by_system.items()
        }
        return pd.DataFrame(fold_scores_by_system)

    @cached_property
    def friedman_result(self) -> rank_tests.FriedmanResult | None:
        if self.block_scores is None:
            return None
        return rank_tests.run_friedman_test(self.block_scores.to_numpy())

    @cached_property
    def mean_ranks(self) -> pd.Series:
        """The mean rank of each system over corpora, where 1 is best."""
        rounded_scores = self.balanced_accuracy_table.round(rank_tests.TIE_DECIMALS)
        return rounded_scores.rank(axis=1, ascending=False).mean()

    @cached_property
    def systems_by_mean_rank(self) -> list[str]:
        """The system names by ascending mean rank. Mean balanced accuracy breaks ties."""
        scores = self.balanced_accuracy_table
        return sorted(scores, key=lambda system: (self.mean_ranks[system], -scores[system].mean()))

    @cached_property
    def ranked_systems(self) -> list[str]:
        """The system names by mean rank, except that the first is never significantly worse."""
        systems = self.systems_by_mean_rank
        dominated_systems = {worse_system for _, worse_system in self.significant_pairs}
        best_system = next(system for system in systems if system not in dominated_systems)
        return [best_system, *(system for system in systems if system != best_system)]

    @property
    def best_system(self) -> str:
        return self.ranked_systems[0]

    def get_repeats(self, system: str) -> list[list[Predictions]]:
        """Return the repeats of `system`, as one list for each corpus."""
        return [systems[system] for systems in self.predictions_by_corpus.values()]

    @cached_property
    def is_paired_with_best(self) -> dict[str, bool]:
        """Whether each other system has the same clips and folds as `best_system`."""
        best_repeats = self.get_repeats(self.best_system)
        return {
            system: _has_same_folds(best_repeats, self.get_repeats(system))
            for system in self.ranked_systems[1:]
        }

    @cached_property
    def estimates(self) -> dict[str, ScoreEstimate]:
        """The balanced accuracy estimate of each system, averaged over corpora."""
        return {
            system: estimate_balanced_accuracy(self.get_repeats(system))
            for system in self.balanced_accuracy_table
        }

    @cached_property
    def _pairwise_differences(self) -> dict[tuple[str, str], ScoreDifference]:
        """The score difference of each ordered pair of systems.

        Any system could rank first, so the intervals are simultaneous over all pairs.
        """
        systems = list(self.estimates)
        estimates = list(self.estimates.values())
        margins = compute_pairwise_margins(estimates, max(1, math.comb(len(systems), 2)))
        differences = {}
        for i, j in permutations(range(len(systems)), 2):
            mean_difference = estimates[i].mean - estimates[j].mean
            differences[systems[i], systems[j]] = ScoreDifference(mean_difference, margins[i, j])
        return differences

    @property
    def differences_from_best(self) -> dict[str, ScoreDifference]:
        """The score of `best_system` minus that of each other system, in rank order."""
        return {
            system: self._pairwise_differences[self.best_system, system]
            for system in self.ranked_systems[1:]
        }

    @cached_property
    def significant_pairs(self) -> list[tuple[str, str]]:
        """The (better, worse) pairs of systems whose difference is significant on these corpora."""
        return [
            pair
            for pair, difference in self._pairwise_differences.items()
            if difference.is_significant
        ]

    @cached_property
    def pairwise_table(self) -> pd.DataFrame:
        """The comparison of `best_system` with each other system, one row for each."""
        other_systems = self.ranked_systems[1:]
        differences = list(self.differences_from_best.values())
        intervals = np.reshape([difference.interval for difference in differences], (-1, 2))
        is_significant = np.array([difference.is_significant for difference in differences], bool)
        table = pd.DataFrame({"against": other_systems})
        table["difference %"] = [100 * difference.mean for difference in differences]
        table[["CI low %", "CI high %"]] = 100 * intervals
        table["paired"] = list(self.is_paired_with_best.values())
        table["significant"] = is_significant
        if self.block_scores is None:
            return table

        block_differences = [
            (self.block_scores[self.best_system] - self.block_scores[system]).to_numpy()
            for system in other_systems
        ]
        table["Wilcoxon p"] = [
            rank_tests.run_wilcoxon_test(paired_differences)[1]
            for paired_differences in block_differences
        ]
        table["Holm p"] = rank_tests.apply_holm_correction(table["Wilcoxon p"].to_numpy())
        if not (self.has_multiple_corpora and self.friedman_result):
            return table

        best_mean_rank = self.mean_ranks[self.best_system]
        rank_differences = self.mean_ranks[other_systems].to_numpy() - best_mean_rank
        table["Nemenyi"] = rank_differences > self.friedman_result.critical_difference
        if self.can_wilcoxon_reach_significance:
            # The Wilcoxon p-value is two-sided, so the direction is checked separately.
            rank_sums = np.array(list(map(rank_tests.compute_signed_rank_sum, block_differences)))
            is_best_favoured = (rank_sums > 0) & (rank_differences > 0)
            is_post_hoc_significant = is_best_favoured & (table["Holm p"] < SIGNIFICANCE_LEVEL)
        else:
            is_post_hoc_significant = table["Nemenyi"]
        is_friedman_significant = self.friedman_result.p_value < SIGNIFICANCE_LEVEL
        table["significant across corpora"] = (
            table["significant"] & is_post_hoc_significant & is_friedman_significant
        )
        return table

    @property
    def can_wilcoxon_reach_significance(self) -> bool:
        """Whether there are enough corpora for Wilcoxon's post hoc test instead of Nemenyi's.

        The choice of test depends only on the size of the comparison, never on its scores.
        """
        corpus_count, system_count = self.balanced_accuracy_table.shape
        if system_count < 2:
            return True
        return corpus_count >= rank_tests.compute_min_block_count(system_count - 1)

    def compare_with_baselines(
        self, baselines: dict[str, PredictionsByCorpus]
    ) -> dict[str, ScoreDifference]:
        """Return the score of `best_system` minus that of each of `baselines`, by baseline name.

        The intervals are corrected for the selection of `best_system` among all systems.
        """
        best_estimate = self.estimates[self.best_system]
        estimates = [best_estimate]
        for predictions_by_corpus in baselines.values():
            repeats_by_corpus = [
                repeats
                for repeats_by_system in predictions_by_corpus.values()
                for repeats in repeats_by_system.values()
            ]
            estimates.append(estimate_balanced_accuracy(repeats_by_corpus))
        comparison_count = len(self.ranked_systems) * len(baselines)
        margins = compute_pairwise_margins(estimates, comparison_count)[0]
        return {
            baseline: ScoreDifference(best_estimate.mean - estimates[index].mean, margins[index])
            for index, baseline in enumerate(baselines, 1)
        }
