"""Comparison tables with a row for each system and a column for each corpus."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from slidcli.report import plots
from slidcli.report.column_formats import PERCENTAGE_FORMAT, NumberFormat
from slidcli.report.conclusion import get_unit_noun
from slidcli.report.page import Plot, Section
from slidcli.report.ranking import RECONSTRUCTION_FOOTNOTE, mark_reconstruction
from slidcli.report.selection import FITNESS_NOTE
from slidcli.report.tables import Table
from slidcli.scoring.predictions import Predictions
from slidcli.scoring.ranking import PredictionsByCorpus, compute_mean_fitness
from slidcli.scoring.reference import OUTCOME_COUNT_COLUMNS
from slidcli.store.files import make_unique_stems


class Metric(NamedTuple):
    """A quantity that has a table of systems by corpora.

    Attributes:
        table_name: The `Table.name` of that table.
        title: The name of the quantity.
        header_suffix: Text that follows the corpus name in a column header.
        direction: Whether the best value is the largest or the smallest.
        value_function: Computes the value from the predictions of one repeat.
        number_format: The format of means and standard deviations.
        note: Text that is appended to the table's note.
    """

    table_name: str
    title: str
    header_suffix: str
    direction: Literal["max", "min"]
    value_function: Callable[[Predictions], float]
    number_format: NumberFormat
    note: str = ""


def _compute_mean_search_seconds(predictions: Predictions) -> float:
    return float(np.mean([fold.select_seconds for fold in predictions.fold_records]))


BALANCED_ACCURACY_METRIC = Metric(
    table_name="by_corpus",
    title="Balanced accuracy",
    header_suffix=" %",
    direction="max",
    value_function=lambda predictions: 100 * predictions.balanced_accuracy,
    number_format=PERCENTAGE_FORMAT,
)
SECONDARY_METRICS = (
    Metric(
        table_name="accuracy_by_corpus",
        title="Accuracy",
        header_suffix=" %",
        direction="max",
        value_function=lambda predictions: 100 * predictions.accuracy,
        number_format=PERCENTAGE_FORMAT,
    ),
    Metric(
        table_name="columns_by_corpus",
        title="Selected features",
        header_suffix="",
        direction="min",
        value_function=lambda predictions: predictions.mean_selected_feature_count,
        number_format=NumberFormat(decimals=1),
    ),
)
SEARCH_METRICS = (
    Metric(
        table_name="fitness_by_corpus",
        title="Fitness",
        header_suffix="",
        direction="min",
        value_function=lambda predictions: compute_mean_fitness([predictions]),
        number_format=NumberFormat(decimals=4),
        note=FITNESS_NOTE,
    ),
    Metric(
        table_name="seconds_by_corpus",
        title="CPU seconds per search",
        header_suffix="",
        direction="min",
        value_function=_compute_mean_search_seconds,
        number_format=NumberFormat(decimals=2),
    ),
)
STANDARD_DEVIATION_NOTE = (
    "Mean and standard deviation over {repeat_count} repeats, with the best mean in bold. Repeats "
    "use the same {unit}s, so the deviation does not show whether a difference generalises to "
    "other {unit}s."
)
WIN_TIE_LOSS_NOTE = (
    "Wins, ties and losses are those of the reference system, counted over corpora. A win or a "
    "loss requires a 95% confidence interval over {unit}s that excludes 0, corrected for all "
    "systems and corpora. Any other result, including too few {unit}s, is a tie."
)


def build_sections(
    predictions_by_corpus: PredictionsByCorpus,
    ranked_systems: list[str],
    all_features_predictions: PredictionsByCorpus,
    win_tie_loss_counts: pd.DataFrame,
    reconstructed_systems: set[str],
    styles: plots.StylesByName,
) -> list[Section]:
    """Build a table for each metric and, given several repeats, a box plot for each corpus.

    Args:
        predictions_by_corpus: The predictions of the compared systems.
        ranked_systems: The system names in row order.
        all_features_predictions: The baselines without feature selection, which are the last rows.
        win_tie_loss_counts: The result of `reference.compare_across_corpora`.
        reconstructed_systems: The systems whose selection method is a reconstruction.
        styles: The plot style of each system.
    """
    ranked_predictions = {
        corpus: {name: systems[name] for name in ranked_systems}
        for corpus, systems in predictions_by_corpus.items()
    }
    predictions_with_baselines = {
        corpus: systems | all_features_predictions.get(corpus, {})
        for corpus, systems in ranked_predictions.items()
    }
    build_table = partial(_build_metric_table, reconstructed_systems)
    items: list[Table | Plot] = [
        build_table(BALANCED_ACCURACY_METRIC, predictions_with_baselines, win_tie_loss_counts),
        *(build_table(metric, predictions_with_baselines) for metric in SECONDARY_METRICS),
        *(build_table(metric, ranked_predictions) for metric in SEARCH_METRICS),
    ]
    for corpus, stem in make_unique_stems(predictions_by_corpus).items():
        scores = {
            name: list(map(BALANCED_ACCURACY_METRIC.value_function, repeats))
            for name, repeats in predictions_with_baselines[corpus].items()
        }
        if len(scores[ranked_systems[0]]) > 1:
            draw_function = partial(plots.draw_box_plot, scores, styles, "balanced accuracy %")
            note = "Each point is one repeat, and the box shows the quartiles."
            items.append(Plot(f"box_plot_{stem}", f"Repeats on {corpus}", draw_function, note))
    return [Section("By corpus", items)]


def _build_metric_table(
    reconstructed_systems: set[str],
    metric: Metric,
    predictions_by_corpus: PredictionsByCorpus,
    win_tie_loss_counts: pd.DataFrame | None = None,
) -> Table:
    system_names = pd.Series(list(next(iter(predictions_by_corpus.values()))), name="system")
    columns = [system_names.map(partial(mark_reconstruction, reconstructed_systems))]
    deviation_columns = {}
    best_directions = {}
    repeat_count = 1
    for corpus, systems in predictions_by_corpus.items():
        values = pd.DataFrame(
            [list(map(metric.value_function, systems[name])) for name in system_names]
        )
        repeat_count = values.shape[1]
        mean_column_index = len(columns)
        best_directions[mean_column_index] = metric.direction
        columns.append(values.mean(axis=1).rename(f"{corpus}{metric.header_suffix}"))
        if repeat_count > 1:
            deviation_columns[mean_column_index] = mean_column_index + 1
            columns.append(values.std(axis=1).rename(f"{corpus} sd{metric.header_suffix}"))

    unit = get_unit_noun(predictions_by_corpus)
    if deviation_columns:
        notes = [STANDARD_DEVIATION_NOTE.format(repeat_count=repeat_count, unit=unit)]
    else:
        notes = ["The best value is in bold."]
    if win_tie_loss_counts is not None and len(win_tie_loss_counts):
        outcomes = win_tie_loss_counts.set_index("against")
        outcome_counts = outcomes[list(OUTCOME_COUNT_COLUMNS.values())].astype(str)
        joined_counts = outcome_counts.agg("\N{EN DASH}".join, axis=1)
        if outcomes["reference"].nunique() > 1:
            columns.append(system_names.map(outcomes["reference"]).rename("reference"))
        columns.append(system_names.map(joined_counts).rename("W-T-L"))
        notes.append(WIN_TIE_LOSS_NOTE.format(unit=unit))
    if reconstructed_systems:
        notes.append(RECONSTRUCTION_FOOTNOTE)
    return Table(
        metric.table_name,
        f"{metric.title} by corpus",
        pd.concat(columns, axis=1),
        " ".join([*notes, metric.note]).strip(),
        is_collapsed=metric is not BALANCED_ACCURACY_METRIC,
        default_format=metric.number_format,
        deviation_columns=deviation_columns,
        best_directions=best_directions,
    )


def build_reference_sections(
    reference_differences: pd.DataFrame,
    win_tie_loss_counts: pd.DataFrame,
    reconstructed_systems: set[str],
    unit: str,
) -> list[Section]:
    """Build the section on `compare.reference`, or no section if there is no reference.

    Args:
        reference_differences: The result of `reference.compare_per_corpus`.
        win_tie_loss_counts: The result of `reference.compare_across_corpora`.
        reconstructed_systems: The systems whose selection method is a reconstruction.
        unit: The result of `get_unit_noun`.
    """
    if reference_differences.empty:
        return []
    note = (
        "A difference is the balanced accuracy of the reference minus that of the other system. "
        f"{WIN_TIE_LOSS_NOTE.format(unit=unit)}"
    )
    if reconstructed_systems:
        note += f" {RECONSTRUCTION_FOOTNOTE}"
    overall_note = f"{note} The difference and its outcome are for the mean over corpora."
    build_table = partial(_build_difference_table, reconstructed_systems)
    tables = [
        build_table("wins_ties_losses", "Over all corpora", win_tie_loss_counts, overall_note),
        build_table("reference", "On each corpus", reference_differences, note),
    ]
    return [Section("Against the reference", tables)]


def _build_difference_table(
    reconstructed_systems: set[str], name: str, title: str, differences: pd.DataFrame, note: str
) -> Table:
    """Build a table of `differences`, converted from fractions to percentage points."""
    headers = {"gap": "difference %", "low": "CI low %", "high": "CI high %"}
    marked_names = {
        column: differences[column].map(partial(mark_reconstruction, reconstructed_systems))
        for column in ("reference", "against")
    }
    percentages = 100 * differences[list(headers)]
    frame = differences.assign(**marked_names, **percentages).rename(columns=headers)
    return Table(name, title, frame, note, default_format=PERCENTAGE_FORMAT)
