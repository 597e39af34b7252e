"""Type-preserving serialisation of JSON values, paths and data frames to one `.npz` archive."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slidcli.store.files import Arrays, load_cached_arrays, save_arrays
from slidcli.store.text_columns import pack_strings, unpack_strings


def save_record(path: Path, **fields: Any) -> None:
    """Write `fields` to the archive `path`.

    `Path` values are stored relative to the archive, so that its directory can be moved.
    """
    arrays: Arrays = {}
    for field_name, value in fields.items():
        numeric_buffer = bytearray()
        arrays[field_name] = pack_strings(_encode_value(value, path.parent, numeric_buffer))
        arrays[f"{field_name}.numbers"] = np.frombuffer(numeric_buffer, np.uint8)
    save_arrays(path, arrays, durable=True)


def load_record(path: Path, field_name: str) -> Any:
    """Return `field_name` from the record at `path`, or None if that is missing or corrupt."""
    buffer_name = f"{field_name}.numbers"
    arrays = load_cached_arrays(path, [field_name, buffer_name])
    if not arrays:
        return None
    return _decode_value(unpack_strings(arrays[field_name]), path.parent, arrays[buffer_name])


def _encode_value(value: Any, base_directory: Path, numeric_buffer: bytearray) -> list[Any]:
    """Encode `value` as a JSON list of a type tag and its payload.

    Numeric columns are appended to `numeric_buffer`, because JSON is slow for them.
    """

    def encode_items(items: Any) -> list[Any]:
        return [_encode_value(item, base_directory, numeric_buffer) for item in items]

    match value:
        case Path():
            return ["path", os.path.relpath(value, base_directory)]
        case list():
            return ["list", encode_items(value)]
        case tuple():
            return ["tuple", encode_items(value)]
        case dict():
            return ["dict", list(value), encode_items(value.values())]
        case pd.DataFrame():
            columns = (column for _, column in value.items())
            return ["table", list(value.columns), encode_items(columns)]
        case pd.Series() if isinstance(value.dtype, np.dtype) and value.dtype.kind in "biuf":
            byte_offset = len(numeric_buffer)
            numeric_buffer += value.to_numpy().tobytes()
            return ["numbers", value.dtype.str, len(value), byte_offset]
        case pd.Series():
            cells = value.astype(object).where(value.notna(), None).tolist()
            return ["cells", str(value.dtype), cells]
    return ["value", value]


def _decode_value(tagged_value: list[Any], base_directory: Path, numeric_buffer: np.ndarray) -> Any:
    """Decode `tagged_value`, which is a result of `_encode_value`."""

    def decode_items(items: list[Any]) -> list[Any]:
        return [_decode_value(item, base_directory, numeric_buffer) for item in items]

    match tagged_value:
        case ["path", relative_path]:
            return (base_directory / relative_path).resolve()
        case ["list", items]:
            return decode_items(items)
        case ["tuple", items]:
            return tuple(decode_items(items))
        case ["dict", keys, values]:
            return dict(zip(keys, decode_items(values)))
        case ["table", column_names, columns]:
            table = pd.DataFrame(dict(enumerate(decode_items(columns))))
            return table.set_axis(column_names, axis=1)
        case ["numbers", dtype, row_count, byte_offset]:
            return np.frombuffer(numeric_buffer, dtype, row_count, byte_offset)
        case ["cells", dtype, cells]:
            return pd.Series(cells, dtype=dtype)
    return tagged_value[1]
