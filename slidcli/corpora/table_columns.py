"""Conversion of the cells of a feature table to its metadata and its feature columns."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd

from slidcli.corpora.base import normalise_text
from slidcli.corpora.class_column import infer_class_column
from slidcli.corpora.delimited import resolve_aliases
from slidcli.corpora.grouping_columns import assign_speakers, find_speaker_alias, has_speaker_ids
from slidcli.corpora.table_cells import (
    TableCells,
    compute_text_fraction,
    count_values,
    is_missing,
    is_text,
)
from slidcli.errors import InputError, suggest_name

MISSING_LABELS = ("", "?")  # NA and nan are language codes
# A column of numbers and text, such as 2, 4 and "more", is nominal within these limits. Otherwise
# its text is an error.
MAX_MIXED_CATEGORY_COUNT = 12
MIN_MIXED_TEXT_FRACTION = 0.1
METADATA_HINT = "If that column is not a feature, list it in corpus.metadata."
_NUMBER_PATTERN = re.compile(r"[+-]?\d+(?P<fraction>[.,]\d*)?(?P<exponent>[eE][+-]?\d{1,2})?")


class TableColumns(NamedTuple):
    """The columns of a feature table, before any is dropped or one-hot encoded.

    Attributes:
        clips: The metadata columns of each row.
        matrix: The other columns, of shape (rows, columns), with NaN for a missing value. A
            nominal column holds indices into its categories.
        names: The name of each column of `matrix`.
        categories: The sorted values of each nominal column, by name.
        notes: Sentences on what was inferred.
        families: The feature family of each column, by name, if the file stores them.
    """

    clips: pd.DataFrame
    matrix: np.ndarray
    names: list[str]
    categories: dict[str, list[str]]
    notes: list[str]
    families: dict[str, str] | None = None


def parse_columns(
    table: TableCells,
    name_by_role: Mapping[str, str],
    metadata_names: Collection[str],
    nominal_names: Collection[str],
    non_speaker_names: Collection[str],
) -> TableColumns:
    """Find the class column of `table`, and parse its metadata and features.

    Args:
        table: The cells of the file.
        name_by_role: The value of `corpus.columns`.
        metadata_names: The columns that are not features, with standard names for aliases.
        nominal_names: The columns that are nominal, whatever their cells are.
        non_speaker_names: The columns that are not an alias of speaker, whatever their names are.

    Raises:
        InputError: The class column is unknown or ambiguous, or a cell is invalid.
    """
    names = _assign_roles(table, name_by_role)
    speaker_alias = None
    if "speaker" not in names:
        speaker_alias = find_speaker_alias(
            (name, cells)
            for name, cells in zip(names, table.cells.T)
            if name not in non_speaker_names
        )
    if speaker_alias:
        metadata_names = [*metadata_names, speaker_alias]
    # An unnamed column is the row index that pandas and R write, or follows a trailing delimiter.
    named_indices = [
        index
        for index, name in enumerate(names)
        if name and not name.startswith("Unnamed:")
        if table.has_header or (table.cells[:, index] != "").any()
    ]
    feature_indices = [index for index in named_indices if names[index] not in metadata_names]
    if not len(table.cells):
        raise InputError(f"{table.path} has no data rows.")
    if "label" not in names:
        label_index = infer_class_column(table, feature_indices)
        feature_indices.remove(label_index)
        names[label_index] = "label"
    notes = [] if "label" in name_by_role else _describe_class_column(table, names.index("label"))
    time_names = [name for name, role in zip(table.names, names) if role in ("start", "end")]

    table = _drop_summary_rows(table._replace(source=replace(table.source, columns=names)))
    table = table._replace(names=names)
    clips = _parse_metadata(table, [i for i in named_indices if names[i] in metadata_names])
    _check_row_lengths(table, max(feature_indices, default=0) + 1)
    if speaker_alias:
        notes.append(assign_speakers(clips, speaker_alias))
    has_speakers = has_speaker_ids(clips)
    if not has_speakers:
        notes += [
            f"The column '{name}' is read as a time in a recording, so it is not used as a "
            "feature. Rename it if it is one."
            for name in time_names
        ]

    matrix = np.empty((len(clips), len(feature_indices)), order="F")
    categories = {}
    for column, index in zip(matrix.T, feature_indices):
        cells = table.cells[:, index]
        is_nominal = index in table.nominal_indices or names[index] in nominal_names
        if not is_nominal:
            try:
                column[:] = cells.astype(float)
                continue
            except ValueError:
                # Beside a speaker column, text is more likely metadata, such as gender or corpus.
                is_nominal = not has_speakers and _is_nominal(count_values(cells))
        if is_nominal:
            cells = np.array([normalise_text(cell) for cell in cells.tolist()], object)
            values = categories[names[index]] = sorted(count_values(cells).index)
            codes = pd.Index(values, object).get_indexer(cells.tolist())
            column[:] = np.where(codes < 0, np.nan, codes)
        else:
            column[:] = _parse_numbers(table, index)

    feature_names = [names[index] for index in feature_indices]
    numeric_indices = [index for index in feature_indices if names[index] not in categories]
    if any((np.strings.find(table.cells[:, i], ",") >= 0).any() for i in numeric_indices):
        table.source.check_decimal_separators([names[index] for index in numeric_indices])
    return TableColumns(clips, matrix, feature_names, categories, notes)


def _assign_roles(table: TableCells, name_by_role: Mapping[str, str]) -> list[str]:
    """Return the column names of `table`, with standard names for `name_by_role` and aliases."""
    for role, name in name_by_role.items():
        if name not in table.names:
            raise InputError(
                f"corpus.columns.{role}: {table.path} has no column '{name}'. "
                f"{suggest_name(name, filter(None, table.names))}"
            )
    role_by_name = {name: role for role, name in name_by_role.items()}
    names = []
    for name, standard_name in zip(table.names, resolve_aliases(table.names)):
        if name in role_by_name:
            names.append(role_by_name[name])
        elif standard_name in name_by_role:  # another column has this role
            names.append(f"corpus_{name}" if name == standard_name else name)
        else:
            names.append(standard_name)
    return names


def _describe_class_column(table: TableCells, index: int) -> list[str]:
    """Return a note that the column `index` is the class, unless it is named label."""
    name = table.names[index]
    if name.lower() == "label":
        return []
    subject = "The class" if table.has_header else "The table has no header. The class"
    return [
        f"{subject} is taken from the column '{name}' (number {index + 1} of {len(table.names)}). "
        "To use another column, set corpus.columns.label."
    ]


def _drop_summary_rows(table: TableCells) -> TableCells:
    is_data_row = np.array(
        [table.source.is_data_row(*row) for row in zip(table.line_numbers, table.cells)], bool
    )
    if is_data_row.all():
        return table
    return table._replace(
        cells=table.cells[is_data_row],
        line_numbers=table.line_numbers[is_data_row],
        cell_counts=table.cell_counts[is_data_row],
    )


def _parse_metadata(table: TableCells, column_indices: list[int]) -> pd.DataFrame:
    columns = {table.names[index]: table.cells[:, index].tolist() for index in column_indices}
    for line_number, label in zip(table.line_numbers, columns["label"]):
        if label in MISSING_LABELS:
            raise table.source.make_row_error(line_number, "the label is missing")
    columns["label"] = _normalise_integer_labels(columns["label"])
    for name in {"start", "end"} & columns.keys():
        columns[name] = [
            table.source.parse_seconds(line_number, name, cell or "0")
            for line_number, cell in zip(table.line_numbers, columns[name])
        ]
    return pd.DataFrame(columns)


def _normalise_integer_labels(labels: list[str]) -> list[str]:
    """Return integral `labels` as integers, if one has an exponent or two spellings (1 and 1.0).

    Other labels, such as 01 or a consistent 1.0, keep the spelling that stored models have.
    """
    normalised_labels = {}
    has_exponent = False
    for label in set(labels):
        match = _NUMBER_PATTERN.fullmatch(label)
        if match is None:
            return labels
        value = Decimal(label.replace(",", "."))
        if value != int(value):
            return labels
        has_exponent |= bool(match["exponent"])
        is_plain_integer = not (match["fraction"] or match["exponent"])
        normalised_labels[label] = label if is_plain_integer else str(int(value))
    if has_exponent or len(set(normalised_labels.values())) < len(normalised_labels):
        return [normalised_labels[label] for label in labels]
    return labels


def _check_row_lengths(table: TableCells, min_cell_count: int) -> None:
    """Raise `InputError` for a truncated row, whose absent cells would count as missing values."""
    for line_number, cell_count in zip(table.line_numbers, table.cell_counts):
        if cell_count < min_cell_count:
            raise table.source.make_row_error(
                line_number,
                f"the cell count is {cell_count}, but the table has {len(table.names)} columns; "
                "write ? for a missing value",
            )


def _is_nominal(value_counts: pd.Series) -> bool:
    """Return whether a column with `value_counts` holds text, and not numbers with errors."""
    text_fraction = compute_text_fraction(value_counts)
    if text_fraction < MIN_MIXED_TEXT_FRACTION:
        return False
    if len(value_counts) > MAX_MIXED_CATEGORY_COUNT:
        return text_fraction > 0.5
    has_repeated_text = any(is_text(cell) and count > 1 for cell, count in value_counts.items())
    return text_fraction == 1 or has_repeated_text


def _parse_numbers(table: TableCells, index: int) -> list[float]:
    """Parse the column `index`, with NaN for a missing value."""
    name = table.names[index]
    try:
        return [
            np.nan if is_missing(cell) else table.source.parse_number(line_number, name, cell)
            for line_number, cell in zip(table.line_numbers, table.cells[:, index].tolist())
        ]
    except InputError as error:
        raise InputError(f"{error} {METADATA_HINT}") from None
