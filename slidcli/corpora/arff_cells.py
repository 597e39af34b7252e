"""Reading of a feature table in Weka's ARFF format, dense or sparse."""

import re
from pathlib import Path

import arff
import numpy as np

from slidcli.corpora.delimited import DelimitedTable, normalise_header, read_lines
from slidcli.corpora.table_cells import CELL_DTYPE, TableCells
from slidcli.errors import InputError

# Weka reads these types as numeric and ignores the range. liac-arff would truncate the values of
# an integer attribute, and reject the range.
_NUMERIC_TYPE_PATTERN = re.compile(
    r"^( *@attribute .* )(?:integer|real|numeric) *(?:\[.*\])? *$", re.IGNORECASE
)


def read_arff_cells(path: Path) -> TableCells:
    """Read the ARFF file `path`. Error messages number its rows from the first data row.

    Raises:
        InputError: The file is malformed, or has a date or relational attribute.
    """
    lines = [
        _NUMERIC_TYPE_PATTERN.sub(r"\1numeric", line.expandtabs(1)) for line in read_lines(path)
    ]
    try:
        content = arff.load(lines)
    except arff.BadAttributeType as error:
        raise InputError(
            f"{path}, line {error.line}: {lines[error.line - 1].strip()[:80]!r} has an unsupported "
            "type; expected numeric, string or a list of values. Declare a date as string."
        ) from None
    except arff.ArffException as error:
        line = lines[error.line - 1].strip()[:80] if lines else ""
        raise InputError(
            f"{path} is not a valid ARFF file: {type(error).__name__} in line {error.line}, "
            f"{line!r}."
        ) from None
    except ValueError as error:
        raise InputError(f"{path} is not a valid ARFF file: {error}.") from None

    names = normalise_header([name for name, _ in content["attributes"]])
    row_count = len(content["data"])
    cells = np.empty((row_count, len(names)), CELL_DTYPE)
    for index, values in enumerate(content["data"]):
        cells[index] = ["?" if value is None else _format_value(value) for value in values]
    nominal_indices = [
        index for index, (_, kind) in enumerate(content["attributes"]) if isinstance(kind, list)
    ]
    return TableCells(
        DelimitedTable(path, names, [], 1, ","),
        names,
        cells,
        line_numbers=np.arange(row_count) + 1,
        cell_counts=np.full(row_count, len(names)),
        nominal_indices=frozenset(nominal_indices),
    )


def _format_value(value: str | float) -> str:
    """Return `value` as text, without a fraction if it is a whole number."""
    return value if isinstance(value, str) else repr(value).removesuffix(".0")
