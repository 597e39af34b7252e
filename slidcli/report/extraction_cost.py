"""The report section on the feature extraction time that the final model's mask saves."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import NamedTuple

import pandas as pd

from slidcli.report import plots
from slidcli.report.column_formats import NumberFormat
from slidcli.report.page import Plot, Section
from slidcli.report.tables import Table
from slidcli.report.text_formatting import format_percentage

TABLE_NAME = "mask_extraction_time"
# A smaller fraction is within the noise of the measurement.
MIN_REPORTED_SAVING = 0.05
_TIME_HEADER_BY_SERIES = {"all features": "all features, ms", "selected features": "selected, ms"}
_MEASUREMENT_NOTE = (
    "Mean CPU time per segment over a few segments of the corpus, without decoding. Training "
    "always extracts all features."
)


class UnmeasuredReason(StrEnum):
    """Why a feature set was not timed. The value is the report's text."""

    NO_SAVING = "The mask saves no extraction time, because the set can skip no stage for it"
    GPU = "The saving was not measured, because the encoder runs on a GPU"
    NO_AUDIO = "The saving was not measured, because the audio could not be read"


class Timing(NamedTuple):
    """The mean CPU time of extracting one segment. A `duration_seconds` of 0 means whole clips."""

    duration_seconds: float
    all_features_seconds: float
    masked_seconds: float


@dataclass(frozen=True)
class ExtractionCost:
    """The extraction time of one feature set with and without the mask.

    Attributes:
        kind: The name of the feature set.
        selected_count: The number of its features that the mask selects.
        feature_count: The number of its features.
        timings: A timing for each segment duration, in ascending order.
        unmeasured_reason: Why `timings` is empty, or None if it is not.
    """

    kind: str
    selected_count: int
    feature_count: int
    timings: Sequence[Timing] = ()
    unmeasured_reason: UnmeasuredReason | None = None


def build_section(costs: list[ExtractionCost]) -> Section:
    """Build a sentence for each of `costs`, a table of the timings, and a plot by duration."""
    frame = pd.DataFrame(
        [
            (
                cost.kind,
                f"{duration:g}s" if duration else "whole clips",
                1000 * all_features_seconds,
                1000 * masked_seconds,
            )
            for cost in costs
            for duration, all_features_seconds, masked_seconds in cost.timings
        ],
        columns=["feature set", "duration", *_TIME_HEADER_BY_SERIES.values()],
    )
    items: list[Table | Plot] = []
    title = "Extraction time with and without the mask"
    if frame["duration"].nunique() > 1:
        totals = frame.groupby("duration", sort=False).sum(numeric_only=True)
        series = {
            name: (totals.index, totals[header]) for name, header in _TIME_HEADER_BY_SERIES.items()
        }
        draw_function = partial(
            plots.draw_curves, series, "duration", "CPU ms per segment", show_markers=True
        )
        items.append(Plot(TABLE_NAME, title, draw_function))
    if len(frame):
        items.append(
            Table(TABLE_NAME, title, frame, _MEASUREMENT_NOTE, default_format=NumberFormat(2))
        )
    return Section("Extraction time", items, bullet_points=[_describe_cost(cost) for cost in costs])


def _describe_cost(cost: ExtractionCost) -> str:
    subject = (
        f"The final model uses {cost.selected_count} of the {cost.feature_count} features of "
        f"{cost.kind}."
    )
    if cost.unmeasured_reason:
        return f"{subject} {cost.unmeasured_reason}."
    all_features_seconds = sum(timing.all_features_seconds for timing in cost.timings)
    saved_seconds = all_features_seconds - sum(timing.masked_seconds for timing in cost.timings)
    if saved_seconds <= MIN_REPORTED_SAVING * all_features_seconds:
        saving_text = f"at most {format_percentage(MIN_REPORTED_SAVING, 0)}"
    else:
        saving_text = format_percentage(saved_seconds / all_features_seconds, 0)
    return f"{subject} In prediction, the mask saves {saving_text} of that set's extraction time."
