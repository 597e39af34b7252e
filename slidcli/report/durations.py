"""Accuracy for each pair of training duration and test duration."""

from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd

from slidcli.report import plots
from slidcli.report.column_formats import PERCENTAGE_FORMAT
from slidcli.report.page import Plot, Section
from slidcli.report.tables import Table
from slidcli.scoring.predictions import Predictions, PredictionsByProtocol


def compute_accuracy_by_duration(systems: list[Predictions]) -> pd.DataFrame:
    """Return accuracies in percent, with a row for each of `systems`.

    There is a column for each test duration, longest first, with a name such as "0.5s".
    """
    rows = []
    for system in systems:
        accuracies = pd.Series(100.0 * system.is_correct).groupby(system.clips["duration"]).mean()
        accuracies = accuracies.sort_index(ascending=False)
        rows.append({f"{seconds:g}s": accuracy for seconds, accuracy in accuracies.items()})
    return pd.DataFrame(rows)


def build_duration_table(systems: list[Predictions], name: str = "durations") -> Table:
    descriptions = pd.DataFrame(
        {
            "classifier": system.classifier_name,
            "selection": system.selection_method,
            "trained on": system.training_duration,
        }
        for system in systems
    )
    frame = descriptions.join(compute_accuracy_by_duration(systems).add_suffix(" %"))
    frame = frame.sort_values(["classifier", "selection"], kind="stable")
    title = f"Accuracy by test duration; {systems[0].protocol_title}"
    return Table(name, title, frame, default_format=PERCENTAGE_FORMAT)


def build_sections(
    systems: PredictionsByProtocol, extraction_seconds: list[list[float]]
) -> list[Section]:
    """Build the section on durations, or no section if the systems use whole clips.

    Args:
        systems: The predictions of every system under every protocol.
        extraction_seconds: Pairs of a segment duration and the CPU time per segment, in seconds.
    """
    first_system = systems.main[0]
    if not first_system.training_duration:
        return []
    items = [
        *_build_heat_maps(systems.main),
        *_build_extraction_time_items(first_system, extraction_seconds),
        build_duration_table(systems.main),
    ]
    for protocol_name, predictions in systems.additional.items():
        items.append(build_duration_table(predictions, f"durations_{protocol_name}"))
    return [Section("Durations", items)]


def _build_heat_maps(systems: list[Predictions]) -> list[Plot]:
    """Build a heat map of the first classifier's accuracy for each selection method."""
    classifier_name = systems[0].classifier_name
    accuracy_table = compute_accuracy_by_duration(systems)
    row_indices_by_method = defaultdict(list)
    for index, system in enumerate(systems):
        if system.classifier_name == classifier_name:
            row_indices_by_method[system.selection_method].append(index)
    heat_maps = []
    for method, row_indices in sorted(row_indices_by_method.items()):
        accuracies = accuracy_table.iloc[row_indices].to_numpy()
        draw_function = partial(
            plots.draw_heat_map,
            accuracies / 100,
            accuracies,
            [systems[index].training_duration for index in row_indices],
            list(accuracy_table.columns),
            ("training duration", "test duration"),
        )
        title = f"{classifier_name}, {method}: accuracy %"
        heat_maps.append(Plot(f"durations_{method}", title, draw_function))
    return heat_maps


def _build_extraction_time_items(
    system: Predictions, extraction_seconds: list[list[float]]
) -> list[Table | Plot]:
    segment_counts = system.clips["duration"].value_counts()
    rows = []
    for duration, cpu_seconds in extraction_seconds:
        cpu_milliseconds = 1000 * cpu_seconds if duration in segment_counts else np.nan
        rows.append((f"{duration:g}s", segment_counts.get(duration, 0), cpu_milliseconds))
    time_header = "CPU ms per segment"
    frame = pd.DataFrame(rows, columns=["duration", "test segments", time_header])
    series = {"extraction": (frame["duration"], frame[time_header])}
    draw_function = partial(plots.draw_curves, series, "duration", time_header, show_markers=True)
    return [
        Plot("extraction_time", "Extraction time", draw_function, "Times include decoding."),
        Table("extraction_time", "Segments", frame),
    ]
