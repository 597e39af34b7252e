"""Plots of feature families and subset sizes. Each takes its data first and then a figure."""

from typing import Any

import numpy as np
import pandas as pd

from slidcli.report.plots import BASELINE_STYLE, SINGLE_SERIES_COLOUR, truncate_label
from slidcli.scoring.importance import LOSS_COLUMN, SELECTED_LOSS_COLUMN

MAX_PLOTTED_FAMILIES = 40
_ROW_HEIGHT_INCHES = 0.17
_SELECTED_COLOUR = "#c8501e"
_REFERENCE_LINE_STYLE = {"color": BASELINE_STYLE.colour, "ls": "--", "lw": 0.8}
_LOSS_AXIS_LABELS = {
    LOSS_COLUMN: "points lost without it\n(all features)",
    SELECTED_LOSS_COLUMN: "points lost without it\n(selected features)",
}


def select_plotted_rows(
    families: pd.DataFrame, sort_columns: list[str]
) -> tuple[pd.DataFrame, str]:
    """Return the top rows by `sort_columns`, in table order, and a note on any omission."""
    if len(families) <= MAX_PLOTTED_FAMILIES:
        return families, ""
    ranked_families = families.sort_values(sort_columns, ascending=False, kind="stable")
    note = f" The plot shows the top {MAX_PLOTTED_FAMILIES} of {len(families)} families."
    return ranked_families[:MAX_PLOTTED_FAMILIES].sort_index(), note


def _draw_family_axis(families: pd.DataFrame, axes: Any, figure: Any, width: float) -> np.ndarray:
    """Label the y axis of `axes`, resize `figure` to `width` inches, and return the row positions.

    Each grouping has a heading above its families.
    """
    groupings = families["grouping"]
    is_first_of_grouping = (groupings != groupings.shift()).to_numpy()
    positions = np.arange(len(families)) + 1.4 * is_first_of_grouping.cumsum()
    # Text costs much less rendering time than ticks.
    text_style = {"transform": axes.get_yaxis_transform(), "ha": "right", "va": "center", "size": 8}
    for position, name in zip(positions, families["family"]):
        axes.text(-0.02, position, truncate_label(name), **text_style)
    for position, grouping in zip(positions[is_first_of_grouping], groupings[is_first_of_grouping]):
        axes.text(-0.02, position - 1, f"by {grouping}", weight="bold", **text_style)
    axes.set(yticks=[], ylim=(positions[-1] + 0.7, -0.2))
    figure.set_size_inches(width, 0.9 + _ROW_HEIGHT_INCHES * positions[-1])
    return positions


def draw_family_scores(
    families: pd.DataFrame,
    loss_columns: list[str],
    chance_score: float,
    all_features_score: float,
    figure: Any,
) -> None:
    """Draw the score of each of `families` alone, and beside it each of its `loss_columns`."""
    width_ratios = [3] + [2] * len(loss_columns)
    alone_axes, *loss_axes = figure.subplots(
        1, len(width_ratios), sharey=True, width_ratios=width_ratios
    )
    positions = _draw_family_axis(families, alone_axes, figure, width=6.4)
    _draw_estimates(families, ["alone %", "alone low %", "alone high %"], positions, alone_axes)
    chance_line = alone_axes.axvline(chance_score, **_REFERENCE_LINE_STYLE)
    all_features_line = alone_axes.axvline(all_features_score, color="black", lw=0.8)
    alone_axes.set_xlabel("balanced accuracy alone %")
    for axes, name in zip(loss_axes, loss_columns):
        _draw_estimates(families, [name, f"{name} low", f"{name} high"], positions, axes)
        axes.axvline(0, color="black", lw=0.8)
        axes.set_xlabel(_LOSS_AXIS_LABELS[name])
        axes.spines["left"].set_visible(False)
    handles = [chance_line, all_features_line]
    figure.legend(
        handles, ["chance", "all features"], loc="outside upper right", ncols=2, fontsize=8
    )


def _draw_estimates(
    families: pd.DataFrame, columns: list[str], positions: np.ndarray, axes: Any
) -> None:
    """Draw the value and the two bounds in `columns`, with a marker for the significance."""
    values, lower_bounds, upper_bounds = families[columns].to_numpy().T
    axes.hlines(positions, lower_bounds, upper_bounds, color=SINGLE_SERIES_COLOUR, lw=1)
    significance = families["significant"]
    if significance.isna().any():
        axes.scatter(values, positions, 18, SINGLE_SERIES_COLOUR, marker="x", lw=1, zorder=3)
        return
    face_colours = np.where(significance, SINGLE_SERIES_COLOUR, "white")
    axes.scatter(values, positions, 18, face_colours, edgecolors=SINGLE_SERIES_COLOUR, zorder=3)


def draw_selection_rates(families: pd.DataFrame, figure: Any) -> None:
    """Draw the selection rate of each of `families`, over the range of a random mask."""
    axes = figure.subplots()
    positions = _draw_family_axis(families, axes, figure, width=5.6)
    axes.hlines(positions, families["chance low %"], families["chance high %"], color="0.85", lw=7)
    axes.axvline(families["chance %"].iloc[0], **_REFERENCE_LINE_STYLE)
    axes.plot(families["selected %"], positions, "o", color=SINGLE_SERIES_COLOUR, markersize=4)
    axes.set_xlabel("selected features %")


def draw_size_curve(curve: pd.DataFrame, chance_score: float, figure: Any) -> None:
    """Draw the scores of the ranked and random subsets in `curve`, and mark the selected one."""
    columns = ["columns", *(f"balanced accuracy {suffix}" for suffix in ("%", "low %", "high %"))]

    def get_points(*subset_types: str) -> np.ndarray:
        return curve.loc[curve["subset"].isin(subset_types), columns].to_numpy().T

    axes = figure.subplots()
    sizes, scores, lower_bounds, upper_bounds = get_points("anova", "all")
    axes.fill_between(
        sizes, lower_bounds, upper_bounds, color=SINGLE_SERIES_COLOUR, alpha=0.12, lw=0
    )
    line_style = {"lw": 1.3, "markersize": 4}
    axes.plot(sizes, scores, "o-", color=SINGLE_SERIES_COLOUR, label="top by ANOVA", **line_style)
    random_scores = get_points("random", "all")[1]
    axes.plot(sizes, random_scores, "x-", color=BASELINE_STYLE.colour, label="random", **line_style)
    for size, score, lower_bound, upper_bound in get_points("selected").T:
        axes.vlines(size, lower_bound, upper_bound, color=_SELECTED_COLOUR, lw=1)
        axes.plot(size, score, "*", color=_SELECTED_COLOUR, markersize=11, label="selected")
    axes.axhline(chance_score, label="chance", **_REFERENCE_LINE_STYLE)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="features", ylabel="balanced accuracy %")
    figure.legend(loc="outside upper right", ncols=4, fontsize=8)
    figure.set_size_inches(4.6, 3.4)
