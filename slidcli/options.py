"""Base classes for validated options, and registries that map config names to components."""

import importlib
import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError

from slidcli.errors import suggest_name


def _resolve_config_path(path: Path, info: ValidationInfo) -> Path:
    """Resolve `path` against "config_directory" in the validation context."""
    config_directory = (info.context or {}).get("config_directory", Path())
    return (config_directory / path.expanduser()).resolve()


def ensure_list(value: Any) -> Any:
    """Wrap `value` in a list unless it is a list or a tuple."""
    return value if isinstance(value, list | tuple) else [value]


def _build_item_or_list_schema(core_schema: Any, handler: Any) -> dict[str, Any]:
    """Return a JSON Schema that accepts the list of `core_schema` or a single item of it."""
    list_schema = handler(core_schema)
    return {"anyOf": [list_schema, list_schema["items"]]}


ConfigPath = Annotated[Path, AfterValidator(_resolve_config_path)]
type AnyNumberOf[T] = Annotated[
    list[T],
    BeforeValidator(ensure_list),
    GetPydanticSchema(get_pydantic_json_schema=_build_item_or_list_schema),
]
type OneOrMore[T] = Annotated[
    list[T],
    Field(min_length=1),
    BeforeValidator(ensure_list),
    GetPydanticSchema(get_pydantic_json_schema=_build_item_or_list_schema),
]
UnitInterval = Annotated[float, Field(ge=0, le=1)]


def parse_scalar(value: Any) -> Any:
    """Parse the strings in `value` as numbers or JSON literals, for options without a schema.

    For example, "5" becomes 5 and "gini" stays a string. Lists and dicts are parsed recursively.
    """
    if isinstance(value, list):
        return [parse_scalar(item) for item in value]
    if isinstance(value, dict):
        return {key: parse_scalar(item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    for parser in (int, float, json.loads):  # JSON does not accept `.1`, `45.` or `+2`
        with suppress(ValueError):
            parsed_value = parser(value.lower())
            if parser is not float or math.isfinite(parsed_value):
                return parsed_value
    return value


def make_validation_error(key: str, message: str) -> PydanticCustomError:
    """Create a validation error that reports `message` at `key` of the current section."""
    return PydanticCustomError("key", "{message}", {"key": key, "message": message})


class Options(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, value: Any) -> Any:
        """Raise an error that suggests a valid key if the mapping `value` has an unknown key."""
        if not isinstance(value, dict) or cls.model_config["extra"] != "forbid":
            return value
        fields = cls.model_fields
        aliases = {field.alias for field in fields.values() if field.alias}
        for key in value:
            if key not in fields and key not in aliases:
                valid_keys = [name for name, field in fields.items() if not field.exclude]
                raise make_validation_error(
                    key, f"unknown key. {suggest_name(str(key), valid_keys)}"
                )
        return value

    def to_dict(self) -> dict[str, Any]:
        """Return the options as JSON-compatible values, including the fields of subclasses."""
        return self.model_dump(mode="json", serialize_as_any=True)


class Component(Options):
    """The options of an implementation that a config selects by `kind`.

    Attributes:
        kind: The name of the implementation in its `Registry`.
        version: Part of every cache key. Increment it when a code change alters the results.
        lazy_imports: The slow modules that the methods import on their first call.
    """

    kind: str = Field(default="", description="The name of the implementation to use.")
    version: ClassVar[int] = 1
    lazy_imports: ClassVar[tuple[str, ...]] = ()

    def load_libraries(self) -> None:
        """Import the modules in `lazy_imports`, so that later timings exclude the import time."""
        for module_name in self.lazy_imports:
            importlib.import_module(module_name)

    def get_cache_identity(self) -> dict[str, Any]:
        """Return the values that determine this component's results, for use in cache keys."""
        return {**self.to_dict(), "version": self.version}


class Registry:
    """A mapping from config names to the classes of one component type, imported lazily.

    Args:
        package: The package that the import paths in `entries` are relative to.
        entries: The import path of each name, as "module:Class".
        discriminator: The config key that holds the name.
    """

    instances: ClassVar[list["Registry"]] = []

    def __init__(self, package: str, entries: dict[str, str], discriminator: str = "kind") -> None:
        self.entries = {name: f"{package}.{import_path}" for name, import_path in entries.items()}
        self.discriminator = discriminator
        # JSON Schema generation replaces this placeholder with the schemas of the components.
        self.schema_placeholder: Any = Annotated[
            Any, WithJsonSchema({"registry": len(Registry.instances)})
        ]
        Registry.instances.append(self)

    def load_class(self, name: str) -> Any:
        """Import and return the class that is registered as `name`."""
        module_name, _, class_name = self.entries[name].partition(":")
        return getattr(importlib.import_module(module_name), class_name)

    def get_options_class(self, name: str) -> type[Options]:
        """Return the nested `Settings` of the optimiser `name`, or the class of a component."""
        component_class = self.load_class(name)
        return getattr(component_class, "Settings", component_class)

    def make_validator(self) -> BeforeValidator:
        """Create a validator for `Annotated` that parses a field with `parse_component`."""

        def parse_field(value: Any, info: ValidationInfo) -> Any:
            return self.parse_component(value, info.context)

        return BeforeValidator(parse_field, json_schema_input_type=self.schema_placeholder)

    def parse_component(self, value: Any, context: dict[str, Any] | None = None) -> Any:
        """Validate a config value, and return the options of the component that it names.

        Args:
            value: A name, a mapping such as `{kind: name, option: value}`, or validated options.
            context: The pydantic validation context.

        Raises:
            ValueError: If the name is missing or unknown, or an option is invalid.
        """
        if isinstance(value, Options):
            return value
        key = self.discriminator
        if isinstance(value, str):
            value = {key: value}
        if not isinstance(value, dict):
            raise ValueError(f"must be a name, or a mapping such as {{{key}: name}}")
        if key not in value:
            raise make_validation_error(key, f"is required. {suggest_name('', self.entries)}")
        name = str(value[key])
        if name not in self.entries:
            raise ValueError(f"unknown {key} '{name}'. {suggest_name(name, self.entries)}")
        return self.get_options_class(name).model_validate(value, context=context)
