"""Overriding of config values by dotted key, for `--set` and `compare.vary`."""

import copy
from collections.abc import Mapping
from typing import Any

from slidcli.errors import InputError, suggest_name
from slidcli.search import ALL_FEATURES_METHOD, DEFAULT_SEARCH_METHOD

# The value to insert if an override addresses an option below a key that the config omits.
DEFAULT_VALUE_BY_KEY: dict[str, Any] = {
    "features": ["mel_rasta_plp"],
    "augment": [{"kind": "mixed", "copies": 2}],
    "classifiers": ["lda"],
    "select.method": DEFAULT_SEARCH_METHOD,
    "select.fitness.classifier": "lda",
}
COMPONENT_LIST_KEYS = ("features", "augment", "classifiers")
# The scalar value of any other key is the kind of a component.
SWITCH_OR_MAPPING_KEYS = ("evaluate.as_published", "cascade", "background")
PATH_MAPPING_KEYS = ("moved", "list_copies")  # mappings whose keys are paths
# Below these keys and `PATH_MAPPING_KEYS`, the rest of a dotted key is a single mapping key.
FREE_FORM_MAPPING_KEYS = (
    "compare.vary",
    "corpus.rename",
    "corpus.where",
    "test.rename",
    "test.where",
    "background.rename",
    "background.where",
)


def merge_overrides(raw_values: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of `raw_values` with `overrides` applied, which maps dotted keys to values.

    Overriding `split.folds` clears `split.test_size`, and setting `select.method` to `all` clears
    `select.keep`, unless `overrides` sets those too.
    """
    # Shorter keys go first, so that `select.method` does not reset `select.method.population`.
    for key in sorted(overrides, key=lambda key: key.count(".")):
        value = overrides[key]
        raw_values = _set_nested_value(raw_values, [], key.split("."), copy.deepcopy(value))
        if key == "split.folds" and "split.test_size" not in overrides:
            raw_values["split"].pop("test_size", None)
        disables_selection = key == "select.method" and value == ALL_FEATURES_METHOD
        if disables_selection and "select.keep" not in overrides:
            raw_values["select"].pop("keep", None)
    return raw_values


def _set_nested_value(
    node: Any, node_path: list[str], remaining_path: list[str], value: Any
) -> Any:
    """Return a copy of `node`, which is at `node_path`, with `value` at `remaining_path` below it.

    No node is modified in place, because YAML aliases share nodes.
    """
    if not remaining_path:
        return value
    node_key = ".".join(node_path)
    if node is None:
        node = DEFAULT_VALUE_BY_KEY.get(node_key)
    if node_key in COMPONENT_LIST_KEYS and not isinstance(node, list):
        node = [node]
    is_variant = node_path[:2] == ["compare", "variants"] and len(node_path) == 3
    if is_variant or node_key in FREE_FORM_MAPPING_KEYS + PATH_MAPPING_KEYS:
        remaining_path = [".".join(remaining_path)]

    child_key, *path_below_child = remaining_path
    child_path = [*node_path, child_key]
    if isinstance(node, list):
        index = _find_item_index(node, child_key, node_key)
        child = _set_nested_value(node[index], child_path, path_below_child, value)
        return [*node[:index], child, *node[index + 1 :]]
    if not isinstance(node, dict):
        node = {} if node is None or node_key in SWITCH_OR_MAPPING_KEYS else {"kind": node}
    child = _set_nested_value(node.get(child_key), child_path, path_below_child, value)
    return {**node, child_key: child}


def _find_item_index(items: list[Any], selector: str, list_key: str) -> int:
    """Return the index of the one of `items` whose name, kind or index is `selector`."""
    names = [
        str(item.get("name") or item.get("kind")) if isinstance(item, dict) else str(item)
        for item in items
    ]
    if selector in names:
        return names.index(selector)
    if selector.isdecimal() and int(selector) < len(items):
        return int(selector)
    raise InputError(
        f"{list_key}.{selector}: {list_key} has no item '{selector}'. "
        f"{suggest_name(selector, names)}"
    )
