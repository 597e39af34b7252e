"""Reading of a delimited feature table, whose header may be absent or have any column names."""

import csv
from collections import Counter
from itertools import islice
from pathlib import Path
from statistics import mode

import numpy as np

from slidcli.corpora.delimited import (
    MAX_HEADER_SEARCH_LINES,
    DelimitedTable,
    check_unique_columns,
    create_csv_reader,
    find_delimited_table,
    normalise_header,
    read_lines,
    resolve_aliases,
)
from slidcli.corpora.table_cells import (
    CELL_DTYPE,
    TableCells,
    count_values,
    is_text,
    make_column_names,
)
from slidcli.errors import InputError
from slidcli.logs import logger

# Commas and spaces are last, because they also occur inside cells.
DELIMITERS_BY_PRIORITY = "\t;|, "
COMMENT_PREFIXES = ("# ", "%")  # without the space, it may be a cell such as #DIV/0!
MIN_NUMBERED_HEADER_COLUMNS = 5


def read_delimited_cells(path: Path) -> TableCells:
    """Read the file `path`, and detect its delimiter and whether it has a header.

    Raises:
        InputError: The file is not a table, or a row has too many cells.
    """
    lines = read_lines(path)
    if table := find_delimited_table(path, lines, ("label",)):
        return _read_cells(table, lines[table.first_line_number - 2])

    delimiter, sample_rows = _detect_delimiter(path, lines)
    if delimiter == " ":
        lines = [line.strip() + "\n" for line in lines]
    header_index = _find_text_header(sample_rows)
    if header_index is None:
        first_index = next(iter(sample_rows))
        if any(line.strip() for line in lines[:first_index]):
            logger.info("%s: skipping the text above row %d.", path, first_index + 1)
        names = make_column_names(_get_usual_cell_count(sample_rows))
        table = DelimitedTable(path, names, lines[first_index:], first_index + 1, delimiter)
        headerless_cells = _read_cells(table, None)
        if not _is_first_row_header(headerless_cells.cells):
            return headerless_cells
        header_index = first_index
    columns = resolve_aliases(normalise_header(sample_rows[header_index]))
    table = DelimitedTable(path, columns, lines[header_index + 1 :], header_index + 2, delimiter)
    check_unique_columns(table, header_index + 1)
    return _read_cells(table, lines[header_index])


def _read_cells(table: DelimitedTable, header_line: str | None) -> TableCells:
    """Read all rows of `table`. `header_line` is None if the file has no header."""
    names = table.columns
    if header_line is not None:
        names = normalise_header(next(create_csv_reader([header_line], table.delimiter)))
    cells = np.empty((len(table.data_lines), len(names)), CELL_DTYPE)
    line_numbers: list[int] = []
    cell_counts = []
    for line_number, row_cells, cell_count in table.read_counted_rows():
        cells[len(line_numbers)] = row_cells
        line_numbers.append(line_number)
        cell_counts.append(cell_count)
    return TableCells(
        table,
        names,
        cells[: len(line_numbers)],
        np.array(line_numbers, int),
        np.array(cell_counts, int),
        has_header=header_line is not None,
    )


def _detect_delimiter(path: Path, lines: list[str]) -> tuple[str, dict[int, list[str]]]:
    """Return the first delimiter that splits most of the first `lines` into equally many cells.

    Returns:
        The delimiter, and the cells of those lines by line index. Titles are left out.
    """
    content_lines = (
        (index, line)
        for index, line in enumerate(lines)
        if line.strip() and not line.startswith(COMMENT_PREFIXES)
    )
    sample_lines = dict(islice(content_lines, 2 * MAX_HEADER_SEARCH_LINES))
    for delimiter in DELIMITERS_BY_PRIORITY:
        rows = {index: _split_line(line, delimiter) for index, line in sample_lines.items()}
        rows = {index: cells for index, cells in rows.items() if sum(map(bool, cells)) > 1}
        if len(rows) > len(sample_lines) / 2:
            cell_count = _get_usual_cell_count(rows)
            # A short row of numbers is a truncated data row, and not a title.
            first_index = min(
                index
                for index, cells in rows.items()
                if len(cells) >= cell_count or sum(map(is_text, cells)) < len(cells) / 2
            )
            return delimiter, {index: rows[index] for index in rows if index >= first_index}
    first_line = next(iter(sample_lines.values()), "").strip()[:80]
    raise InputError(
        f"{path} is not a table with 2 or more columns. It begins with {first_line!r}. "
        "Save it as CSV, with a row for each sample."
    )


def _get_usual_cell_count(rows: dict[int, list[str]]) -> int:
    return mode(map(len, rows.values()))


def _split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of `line`, or no cells if it cannot be parsed with `delimiter`."""
    try:
        cells = next(create_csv_reader([line.strip(" \n")], delimiter))
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _find_text_header(rows: dict[int, list[str]]) -> int | None:
    """Return the key of the first of `rows` with text in most numeric columns, above any number."""
    text_counts: Counter[int] = Counter()
    for cells in list(rows.values())[1:]:
        text_counts.update(index for index, cell in enumerate(cells) if is_text(cell))
    for line_index, cells in rows.items():
        numeric_column_cells = [
            cell for index, cell in enumerate(cells) if text_counts[index] < (len(rows) - 1) / 2
        ]
        text_count = sum(map(is_text, numeric_column_cells))
        if text_count > len(numeric_column_cells) / 2:
            return line_index
        if sum(map(bool, cells)) > len(cells) / 2:
            break
    return None


def _is_first_row_header(cells: np.ndarray) -> bool:
    """Return whether the first row of `cells` names the columns with numbers, or names text.

    Examples are the column numbers that pandas writes, wavelengths followed by the name of the
    class column, and the header of a table without numeric columns.
    """
    first_row = [cell for cell in cells[0].tolist() if cell]
    if len(set(first_row)) < len(first_row):
        return False
    if len(first_row) >= MIN_NUMBERED_HEADER_COLUMNS and any(
        first_row == list(map(str, range(start, start + len(first_row)))) for start in (0, 1)
    ):
        return True
    is_new_value = []
    for column in cells.T:
        if is_text(column[0]):
            value_counts = count_values(column[1:])
            if len(value_counts) <= value_counts.sum() / 2:
                is_new_value.append(column[0] not in value_counts)
    return bool(is_new_value) and all(is_new_value)
