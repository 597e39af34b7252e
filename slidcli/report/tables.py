"""A report table, rendered as terminal text, HTML cells or LaTeX."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from slidcli.report.column_formats import AUTOMATIC_FORMAT, NumberFormat
from slidcli.report.text_formatting import align_columns, format_number

MISSING_VALUE_TEXT = "-"
_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\N{EN DASH}": "--",
    "±": r"$\pm$",
    # At the start of a row, these two would be parsed as options of the preceding line break.
    "[": "{[}",
    "*": "{*}",
    "\n": " ",
    **{character: f"\\{character}" for character in "&%$#_{}"},
}


class Cell(NamedTuple):
    text: str
    is_bold: bool = False


@dataclass(frozen=True)
class Table:
    """A DataFrame with its caption and display options.

    Attributes:
        name: The stem of its CSV and LaTeX files, and its key in a result's `tables`.
        title: Its caption.
        frame: The unrounded values.
        note: Text that is displayed below it.
        is_collapsed: Whether the HTML page shows only the title until that is clicked.
        is_hidden: Whether it is only exported, because a plot shows the same values.
        audio_urls: The URL of each row's audio, for players on the HTML page.
        default_format: The format of the floating-point columns that `column_formats` omits.
        column_formats: The number format by column header.
        deviation_columns: Maps a column index to the index of its standard deviation, which is
            displayed in the same cell after "±".
        best_directions: Maps a column index to "min" or "max", the value to display in bold.
    """

    name: str
    title: str
    frame: pd.DataFrame
    note: str = ""
    is_collapsed: bool = False
    is_hidden: bool = False
    audio_urls: Sequence[str] = ()
    default_format: NumberFormat = AUTOMATIC_FORMAT
    column_formats: Mapping[str, NumberFormat] = field(default_factory=dict)
    deviation_columns: Mapping[int, int] = field(default_factory=dict)
    best_directions: Mapping[int, str] = field(default_factory=dict)

    @property
    def _visible_column_indices(self) -> list[int]:
        merged_indices = self.deviation_columns.values()
        return [index for index in range(self.frame.shape[1]) if index not in merged_indices]

    @property
    def header(self) -> list[str]:
        return [str(self.frame.columns[index]) for index in self._visible_column_indices]

    @property
    def is_numeric_column(self) -> list[bool]:
        dtypes = self.frame.dtypes.iloc[self._visible_column_indices]
        return [dtype.kind in "iuf" for dtype in dtypes]

    def format_cells(self, max_row_count: int | None = None) -> list[tuple[Cell, ...]]:
        """Return the cells of the first `max_row_count` rows, or of all rows if it is None."""
        columns = [
            self._format_column(index, max_row_count) for index in self._visible_column_indices
        ]
        return list(zip(*columns))

    def _format_column(self, column_index: int, max_row_count: int | None) -> list[Cell]:
        values = self.frame.iloc[:, column_index]
        number_format = self.column_formats.get(str(values.name), self.default_format)
        decimals = number_format.decimals
        if decimals is None:
            decimals = _choose_decimals(values)

        def format_value(value: Any) -> str:
            return _format_cell_value(value, decimals, number_format.min_value)

        best_text = MISSING_VALUE_TEXT
        if column_index in self.best_directions:
            best_text = format_value(values.agg(self.best_directions[column_index]))
        cells = [
            Cell(text, is_bold=text == best_text and text != MISSING_VALUE_TEXT)
            for text in map(format_value, values.iloc[:max_row_count].tolist())
        ]
        if column_index not in self.deviation_columns:
            return cells
        deviations = self.frame.iloc[:, self.deviation_columns[column_index]]
        suffixes = ["" if pd.isna(value) else f" ± {format_value(value)}" for value in deviations]
        return [Cell(cell.text + suffix, cell.is_bold) for cell, suffix in zip(cells, suffixes)]

    def to_text(self) -> str:
        rows = [[cell.text for cell in row] for row in self.format_cells()]
        return align_columns([self.header, *rows], self.is_numeric_column)

    def to_latex(self) -> str:
        is_numeric_column = self.is_numeric_column
        header = " & ".join(map(_escape_latex, self.header)) + r" \\"
        rows = [
            " & ".join(map(_format_latex_cell, row, is_numeric_column)) + r" \\"
            for row in self.format_cells()
        ]
        alignment = "".join("r" if is_numeric else "l" for is_numeric in is_numeric_column)
        comment = " ".join(f"{self.title}. {self.note} Requires the booktabs package.".split())
        preamble = [f"% {comment}", rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header]
        return "\n".join([*preamble, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}", ""])


def _choose_decimals(values: pd.Series) -> int:
    """Return 1, 3 or 5 decimals for a column, depending on the magnitudes in `values`."""
    if values.dtype.kind != "f":
        return 3
    magnitudes = values.abs()
    max_magnitude = magnitudes.max()
    has_small_values = magnitudes.between(0, 1, inclusive="neither").any()
    if max_magnitude >= (100 if has_small_values else 10):
        return 1
    return 5 if 0 < max_magnitude < 0.01 else 3


def _format_cell_value(value: Any, decimals: int, min_value: float | None) -> str:
    if pd.isna(value) is True:
        return MISSING_VALUE_TEXT
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, float):
        return str(value)
    if min_value is not None and value < min_value:
        return f"<{format_number(min_value, decimals)}"
    return format_number(value, decimals)


def _escape_latex(text: str) -> str:
    return "".join(_LATEX_ESCAPES.get(character, character) for character in text)


def _format_latex_cell(cell: Cell, is_numeric: bool) -> str:
    text = _escape_latex(cell.text)
    if is_numeric:
        text = "--" if text == MISSING_VALUE_TEXT else re.sub("^-", "$-$", text)
    return rf"\textbf{{{text}}}" if cell.is_bold else text
