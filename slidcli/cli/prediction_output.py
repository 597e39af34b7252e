"""Formatting of the predictions of `slid predict` as JSON, CSV or a table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from slidcli.report.text_formatting import (
    align_columns,
    escape_control_characters,
    format_number,
    strip_common_directory,
)

if TYPE_CHECKING:
    from slidcli.inference.identifier import Identifier, Prediction

OutputRow = dict[str, Any]

RUNNER_UP_COUNT = 3
PREDICTION_FIELDS = (
    "label",
    "probability",
    "calibrated",
    "reason",
    "probabilities",
    "note",
    "lost_seconds",
    "reason_code",
)


class FilePrediction(NamedTuple):
    """The `prediction` of one `identifier` for the audio file `path`, or for one window of it."""

    path: str
    identifier: Identifier
    prediction: Prediction

    def to_row(self, is_timeline: bool) -> OutputRow:
        """Return the fields of `--json`, which include `start` and `end` if `is_timeline`."""
        prediction = self.prediction
        time_range = {}
        if is_timeline:
            time_range = {"start": round(prediction.start, 3), "end": round(prediction.end, 3)}
        ranked_labels = sorted(prediction.probabilities.items(), key=lambda item: -item[1])
        runners_up = [] if prediction.label is None else ranked_labels[1 : 1 + RUNNER_UP_COUNT]
        return {
            "path": self.path,
            "model": self.identifier.name,
            **time_range,
            **{name: getattr(prediction, name) for name in PREDICTION_FIELDS},
            "language": self.identifier.names.get(prediction.label or ""),
            "runners_up": dict(runners_up),
            "shares": prediction.shares,
            "exit_stage": prediction.exit_stage,
        }


def format_csv_row(row: OutputRow, include_header: bool) -> str:
    """Format `row` as CSV, without `probabilities` and with its other mappings as text."""
    import pandas as pd

    from slidcli.store.spreadsheet import format_csv, use_python_string_storage

    text_fields = {name: _format_label_values(row[name], {}) for name in ("runners_up", "shares")}
    with use_python_string_storage():
        frame = pd.DataFrame([row | text_fields])
        return format_csv(frame.drop(columns="probabilities"), header=include_header)


def format_prediction_table(
    results: list[FilePrediction], is_timeline: bool, is_zero_shot: bool
) -> str:
    """Format `results` as a table. It names the model, or the languages if `is_zero_shot`."""
    model_paths = list({result.identifier.name for result in results})
    model_names = {}
    if not is_zero_shot:
        model_names = dict(zip(model_paths, strip_common_directory(model_paths)))
    table_rows = []
    for result in results:
        row = result.to_row(is_timeline)
        is_rejected = row["label"] is None
        cells = {"path": row["path"]}
        if not is_zero_shot:
            cells["model"] = model_names[row["model"]]
        if is_timeline:
            cells |= {name: format_number(row[name], 3) for name in ("start", "end")}
        cells["label"] = "-" if is_rejected else row["label"]
        if is_zero_shot:
            cells["language"] = row["language"] or "-"
        cells["probability"] = "-" if is_rejected else format_number(row["probability"], 3)
        if is_zero_shot:
            cells["runners-up"] = _format_label_values(row["runners_up"], result.identifier.names)
        calibration_note = "" if row["calibrated"] or is_zero_shot else "uncalibrated"
        cells["note"] = "; ".join(filter(None, [row["reason"] or calibration_note, row["note"]]))
        table_rows.append(cells)
    header = list(table_rows[0])
    is_numeric_column = [name in ("start", "end", "probability") for name in header]
    body = [list(cells.values()) for cells in table_rows]
    return escape_control_characters(align_columns([header, *body], is_numeric_column))


def _format_label_values(values_by_label: dict[str, float], label_names: dict[str, str]) -> str:
    return ", ".join(
        f"{label_names.get(label, label)} {format_number(value, 3)}"
        for label, value in values_by_label.items()
    )
