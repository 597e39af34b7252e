"""Generation of the config's JSON Schema, for completion in editors."""

import json
import re
from typing import Any

from slidcli.config.schema import DEFAULT_LAYOUT, Config
from slidcli.options import Options, Registry
from slidcli.selection.options import SELECTION_METHODS


def build_json_schema() -> dict[str, Any]:
    """Return the JSON Schema of `Config`, including the options of every registered component."""
    definitions: dict[str, Any] = {}
    config_schema = _build_options_schema(Config, definitions)
    # `Registry.instances` grows during this loop, as the components are imported.
    for index, registry in enumerate(Registry.instances):
        definitions[f"registry{index}"] = _build_registry_schema(registry, definitions)

    # An augmentation can also be written as only the name of its kind.
    augmentation_schema = definitions["Augmentation"]
    kind_schema = {"enum": augmentation_schema["properties"]["kind"]["enum"]}
    definitions["Augmentation"] = {"anyOf": [augmentation_schema, kind_schema]}

    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **config_schema,
        "$defs": definitions,
    }
    # Replace each `Registry.schema_placeholder` with a reference to the registry's definition.
    text = re.sub(r'"registry": (\d+)', r'"$ref": "#/$defs/registry\1"', json.dumps(schema))
    return json.loads(text)


def _build_options_schema(
    options_class: type[Options], definitions: dict[str, Any]
) -> dict[str, Any]:
    """Return the schema of `options_class`, and move its `$defs` into `definitions`."""
    schema = options_class.model_json_schema()
    definitions.update(schema.pop("$defs", {}))
    return schema


def _build_registry_schema(registry: Registry, definitions: dict[str, Any]) -> dict[str, Any]:
    """Return a schema that accepts any component of `registry`, as a name or as a mapping."""
    alternatives: list[dict[str, Any]] = [{"enum": list(registry.entries)}]
    for name in registry.entries:
        schema = _build_options_schema(registry.get_options_class(name), definitions)
        schema["properties"][registry.discriminator] = {"const": name}
        required_keys = ["path"] if name == DEFAULT_LAYOUT else [registry.discriminator]
        alternatives.append(schema | {"title": name, "required": required_keys})
    if registry is SELECTION_METHODS:
        plugin_schema = {"type": "string", "pattern": r"\.py:"}
        alternatives += [
            plugin_schema,
            {"type": "object", "required": ["kind"], "properties": {"kind": plugin_schema}},
        ]
    return {"anyOf": alternatives}
