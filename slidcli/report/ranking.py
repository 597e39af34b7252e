"""The report sections on the scores, significance tests and feature selection of a comparison."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from slidcli.errors import format_count
from slidcli.report import durations, plots, selection
from slidcli.report.column_formats import (
    P_VALUE_FORMAT,
    PERCENTAGE_FORMAT,
    STATISTIC_FORMAT,
    SUMMARY_COLUMN_FORMATS,
)
from slidcli.report.conclusion import describe_rank_test, get_unit_noun
from slidcli.report.page import Plot, Section
from slidcli.report.tables import Table
from slidcli.report.text_formatting import round_to_integer
from slidcli.scoring.predictions import Predictions
from slidcli.scoring.ranking import (
    Baseline,
    PredictionsByCorpus,
    SystemRanking,
    compute_mean_fitness,
)
from slidcli.scoring.records import SelectionRecord
from slidcli.scoring.stability import compute_stability
from slidcli.store.files import make_unique_stems

RECONSTRUCTION_FOOTNOTE = "* A reconstruction; the report lists its parameters."
CONFIDENCE_INTERVAL_NOTE = (
    "Differences are in balanced accuracy. Their 95% confidence intervals (CI) are over {unit}s, "
    "and are corrected for the choice of the first-ranked system."
)


def mark_reconstruction(reconstructed_systems: set[str], system_name: str) -> str:
    """Append the footnote marker to `system_name` if it is in `reconstructed_systems`."""
    return f"{system_name} *" if system_name in reconstructed_systems else system_name


def build_sections(
    ranking: SystemRanking,
    baselines: dict[str, PredictionsByCorpus],
    leaky_predictions: PredictionsByCorpus,
    reconstructed_systems: set[str],
    styles: plots.StylesByName,
) -> list[Section]:
    """Build the sections on scores, statistics, feature selection and, if there is any, tuning.

    Args:
        ranking: The compared systems.
        baselines: The predictions of the best system's baselines, by baseline name.
        leaky_predictions: The predictions under `evaluate.as_published`, which may be empty.
        reconstructed_systems: The systems whose selection method is a reconstruction.
        styles: The plot style of each system.
    """
    score_tables = [_build_summary_table(ranking, leaky_predictions, reconstructed_systems)]
    first_corpus_systems = next(iter(ranking.predictions_by_corpus.values()))
    first_repeats = {name: repeats[0] for name, repeats in first_corpus_systems.items()}
    if all(repeat.training_duration for repeat in first_repeats.values()):
        score_tables.append(_build_duration_table(first_corpus_systems))
    sections = [
        Section("Scores", score_tables),
        Section("Statistics", _build_statistics_items(ranking, baselines, styles)),
        Section("Feature selection", _build_selection_items(ranking, baselines, styles)),
    ]
    if tuning_items := selection.build_tuning_items(first_repeats, styles):
        sections.append(Section("Tuning", tuning_items))
    return sections


def _build_summary_table(
    ranking: SystemRanking, leaky_predictions: PredictionsByCorpus, reconstructed_systems: set[str]
) -> Table:
    rows = [
        {
            "system": mark_reconstruction(reconstructed_systems, system_name),
            **_summarise_scores(ranking, leaky_predictions, system_name),
            **_summarise_selection(ranking.get_repeats(system_name)),
        }
        for system_name in ranking.ranked_systems
    ]
    protocol_titles = dict.fromkeys(
        str(repeats[0].protocol_title)
        for systems in ranking.predictions_by_corpus.values()
        for repeats in systems.values()
    )
    note = f"Protocol: {'; '.join(protocol_titles)}. {selection.FITNESS_NOTE}"
    if reconstructed_systems:
        note += f" {RECONSTRUCTION_FOOTNOTE}"
    return Table(
        "summary",
        "Systems in rank order",
        pd.DataFrame(rows),
        note,
        default_format=PERCENTAGE_FORMAT,
        column_formats=SUMMARY_COLUMN_FORMATS,
    )


def _summarise_scores(
    ranking: SystemRanking, leaky_predictions: PredictionsByCorpus, system_name: str
) -> dict[str, Any]:
    """Return the accuracy and rank columns of `system_name` in the summary table."""
    repeats_by_corpus = ranking.get_repeats(system_name)
    scores = [[repeat.balanced_accuracy for repeat in repeats] for repeats in repeats_by_corpus]
    scores_by_repeat = np.mean(scores, axis=0)
    row: dict[str, Any] = {"balanced %": 100 * scores_by_repeat.mean()}
    if len(scores_by_repeat) > 1:
        row["sd over repeats %"] = 100 * scores_by_repeat.std(ddof=1)
    accuracies = [repeat.accuracy for repeats in repeats_by_corpus for repeat in repeats]
    row["accuracy %"] = 100 * np.mean(accuracies)
    if ranking.has_multiple_corpora:
        row["rank"] = ranking.mean_ranks[system_name]
        row["rank by fitness"] = ranking.fitness_table.round(12).rank(axis=1)[system_name].mean()
    if leaky_predictions:
        leaky_accuracies = [
            repeat.accuracy
            for systems in leaky_predictions.values()
            for repeat in systems.get(system_name, [])
        ]
        leaky_accuracy = np.mean(leaky_accuracies) if leaky_accuracies else np.nan
        row["as published (leaky) %"] = 100 * leaky_accuracy
    return row


def _summarise_selection(repeats_by_corpus: list[list[Predictions]]) -> dict[str, Any]:
    """Return the feature selection columns of one system in the summary table."""
    all_repeats = [repeat for repeats in repeats_by_corpus for repeat in repeats]
    folds = [fold for repeat in all_repeats for fold in repeat.fold_records]
    stabilities = [
        compute_stability(np.concatenate([repeat.masks[:, 0] for repeat in repeats]))
        for repeats in repeats_by_corpus
    ]
    return {
        "fitness": np.mean([compute_mean_fitness(repeats) for repeats in repeats_by_corpus]),
        "columns": selection.compute_mean_feature_count(all_repeats),
        "selected %": 100 * np.mean([repeat.masks.mean() for repeat in all_repeats]),
        "stability": pd.Series(stabilities).mean(),
        "evaluations": round_to_integer(float(np.mean([fold.evaluation_count for fold in folds]))),
        "select s": np.mean([fold.select_seconds for fold in folds]),
    }


def _build_duration_table(repeats_by_system: dict[str, list[Predictions]]) -> Table:
    rows = [
        {
            "system": system_name,
            "trained on": repeats[0].training_duration,
            **durations.compute_accuracy_by_duration(repeats).add_suffix(" %").mean(),
        }
        for system_name, repeats in repeats_by_system.items()
    ]
    title = "Accuracy by test duration, on the first corpus"
    return Table("durations", title, pd.DataFrame(rows), default_format=PERCENTAGE_FORMAT)


def _build_statistics_items(
    ranking: SystemRanking, baselines: dict[str, PredictionsByCorpus], styles: plots.StylesByName
) -> list[Table | Plot]:
    items: list[Table | Plot] = [_build_baseline_table(ranking, baselines)]
    caveat = ""
    if not ranking.has_multiple_corpora:
        caveat = " Blocks are folds of one corpus, so p-values are optimistic."
    if ranking.differences_from_best:
        items.append(_build_pairwise_table(ranking, caveat))
    return [*items, *_build_rank_test_items(ranking, styles, caveat)]


def _describe_intervals(ranking: SystemRanking) -> str:
    return CONFIDENCE_INTERVAL_NOTE.format(unit=get_unit_noun(ranking.predictions_by_corpus))


def _build_baseline_table(
    ranking: SystemRanking, baselines: dict[str, PredictionsByCorpus]
) -> Table:
    rows = [
        (baseline_name, *100 * np.array([difference.mean, *difference.interval]))
        for baseline_name, difference in ranking.compare_with_baselines(baselines).items()
    ]
    return Table(
        "controls",
        f"{ranking.best_system} against its baselines",
        pd.DataFrame(rows, columns=["against", "difference %", "CI low %", "CI high %"]),
        _describe_intervals(ranking),
        default_format=PERCENTAGE_FORMAT,
    )


def _build_pairwise_table(ranking: SystemRanking, caveat: str) -> Table:
    note = f"{_describe_intervals(ranking)} A difference is significant if its interval is above 0."
    if ranking.has_multiple_corpora:
        note += f" Significance across corpora also requires {describe_rank_test(ranking)}."
    return Table(
        "pairwise",
        f"{ranking.best_system} against the other systems",
        ranking.pairwise_table,
        note + caveat,
        default_format=PERCENTAGE_FORMAT,
        column_formats={"Wilcoxon p": P_VALUE_FORMAT, "Holm p": P_VALUE_FORMAT},
    )


def _build_rank_test_items(
    ranking: SystemRanking, styles: plots.StylesByName, caveat: str
) -> list[Table | Plot]:
    friedman = ranking.friedman_result
    if not friedman or ranking.block_scores is None:
        return []
    rows = [
        ("Friedman chi-squared, corrected for ties", friedman.chi_squared, friedman.p_value),
        ("Iman-Davenport F", friedman.iman_davenport_statistic, friedman.iman_davenport_p_value),
        ("Nemenyi critical difference", friedman.critical_difference, np.nan),
    ]
    table = Table(
        "rank_tests",
        "Rank tests",
        pd.DataFrame(rows, columns=["test", "value", "p"]),
        f"{format_count(len(ranking.block_scores), 'block')}.{caveat}",
        column_formats={"value": STATISTIC_FORMAT, "p": P_VALUE_FORMAT},
    )
    draw_function = partial(
        plots.draw_critical_difference,
        list(ranking.block_scores),
        friedman.mean_ranks,
        friedman.critical_difference,
        styles,
    )
    note = f"A bar joins systems that do not differ significantly in the Nemenyi test.{caveat}"
    return [table, Plot("critical_difference", "Critical difference", draw_function, note)]


def _build_selection_items(
    ranking: SystemRanking, baselines: dict[str, PredictionsByCorpus], styles: plots.StylesByName
) -> list[Table | Plot]:
    repeats_by_system = {name: ranking.get_repeats(name) for name in ranking.ranked_systems}
    points = {name: _compute_pareto_points(repeats) for name, repeats in repeats_by_system.items()}
    draw_function = partial(plots.draw_pareto_front, points, styles, "selected features %")
    note = "Mean over corpora. With several repeats, error bars show their standard deviation."
    items: list[Table | Plot] = [Plot("pareto", selection.PARETO_PLOT_TITLE, draw_function, note)]
    for corpus, stem in make_unique_stems(ranking.predictions_by_corpus).items():
        searches = _collect_unique_searches(ranking.predictions_by_corpus[corpus])
        items += selection.build_convergence_plot(
            f"convergence_{stem}", f"Convergence on {corpus}", searches, styles
        )
    repeats_by_system["(all features)"] = [
        repeats
        for systems in baselines[Baseline.ALL_FEATURES].values()
        for repeats in systems.values()
    ]
    timed_systems = [
        ({"system": name}, [repeat for repeats in repeats_by_corpus for repeat in repeats])
        for name, repeats_by_corpus in repeats_by_system.items()
    ]
    return [*items, selection.build_timing_table("times", timed_systems)]


def _collect_unique_searches(
    repeats_by_system: dict[str, list[Predictions]],
) -> dict[str, list[SelectionRecord]]:
    """Return the searches by system name, listing shared searches under their first system only.

    Systems that differ only in their classifier share the same `SelectionRecord` objects.
    """
    entries_by_identity: dict[tuple[int, ...], tuple[str, list[SelectionRecord]]] = {}
    for system_name, repeats in repeats_by_system.items():
        searches = [search for repeat in repeats for search in repeat.selections]
        entries_by_identity.setdefault(tuple(map(id, searches)), (system_name, searches))
    return dict(entries_by_identity.values())


def _compute_pareto_points(repeats_by_corpus: list[list[Predictions]]) -> np.ndarray:
    """Return the (repeats, 2) means over corpora of selected features and score, in percent."""
    points = [
        [(repeat.masks.mean(), repeat.balanced_accuracy) for repeat in repeats]
        for repeats in repeats_by_corpus
    ]
    return 100 * np.mean(points, axis=0)
