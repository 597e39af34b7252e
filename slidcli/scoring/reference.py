"""Comparison of each system with a predefined reference system: wins, ties and losses."""

import pandas as pd

from slidcli.scoring.intervals import ScoreEstimate, compute_pairwise_margins
from slidcli.scoring.ranking import ScoreDifference, SystemRanking

OUTCOME_COUNT_COLUMNS = {"win": "wins", "tie": "ties", "loss": "losses"}
_COMPARISON_COLUMNS = ["reference", "against", "gap", "low", "high", "outcome"]


def compare_per_corpus(ranking: SystemRanking, reference_by_system: dict[str, str]) -> pd.DataFrame:
    """Compare each system with its reference on each corpus, with simultaneous intervals.

    Args:
        ranking: The ranking of all systems, including the references.
        reference_by_system: The name of the reference of each compared system.

    Returns:
        One row for each corpus and system. The difference and outcome are the reference's.
    """
    comparison_count = len(ranking.predictions_by_corpus) * len(reference_by_system)
    corpus_estimates = {
        system: estimate.corpus_estimates or (estimate,)
        for system, estimate in ranking.estimates.items()
    }
    rows = []
    for corpus_index, corpus in enumerate(ranking.predictions_by_corpus):
        for system, reference in reference_by_system.items():
            comparison = _compare_estimates(
                corpus_estimates[reference][corpus_index],
                corpus_estimates[system][corpus_index],
                comparison_count,
            )
            rows.append((corpus, reference, system, *comparison))
    return pd.DataFrame(rows, columns=["corpus", *_COMPARISON_COLUMNS])


def compare_across_corpora(
    ranking: SystemRanking, reference_by_system: dict[str, str], per_corpus_table: pd.DataFrame
) -> pd.DataFrame:
    """Compare each system with its reference on the mean score over corpora.

    Args:
        ranking: The ranking of all systems, including the references.
        reference_by_system: The name of the reference of each compared system.
        per_corpus_table: The result of `compare_per_corpus`.

    Returns:
        One row for each system, with the reference's win, tie and loss counts over corpora.
    """
    rows = []
    for system, reference in reference_by_system.items():
        outcomes = per_corpus_table["outcome"][per_corpus_table["against"] == system]
        count_by_outcome = outcomes.value_counts()
        outcome_counts = [count_by_outcome.get(outcome, 0) for outcome in OUTCOME_COUNT_COLUMNS]
        comparison = _compare_estimates(
            ranking.estimates[reference], ranking.estimates[system], len(reference_by_system)
        )
        rows.append((reference, system, *comparison, *outcome_counts))
    return pd.DataFrame(rows, columns=[*_COMPARISON_COLUMNS, *OUTCOME_COUNT_COLUMNS.values()])


def _compare_estimates(
    reference_estimate: ScoreEstimate, system_estimate: ScoreEstimate, comparison_count: int
) -> tuple[float, float, float, str]:
    """Return the reference's score minus the system's, its interval bounds, and the outcome."""
    margin = compute_pairwise_margins([reference_estimate, system_estimate], comparison_count)[0, 1]
    difference = ScoreDifference(reference_estimate.mean - system_estimate.mean, margin)
    if difference.is_significant:
        outcome = "win"
    elif -difference.mean > margin:
        outcome = "loss"
    else:
        outcome = "tie"
    return difference.mean, *difference.interval, outcome
