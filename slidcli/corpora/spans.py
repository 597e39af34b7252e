"""Detection and parsing of the table columns that specify each clip's time span in its file."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

from slidcli.corpora.delimited import DelimitedTable

INSPECTED_ROW_COUNT = 1000
_ROLE_BY_KEYWORD = {
    **dict.fromkeys(["start", "begin", "beg", "tmin", "xmin", "from"], "start"),
    **dict.fromkeys(["end", "stop", "tmax", "xmax", "to"], "end"),
    **dict.fromkeys(["duration", "dur", "length"], "duration"),
    "onset": "onset",
    "offset": "offset",
}
_TIME_COLUMN_PATTERN = re.compile(
    r"(?:seg(?:ment)?|utt(?:erance)?|audio|chunk|clip|time|t)?"
    rf"(?P<keyword>{'|'.join(_ROLE_BY_KEYWORD)})(?:time|timestamp|offset)?"
    r"(?:s|secs?|seconds|(?:hhmm)?ssms(?:ec)?"  # ELAN exports use the last form
    r"|(?P<milliseconds>ms|msec|millis|milliseconds)|(?P<count_unit>samples?|frames?))?"
)
_START_KEYWORD_PATTERN = re.compile(r"start|begin|onset", re.IGNORECASE)
_NUMBER_OR_TIMESTAMP_PATTERN = re.compile(r"(\d+ days? )?[-+\d.,:]*\d(e-?\d+)?")


def _match_time_column(column: str) -> re.Match[str] | None:
    return _TIME_COLUMN_PATTERN.fullmatch(re.sub(r"[\W_]+", "", column.lower()))


def _list_numeric_columns(table: DelimitedTable) -> list[str]:
    """Return the columns of `table` that have a number or a timestamp in an inspected row."""
    rows = [cells for _, cells in islice(table.read_all_rows(), INSPECTED_ROW_COUNT)]
    return [
        column
        for column, *cells in zip(table.columns, *rows)
        if any(map(_NUMBER_OR_TIMESTAMP_PATTERN.fullmatch, cells))
    ]


@dataclass(frozen=True)
class SpanColumns:
    """The names of a table's time columns. A name is None if the table has no such column.

    Attributes:
        table: The table that has these columns.
        start: The column of start times.
        end: The column of end times.
        duration: The column of durations, if the table has a start column but no end column.
        unused_start: A column that may contain start times, if `start` is None.
    """

    table: DelimitedTable
    start: str | None
    end: str | None
    duration: str | None
    unused_start: str | None

    @classmethod
    def from_table(cls, table: DelimitedTable) -> Self:
        """Detect the time columns of `table`.

        `offset` is the end if `onset` is present, as in event annotations. Otherwise it is the
        start, as in NeMo. A duration without a start describes the whole file, and is ignored.

        Raises:
            InputError: `offset` is ambiguous, or a time column counts samples or frames.
        """
        header_line_number = table.first_line_number - 1
        column_by_role: dict[str, str] = {
            role: role for role in ("start", "end") if role in table.columns
        }
        numeric_columns = _list_numeric_columns(table)
        matches = {
            column: match
            for column in [*column_by_role, *numeric_columns]
            if (match := _match_time_column(column))
        }
        # Columns in time units take precedence over those that count samples or frames.
        for column in sorted(matches, key=lambda column: bool(matches[column]["count_unit"])):
            column_by_role.setdefault(_ROLE_BY_KEYWORD[matches[column]["keyword"]], column)

        onset = column_by_role.get("onset")
        offset = column_by_role.get("offset")
        start = column_by_role.get("start") or onset or offset
        end = column_by_role.get("end") or (offset if onset else None)
        duration = column_by_role.get("duration") if start and not end else None
        if "start" in column_by_role and offset and not (end or duration):
            raise table.make_row_error(
                header_line_number,
                f"the column '{offset}' is ambiguous together with '{start}'; rename it to 'end' "
                "if it is the end time, or else to any other name",
            )
        for column in filter(None, (start, end, duration)):
            if matches[column]["count_unit"]:
                raise table.make_row_error(
                    header_line_number,
                    f"the column '{column}' counts samples or frames; convert it to seconds",
                )
        unused_start = None
        if not start:
            unused_start = next(filter(_START_KEYWORD_PATTERN.search, numeric_columns), None)
        return cls(table, start, end, duration, unused_start)

    @property
    def column_names(self) -> list[str]:
        return [column for column in (self.start, self.end, self.duration) if column]

    def parse_start(self, line_number: int, row: dict[str, str]) -> float:
        """Return the start of `row` in seconds, or NaN if it has none."""
        return self._parse_seconds(line_number, row, self.start)

    def parse_span(self, line_number: int, row: dict[str, str]) -> tuple[float, float]:
        """Return the start and the end of `row` in seconds. NaN denotes the end of the file."""
        start = self.parse_start(line_number, row)
        if math.isnan(start):
            start = 0.0
        if self.duration:
            end = round(start + self._parse_seconds(line_number, row, self.duration), 9)
        else:
            end = self._parse_seconds(line_number, row, self.end)
        if start < 0 or end <= start:
            details = ", ".join(f"{column} is '{row[column]}'" for column in self.column_names)
            raise self.table.make_row_error(
                line_number, f"the span is empty or negative: {details}"
            )
        return start, end

    def _parse_seconds(self, line_number: int, row: dict[str, str], column: str | None) -> float:
        if column is None or row[column] in ("", "NaT"):  # audformat writes NaT for an open end
            return math.nan
        if column in self._millisecond_columns:
            return self.table.parse_number(line_number, column, row[column]) / 1000
        return self.table.parse_seconds(line_number, column, row[column])

    @cached_property
    def _millisecond_columns(self) -> set[str]:
        matches = {column: _match_time_column(column) for column in self.column_names}
        return {column for column, match in matches.items() if match and match["milliseconds"]}
