"""The `table` layout: number formats, summary rows and metadata columns."""

import math
import os

import pytest

from slidcli import InputError
from tests.corpora.builders import parse_corpus, read_clips, run_extract, write_csv_file

DECIMAL_COMMA_TABLE = ";label;a;b\n0;x;1,5;-2\n1;y;1e-3;3\n"
LONG_CELL = "x" * 5000


@pytest.fixture(scope="module")
def long_cell_features_path(tmp_path_factory):
    """The features file of a table of 2000 rows, with one `LONG_CELL` in a metadata column."""
    directory = tmp_path_factory.mktemp("long_cell")
    rows = [
        f"{'ab'[index % 2]},{LONG_CELL if index == 7 else 'short'},{index % 3}\n"
        for index in range(2000)
    ]
    table_path = write_csv_file(directory, "label,remark,value\n" + "".join(rows))
    return run_extract(directory, "table", table_path.name, corpus__metadata=["remark"])["features"]


def test_unnamed_index_column_is_not_a_feature(tmp_path):
    corpus = parse_corpus(write_csv_file(tmp_path, DECIMAL_COMMA_TABLE), "table")
    assert corpus.content.feature_names == ["a", "b"]


def test_decimal_commas_are_parsed(tmp_path):
    corpus = parse_corpus(write_csv_file(tmp_path, DECIMAL_COMMA_TABLE), "table")
    assert corpus.content.matrix.ravel().tolist() == pytest.approx([1.5, -2, 1e-3, 3])


@pytest.mark.parametrize("marker", ["", "?", "NA", "n/a", "NaN"])
def test_missing_value_marker_is_read_as_nan(tmp_path, marker):
    corpus = parse_corpus(write_csv_file(tmp_path, f"label,a\nx,1\ny,{marker}\n"), "table")
    assert corpus.content.matrix.ravel().tolist() == pytest.approx([1, math.nan], nan_ok=True)


def test_column_without_values_is_dropped(tmp_path):
    corpus = parse_corpus(write_csv_file(tmp_path, "label,a,b\nx,1,?\ny,2,?\n"), "table")
    assert corpus.content.dropped_columns == {"b": "has no values"}


def test_truncated_row_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="row 3: the cell count is 2, but the table has 3"):
        read_clips(write_csv_file(tmp_path, "label,a,b\nx,1,2\ny,3\n"), "table")


@pytest.mark.parametrize(
    ("labels", "expected_labels"),
    [
        ("1 1.0 2.0", "1 1 2"),
        ("2.000000000000000000e+00 -1.000000000000000000e+01", "2 -10"),
        ("01 1 1.0", "01 1 1"),
        ("01 1 2", "01 1 2"),
        ("1.0 2.0", "1.0 2.0"),
        ("1 1.0 1.5", "1 1.0 1.5"),
        ("1 1.0 a", "1 1.0 a"),
    ],
)
def test_only_inconsistent_or_exponential_integer_labels_change(tmp_path, labels, expected_labels):
    content = "label,a\n" + "".join(f"{label},1\n" for label in labels.split())
    clips = read_clips(write_csv_file(tmp_path, content), "table")
    assert clips["label"].tolist() == expected_labels.split()


@pytest.mark.parametrize(("column", "expected_names"), [("a", ["Start", "stop"]), ("speaker", [])])
def test_time_columns_have_notes_only_without_speakers(tmp_path, column, expected_names):
    table_path = write_csv_file(tmp_path, f"label,Start,stop,b,{column}\nx,1,2,3,4\n")
    notes = parse_corpus(table_path, "table").content.notes
    assert [note.split("'")[1] for note in notes] == expected_names


def test_infinite_value_error_names_the_row(tmp_path):
    with pytest.raises(InputError, match="a is inf in row 2"):
        read_clips(write_csv_file(tmp_path, "label,a\nx,1\ny,inf\n"), "table")


def test_question_mark_label_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="row 3: the label is missing"):
        read_clips(write_csv_file(tmp_path, "label,a\nx,1\n?,2\n"), "table")


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("label;pitch;n\na;210;1.200\nb;198,25;950\n", r"row 2: n is '1\.200', which is ambiguous"),
        ("label;pitch;n\na;210.5;950\nb;198;1,200\n", "row 3: n is '1,200', which is ambiguous"),
    ],
    ids=["point", "comma"],
)
def test_thousands_separator_raises_input_error(tmp_path, content, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_clips(write_csv_file(tmp_path, content), "table")


def test_metadata_columns_do_not_affect_decimal_separator(tmp_path):
    table_path = write_csv_file(tmp_path, "label;takes;n\na;1,2;1.200\nb;3,4;9.5\n")
    corpus = parse_corpus(table_path, "table", metadata=["takes"])
    assert corpus.content.matrix.ravel().tolist() == pytest.approx([1.2, 9.5])


@pytest.mark.parametrize(
    "summary_rows",
    ["Total,,6", ",Grand total,6", "Gesamtergebnis,,", "Total (3),,6", "All,,2\nAll,,6"],
    ids=["total", "grand_total", "german", "with_count", "two_rows"],
)
def test_summary_rows_are_skipped(tmp_path, summary_rows):
    content = f"label,speaker,x\nsum,a,1\nsum,b,2\nend,a,3\n{summary_rows}\n"
    clips = read_clips(write_csv_file(tmp_path, content), "table")
    assert clips["label"].tolist() == ["sum", "sum", "end"]


def test_long_cell_does_not_pad_other_rows_in_features_file(long_cell_features_path):
    assert os.path.getsize(long_cell_features_path) < 4_000_000


def test_long_cell_round_trips_through_features_file(long_cell_features_path):
    clips = read_clips(long_cell_features_path, "table")
    assert clips["remark"][6:8].tolist() == ["short", LONG_CELL]
