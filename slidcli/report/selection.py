"""Tables and plots on feature selection and tuning: convergence, selected features and timing."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from slidcli.features.families import FeatureFamily
from slidcli.report import family_plots, plots
from slidcli.report.column_formats import PERCENTAGE_FORMAT
from slidcli.report.page import Plot, Section
from slidcli.report.scores import describe_system
from slidcli.report.tables import Table
from slidcli.report.text_formatting import format_number, round_to_integer
from slidcli.scoring.predictions import Predictions
from slidcli.scoring.records import SelectionRecord
from slidcli.scoring.stability import compute_chance_rate_range, compute_stability

FITNESS_NOTE = "Fitness is the search objective on inner folds (lower is better), not accuracy."
PARETO_PLOT_TITLE = "Accuracy against selected features"
MAX_PLOTTED_GROUPS = 70
MAX_EXPANDED_TUNING_ROWS = 20


def build_sections(
    systems: list[Predictions], families: list[FeatureFamily], feature_groups: np.ndarray
) -> list[Section]:
    """Build the sections on feature selection and, if there is any, tuning.

    Args:
        systems: The predictions under the main protocol. The first one's searches are plotted.
        families: The feature families.
        feature_groups: The group name of each feature.
    """
    first_system = systems[0]
    styles = plots.assign_styles(system.system_name for system in systems)
    items: list[Table | Plot] = []
    if first_system.selects_features:
        searches = {
            f"fold {index}": fold.selections for index, fold in enumerate(first_system.fold_records)
        }
        fold_styles = plots.assign_styles(searches)
        items += build_convergence_plot("convergence", "Convergence", searches, fold_styles)
        items += build_size_sweep_plot("sizes", "Fitness by subset size", searches)
        items += build_selection_rate_items(
            "families", "Selected features by family", first_system.masks, families
        )
        items += _build_feature_group_items(first_system, feature_groups)
        items.append(_build_pareto_plot(systems, styles))
    timed_systems = [(describe_system(system), [system]) for system in systems]
    items.append(build_timing_table("times", timed_systems))
    sections = [Section("Feature selection", items)]
    systems_by_name = {system.system_name: system for system in systems}
    if tuning_items := build_tuning_items(systems_by_name, styles):
        sections.append(Section("Tuning", tuning_items))
    return sections


def _build_pareto_plot(systems: list[Predictions], styles: plots.StylesByName) -> Plot:
    """Plot score against feature count for the systems with the first one's training duration."""
    points = {}
    for system in systems:
        if system.training_duration == systems[0].training_duration:
            feature_counts = system.masks.sum(axis=2).mean(axis=1)
            scores = 100 * system.balanced_accuracy_by_fold
            points[system.system_name] = np.column_stack([feature_counts, scores])
    draw_function = partial(plots.draw_pareto_front, points, styles, "selected features")
    note = "Mean and standard deviation over folds."
    return Plot("pareto", PARETO_PLOT_TITLE, draw_function, note)


def compute_mean_curve(histories: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return evaluation counts from 1, and the mean of the edge-padded `histories`."""
    max_length = max(map(len, histories))
    padded_histories = [
        np.pad(history, (0, max_length - len(history)), "edge") for history in histories
    ]
    return np.arange(1, max_length + 1), np.mean(padded_histories, axis=0)


def compute_mean_feature_count(repeats: list[Predictions]) -> int:
    """Return the number of selected features, averaged over `repeats` and rounded."""
    feature_counts = [repeat.mean_selected_feature_count for repeat in repeats]
    return round_to_integer(float(np.mean(feature_counts)))


def build_convergence_plot(
    name: str, title: str, searches: Mapping[str, list[SelectionRecord]], styles: plots.StylesByName
) -> list[Table | Plot]:
    """Plot the mean fitness history of each entry of `searches`, or nothing if none iterates."""
    series = {
        label: compute_mean_curve([record.fitness_history for record in records])
        for label, records in searches.items()
        if records and len(records[0].fitness_history) > 1 and not len(records[0].size_sweep)
    }
    draw_function = partial(plots.draw_curves, series, "evaluations", "best fitness", styles=styles)
    return [Plot(name, title, draw_function, FITNESS_NOTE)] if series else []


def build_size_sweep_plot(
    name: str, title: str, searches: Mapping[str, list[SelectionRecord]]
) -> list[Table | Plot]:
    """Plot fitness against subset size, or nothing if no entry of `searches` has a size sweep."""
    series = {
        label: tuple(np.mean([record.size_sweep for record in records], axis=0).T)
        for label, records in searches.items()
        if records and len(records[0].size_sweep)
    }
    draw_function = partial(
        plots.draw_curves, series, "selected features", "fitness", show_markers=True
    )
    return [Plot(name, title, draw_function, FITNESS_NOTE)] if series else []


def build_selection_rate_items(
    name: str, title: str, masks: np.ndarray, families: list[FeatureFamily]
) -> list[Table | Plot]:
    """Build a plot and a table of the selection rate of each family, beside that of random masks.

    Args:
        name: The name of both items.
        title: The caption of both items.
        masks: Boolean masks with shape (folds, sub-estimators, features).
        families: The feature families. If there are none, there are no items.
    """
    if not families:
        return []
    family_masks = np.array([family.mask for family in families])
    family_sizes = family_masks.sum(axis=1)
    selected_counts = family_masks @ masks.mean(axis=(0, 1))
    lower_rates, upper_rates = compute_chance_rate_range(masks, family_sizes)
    frame = pd.DataFrame(
        {
            "family": [family.name for family in families],
            "columns": family_sizes,
            "selected": selected_counts,
            "selected %": 100 * selected_counts / family_sizes,
            "chance %": 100 * masks.mean(),
            "chance low %": 100 * lower_rates,
            "chance high %": 100 * upper_rates,
            "grouping": [family.grouping for family in families],
        }
    )
    note = (
        "The dashed line is the rate of random masks of the same size, and a grey bar is the 95% "
        "range of one such mask."
    )
    stability = compute_stability(masks[:, 0])
    if not np.isnan(stability):
        note += (
            f" Stability across folds: {format_number(stability, 2)} (1 for identical masks, 0 for "
            "random masks)."
        )
    plotted_rows, omission_note = family_plots.select_plotted_rows(frame, ["selected %"])
    draw_function = partial(family_plots.draw_selection_rates, plotted_rows)
    return [
        Plot(name, title, draw_function, note + omission_note),
        Table(name, title, frame, is_hidden=True, default_format=PERCENTAGE_FORMAT),
    ]


def _build_feature_group_items(
    system: Predictions, feature_groups: np.ndarray
) -> list[Table | Plot]:
    """Report the selection rate of each feature group, if every mask selects whole groups."""
    group_indices, group_names = pd.factorize(feature_groups)
    feature_masks = system.masks.reshape(-1, len(feature_groups))
    _, first_feature_indices = np.unique(group_indices, return_index=True)
    group_masks = feature_masks[:, first_feature_indices]
    has_partial_groups = (group_masks[:, group_indices] != feature_masks).any()
    if len(group_names) == len(feature_groups) or has_partial_groups:
        return []
    rate_frame = pd.DataFrame({"group": group_names, "selected %": 100 * group_masks.mean(axis=0)})
    fold_count, target_count, _ = system.masks.shape
    targets = list(system.attribute_predictions) or ["labels"] * target_count
    mask_frame = pd.DataFrame(
        {
            "fold": np.repeat(np.arange(fold_count), len(targets)),
            "target": targets * fold_count,
            "groups": group_masks.sum(axis=1),
            "columns": feature_masks.sum(axis=1),
            "mask": ["".join(np.where(mask, "x", ".")) for mask in group_masks],
        }
    ).drop_duplicates()
    title = "Selection rate of each feature group"
    is_plotted = len(group_names) <= MAX_PLOTTED_GROUPS
    items: list[Table | Plot] = []
    if is_plotted:
        series = {"": rate_frame["selected %"]}
        draw_function = partial(plots.draw_bars, list(group_names), series, "selection rate %")
        items.append(Plot("groups", title, draw_function))
    rate_table = Table(
        "groups",
        title,
        rate_frame,
        is_collapsed=not is_plotted,
        is_hidden=is_plotted,
        default_format=PERCENTAGE_FORMAT,
    )
    mask_table = Table("group_bits", "Group mask of each search", mask_frame, is_collapsed=True)
    return [*items, rate_table, mask_table]


def build_timing_table(name: str, systems: list[tuple[dict[str, str], list[Predictions]]]) -> Table:
    """Build a row of CPU times for each pair of identifying cells and repeats in `systems`."""
    rows = []
    for identifying_cells, repeats in systems:
        folds = [fold for repeat in repeats for fold in repeat.fold_records]
        clip_count = sum(len(repeat.y_true) + len(repeat.out_of_set_clips) for repeat in repeats)
        predict_seconds = sum(fold.predict_seconds for fold in folds)
        rows.append(
            {
                **identifying_cells,
                "columns": compute_mean_feature_count(repeats),
                "select s": np.mean([fold.select_seconds for fold in folds]),
                "fit s": np.mean([fold.fit_seconds for fold in folds]),
                "predict ms per clip": 1000 * predict_seconds / clip_count,
            }
        )
    note = "CPU time per fold when it was first computed, excluding feature extraction."
    return Table(name, "Time to select, fit and predict", pd.DataFrame(rows), note)


def build_tuning_items(
    systems: Mapping[str, Predictions], styles: plots.StylesByName
) -> list[Table | Plot]:
    """Build a convergence plot and a table of hyperparameters, or nothing if none were tuned."""
    rows = []
    series = {}
    for system_name, system in systems.items():
        histories = []
        for fold_index, fold in enumerate(system.fold_records):
            for record in fold.tuning_records:
                histories.append(record.fitness_history)
                hyperparameters = [
                    f"{name} {_format_hyperparameter(value)}"
                    for name, value in record.options.items()
                ]
                rows.append(
                    {
                        "system": system_name,
                        "fold": fold_index,
                        "method": record.method,
                        "hyperparameters": ", ".join(hyperparameters),
                        "evaluations": len(record.fitness_history),
                        "distinct": record.distinct_candidate_count,
                        "fitness": record.fitness_history[-1],
                    }
                )
        if histories:
            series[system_name] = compute_mean_curve(histories)
    if not rows:
        return []
    draw_function = partial(plots.draw_curves, series, "evaluations", "best fitness", styles=styles)
    is_collapsed = len(rows) > MAX_EXPANDED_TUNING_ROWS
    return [
        Plot("tuning", "Convergence of tuning", draw_function, FITNESS_NOTE),
        Table("tuning", "Selected hyperparameters", pd.DataFrame(rows), is_collapsed=is_collapsed),
    ]


def _format_hyperparameter(value: object) -> str:
    if isinstance(value, list):
        return "-".join(map(str, value))
    return f"{value:.3g}" if isinstance(value, float) else str(value)
