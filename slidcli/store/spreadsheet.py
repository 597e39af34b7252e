"""CSV output that escapes text which a spreadsheet would evaluate as a formula."""

import re
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pandas as pd

from slidcli.store.files import write_text

_FORMULA_PATTERN = re.compile(r"(?![+-]\d+(\.\d+)?\Z)'*[=+\-@\t\r]")


def use_python_string_storage() -> AbstractContextManager[None]:
    """Return a context in which pandas uses Python strings. Arrow rejects non-UTF-8 file names."""
    return pd.option_context("mode.string_storage", "python")


def escape_formula(cell: Any) -> Any:
    """Prefix `cell` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_PATTERN.match(cell) else cell


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that `escape_formula` added to `cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA_PATTERN.match(cell, 1) else cell


def format_csv(table: pd.DataFrame, *, header: bool = True) -> str:
    """Return `table` as CSV with formulas escaped. `header` includes the column names."""
    escaped_table = table.copy()
    for column_index, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            escaped_table.isetitem(column_index, table.iloc[:, column_index].map(escape_formula))
    escaped_table.columns = [escape_formula(name) for name in table.columns]
    return escaped_table.to_csv(index=False, header=header, lineterminator="\n")


def write_csv(path: Path, table: pd.DataFrame) -> Path:
    """Atomically write `table` to `path` as CSV with formulas escaped, and return `path`."""
    return write_text(path, format_csv(table))
