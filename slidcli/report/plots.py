"""Plotting functions. Each takes its data first and then a matplotlib figure, for `partial`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from slidcli.report.text_formatting import escape_control_characters, format_number

SeriesByName = Mapping[str, tuple[Any, Any]]  # the x and y values by series name

SINGLE_SERIES_COLOUR = "#1f5fa8"
_COLOUR_COUNT = 10  # in matplotlib's default colour cycle
_LINE_STYLES = ("-", "--", ":", "-.")
_MARKERS = "osD^vP*X"
_MAX_LEGEND_ROWS = 18
_MAX_RANK_TICKS = 16
# The largest column counts at which a heat map has full-size cells, cell values and tick labels.
_MAX_FULL_SIZE_COLUMNS = 12
_MAX_ANNOTATED_COLUMNS = 45
_MAX_LABELLED_COLUMNS = 100
_WHITE_TEXT_INTENSITY = 0.55


class SeriesStyle(NamedTuple):
    colour: str
    line_style: str
    marker: str


StylesByName = Mapping[str, SeriesStyle]
BASELINE_STYLE = SeriesStyle("0.45", "-", "x")  # for a series without an assigned style


def assign_styles(names: Iterable[str]) -> StylesByName:
    """Assign a style to each of `names`, so that a system looks the same in every figure."""
    styles = {}
    for index, name in enumerate(names):
        cycle_index, colour_index = divmod(index, _COLOUR_COUNT)
        line_style = _LINE_STYLES[cycle_index % len(_LINE_STYLES)]
        marker = _MARKERS[cycle_index % len(_MARKERS)]
        styles[name] = SeriesStyle(f"C{colour_index}", line_style, marker)
    return styles


def truncate_label(label: object, max_length: int = 34) -> str:
    """Shorten `label` to `max_length` characters by replacing its middle with an ellipsis."""
    text = escape_control_characters(str(label))
    if len(text) <= max_length:
        return text
    half_length = max_length // 2
    return f"{text[:half_length]}…{text[-(half_length - 1) :]}"


def _add_legend(figure: Any, handles: list[Any], names: Sequence[str]) -> None:
    """Add a legend to the right of the axes, and enlarge `figure` to fit it."""
    column_count = math.ceil(len(names) / _MAX_LEGEND_ROWS)
    width_inches = 5.6 + 1.3 * (column_count - 1) + 1.2 * (len(names) > 8)
    height_inches = 3.4 + 0.4 * (len(names) > 12)
    figure.set_size_inches(width_inches, height_inches)
    # Labels are passed explicitly, because matplotlib omits one that starts with an underscore.
    labels = list(map(truncate_label, names))
    figure.legend(handles, labels, loc="outside right upper", ncols=column_count, fontsize=8)


def draw_heat_map(
    intensities: np.ndarray,
    cell_values: np.ndarray,
    row_labels: Sequence[str],
    column_labels: Sequence[str],
    axis_names: tuple[str, str],
    figure: Any,
) -> None:
    """Draw a matrix as shaded cells.

    Args:
        intensities: The shade of each cell, from 0 to 1, with shape (rows, columns).
        cell_values: The number in each cell. Zeros are omitted, as are all in a large matrix.
        row_labels: The tick labels of the y axis.
        column_labels: The tick labels of the x axis.
        axis_names: The names of the y axis and the x axis.
        figure: The matplotlib figure.
    """
    column_count = len(column_labels)
    if column_count <= _MAX_FULL_SIZE_COLUMNS:
        side_inches = 1.2 + 0.36 * column_count
        font_size = 9.0
        max_horizontal_length = 6 if column_count <= 4 else 4
    else:
        side_inches = 2 + 0.2 * column_count
        font_size = 6.5
        max_horizontal_length = 2
    side_inches = min(11.0, max(3.2, side_inches))
    figure.set_size_inches(side_inches + 0.4, side_inches)
    axes = figure.subplots()
    axes.imshow(intensities, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    if column_count <= _MAX_LABELLED_COLUMNS:
        rotation = 90 if max(map(len, column_labels)) > max_horizontal_length else 0
        x_labels = [truncate_label(label, max_length=18) for label in column_labels]
        y_labels = [truncate_label(label, max_length=18) for label in row_labels]
        axes.set_xticks(range(column_count), x_labels, rotation=rotation, size=font_size)
        axes.set_yticks(range(len(row_labels)), y_labels, size=font_size)
    if column_count <= _MAX_ANNOTATED_COLUMNS:
        text_style = {"ha": "center", "va": "center", "size": font_size - 0.5, "in_layout": False}
        for row, column in np.argwhere(cell_values > 0):
            colour = "white" if intensities[row, column] > _WHITE_TEXT_INTENSITY else "black"
            text = format_number(cell_values[row, column], 0)
            axes.text(column, row, text, color=colour, **text_style)
    axes.set(ylabel=axis_names[0], xlabel=axis_names[1])
    axes.spines[:].set_visible(True)


def draw_curves(
    series: SeriesByName,
    x_label: str,
    y_label: str,
    figure: Any,
    *,
    show_markers: bool = False,
    styles: StylesByName | None = None,
) -> None:
    """Draw a line for each of `series`. Without `styles`, they are assigned in order."""
    axes = figure.subplots()
    styles = styles or assign_styles(series)
    handles = []
    for name, (x, y) in series.items():
        colour, line_style, marker = styles.get(name, BASELINE_STYLE)
        marker = marker if show_markers else ""
        handles += axes.plot(x, y, ls=line_style, color=colour, marker=marker, markersize=4, lw=1.3)
    axes.set(xlabel=truncate_label(x_label, max_length=60), ylabel=y_label)
    if any(isinstance(value, str) and len(value) > 6 for x, _ in series.values() for value in x):
        axes.tick_params(axis="x", rotation=90)
    _add_legend(figure, handles, list(series))


def draw_bars(
    categories: Sequence[str], series: Mapping[str, Any], x_label: str, figure: Any
) -> None:
    """Draw grouped horizontal bars. Each of `series` has a value for each of `categories`."""
    axes = figure.subplots()
    bar_height = 0.8 / len(series)
    positions = np.arange(len(categories))
    colour = SINGLE_SERIES_COLOUR if len(series) == 1 else None
    handles = [
        axes.barh(positions + index * bar_height, values, bar_height, color=colour)
        for index, values in enumerate(series.values())
    ]
    axes.set_yticks(positions + 0.4 - bar_height / 2, list(map(truncate_label, categories)))
    axes.set(xlabel=x_label, ylim=(len(categories), -0.5))
    if len(series) > 1:
        _add_legend(figure, handles, list(series))
    figure.set_size_inches(5.6, 0.9 + len(categories) * (0.08 + 0.12 * len(series)))


def find_pareto_front(costs: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the indices of the non-dominated points (low cost, high score), by ascending cost."""
    order = np.lexsort((-scores, costs))
    best_previous_scores = np.append(-np.inf, np.maximum.accumulate(scores[order])[:-1])
    return order[scores[order] > best_previous_scores]


def draw_pareto_front(
    points_by_system: Mapping[str, np.ndarray], styles: StylesByName, x_label: str, figure: Any
) -> None:
    """Draw the mean and standard deviation of each system's (subset size, score) rows."""
    sizes, scores = np.array([points.mean(axis=0) for points in points_by_system.values()]).T
    front_indices = find_pareto_front(sizes, scores)
    axes = figure.subplots()
    marker_style = {"marker": "o", "markersize": 11, "markerfacecolor": "none", "clip_on": False}
    front_handle = axes.step(
        sizes[front_indices], scores[front_indices], where="post", color="0.6", lw=1, **marker_style
    )[0]
    handles = []
    for (name, points), x, y in zip(points_by_system.items(), sizes, scores):
        colour, _, marker = styles.get(name, BASELINE_STYLE)
        if len(points) > 1:
            x_error, y_error = points.std(axis=0, ddof=1)
            axes.errorbar(x, y, y_error, x_error, fmt="none", color=colour, lw=0.8, capsize=2)
        handles += axes.plot(x, y, marker, color=colour, clip_on=False, zorder=3)
    axes.set(xlabel=x_label, ylabel="balanced accuracy %")
    _add_legend(figure, [*handles, front_handle], [*points_by_system, "Pareto front"])


def draw_box_plot(
    values_by_system: Mapping[str, list[float]], styles: StylesByName, x_label: str, figure: Any
) -> None:
    """Draw a horizontal box for each system, overlaid with its individual values."""
    axes = figure.subplots()
    artists = axes.boxplot(
        list(values_by_system.values()),
        orientation="horizontal",
        tick_labels=list(map(truncate_label, values_by_system)),
        widths=0.6,
        whis=(0, 100),
        patch_artist=True,
        medianprops={"color": "black"},
    )
    for position, (name, box) in enumerate(zip(values_by_system, artists["boxes"]), 1):
        colour, _, marker = styles.get(name, BASELINE_STYLE)
        box.set(facecolor=(colour, 0.3), edgecolor=colour)
        values = values_by_system[name]
        # Offset the points vertically, so that equal values do not overlap.
        y_positions = position + np.linspace(-0.2, 0.2, len(values))
        axes.plot(values, y_positions, marker, color=colour, markersize=2.5, zorder=3)
    axes.set(xlabel=x_label, ylim=(len(values_by_system) + 0.6, 0.4))
    figure.set_size_inches(5.6, 0.8 + 0.3 * len(values_by_system))


def draw_critical_difference(
    names: Sequence[str],
    mean_ranks: np.ndarray,
    critical_difference: float,
    styles: StylesByName,
    figure: Any,
) -> None:
    """Draw Demsar's diagram, in which a bar joins `mean_ranks` within `critical_difference`."""
    order = np.argsort(mean_ranks, kind="stable")
    sorted_ranks = mean_ranks[order]
    system_count = len(sorted_ranks)
    left_label_count = (system_count + 1) // 2
    # A clique is a maximal range of systems whose ranks do not differ significantly.
    end_indices = np.searchsorted(sorted_ranks, sorted_ranks + critical_difference, "right") - 1
    cliques = [
        (start, end)
        for start, end in enumerate(end_indices)
        if end > start and (start == 0 or end > end_indices[start - 1])
    ]
    first_label_y = 0.5 * len(cliques) + 0.8
    figure.set_size_inches(8, 1.2 + 0.22 * (left_label_count + first_label_y))
    axes = figure.subplots()
    margin = 0.04 * system_count
    for position, (system_index, rank) in enumerate(zip(order, sorted_ranks)):
        if position < left_label_count:
            label_x = 1 - margin
            label_y = first_label_y + position
            alignment = "right"
        else:
            label_x = system_count + margin
            label_y = first_label_y + system_count - 1 - position
            alignment = "left"
        name = names[system_index]
        colour = styles[name].colour
        axes.plot([rank, rank, label_x], [0, label_y, label_y], color=colour, lw=1, clip_on=False)
        label = f" {truncate_label(name)} ({format_number(rank, 1)}) "
        axes.text(label_x, label_y, label, ha=alignment, va="center")
    for level, (start, end) in enumerate(cliques, 1):
        rank_range = sorted_ranks[[start, end]]
        axes.plot(rank_range, [0.5 * level] * 2, color="black", lw=3, solid_capstyle="round")
    x_limits = (1 - margin, system_count + margin)
    axes.set(xlim=x_limits, ylim=(first_label_y + left_label_count, 0), yticks=[])
    axes.set_xticks(range(1, system_count + 1, math.ceil(system_count / _MAX_RANK_TICKS)))
    title = f"mean rank (critical difference {format_number(critical_difference, 2)})"
    axes.set_title(title, size=9)
    axes.xaxis.tick_top()
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)


def draw_scatter(series: SeriesByName, figure: Any) -> None:
    """Draw the points of each of `series` in its own colour, without axis ticks."""
    axes = figure.subplots()
    handles = [axes.plot(x, y, ".", markersize=4)[0] for x, y in series.values()]
    axes.set(xticks=[], yticks=[])
    _add_legend(figure, handles, list(series))
