"""Loading and validation of a config from a file or a mapping, with `--set` overrides."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from slidcli.config.overrides import PATH_MAPPING_KEYS, merge_overrides
from slidcli.config.presets import apply_preset
from slidcli.config.schema import Config
from slidcli.config.yaml_text import MAX_CONFIG_BYTES, parse_yaml
from slidcli.errors import InputError
from slidcli.store.locks import GLOBAL_LOCK_FILE_NAME
from slidcli.store.text import read_text

# Matches ${NAME}, ${NAME:-default}, and the escaped form $${NAME}.
_VARIABLE_PATTERN = re.compile(r"\$(\$?)\{(\w+)(?::-([^}]*))?\}")
# In an error's location, pydantic includes the type name of each union member that it tried.
_UNION_MEMBER_PATTERN = re.compile(r".*\[.*|constrained-\w+|bool|int|float|str|[A-Z][a-z]+[A-Z]\w+")


@dataclass(frozen=True)
class ConfigSource:
    """An unvalidated config, from which a `Config` and its variants are built.

    Attributes:
        raw_values: The parsed YAML, in which every scalar is a string or None.
        directory: The directory against which relative paths are resolved.
        origin: The name of the config in error messages.
        overridden_keys: The dotted keys whose values come from overrides.
    """

    raw_values: dict[str, Any]
    directory: Path
    origin: str
    overridden_keys: tuple[str, ...] = ()

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Read the YAML file `path`, or the file of that name under ./configs/."""
        config_path = _find_config_file(Path(path).expanduser())
        raw_values = parse_yaml(read_text(config_path, MAX_CONFIG_BYTES), str(config_path))
        if not isinstance(raw_values, dict):
            raise InputError(
                f"{config_path} must contain a YAML mapping with the key 'corpus'. "
                "Run slid init to create a config."
            )
        config_path = Path(os.path.abspath(config_path))
        defaults = {"name": config_path.stem.lstrip(".")}
        if runs_directory := _find_enclosing_runs_directory(config_path):
            defaults["runs"] = str(runs_directory)
        return cls(defaults | raw_values, config_path.parent, str(config_path))

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Create a source from nested `values`, with paths relative to the working directory."""
        for key in values:
            if "." in str(key):
                raise InputError(
                    f"{key}: a dotted key is not allowed here; nest it in the config, or pass it "
                    "in the settings argument."
                )
        return cls(_convert_to_raw(values, ""), Path.cwd(), "config")

    def apply_overrides(self, overrides: Mapping[str, Any]) -> Self:
        """Return a copy with `overrides` applied, which maps dotted keys to values."""
        raw_values = merge_overrides(self.raw_values, _convert_to_raw(overrides, ""))
        overridden_keys = (*self.overridden_keys, *overrides)
        return replace(self, raw_values=raw_values, overridden_keys=overridden_keys)

    def expand_variables(self) -> dict[str, Any]:
        """Return `raw_values` with environment variables expanded, but not validated."""
        # A section whose lines are all commented out parses as None, and is treated as absent.
        values = {
            key: value
            for key, value in self.raw_values.items()
            if value is not None or key not in Config.model_fields
        }
        return _substitute_variables(values, "")

    def build_config(self) -> Config:
        """Validate the config and apply its preset.

        Raises:
            InputError: The config is invalid. The message has a line for each invalid key.
        """
        context = {"config_directory": self.directory}
        try:
            config = Config.model_validate(self.expand_variables(), context=context)
        except ValidationError as error:
            raise InputError(self._describe_error(error)) from None
        return apply_preset(config)

    def _describe_error(self, error: ValidationError) -> str:
        """Format `error` after `origin`, and say so if an invalid key comes from an override."""
        messages_by_key = _collect_error_messages(error)
        is_override_invalid = any(
            f"{invalid_key}.".startswith(f"{overridden_key}.")
            for invalid_key in messages_by_key
            for overridden_key in self.overridden_keys
        )
        origin = f"An override of {self.origin}" if is_override_invalid else self.origin
        return f"{origin}: {format_validation_error(error)}"


def parse_settings(settings: Sequence[str]) -> dict[str, Any]:
    """Parse the `key=value` arguments of `--set` to a mapping from dotted key to raw value."""
    overrides = {}
    for setting in settings:
        key, separator, value = setting.partition("=")
        if not separator or not key.strip():
            raise InputError(f"--set {setting}: expected key=value, such as select.budget=300.")
        overrides[key.strip()] = parse_yaml(value, f"--set {key}")
    return overrides


def escape_variables(text: str) -> str:
    """Escape `text` for a config, so that `${x}` in a label or a path is not expanded."""
    return text.replace("${", "$${")


def format_validation_error(error: ValidationError) -> str:
    """Return a line for each invalid key in `error`. The errors of a union's members share one."""
    messages_by_key = _collect_error_messages(error)
    lines = []
    for key, messages in messages_by_key.items():
        has_nested_error = any(other_key.startswith(f"{key}.") for other_key in messages_by_key)
        if not has_nested_error:
            lines.append(f"{key}: {'; or '.join(dict.fromkeys(messages))}")
    return "\n".join(lines)


def _collect_error_messages(error: ValidationError) -> dict[str, list[str]]:
    """Return the messages of `error` by dotted config key."""
    messages_by_key: dict[str, list[str]] = {}
    for details in error.errors():
        location = list(details["loc"])
        if nested_key := details.get("ctx", {}).get("key"):
            location.append(nested_key)
        key = ".".join(
            component
            for component in map(str, location)
            if not _UNION_MEMBER_PATTERN.fullmatch(component)
        )
        message = details["msg"].removeprefix("Value error, ").removeprefix("Input ")
        message = re.sub(r", unable to .*| or instance of \w+", "", message)
        if details["type"] == "missing":
            message = "is required"
        elif details["type"] not in ("key", "value_error"):
            message += f", not {str(details['input'])[:60]!r}"
        messages_by_key.setdefault(key, []).append(message)
    return messages_by_key


def _find_config_file(path: Path) -> Path:
    for candidate_path in (path, "configs" / path):
        if candidate_path.exists() and not candidate_path.is_dir():
            return candidate_path
    raise InputError(
        f"The config file {path.absolute()} does not exist, and is not under ./configs/."
    )


def _find_enclosing_runs_directory(config_path: Path) -> Path | None:
    """Return the runs directory that contains the saved config `config_path`, if there is one.

    A saved config omits `runs`, so it uses this directory until it is copied elsewhere.
    """
    if config_path.with_name("versions.json").exists():
        for directory in config_path.parents[2:4]:
            if (directory / GLOBAL_LOCK_FILE_NAME).exists() and (directory / "cache").is_dir():
                return directory
    return None


def _convert_to_raw(value: Any, key: str) -> Any:
    """Convert the `value` of the dotted `key` to the types that `parse_yaml` returns.

    These are strings, None, lists and dicts.
    """
    if hasattr(value, "tolist"):  # NumPy and pandas objects
        value = value.tolist()
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float | os.PathLike):
        return str(value)
    if isinstance(value, Mapping):
        return {
            _convert_to_raw(name, key): _convert_to_raw(item, f"{key}.{name}".lstrip("."))
            for name, item in value.items()
        }
    if isinstance(value, list | tuple | range):
        return [_convert_to_raw(item, key) for item in value]
    raise InputError(
        f"{key}: expected a string, number, path, list or dict, not {type(value).__name__}."
    )


def _substitute_variables(value: Any, key: str) -> Any:
    """Expand the environment variables in the `value` of the dotted `key`, recursively."""
    if isinstance(value, dict):
        if key in PATH_MAPPING_KEYS:
            value = {_substitute_variables(path, key): item for path, item in value.items()}
        expanded_mapping = {}
        for name, item in value.items():
            expanded_item = _substitute_variables(item, f"{key}.{name}".lstrip("."))
            expanded_mapping["null" if name is None else name] = expanded_item
        return expanded_mapping
    if isinstance(value, list):
        return [_substitute_variables(item, key) for item in value]
    if not isinstance(value, str):
        return value

    def get_replacement(match: re.Match[str]) -> str:
        escape_character, variable_name, default = match.groups()
        if escape_character:
            return match[0][1:]
        replacement = os.environ.get(variable_name) or default
        if replacement is None:
            raise InputError(f"{key}: the environment variable {variable_name} is not set.")
        return replacement

    return _VARIABLE_PATTERN.sub(get_replacement, value)
