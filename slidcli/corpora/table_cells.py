"""The cells of a feature table as text, and the classification of a column by its cells."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from slidcli.corpora.delimited import DelimitedTable

CELL_DTYPE = np.dtypes.StringDType()
MISSING_VALUE_MARKERS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"})


class TableCells(NamedTuple):
    """A table whose columns have no role or type yet.

    Attributes:
        source: The file, with the methods that parse a cell and report an invalid row.
        names: The name of each column, as written or else from `make_column_names`.
        cells: The text of each cell, of shape (rows, columns).
        line_numbers: The number by which error messages refer to each row.
        cell_counts: The number of cells that each row has in the file, before padding.
        has_header: Whether the file names its columns.
        nominal_indices: The columns that the file declares as nominal.
    """

    source: DelimitedTable
    names: list[str]
    cells: np.ndarray
    line_numbers: np.ndarray
    cell_counts: np.ndarray
    has_header: bool = True
    nominal_indices: frozenset[int] = frozenset()

    @property
    def path(self) -> Path:
        return self.source.path


def make_column_names(column_count: int) -> list[str]:
    """Return the names x0, x1 and so on, for the columns of a file that does not name them."""
    return [f"x{index}" for index in range(column_count)]


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING_VALUE_MARKERS


def is_text(cell: str) -> bool:
    """Return whether `cell` is neither missing nor a number with a decimal point or comma."""
    try:
        float(cell.replace("\N{MINUS SIGN}", "-").replace(",", "."))
    except ValueError:
        return not is_missing(cell)
    return False


def count_values(column: np.ndarray) -> pd.Series:
    """Return the number of rows of each distinct cell of `column` that is not missing."""
    counts = pd.Series(column.tolist(), dtype=object).value_counts(sort=False)
    return counts[np.array([not is_missing(cell) for cell in counts.index], bool)]


def compute_text_fraction(value_counts: pd.Series) -> float:
    """Return the fraction of the cells in the result of `count_values` that are text."""
    text_count = sum(count for cell, count in value_counts.items() if is_text(cell))
    return text_count / max(1, value_counts.sum())
