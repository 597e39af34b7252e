"""The names under which record fields are written to files and cache keys.

A stored name is part of a file format and never changes. The Python name of a field can.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import ConfigDict, Field

from slidcli.options import Options


class StoredRecord:
    """Base class of a dataclass whose fields are stored under explicit names.

    Attributes:
        STORED_NAMES: The stored name of every field, by field name.
    """

    STORED_NAMES: ClassVar[Mapping[str, str]]

    def to_stored_fields(self) -> dict[str, Any]:
        """Return the field values by stored name."""
        return {self.STORED_NAMES[name]: value for name, value in vars(self).items()}

    def to_stored_arrays(self) -> dict[str, Any]:
        """Return the field values by stored name, without None, which `.npz` cannot hold."""
        return {name: value for name, value in self.to_stored_fields().items() if value is not None}

    @classmethod
    def from_stored_fields(cls, values: Mapping[str, Any]) -> Self:
        """Create a record from `values` by stored name. An unknown name raises `KeyError`."""
        field_names = {stored_name: name for name, stored_name in cls.STORED_NAMES.items()}
        return cls(**{field_names[stored_name]: value for stored_name, value in values.items()})


class StoredOptions(Options):
    """Base class of validated options whose fields are annotated with `store_as`."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)


def store_as(stored_name: str) -> Any:
    """Return the `Annotated` metadata that sets the stored name of a `StoredOptions` field."""
    return Field(alias=stored_name)
