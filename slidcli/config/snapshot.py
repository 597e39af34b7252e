"""The portable config in a result directory, with copies of the small files that it references."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from slidcli.config.load import ConfigSource, escape_variables
from slidcli.config.schema import Config, KeyRole
from slidcli.config.variants import format_value, rewrite_reference
from slidcli.config.yaml_text import format_yaml
from slidcli.corpora.base import EXCLUSION_LIST_SUFFIXES
from slidcli.corpora.exclusions import format_exclusion_list
from slidcli.corpora.manifest import ManifestCorpus
from slidcli.corpora.manifest_copy import UsedManifestRows, format_manifest_copy
from slidcli.features.base import FeatureSet
from slidcli.store.files import make_unique_stems
from slidcli.store.keys import compute_file_digest

INPUTS_DIRECTORY = "inputs"
# Maps each manifest copy to the digest of the complete manifest, so `slid runs` can detect edits.
MANIFEST_DIGESTS_PATH = "records/manifest_digests.json"


@dataclass
class ConfigSnapshot:
    """Configs and their input files, collected in memory.

    Attributes:
        files: The content of each file, by its path relative to the result directory.
    """

    files: dict[str, bytes] = field(default_factory=dict)

    def add_config(
        self,
        filename: str,
        values: dict[str, Any],
        config_directory: Path,
        *,
        is_validated: bool,
        used_rows: Iterable[UsedManifestRows] = (),
    ) -> None:
        """Add a config without its machine-specific keys, and the files that it references.

        Args:
            filename: The path of the saved config, relative to the result directory.
            values: The content of the config.
            config_directory: The directory against which the paths in `values` are resolved.
            is_validated: Whether `values` has typed scalars from a `Config`, and not raw strings.
            used_rows: The manifest rows to copy.
        """
        machine_keys = Config.get_keys(KeyRole.MACHINE)
        values = {key: value for key, value in values.items() if key not in machine_keys}
        portable_values = _PathRewriter(self, config_directory).rewrite_value([], values)
        compare_section = values.get("compare") or {}
        if _has_grid_reference(compare_section):
            portable_section = portable_values["compare"]
            portable_section["reference"] = rewrite_reference(
                compare_section["reference"], compare_section["vary"], portable_section["vary"]
            )
        if manifest_copies := self._copy_manifests(used_rows):
            portable_values["list_copies"] = manifest_copies
        if is_validated:
            text = yaml.safe_dump(portable_values, sort_keys=False, allow_unicode=True)
        else:
            text = format_yaml(portable_values)
        self.files[filename] = text.encode("utf-8", "backslashreplace")

    def add_input_file(self, filename: str, content: bytes) -> str:
        """Add `content` under `INPUTS_DIRECTORY`, and return its relative path.

        If `filename` already has different content, a numbered subdirectory is used.
        """
        relative_path = f"{INPUTS_DIRECTORY}/{filename}"
        directory_numbers = count(1)
        while self.files.setdefault(relative_path, content) != content:
            relative_path = f"{INPUTS_DIRECTORY}/{next(directory_numbers)}/{filename}"
        return relative_path

    def _copy_manifests(self, used_rows: Iterable[UsedManifestRows]) -> dict[str, str]:
        """Add a copy of each manifest with only its `used_rows`, and return `list_copies`.

        A manifest is written by the user, so it may not be distributed with the audio.
        """
        selections_by_manifest: dict[Path, list[UsedManifestRows]] = defaultdict(list)
        for selection in used_rows:
            selections_by_manifest[selection.corpus.former_manifest_path].append(selection)
        list_copies = {}
        digests = {}
        for original_path, selections in selections_by_manifest.items():
            source_path = selections[0].corpus.source_path
            if source_path.is_file():  # a pipe cannot be read again
                copy_path = self.add_input_file(source_path.name, format_manifest_copy(selections))
                list_copies[escape_variables(str(original_path))] = escape_variables(copy_path)
                digests[copy_path] = compute_file_digest(source_path)
        if digests:
            self.files[MANIFEST_DIGESTS_PATH] = json.dumps(digests).encode()
        return list_copies


def build_run_snapshot(
    config: Config,
    config_directory: Path,
    resolved_feature_sets: Sequence[FeatureSet] = (),
    used_rows: Iterable[UsedManifestRows] = (),
) -> dict[str, bytes]:
    """Return the snapshot files of a run, by relative path, with every default made explicit.

    Args:
        config: The run's config. Its `compare` section is omitted, because it affects no run.
        config_directory: The directory against which relative paths are resolved.
        resolved_feature_sets: If not empty, these are saved instead of `config.features`.
        used_rows: The manifest rows to copy.
    """
    values = config.to_dict()
    del values["compare"]
    if resolved_feature_sets:
        values["features"] = [feature_set.to_dict() for feature_set in resolved_feature_sets]
    for key, corpus in config.corpora.items():
        # Save the path before relocation, so that one `moved` applies to all saved configs.
        values[key]["path"] = str(corpus.former_path or corpus.path)
    snapshot = ConfigSnapshot()
    snapshot.add_config(
        "config.yaml", values, config_directory, is_validated=True, used_rows=used_rows
    )
    return snapshot.files


def build_comparison_snapshot(
    source: ConfigSource,
    additional_sources: dict[str, ConfigSource],
    used_rows: Iterable[UsedManifestRows] = (),
) -> dict[str, bytes]:
    """Return the snapshot files of a comparison, by relative path.

    Defaults are not made explicit, because they can differ between variants.

    Args:
        source: The main config.
        additional_sources: The configs of `compare.also` by name. Only their data keys are saved.
        used_rows: The manifest rows to copy.
    """
    snapshot = ConfigSnapshot()
    values = source.expand_variables()
    stems = make_unique_stems(additional_sources)
    filenames = {name: f"also_{stem}.yaml" for name, stem in stems.items()}
    data_keys = Config.get_keys(KeyRole.DATA)
    for name, additional_source in additional_sources.items():
        data_sections = {
            key: value
            for key, value in additional_source.expand_variables().items()
            if key in data_keys
        }
        snapshot.add_config(
            filenames[name],
            {"name": name, **data_sections},
            additional_source.directory,
            is_validated=False,
        )
    if filenames:
        values["compare"] = values["compare"] | {"also": list(filenames.values())}
    snapshot.add_config(
        "config.yaml", values, source.directory, is_validated=False, used_rows=used_rows
    )
    return snapshot.files


def find_manifest_files(configs: Iterable[Config]) -> set[Path]:
    """Return the existing manifests that `configs` read."""
    corpora = (corpus for config in configs for corpus in config.corpora.values())
    paths = {corpus.source_path for corpus in corpora if isinstance(corpus, ManifestCorpus)}
    return set(filter(Path.is_file, paths))


def _has_grid_reference(compare_section: dict[str, Any]) -> bool:
    """Return whether `compare.reference` refers to `compare.vary`, and not to a named variant."""
    reference = compare_section.get("reference")
    if reference is None or not compare_section.get("vary"):
        return False
    return format_value(reference) not in (compare_section.get("variants") or {})


@dataclass(frozen=True)
class _PathRewriter:
    """Makes each path in a config absolute, or copies its file into `snapshot`."""

    snapshot: ConfigSnapshot
    config_directory: Path

    def rewrite_value(self, key_path: list[str], value: Any) -> Any:
        """Rewrite the paths in `value`, whose location is `key_path` (without list indices)."""
        # The keys below these sections are config keys themselves.
        if key_path[:2] == ["compare", "vary"] and len(key_path) > 2:
            key_path = key_path[2:]
        elif key_path[:2] == ["compare", "variants"] and len(key_path) > 3:
            key_path = key_path[3:]
        if isinstance(value, list):
            return [self.rewrite_value(key_path, item) for item in value]
        if isinstance(value, dict):
            return {
                key: self.rewrite_value(_extend_key_path(key_path, key), item)
                for key, item in value.items()
            }
        if isinstance(value, str):
            return escape_variables(self._rewrite_string(key_path, value))
        return value

    def _rewrite_string(self, key_path: list[str], value: str) -> str:
        match key_path:
            case ["select", "method"] | ["select", "method", "kind"] if ".py:" in value:
                return self._rewrite_plugin_reference(value)
            case ["classifiers", *_, "table"]:
                return self._copy_input_file(value)
            case ["corpus" | "test" | "background", "exclude"]:
                return self._rewrite_exclusion(value)
            case ["features", *_, "checkpoint"] | ["cascade", "checkpoints"] if os.path.isdir(
                self._resolve_path(value)
            ):
                return str(self._resolve_path(value))
            case ["corpus" | "test" | "background", "path"] | ["augment", *_, "noises" | "rooms"]:
                return str(self._resolve_path(value))
        return value

    def _rewrite_plugin_reference(self, reference: str) -> str:
        """Copy the file of a `reference` such as ./mine.py:Mine, and refer to the copy."""
        plugin_path, _, class_name = reference.rpartition(":")
        if not self._resolve_path(plugin_path).is_file():
            return reference
        return f"./{self._copy_input_file(plugin_path)}:{class_name}"

    def _rewrite_exclusion(self, exclusion: str) -> str:
        """Return the portable form of `exclusion`, which is one element of `corpus.exclude`.

        A list file is copied. A path that contains a symbolic link is converted to a list file,
        because the corpus may refer to the clip by either the link or its target.
        """
        path = Path(os.path.abspath(self.config_directory / os.path.expanduser(exclusion)))
        if not exclusion.lower().endswith(EXCLUSION_LIST_SUFFIXES):
            if not os.path.isfile(path):
                return exclusion
            if path == path.resolve():
                return str(path)
        return self.snapshot.add_input_file(f"{path.stem}.csv", format_exclusion_list(path))

    def _resolve_path(self, path: str) -> Path:
        return (self.config_directory / Path(path).expanduser()).resolve()

    def _copy_input_file(self, path: str) -> str:
        resolved_path = self._resolve_path(path)
        return self.snapshot.add_input_file(resolved_path.name, resolved_path.read_bytes())


def _extend_key_path(key_path: list[str], key: str) -> list[str]:
    """Append the components of the dotted `key` to `key_path`. A variant name is not split."""
    if key_path == ["compare", "variants"]:
        return [*key_path, key]
    return [*key_path, *key.split(".")]
