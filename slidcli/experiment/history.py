"""`slid runs`: the saved runs of a config name, and their differences from the current config."""

import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from slidcli.config.schema import Config, KeyRole
from slidcli.config.snapshot import INPUTS_DIRECTORY, MANIFEST_DIGESTS_PATH
from slidcli.errors import format_count
from slidcli.experiment.results import PastRun
from slidcli.experiment.run_directory import CORPORA_FILE, RECORDS_DIRECTORY, SETTINGS_FILE
from slidcli.logs import logger
from slidcli.report.text_formatting import format_percentage
from slidcli.store.keys import compute_file_digest, compute_stream_digest

# A run is listed under the first of these steps that it has completed.
STEPS_BY_PRECEDENCE = ("evaluate", "train", "select", "audit", "extract")
# Name and machine keys do not affect results. A changed optimiser `source` is reported as an
# edited file instead.
IGNORED_CONFIG_KEYS = (*Config.get_keys(KeyRole.NAME, KeyRole.MACHINE), "select.method.source")
# Mappings with user-defined keys, which are compared as single values.
FREE_FORM_MAPPING_SUFFIXES = (".vary", ".variants", ".rename", ".where", ".params", ".space")

# The digests of the config's current input files, by file name.
InputDigests = dict[str, list[str]]


def list_past_runs(
    config: Config, snapshot_files: list[tuple[str, bytes]], manifest_paths: Iterable[Path]
) -> list[PastRun]:
    """Return the runs and comparisons saved under `config.name`, newest first.

    Args:
        config: The current config, against which each run's settings are compared.
        snapshot_files: The relative path and contents of each file that a new run would save,
            except manifests.
        manifest_paths: The manifest files that the current config and its variants reference.
    """
    input_digests: InputDigests = {}
    for relative_path, content in snapshot_files:
        digest = compute_stream_digest(io.BytesIO(content))
        input_digests.setdefault(Path(relative_path).name, []).append(digest)
    for path in manifest_paths:
        input_digests.setdefault(path.name, []).append(compute_file_digest(path))
    current_settings = config.to_dict()
    past_runs: list[PastRun] = []
    for config_path in (config.runs / config.name).glob("*/config.yaml"):
        directory = config_path.parent
        if directory.name.startswith("latest"):
            continue
        try:
            past_runs += _iter_directory_runs(directory, current_settings, input_digests)
        except (OSError, ValueError, KeyError, TypeError, yaml.YAMLError) as error:
            logger.warning("Skipping the unreadable run directory %s: %s", directory, error)
    past_runs.sort(key=lambda run: run.date, reverse=True)
    return list(_mark_corpus_changes(past_runs))


def _mark_corpus_changes(past_runs: list[PastRun]) -> Iterator[PastRun]:
    """Yield `past_runs`, which are newest first, with `edited` set where the corpus has changed.

    The corpus is not read, so a change is detected only against a newer run with equal settings.
    """
    newest_corpus_keys: dict[str, bytes] = {}
    for run in past_runs:
        corpora_path = run.folder / RECORDS_DIRECTORY / CORPORA_FILE
        if not run.edited and corpora_path.exists():
            settings_key = repr([run.command == "compare", run.differences])
            corpus_keys = corpora_path.read_bytes()
            if newest_corpus_keys.setdefault(settings_key, corpus_keys) != corpus_keys:
                run = replace(run, edited=["corpus"])
        yield run


def _iter_directory_runs(
    directory: Path, current_settings: dict[str, Any], input_digests: InputDigests
) -> Iterator[PastRun]:
    """Yield each comparison in `directory`, then the run itself unless it only has comparisons."""
    summary_paths = {path.stem: path for path in (directory / RECORDS_DIRECTORY).glob("*.json")}
    comparison_names = [name for name in summary_paths if name.startswith("compare-")]
    for name in comparison_names:
        if (directory / name / "config.yaml").exists():
            yield _read_past_run(
                directory / name, "compare", summary_paths[name], current_settings, input_digests
            )
    step_name = next((name for name in STEPS_BY_PRECEDENCE if name in summary_paths), None)
    if step_name or not comparison_names:
        summary_path = summary_paths[step_name] if step_name else None
        yield _read_past_run(directory, step_name, summary_path, current_settings, input_digests)


def _read_past_run(
    directory: Path,
    command: str | None,
    summary_path: Path | None,
    current_settings: dict[str, Any],
    input_digests: InputDigests,
) -> PastRun:
    """Read the run in `directory`. `command` and `summary_path` are None if no step completed."""
    summary = json.loads(summary_path.read_bytes()) if summary_path else {}
    # Release 0.1.0 recorded no completion time, so the modification time is the fallback.
    modification_time = (summary_path or directory / "config.yaml").stat().st_mtime
    result_fields = summary.get("fields", {})
    ignored_keys = IGNORED_CONFIG_KEYS
    if command != "compare":
        ignored_keys = (*ignored_keys, "compare")
    saved_settings = _read_saved_settings(directory)
    differences = dict(_iter_differences(saved_settings, current_settings, "", ignored_keys))
    if "select.start" in differences and _is_default_start(saved_settings, current_settings):
        del differences["select.start"]
    edited_files = _find_edited_inputs(directory, input_digests)
    if "compare.also" not in differences:
        edited_files += [
            path.name
            for path in sorted(directory.glob("also_*.yaml"))
            if compute_file_digest(path) not in input_digests.get(path.name, [])
        ]
    return PastRun(
        folder=directory,
        date=datetime.fromtimestamp(summary.get("finished", modification_time)).astimezone(),
        command=command,
        headline=_format_headline(command, result_fields),
        accuracy=result_fields.get("accuracy"),
        differences=differences,
        edited=edited_files,
    )


def _read_saved_settings(directory: Path) -> Any:
    settings_path = directory / RECORDS_DIRECTORY / SETTINGS_FILE
    if settings_path.exists():
        return json.loads(settings_path.read_bytes())
    # Release 0.1.0 saved its settings only in config.yaml.
    return yaml.safe_load((directory / "config.yaml").read_bytes())


def _is_default_start(saved_settings: Any, current_settings: dict[str, Any]) -> bool:
    """Return whether `select.start` is unset now, and was saved as its default, "random".

    Runs that were stored before `seeded_hs` existed have that value instead of null.
    """
    saved_select = saved_settings["select"]
    return (
        saved_select["start"] == "random"
        and current_settings["select"]["start"] is None
        and "noise_check" not in saved_select
    )


def _find_edited_inputs(directory: Path, input_digests: InputDigests) -> list[str]:
    """Return the names of the input files saved in `directory` whose originals have changed."""
    digests_path = directory / MANIFEST_DIGESTS_PATH
    manifest_digests = json.loads(digests_path.read_bytes()) if digests_path.exists() else {}
    edited_names = []
    for path in sorted((directory / INPUTS_DIRECTORY).rglob("*")):
        if path.name not in input_digests:
            continue
        relative_path = path.relative_to(directory).as_posix()
        saved_digest = manifest_digests.get(relative_path) or compute_file_digest(path)
        if saved_digest not in input_digests[path.name]:
            edited_names.append(path.name)
    return edited_names


def _format_headline(command: str | None, result_fields: dict[str, Any]) -> str:
    """Return a one-line summary of the `result_fields` that `command` recorded."""
    match command, result_fields:
        case "compare", {"winner": best_system, "accuracy": accuracy}:
            return f"{best_system} ranks first, accuracy {format_percentage(accuracy)}"
        case "compare", {"winner": best_system}:
            return f"{best_system} ranks first"
        case "evaluate", {"accuracy": accuracy, "protocol": protocol_title}:
            return f"accuracy {format_percentage(accuracy)}, {protocol_title}"
        case "select", {"selected": selected_count, "columns": feature_count}:
            return f"{selected_count} of {format_count(feature_count, 'feature')}"
        case _, {"clips": clip_count}:
            return format_count(clip_count, "clip")
    return "" if command else "unfinished"


def _iter_differences(
    saved_value: Any, current_value: Any, key: str, ignored_keys: tuple[str, ...]
) -> Iterator[tuple[str, Any]]:
    """Yield (dotted key, saved value) for each setting under `key` that differs, recursively."""
    if saved_value == current_value or key in ignored_keys:
        return
    if _has_same_component_kinds(saved_value, current_value):
        for index, (saved_item, current_item) in enumerate(zip(saved_value, current_value)):
            yield from _iter_differences(saved_item, current_item, f"{key}.{index}", ignored_keys)
    elif _has_same_schema(saved_value, current_value, key):
        for name in saved_value:
            if name in current_value:
                child_key = f"{key}.{name}".lstrip(".")
                yield from _iter_differences(
                    saved_value[name], current_value[name], child_key, ignored_keys
                )
    else:
        yield key, saved_value


def _has_same_component_kinds(saved_value: Any, current_value: Any) -> bool:
    """Return whether both values are lists with the same non-empty sequence of `kind` values."""
    if not (isinstance(saved_value, list) and isinstance(current_value, list)):
        return False
    saved_kinds = _list_component_kinds(saved_value)
    return bool(saved_kinds) and saved_kinds == _list_component_kinds(current_value)


def _list_component_kinds(items: list[Any]) -> list[str]:
    return [item["kind"] for item in items if isinstance(item, dict) and "kind" in item]


def _has_same_schema(saved_value: Any, current_value: Any, key: str) -> bool:
    """Return whether both values of `key` are sections of one type, comparable field by field."""
    if not (isinstance(saved_value, dict) and isinstance(current_value, dict)):
        return False
    if key.endswith(FREE_FORM_MAPPING_SUFFIXES):
        return False
    return all(saved_value.get(tag) == current_value.get(tag) for tag in ("kind", "layout"))
