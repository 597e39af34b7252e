"""Detection of the delimiter and the header of a feature table."""

import pytest

from slidcli import InputError
from slidcli.corpora.delimited_cells import read_delimited_cells
from tests.corpora.builders import write_csv_file

ROWS = [[f"{index}.5", f"-{index}.25", "ab"[index % 2]] for index in range(6)]


def format_rows(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


def read_cells(directory, content):
    return read_delimited_cells(write_csv_file(directory, content))


@pytest.mark.parametrize("delimiter", [",", ", ", ";", "\t", "|", " ", "   "])
def test_headerless_table_keeps_every_row(tmp_path, delimiter):
    assert read_cells(tmp_path, format_rows(ROWS, delimiter)).cells.tolist() == ROWS


def test_decimal_comma_is_not_the_delimiter(tmp_path):
    table = read_cells(tmp_path, format_rows(ROWS, ";").replace(".", ","))
    assert table.cells[0].tolist() == ["0,5", "-0,25", "a"]


def test_first_row_with_missing_values_is_not_a_header(tmp_path):
    assert not read_cells(tmp_path, "?,NA,a\n" + format_rows(ROWS)).has_header


@pytest.mark.parametrize("title", ["", "Results\n\n", "Results,,\n,,\n", "# a, b, c\n"])
def test_header_with_any_names_is_found_below_title(tmp_path, title):
    table = read_cells(tmp_path, f"{title}width,height,kind\n{format_rows(ROWS)}")
    assert (table.names, table.cells.tolist()) == (["width", "height", "kind"], ROWS)


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("400,402,kind", ROWS),
        ("0,1,2,3,4", [["1.5", "2", "7", "1", "0"]] * 4),
        ("size,kind", [["big", "a"], ["small", "b"]] * 3),
    ],
    ids=["wavelengths", "column_numbers", "only_text"],
)
def test_header_without_text_above_numbers_is_found(tmp_path, header, rows):
    assert read_cells(tmp_path, f"{header}\n{format_rows(rows)}").names == header.split(",")


def test_text_only_table_can_lack_a_header(tmp_path):
    assert not read_cells(tmp_path, format_rows([["big", "a"], ["small", "b"]] * 3)).has_header


@pytest.mark.parametrize("first_row", ["#DIV/0!,1.5,a", "0.5,1.5"], ids=["error_cell", "truncated"])
def test_invalid_first_row_is_not_skipped_as_a_title(tmp_path, first_row):
    assert read_cells(tmp_path, f"{first_row}\n{format_rows(ROWS)}").line_numbers[0] == 1


def test_repeated_header_is_skipped(tmp_path):
    content = f"width,height,kind\n{format_rows(ROWS)}"
    assert read_cells(tmp_path, 2 * content).cells.tolist() == 2 * ROWS


@pytest.mark.parametrize("content", ["", "1\n2\n3\n"])
def test_file_without_columns_raises_input_error(tmp_path, content):
    with pytest.raises(InputError, match="is not a table with 2 or more columns"):
        read_cells(tmp_path, content)
