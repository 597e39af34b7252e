"""Expansion of a `compare` section to a config for each variant."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

from pydantic import ValidationError

from slidcli.config.load import ConfigSource, format_validation_error
from slidcli.config.overrides import PATH_MAPPING_KEYS
from slidcli.config.schema import DEFAULT_COMPARISON_GRID, Config, KeyRole
from slidcli.errors import InputError, format_names, suggest_name
from slidcli.options import ensure_list

MAX_VARIANT_COUNT = 1000
COMPONENT_KEYS = ("select.method", "features", "classifiers")

Overrides = dict[str, Any]


@dataclass(frozen=True)
class Variant:
    """One config of a comparison.

    Attributes:
        name: The name from `compare.variants`, or one generated from the `compare.vary` values.
        overrides: The raw values that define this variant, by dotted key.
        config: The validated config, with `overrides` applied.
        reference_name: The name of the variant against which this one is compared, if any.
    """

    name: str
    overrides: Overrides
    config: Config
    reference_name: str | None


def format_value(value: Any) -> str:
    """Format `value` on one line, in YAML flow style without quotes."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {format_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(format_value, value)) + "]"
    return "null" if value is None else str(value)


def get_override_column(key: str) -> str:
    """Return the column of table.csv for `key`. The column `corpus` is the corpus name."""
    return "corpus_override" if key == "corpus" else key


def format_component_title(component: Any) -> str:
    """Return a title such as `Mine (flips=10)` for `{kind: ./mine.py:Mine, flips: 10}`."""
    if isinstance(component, list):
        return " + ".join(map(format_component_title, component))
    if not isinstance(component, dict):
        return format_value(component).rpartition(".py:")[2]
    if "name" in component:
        return format_value(component["name"])
    title = format_component_title(component.get("kind"))
    options = ", ".join(
        f"{key}={format_value(value)}" for key, value in component.items() if key != "kind"
    )
    return f"{title} ({options})" if options else title


def build_value_labels(key: str, values: list[Any]) -> dict[str, str]:
    """Return a display label for each of the `values` of `key`, by its `format_value` text.

    A component is labelled with its title. If titles collide, as for classes of the same name in
    two files, the full text is used.
    """
    if key not in COMPONENT_KEYS:
        option_name = key.split(".")[-1]
        return {text: f"{option_name}={text}" for text in map(format_value, values)}
    title_by_text = {format_value(value): format_component_title(value) for value in values}
    titles = list(title_by_text.values())
    return {
        text: title if titles.count(title) == 1 else text for text, title in title_by_text.items()
    }


def expand_variants(
    source: ConfigSource, config: Config, data_source: ConfigSource | None = None
) -> list[Variant]:
    """Return the validated variants of `compare.vary`, followed by those of `compare.variants`.

    Args:
        source: The main config, to which each variant's overrides are applied.
        config: The result of `source.build_config()`.
        data_source: A config from `compare.also`, whose data sections replace those of `source`.

    Raises:
        InputError: A variant or the reference is invalid, or there are too many variants.
    """
    compare = config.compare
    values_by_key = compare.vary or ({} if compare.variants else DEFAULT_COMPARISON_GRID)
    if math.prod(map(len, values_by_key.values())) + len(compare.variants) > MAX_VARIANT_COUNT:
        raise InputError(
            f"compare has more variants than the limit of {MAX_VARIANT_COUNT}. "
            "Remove values from compare.vary or compare.variants."
        )
    grid = _expand_grid(values_by_key)
    if duplicate_names := grid.keys() & compare.variants.keys():
        raise InputError(
            f"compare.variants: '{min(duplicate_names)}' already names a variant of compare.vary."
        )
    overrides_by_name = grid | {
        name: overrides or {} for name, overrides in compare.variants.items()
    }
    configs = {
        name: _build_variant_config(source, data_source, name, overrides)
        for name, overrides in overrides_by_name.items()
    }
    reference_names: dict[str, str] = {}
    if compare.reference is not None:
        reference_names = _assign_references(compare.reference, list(overrides_by_name), grid)
    return [
        Variant(name, overrides, configs[name], reference_names.get(name))
        for name, overrides in overrides_by_name.items()
    ]


def load_additional_sources(config: Config) -> dict[str, ConfigSource]:
    """Load the configs of `compare.also` by unique name, with the path mappings of `config`."""
    path_mappings = {key: getattr(config, key) for key in PATH_MAPPING_KEYS if getattr(config, key)}
    sources: dict[str, ConfigSource] = {}
    for path in config.compare.also:
        source = ConfigSource.from_file(path).apply_overrides(path_mappings)
        name = source.build_config().name
        if name in sources or name == config.name:
            name = f"{name}-{len(sources) + 2}"
        sources[name] = source
    return sources


def rewrite_reference(
    reference: Any, original_vary: dict[str, Any], rewritten_vary: dict[str, Any]
) -> Any:
    """Return the name in `rewritten_vary` of what `reference` denotes in `original_vary`.

    The two `compare.vary` sections differ only in their paths.
    """
    reference_text = format_value(reference)
    original_names = _list_reference_names(original_vary)
    rewritten_names = _list_reference_names(rewritten_vary)
    for original_name, rewritten_name in zip(original_names, rewritten_names):
        if _is_equal_ignoring_case(original_name, reference_text):
            return rewritten_name
    return reference


def _list_reference_names(raw_vary: dict[str, Any]) -> list[str]:
    """Return the variant names, values and titles in `raw_vary` that a reference can match."""
    values_by_key = {key: ensure_list(values) for key, values in raw_vary.items()}
    values = [value for key_values in values_by_key.values() for value in key_values]
    return [
        *_expand_grid(values_by_key),
        *map(format_value, values),
        *map(format_component_title, values),
    ]


def _expand_grid(values_by_key: dict[str, list[Any]]) -> dict[str, Overrides]:
    """Return the overrides of each combination of `values_by_key`, by generated variant name."""
    if not values_by_key:
        return {}
    # A name includes only the keys that have several values, or all keys if none has.
    name_keys = [key for key, values in values_by_key.items() if len(values) > 1]
    name_keys = name_keys or list(values_by_key)
    labels_by_key = {key: build_value_labels(key, values_by_key[key]) for key in name_keys}
    grid = {}
    for combination in product(*values_by_key.values()):
        overrides = dict(zip(values_by_key, combination))
        name = ", ".join(labels_by_key[key][format_value(overrides[key])] for key in name_keys)
        grid[name] = overrides
    return grid


def _is_equal_ignoring_case(first_text: str, second_text: str) -> bool:
    return first_text.casefold() == second_text.casefold()


def _assign_references(
    reference: Any, variant_names: list[str], grid: dict[str, Overrides]
) -> dict[str, str]:
    """Map each of `variant_names` to its reference variant. A reference variant has no entry.

    If `reference` is a value in `grid`, each grid variant is compared with the variant that has
    that value and is otherwise equal. A named variant is compared with the first with that value.
    """
    reference_text = format_value(reference)
    if reference_text in variant_names:
        return {name: reference_text for name in variant_names if name != reference_text}
    reference_key, value_text = _find_reference_value(reference_text, variant_names, grid)

    def format_other_values(overrides: Overrides) -> str:
        return format_value(overrides | {reference_key: ""})

    reference_by_other_values = {
        format_other_values(overrides): name
        for name, overrides in grid.items()
        if format_value(overrides[reference_key]) == value_text
    }
    reference_variants = list(reference_by_other_values.values())
    reference_names = {}
    for name in variant_names:
        if name not in grid:
            reference_names[name] = reference_variants[0]
        elif name not in reference_variants:
            reference_names[name] = reference_by_other_values[format_other_values(grid[name])]
    return reference_names


def _find_reference_value(
    reference_text: str, variant_names: list[str], grid: dict[str, Overrides]
) -> tuple[str, str]:
    """Return the key and the formatted value in `grid` that `reference_text` uniquely matches."""
    grid_entries = [entry for overrides in grid.values() for entry in overrides.items()]
    matches = {
        (key, format_value(value))
        for key, value in grid_entries
        if _is_equal_ignoring_case(reference_text, format_value(value))
        or _is_equal_ignoring_case(reference_text, format_component_title(value))
    }
    if not matches:
        valid_names = [name for name in variant_names if name not in grid]
        valid_names += [format_component_title(value) for _, value in grid_entries]
        raise InputError(
            f"compare.reference: '{reference_text}' is neither a variant name nor a value in "
            f"compare.vary. {suggest_name(reference_text, valid_names)}"
        )
    if len(matches) > 1:
        candidates = format_names(f"{key}: {value}" for key, value in sorted(matches))
        raise InputError(
            f"compare.reference: '{reference_text}' is ambiguous; it matches {candidates}."
        )
    return matches.pop()


def _get_section_key(dotted_key: str) -> str:
    return dotted_key.split(".")[0]


def _build_variant_config(
    source: ConfigSource, data_source: ConfigSource | None, variant_name: str, overrides: Overrides
) -> Config:
    """Validate `source` with `overrides`, and with the data sections of any `data_source`."""
    fixed_keys = Config.get_keys(KeyRole.NAME, KeyRole.COMPARISON, KeyRole.MACHINE)
    data_keys = Config.get_keys(KeyRole.DATA)
    try:
        for key in overrides:
            if _get_section_key(key) in fixed_keys:
                raise InputError(f"{key} does not affect results, so it cannot be varied.")
        config = source.apply_overrides(overrides).build_config()
        if data_source is None:
            return config
        data_overrides = {
            key: value for key, value in overrides.items() if _get_section_key(key) in data_keys
        }
        data_config = data_source.apply_overrides(data_overrides).build_config()
        sections = dict(config) | {key: getattr(data_config, key) for key in data_keys}
        # The preset is not applied again, so the features of `data_source` change no default.
        return Config.model_validate(sections)
    except (InputError, ValidationError) as error:
        message = format_validation_error(error) if isinstance(error, ValidationError) else error
        raise InputError(f"compare, variant '{variant_name}': {message}") from None
