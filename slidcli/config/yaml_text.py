"""YAML parsing in which every scalar remains a string until the schema converts it.

YAML 1.1 would read the label `no` as false, the speaker `007` as 7 and `1e-6` as a string.
"""

import re
from typing import Any, NamedTuple

import yaml

from slidcli.errors import InputError

MAX_CONFIG_BYTES = 2**20
MAX_NESTING_DEPTH = 20
MAX_VALUE_COUNT = 50_000

_NESTING_ERROR_MESSAGE = f"the nesting depth exceeds the limit of {MAX_NESTING_DEPTH} levels"


class _SubtreeSize(NamedTuple):
    """The size of a node and its descendants, with aliases expanded."""

    value_count: int
    height: int


class _StringScalarLoader(yaml.SafeLoader):
    """A loader that resolves only null and merge keys, and limits the document's expanded size."""

    yaml_implicit_resolvers: dict = {}

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = 0
        self._value_count = 0
        self._size_by_node_id: dict[int, _SubtreeSize] = {}  # only of completely composed nodes

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Compose a node, and enforce the size limits without expanding any alias."""
        start_mark = self.peek_event().start_mark
        initial_value_count = self._value_count
        is_alias = self.check_event(yaml.AliasEvent)
        self._depth += 1
        if self._depth > MAX_NESTING_DEPTH:
            raise _make_yaml_error(_NESTING_ERROR_MESSAGE, start_mark)
        node: Any = super().compose_node(parent, index)
        self._depth -= 1

        if not is_alias:
            if isinstance(node, yaml.MappingNode):
                _check_mapping_keys(node)
            self._size_by_node_id[id(node)] = _SubtreeSize(
                value_count=self._value_count - initial_value_count + 1,
                height=self._get_max_child_height(node) + 1,
            )
        elif id(node) not in self._size_by_node_id:
            raise _make_yaml_error("an alias refers to itself", start_mark)

        subtree_size = self._size_by_node_id[id(node)]
        self._value_count = initial_value_count + subtree_size.value_count
        if self._value_count > MAX_VALUE_COUNT:
            raise _make_yaml_error(
                f"the config exceeds the limit of {MAX_VALUE_COUNT} values, with aliases expanded",
                start_mark,
            )
        if self._depth + subtree_size.height > MAX_NESTING_DEPTH:
            raise _make_yaml_error(_NESTING_ERROR_MESSAGE, start_mark)
        return node

    def _get_max_child_height(self, node: yaml.Node) -> int:
        if isinstance(node, yaml.ScalarNode):
            return 0
        children = node.value
        if isinstance(node, yaml.MappingNode):
            children = [value_node for _, value_node in node.value]
        return max((self._size_by_node_id[id(child)].height for child in children), default=0)


_StringScalarLoader.add_implicit_resolver(
    "tag:yaml.org,2002:null", re.compile(r"(~|null|)$"), [*"~n", ""]
)
_StringScalarLoader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile(r"<<$"), ["<"])


class _StringScalarDumper(yaml.SafeDumper):
    yaml_implicit_resolvers = _StringScalarLoader.yaml_implicit_resolvers


def format_yaml(value: Any) -> str:
    """Serialise a `value` from `parse_yaml`, without quotes around numeric strings."""
    return yaml.dump(value, Dumper=_StringScalarDumper, sort_keys=False, allow_unicode=True)


def parse_yaml(text: str, origin: str) -> Any:
    """Parse `text` to dicts, lists, strings and None.

    Raises:
        InputError: `text` is invalid or exceeds a size limit. The message starts with `origin`.
    """
    try:
        return yaml.load(text, _StringScalarLoader)
    except yaml.MarkedYAMLError as error:
        line_index = error.problem_mark.line if error.problem_mark else 0
        source_line = "".join(text.splitlines()[line_index : line_index + 1])
        message = ", ".join(filter(None, [error.context, error.problem]))
        if "'\\t'" in message:
            message = "YAML does not allow a tab as indentation or as a separator; use spaces"
        elif "${" in source_line:
            message += "; inside braces or brackets, put quotes around a value with ${...}"
        raise InputError(f"{origin}, line {line_index + 1}: {message}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{origin} is not valid YAML: {error}") from None


def _check_mapping_keys(node: yaml.MappingNode) -> None:
    """Raise a YAML error if a key of `node` is not a scalar, or is a duplicate."""
    line_number_by_key: dict[str, int] = {}
    for key_node, _ in node.value:
        if not isinstance(key_node, yaml.ScalarNode):
            raise _make_yaml_error("a mapping key must be a scalar", key_node.start_mark)
        key = key_node.value
        if key in line_number_by_key:
            message = f"the key '{key}' is repeated from line {line_number_by_key[key]}"
            raise _make_yaml_error(message, key_node.start_mark)
        line_number_by_key[key] = key_node.start_mark.line + 1


def _make_yaml_error(message: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=message, problem_mark=mark)
