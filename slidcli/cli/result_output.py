"""Formatting of step results and past runs as terminal text or JSON."""

import json
import math
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from slidcli.config.variants import format_component_title, format_value
from slidcli.errors import format_count
from slidcli.experiment.results import (
    AuditResult,
    CompareResult,
    EvaluateResult,
    ExtractResult,
    PastRun,
    SelectResult,
    StepResult,
    TrainResult,
)
from slidcli.report.column_formats import (
    CONFOUND_COLUMN_FORMATS,
    PERCENTAGE_FORMAT,
    SUMMARY_COLUMN_FORMATS,
    NumberFormat,
)
from slidcli.report.tables import Table
from slidcli.report.text_formatting import escape_control_characters

_TEXT_ONLY_FIELDS = ("tables", "remarks")
_OPTIONAL_FIELDS = ("output", "test_features", "test_clips")  # omitted if they are None
_MAX_SETTING_LENGTH = 200


def format_result_json(result: StepResult) -> str:
    return json.dumps(_convert_to_json_value(_get_output_fields(result)))


def format_result_text(result: StepResult) -> str:
    """Format a summary of `result`, followed by the paths of its output files."""
    fields = _get_output_fields(result)
    if isinstance(result, TrainResult):
        fields |= result.models
    path_lines = [
        f"{name}: {value}"
        for name, value in fields.items()
        if isinstance(value, Path) and name != "run"
    ]
    return escape_control_characters("\n".join([_format_summary(result), *path_lines]))


def format_runs_json(runs: list[PastRun]) -> str:
    rows = [vars(run) | {"date": run.date.isoformat(timespec="seconds")} for run in runs]
    return json.dumps(_convert_to_json_value(rows))


def format_runs_text(runs: list[PastRun]) -> str:
    """Format each of `runs` as its headline, its directory and its differences from the config."""
    entries = []
    for run in runs:
        differences = [f"{key}={_format_setting(value)}" for key, value in run.differences.items()]
        differences += [f"{name} has changed since" for name in run.edited]
        difference_text = "; ".join(differences) or "same settings as the config"
        heading = f"{run.date:%F %R}  {run.command or '-':8}  {run.headline}".rstrip()
        entries.append(f"{heading}\n  {run.folder}\n  {difference_text}")
    return escape_control_characters("\n".join(entries)) or "There are no runs of this config yet."


def _format_setting(value: Any) -> str:
    """Format and truncate a config value, omitting unset options and a plugin's digest."""
    if isinstance(value, list):
        return f"[{', '.join(map(_format_setting, value))}]"
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if key != "source" and _is_set(item)}
    is_component = isinstance(value, dict) and "kind" in value
    text = format_component_title(value) if is_component else format_value(value)
    return textwrap.shorten(text, _MAX_SETTING_LENGTH, placeholder=" ...")


def _is_set(option_value: Any) -> bool:
    # False is compared by identity, because 0 equals False but is a set value.
    return option_value is not False and option_value not in (None, [], {})


def _get_output_fields(result: StepResult) -> dict[str, Any]:
    """Return the fields of `--json`. A table with a `<name>_file` field becomes that path."""
    fields = {name: value for name, value in vars(result).items() if name not in _TEXT_ONLY_FIELDS}
    for name in list(fields):
        if name.endswith("_file"):
            fields[name.removesuffix("_file")] = fields.pop(name)
    return {
        name: value
        for name, value in fields.items()
        if value is not None or name not in _OPTIONAL_FIELDS
    }


def _format_summary(result: StepResult) -> str:
    match result:
        case ExtractResult():
            return (
                f"The feature matrix has {format_count(result.clips, 'clip')} and "
                f"{format_count(result.columns, 'feature')}; {len(result.skipped)} skipped."
            )
        case SelectResult():
            total_text = format_count(result.columns, "feature")
            summary = f"{result.method} selected {result.selected} of {total_text}"
            fold_counts = result.selected_in_folds
            if len(fold_counts) > 1:
                summary += (
                    f" for the final model ({min(fold_counts)} to {max(fold_counts)} per fold)"
                )
            return f"{summary}."
        case TrainResult():
            summary = f"Trained {', '.join(result.models)} on {format_count(result.clips, 'clip')}."
            return "\n".join([summary, *result.remarks])
        case EvaluateResult():
            return _format_evaluation_summary(result)
        case AuditResult():
            return _format_audit_summary(result)
    assert isinstance(result, CompareResult)
    return _format_comparison_summary(result)


def _format_evaluation_summary(result: EvaluateResult) -> str:
    table_names = ["headline", "durations"]
    if result.conditions:
        table_names.append("answers")
    tables = [_format_table(result.tables[name]) for name in table_names if name in result.tables]
    return "\n\n".join([*tables, "\n".join(result.remarks)])


def _format_audit_summary(result: AuditResult) -> str:
    paragraphs = []
    if "shortcuts" in result.tables:
        paragraphs.append(_format_table(result.tables["shortcuts"], CONFOUND_COLUMN_FORMATS))
    paragraphs += result.findings["message"].tolist() or ["The audit found no problems."]
    return "\n\n".join(paragraphs) + "\n"


def _format_comparison_summary(result: CompareResult) -> str:
    summary_table = _format_table(result.tables["summary"], SUMMARY_COLUMN_FORMATS)
    paragraphs = ["\n".join([summary_table, *result.remarks])]
    if len(result.reference):
        paragraphs.append(_format_table(result.tables["wins_ties_losses"]))
    return "\n\n".join([*paragraphs, result.verdict])


def _format_table(
    frame: pd.DataFrame, column_formats: Mapping[str, NumberFormat] | None = None
) -> str:
    """Format `frame`, whose floating-point columns outside `column_formats` are percentages."""
    table = Table(
        "", "", frame, default_format=PERCENTAGE_FORMAT, column_formats=column_formats or {}
    )
    return table.to_text()


def _convert_to_json_value(value: Any) -> Any:
    """Convert DataFrames to lists of rows, paths to strings, and non-finite floats to None."""
    if isinstance(value, pd.DataFrame):
        return _convert_to_json_value(value.to_dict("records"))
    if isinstance(value, dict):
        return {key: _convert_to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value
