"""Parsing of delimited text files, including hand-edited files and spreadsheet exports."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from slidcli.corpora.base import CHANNEL_COLUMN, MAX_METADATA_FILE_BYTES, normalise_text
from slidcli.errors import InputError, format_names
from slidcli.logs import logger
from slidcli.store.spreadsheet import unescape_formula
from slidcli.store.text import read_text

DELIMITED_FILE_SUFFIXES = (".csv", ".tsv", ".txt")
DELIMITERS = ",;\t|"
MAX_HEADER_SEARCH_LINES = 30

# The aliases of each standard column, tried in order if the standard name is absent.
COLUMN_ALIASES = {
    "path": ("file", "filename", "file_name", "filepath", "file_path", "audio", "wav"),
    "label": ("language", "lang", "class", "phoneme"),
    "speaker": ("speaker_id", "client_id", "spk", "spk_id"),
    "recording": ("recording_id",),
    "start": ("start_time", "begin", "start_s"),
    "end": ("end_time", "stop", "end_s"),
    CHANNEL_COLUMN: (),
    "id": (),
    "split": (),
}
LABEL_COLUMN_NAMES = ("label", *COLUMN_ALIASES["label"])

# Matches 1:02.5, 00:01:02, and the pandas format 0 days 00:01:02.500000.
_TIMESTAMP_PATTERN = re.compile(
    r"(?:(?P<days>\d+) days?,? )?(?:(?P<hours>\d+):(?=[0-5]\d:))?"
    r"(?P<minutes>\d+):(?P<seconds>[0-5]\d(?:[.,]\d+)?)"
)
# Matches a number such as 1,200, whose separator may be a decimal or a thousands separator.
_AMBIGUOUS_NUMBER_PATTERN = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_SUMMARY_KEYWORD_PATTERN = re.compile(
    r"(all|(\S+ )?((sub)?totals?|totale|sum|summe|somme|suma|gesamt\w*|ergebnis|mean|average))"
    r"( g[eé]n[eé]ral)?:?( ?\(.*\))?",
    re.IGNORECASE,
)
_SECONDS_UNIT_PATTERN = re.compile(r"\s*[(\[]s(ec\w*)?[)\]]$")


@dataclass(frozen=True)
class DelimitedTable:
    """A delimited text file with a parsed header. Its rows are parsed on demand.

    Attributes:
        path: The file, for error messages.
        columns: The header cells, with aliases replaced by the standard column names.
        data_lines: The lines below the header.
        first_line_number: The one-based line number of `data_lines[0]` in the file.
        delimiter: The character that separates cells.
    """

    path: Path
    columns: list[str]
    data_lines: list[str]
    first_line_number: int
    delimiter: str

    def read_data_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the cells of each row that is not blank or a summary."""
        for line_number, cells in self.read_all_rows():
            if self.is_data_row(line_number, cells):
                yield line_number, cells

    def is_data_row(self, line_number: int, cells: list[str]) -> bool:
        """Return whether `cells` is not a summary row, and log the `line_number` of one that is."""
        if not self.is_summary_row(cells):
            return True
        logger.info("%s: skipping row %d, which is a summary row.", self.path, line_number)
        return False

    def read_all_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the line number and the cells of each non-blank row, including summary rows."""
        for line_number, cells, _ in self.read_counted_rows():
            yield line_number, cells

    def read_counted_rows(self) -> Iterator[tuple[int, list[str], int]]:
        """Yield the items of `read_all_rows`, each with its cell count before padding."""
        column_count = len(self.columns)
        reader = create_csv_reader(self.data_lines, self.delimiter)
        label_index = self._label_index
        label_names = (*LABEL_COLUMN_NAMES, self.columns[label_index].lower())
        line_number = self.first_line_number
        try:
            for raw_cells in reader:
                cells = [unescape_formula(cell.strip()) for cell in raw_cells]
                if any(cells[column_count:]):
                    raise self.make_row_error(
                        line_number,
                        f"the cell count is {len(cells)}, but the header has {column_count}; "
                        f"quote any cell that contains '{self.delimiter}'",
                    )
                next_line_number = self.first_line_number + reader.line_num
                if next_line_number > line_number + 1:
                    self._check_multiline_row(line_number, cells)
                cells = (cells + [""] * column_count)[:column_count]
                # Files that were concatenated with `cat` repeat their header.
                is_repeated_header = (
                    cells[label_index].lower() in label_names
                    and _parse_header(cells) == self.columns
                )
                if any(cells) and not is_repeated_header:
                    yield line_number, cells, len(raw_cells)
                line_number = next_line_number
        except csv.Error as error:
            raise self.make_row_error(
                line_number, f"{error}; check for an unclosed quote"
            ) from None

    def is_summary_row(self, cells: list[str]) -> bool:
        """Return whether `cells` is a spreadsheet's summary row, such as "Total".

        Such a keyword can also be a label, but then the row has an audio path, or the label has
        several rows.
        """
        label = cells[self._label_index]
        if not (_is_summary_keyword(label) or _is_summary_keyword(next(filter(None, cells)))):
            return False
        if self._path_index is not None:
            path = cells[self._path_index]
            return not path or path.isdigit() or _is_summary_keyword(path)
        return not label or self._row_count_by_label[label] <= 1

    @cached_property
    def _label_index(self) -> int:
        """The index of the column `label`, else of `path`, else of the last column."""
        names = [name for name in ("label", "path") if name in self.columns]
        return self.columns.index(names[0]) if names else -1

    @cached_property
    def _path_index(self) -> int | None:
        return self.columns.index("path") if "path" in self.columns else None

    @cached_property
    def _row_count_by_label(self) -> Counter[str]:
        """The number of rows of each label. If any row has a speaker, only such rows count."""
        label_index = self._label_index
        speaker_index = self.columns.index("speaker") if "speaker" in self.columns else label_index
        rows = [(cells[label_index], cells[speaker_index]) for _, cells in self.read_all_rows()]
        counts_with_speaker = Counter(label for label, speaker in rows if speaker)
        return counts_with_speaker or Counter(label for label, _ in rows)

    def _check_multiline_row(self, line_number: int, cells: list[str]) -> None:
        """Raise `InputError` if a line inside one of `cells` has the delimiters of a whole row."""
        max_delimiter_count = max(
            line.count(self.delimiter) for cell in cells for line in cell.split("\n")
        )
        if max_delimiter_count >= len(self.columns) - 1:
            raise self.make_row_error(
                line_number, "an unclosed quote merges the following rows into one cell"
            )

    def parse_number(self, line_number: int, column: str, cell: str) -> float:
        """Parse `cell` as a finite number with a decimal point or a decimal comma.

        Raises:
            InputError: `cell` is invalid or ambiguous. The message names `line_number` and
                `column`.
        """
        text = cell.replace("\N{MINUS SIGN}", "-")
        if self.delimiter != ";" and "," in text and _AMBIGUOUS_NUMBER_PATTERN.fullmatch(text):
            raise self.make_row_error(
                line_number, f"{column} is '{cell}', which is ambiguous; use a decimal point"
            )
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value) or "_" in text:
            raise self.make_row_error(
                line_number, f"{column} is '{cell}'; expected a finite number such as 1.5"
            )
        return value

    def parse_seconds(self, line_number: int, column: str, cell: str) -> float:
        """Parse `cell`, a number of seconds or a timestamp such as 0:01:02.5, to seconds."""
        timestamp = _TIMESTAMP_PATTERN.fullmatch(cell)
        if timestamp is None:
            return self.parse_number(line_number, column, cell)
        if timestamp["hours"] is None and timestamp["seconds"].isdigit():
            raise self.make_row_error(
                line_number,
                f"{column} is '{cell}', which may be hours or minutes; write 0:01:30 or 90",
            )
        days, hours, minutes, seconds = (
            float(field.replace(",", ".")) for field in timestamp.groups("0")
        )
        return round(((days * 24 + hours) * 60 + minutes) * 60 + seconds, 9)

    def check_decimal_separators(self, column_names: list[str]) -> None:
        """Raise `InputError` if mixed separators make a number in `column_names` ambiguous.

        With decimal commas, 1.200 may mean 1200. With decimal points, so may 1,200.
        """
        checked_names = set(column_names)
        checked_columns = [
            (index, column) for index, column in enumerate(self.columns) if column in checked_names
        ]
        used_separators: set[str] = set()
        first_ambiguous_cells: dict[str, tuple[int, str, str]] = {}
        for line_number, cells in self.read_all_rows():
            for index, column in checked_columns:
                cell = cells[index]
                for separator in ".,":
                    if separator not in cell or ":" in cell:
                        continue
                    used_separators.add(separator)
                    if separator in first_ambiguous_cells:
                        continue
                    if _AMBIGUOUS_NUMBER_PATTERN.fullmatch(cell):
                        first_ambiguous_cells[separator] = line_number, column, cell
        if len(used_separators) == 2 and first_ambiguous_cells:
            line_number, column, cell = first_ambiguous_cells.get(".") or first_ambiguous_cells[","]
            other_separator_name = "commas" if "." in cell else "points"
            raise self.make_row_error(
                line_number,
                f"{column} is '{cell}', which is ambiguous because other cells use decimal "
                f"{other_separator_name}; use one decimal separator and no thousands separator",
            )

    def make_row_error(self, line_number: int, message: str) -> InputError:
        """Return an error with `message`, prefixed by the file path and `line_number`."""
        return InputError(f"{self.path}, row {line_number}: {message}.")


def read_delimited_table(path: Path, required_columns: tuple[str, ...]) -> DelimitedTable:
    """Read the file `path`, and detect its delimiter and its header.

    The header is the first row that has all `required_columns`. Title lines above it are ignored.

    Raises:
        InputError: The file has no such header, or the header has a duplicate column.
    """
    lines = read_lines(path)
    if table := find_delimited_table(path, lines, required_columns):
        return table
    first_line = next((line.strip()[:80] for line in lines if line.strip()), "")
    raise InputError(
        f"{path} has no header row with the columns {format_names(required_columns)}. It begins "
        f"with {first_line!r}. Save it as CSV, with the column names in its first row."
    )


def read_lines(path: Path) -> list[str]:
    """Return the lines of the text file `path`, each ending in a line feed."""
    return io.StringIO(read_text(path, MAX_METADATA_FILE_BYTES), newline=None).readlines()


def find_delimited_table(
    path: Path, lines: list[str], required_columns: tuple[str, ...]
) -> DelimitedTable | None:
    """Return the table below the first of `lines` that has all `required_columns`, or None."""
    for line_number, line in enumerate(islice(lines, MAX_HEADER_SEARCH_LINES), 1):
        for delimiter in DELIMITERS:
            try:
                columns = _parse_header(next(create_csv_reader([line], delimiter), []))
            except csv.Error:
                continue
            if len(columns) > 1 and all(column in columns for column in required_columns):
                data_lines = lines[line_number:]
                table = DelimitedTable(path, columns, data_lines, line_number + 1, delimiter)
                check_unique_columns(table, line_number)
                return table
    return None


def read_unquoted_tsv(path: Path, **read_csv_options: Any) -> pd.DataFrame:
    """Read the TSV file `path` as strings, and treat quotes as ordinary characters."""
    try:
        return pd.read_csv(
            path,
            sep="\t",
            quoting=csv.QUOTE_NONE,
            dtype=object,
            na_filter=False,
            index_col=False,
            encoding_errors="replace",
            **read_csv_options,
        )
    except ValueError as error:
        raise InputError(f"{path} is not tab-separated UTF-8 text: {error}") from None


def create_csv_reader(lines: list[str], delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _is_summary_keyword(cell: str) -> bool:
    return _SUMMARY_KEYWORD_PATTERN.fullmatch(cell) is not None


def check_unique_columns(table: DelimitedTable, header_line_number: int) -> None:
    seen_columns: set[str] = set()
    for column in filter(None, table.columns):
        if column in seen_columns:
            raise table.make_row_error(header_line_number, f"the column '{column}' appears twice")
        seen_columns.add(column)


def _parse_header(cells: list[str]) -> list[str]:
    """Return the column names in `cells`, with aliases replaced by the standard names."""
    return resolve_aliases(normalise_header(cells))


def normalise_header(cells: list[str]) -> list[str]:
    """Return the header `cells` without whitespace, byte-order marks and formula escapes."""
    return [normalise_text(unescape_formula(cell.strip().lstrip("\ufeff"))) for cell in cells]


def resolve_aliases(columns: list[str]) -> list[str]:
    """Return `columns` with the first alias of each standard column replaced by its name."""
    lookup_keys = [
        re.sub(r"[\s-]+", "_", _SECONDS_UNIT_PATTERN.sub("", column.lower())) for column in columns
    ]
    for standard_name, aliases in COLUMN_ALIASES.items():
        matched_key = next((key for key in (standard_name, *aliases) if key in lookup_keys), None)
        columns = [
            standard_name if key == matched_key else column
            for key, column in zip(lookup_keys, columns)
        ]
    return columns
