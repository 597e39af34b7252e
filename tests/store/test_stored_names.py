"""The mapping between field names and the names that are written to files."""

import importlib
from dataclasses import dataclass, fields
from typing import Annotated

import pytest

from slidcli.store.stored_names import StoredOptions, StoredRecord, store_as
from tests.helpers import REPOSITORY_ROOT


@dataclass(frozen=True)
class ExampleRecord(StoredRecord):
    row_count: int
    threshold: float | None = None

    STORED_NAMES = {"row_count": "rows", "threshold": "limit"}


class ExampleOptions(StoredOptions):
    row_count: Annotated[int, store_as("rows")]


def iter_subclasses(base_class):
    for subclass in base_class.__subclasses__():
        yield subclass
        yield from iter_subclasses(subclass)


def find_record_classes():
    """Import each slidcli module that refers to `StoredRecord`, and return its subclasses."""
    for path in sorted((REPOSITORY_ROOT / "slidcli").rglob("*.py")):
        if "StoredRecord" in path.read_text(encoding="utf-8"):
            module_path = path.relative_to(REPOSITORY_ROOT).with_suffix("")
            importlib.import_module(".".join(module_path.parts).removesuffix(".__init__"))
    record_classes = [
        subclass
        for subclass in iter_subclasses(StoredRecord)
        if subclass.__module__.startswith("slidcli.")
    ]
    assert record_classes
    return sorted(record_classes, key=lambda record_class: record_class.__name__)


RECORD_CLASSES = find_record_classes()


def test_stored_fields_use_stored_names():
    assert ExampleRecord(3).to_stored_fields() == {"rows": 3, "limit": None}


def test_stored_arrays_omit_only_none():
    assert ExampleRecord(0).to_stored_arrays() == {"rows": 0}


@pytest.mark.parametrize("threshold", [0.5, None])
@pytest.mark.parametrize(
    "serialise", [StoredRecord.to_stored_fields, StoredRecord.to_stored_arrays]
)
def test_record_round_trip_preserves_fields(serialise, threshold):
    record = ExampleRecord(3, threshold)
    assert ExampleRecord.from_stored_fields(serialise(record)) == record


def test_unknown_stored_name_raises_key_error():
    with pytest.raises(KeyError, match="row_count"):
        ExampleRecord.from_stored_fields({"row_count": 3})


@pytest.mark.parametrize("record_class", RECORD_CLASSES)
def test_record_class_maps_every_field(record_class):
    assert set(record_class.STORED_NAMES) == {field.name for field in fields(record_class)}


@pytest.mark.parametrize("record_class", RECORD_CLASSES)
def test_record_class_has_unique_stored_names(record_class):
    assert len(set(record_class.STORED_NAMES.values())) == len(record_class.STORED_NAMES)


def test_options_serialise_with_stored_names():
    assert ExampleOptions(row_count=3).model_dump() == {"rows": 3}


def test_options_round_trip_preserves_fields():
    options = ExampleOptions(row_count=3)
    assert ExampleOptions.model_validate(options.model_dump()) == options
