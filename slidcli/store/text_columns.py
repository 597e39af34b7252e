"""String columns in `.npz` archives, as JSON. NumPy's string dtype pads each to the longest."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np


def pack_strings(strings: list[Any]) -> np.ndarray:
    """Encode `strings` as a JSON list, and return its bytes as a uint8 array."""
    return np.frombuffer(json.dumps(strings).encode(), np.uint8)


def unpack_strings(array: np.ndarray) -> list[str]:
    """Decode `array` from `pack_strings`, or the string array of a version 1 features file."""
    return json.loads(array.tobytes()) if array.dtype == np.uint8 else array.astype(str).tolist()


def read_extra_columns(get_array: Callable[[str], Any]) -> dict[str, list[str]]:
    """Return the extra corpus columns of a features file. `get_array` reads an array by name."""
    column_names = json.loads(str(get_array("about"))).get("extras", [])
    return {
        column_name: unpack_strings(get_array(f"extra:{index}"))
        for index, column_name in enumerate(column_names)
    }
