"""Reduce a JSON Schema to key paths with their types, defaults and bounds."""

import json
from collections import defaultdict

DISCRIMINATOR_KEYS = ("kind", "layout")
IGNORED_KEYWORDS = ("title", "description", "$defs", "$schema", "$comment", "examples")


def flatten_schema(schema: dict) -> dict[str, str]:
    """Return a line of constraints for each key path, such as `select.method(hs).population`.

    The result is independent of titles, descriptions, `$defs` names and the order of alternatives.
    Classifiers nest, so a component that occurs again with equal options is expanded only once.
    """
    constraints: dict[str, set[str]] = defaultdict(set)
    component_paths: dict[str, str] = {}

    def resolve_references(node: dict) -> dict:
        while "$ref" in node:
            siblings = {key: value for key, value in node.items() if key != "$ref"}
            node = schema["$defs"][node["$ref"].rpartition("/")[2]] | siblings
        return {key: value for key, value in node.items() if key not in IGNORED_KEYWORDS}

    def get_kind(node: dict) -> str:
        properties = resolve_references(node).get("properties", {})
        return "".join(properties.get(key, {}).get("const", "") for key in DISCRIMINATOR_KEYS)

    def visit_node(node: dict, path: str) -> None:
        if kind := get_kind(node):
            path = f"{path}({kind})"
        node = resolve_references(node)
        if "default" in node:
            constraints[path].add(f"default={json.dumps(node.pop('default'), sort_keys=True)}")
        for alternative in sorted(node.pop("anyOf", []), key=get_kind):
            visit_node(alternative, path)
        properties = node.pop("properties", {})
        if kind:
            identity = json.dumps(
                [kind, {name: summarize_node(item) for name, item in properties.items()}],
                sort_keys=True,
            )
            if identity in component_paths:
                constraints[path].add(f"same as {component_paths[identity]}")
                return
            component_paths[identity] = path
        for name, item in sorted(properties.items()):
            visit_node(item, f"{path}.{name}" if path else name)
        for index, item in enumerate(node.pop("prefixItems", [])):
            visit_node(item, f"{path}[{index}]")
        for keyword, suffix in (("items", "[]"), ("additionalProperties", ".*")):
            if isinstance(node.get(keyword), dict):
                visit_node(node.pop(keyword), path + suffix)
        if node:
            constraints[path].add(format_constraints(node))

    def summarize_node(node: dict) -> object:
        """Return the constraints of `node`, with only the kinds of the components inside it."""
        if kind := get_kind(node):
            return kind
        node = resolve_references(node)
        alternatives = [summarize_node(item) for item in node.pop("anyOf", [])]
        properties = {k: summarize_node(v) for k, v in node.pop("properties", {}).items()}
        prefix_items = [summarize_node(item) for item in node.pop("prefixItems", [])]
        for keyword in ("items", "additionalProperties"):
            if isinstance(node.get(keyword), dict):
                node[keyword] = summarize_node(node[keyword])
        summary = [format_constraints(node), sorted(alternatives), properties, prefix_items]
        return json.dumps(summary, sort_keys=True)

    visit_node(schema, "")
    return {path or "<root>": " | ".join(sorted(constraints[path])) for path in sorted(constraints)}


def format_constraints(node: dict) -> str:
    parts = [node["type"]] if "type" in node else []
    for keyword, value in sorted(node.items()):
        if keyword != "type":
            parts.append(
                f"{keyword}={sorted(value, key=str) if isinstance(value, list) else value}"
            )
    return " ".join(parts)
