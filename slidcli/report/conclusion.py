"""The conclusion of a comparison, as sentences."""

import numpy as np
import pandas as pd

from slidcli.errors import format_count, format_names
from slidcli.report.text_formatting import format_number, format_percentage
from slidcli.scoring.intervals import MIN_INTERVAL_SPEAKERS
from slidcli.scoring.rank_tests import compute_min_block_count
from slidcli.scoring.ranking import PredictionsByCorpus, ScoreDifference, SystemRanking

MAX_LISTED_SYSTEMS = 6


def get_unit_noun(predictions_by_corpus: PredictionsByCorpus) -> str:
    """Return "row" if every corpus is a table without speakers, and else "speaker"."""
    units = {
        repeats[0].protocol_title.unit
        for systems in predictions_by_corpus.values()
        for repeats in systems.values()
    }
    return units.pop() if len(units) == 1 else "speaker"


def build_conclusion(ranking: SystemRanking, baselines: dict[str, PredictionsByCorpus]) -> str:
    """State whether the best system is significantly better than the others and its `baselines`."""
    sentences = [_describe_best_system(ranking), _describe_baseline_differences(ranking, baselines)]
    best_by_mean_rank = ranking.systems_by_mean_rank[0]
    if ranking.best_system != best_by_mean_rank:
        sentences.append(
            f"{best_by_mean_rank} has the best mean rank, but another system is significantly "
            "better."
        )
    if ranking.has_multiple_corpora and ranking.differences_from_best:
        sentences.append(_describe_cross_corpus_result(ranking))
    if not all(ranking.is_paired_with_best.values()):
        unit = get_unit_noun(ranking.predictions_by_corpus)
        sentences.append(f"Variants with different clips or folds are unpaired, except by {unit}.")
    return " ".join(sentences)


def describe_reference_results(win_tie_loss_counts: pd.DataFrame) -> list[str]:
    """Return a sentence for each reference in the result of `reference.compare_across_corpora`."""
    sentences = []
    for reference_name, counts in win_tie_loss_counts.groupby("reference", sort=False):
        wins = format_count(counts["wins"].sum(), "win")
        ties = format_count(counts["ties"].sum(), "tie")
        losses = format_count(counts["losses"].sum(), "loss", "losses")
        sentences.append(
            f"{reference_name} against the other systems, per corpus: {wins}, {ties}, {losses}."
        )
    return sentences


def describe_insufficient_corpora(corpus_count: int, system_count: int) -> str | None:
    """Return a warning if the Wilcoxon tests cannot reach significance with `corpus_count`."""
    if system_count < 2:
        return None
    min_corpus_count = compute_min_block_count(system_count - 1)
    if corpus_count >= min_corpus_count:
        return None
    return (
        f"Too few corpora for the Wilcoxon tests: {system_count} systems require "
        f"{min_corpus_count}, and this comparison has {corpus_count}. Significance across corpora "
        "then relies on the less powerful Nemenyi test, which requires at least 2. Add corpora "
        "with compare.also."
    )


def describe_rank_test(ranking: SystemRanking) -> str:
    """Name the tests that decide significance across corpora."""
    if ranking.can_wilcoxon_reach_significance:
        return "Friedman, then Wilcoxon with Holm correction"
    return "Friedman, then Nemenyi"


def _describe_best_system(ranking: SystemRanking) -> str:
    best_system = ranking.best_system
    differences = ranking.differences_from_best
    mean_score = ranking.balanced_accuracy_table[best_system].mean()
    score_text = f"{format_percentage(mean_score)} balanced accuracy"
    if not differences:
        return f"{best_system} scores {score_text}."
    rank_clause = f"{best_system} ranks first ({score_text})"
    unit = get_unit_noun(ranking.predictions_by_corpus)
    test_description = f"95% confidence intervals over {unit}s, corrected for all pairs"
    if all(np.isnan(difference.margin) for difference in differences.values()):
        return (
            f"No conclusion: a significance test requires at least {MIN_INTERVAL_SPEAKERS} test "
            f"{unit}s, with the clips distributed among them. {rank_clause}, possibly by chance."
        )
    tied_systems = [
        name for name, difference in differences.items() if not difference.is_significant
    ]
    if not tied_systems:
        scope = "these corpora" if ranking.has_multiple_corpora else "this corpus"
        return (
            f"{rank_clause} and is significantly better than every other system on {scope} "
            f"({test_description})."
        )
    if not ranking.significant_pairs:
        return (
            f"No difference between the systems is significant ({test_description}), "
            f"although {rank_clause}."
        )
    return (
        f"{rank_clause}, but is not significantly better than "
        f"{format_names(tied_systems, MAX_LISTED_SYSTEMS)} ({test_description})."
    )


def _describe_baseline_differences(
    ranking: SystemRanking, baselines: dict[str, PredictionsByCorpus]
) -> str:
    repeats_by_corpus = ranking.get_repeats(ranking.best_system)
    if all(repeat.masks.all() for repeats in repeats_by_corpus for repeat in repeats):
        return "It uses all features."
    unit = get_unit_noun(ranking.predictions_by_corpus)
    clauses = [
        f"{_format_difference(difference, unit)} against {baseline_name}"
        for baseline_name, difference in ranking.compare_with_baselines(baselines).items()
    ]
    return f"Its differences from the baselines are {' and '.join(clauses)}."


def _format_difference(difference: ScoreDifference, unit: str) -> str:
    """Format `difference` and its confidence interval in percentage points."""

    def format_points(fraction: float) -> str:
        return format_number(100 * fraction, 1, show_sign=True)

    if np.isnan(difference.margin):
        interval_text = f"too few {unit}s for a confidence interval"
    else:
        lower_bound, upper_bound = map(format_points, difference.interval)
        interval_text = f"95% confidence interval {lower_bound} to {upper_bound}"
    return f"{format_points(difference.mean)} points ({interval_text})"


def _describe_cross_corpus_result(ranking: SystemRanking) -> str:
    pairwise_table = ranking.pairwise_table
    test_name = describe_rank_test(ranking)
    worse_systems = pairwise_table["against"][pairwise_table["significant across corpora"]].tolist()
    if not worse_systems:
        return (
            f"Across corpora, {ranking.best_system} does not rank significantly higher than "
            f"any other system ({test_name})."
        )
    return (
        f"Across corpora, {ranking.best_system} ranks significantly higher than "
        f"{format_names(worse_systems, MAX_LISTED_SYSTEMS)} ({test_name})."
    )
