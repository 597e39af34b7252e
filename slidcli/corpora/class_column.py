"""Inference of the class column of a feature table that has no column named label."""

import numpy as np

from slidcli.corpora.table_cells import TableCells, compute_text_fraction, count_values, is_text
from slidcli.errors import InputError, format_count, format_names

# Unlike the aliases of `label`, these can also name a feature, such as the coordinate y.
CLASS_COLUMN_NAMES = ("target", "y", "diagnosis", "outcome", "category", "species", "labels")
# Integers with more distinct values than this times the square root of the row count are measured.
MAX_CLASS_COUNT_FACTOR = 2


def infer_class_column(table: TableCells, column_indices: list[int]) -> int:
    """Return the index of the class column among `column_indices`.

    It is the column with one of `CLASS_COLUMN_NAMES`, else the last column, else the only one that
    is categorical, if that is the first column or a text column.

    Raises:
        InputError: No column qualifies, or the choice is ambiguous.
    """

    def is_categorical(index: int) -> bool:
        return index in table.nominal_indices or _has_categorical_values(table.cells[:, index])

    def is_text_column(index: int) -> bool:
        return compute_text_fraction(count_values(table.cells[:, index])) > 0.5

    def make_error(problem: str, candidates: list[int]) -> InputError:
        example = table.names[candidates[0]] if candidates else "NAME"
        naming_hint = "" if table.has_header else " The columns are named x0, x1 and so on."
        return InputError(
            f"{table.path}: {problem}. Name the class column with corpus.columns, as in "
            f"--set corpus.columns.label={example}.{naming_hint}"
        )

    def make_ambiguity_error(candidates: list[int]) -> InputError:
        names = format_names(table.names[index] for index in candidates)
        return make_error(f"each of the columns {names} could be the class", candidates)

    if not column_indices:
        raise InputError(f"{table.path} has no class column and no feature columns.")
    first_index = column_indices[0]
    last_index = column_indices[-1]
    named_indices = [i for i in column_indices if table.names[i].lower() in CLASS_COLUMN_NAMES]
    if candidates := list(filter(is_categorical, named_indices)):
        if len(candidates) > 1:
            raise make_ambiguity_error(candidates)
        return candidates[0]

    last_value_count = len(count_values(table.cells[:, last_index]))
    if is_categorical(last_index):
        # Several tables have a text class first, followed by small integers. Without a header, the
        # class is last by convention if that column is binary or another column is text too.
        if (
            is_text_column(first_index)
            and is_categorical(first_index)
            and not (is_text_column(last_index) or last_index in table.nominal_indices)
            and (
                table.has_header
                or (last_value_count > 2 and not any(map(is_text_column, column_indices[1:])))
            )
        ):
            raise make_ambiguity_error([first_index, last_index])
        return last_index

    candidates = list(filter(is_categorical, column_indices))
    if (
        len(candidates) == 1
        and last_index not in named_indices
        and (candidates[0] == first_index or is_text_column(candidates[0]))
    ):
        return candidates[0]
    raise make_error(
        f"no column is named label, and the last column, {table.names[last_index]}, does not look "
        f"like a class: it has {format_count(last_value_count, 'distinct value')} in "
        f"{format_count(len(table.cells), 'row')}. A continuous target (regression) is not "
        "supported",
        candidates,
    )


def _has_categorical_values(column: np.ndarray) -> bool:
    """Return whether `column` has a few repeated values that are text or whole numbers."""
    value_counts = count_values(column)
    row_count = value_counts.sum()
    if not 2 <= len(value_counts) <= row_count / 2:
        return False
    if compute_text_fraction(value_counts) > 0.5:
        return True
    return len(value_counts) <= MAX_CLASS_COUNT_FACTOR * row_count**0.5 and all(
        is_text(cell) or float(cell.replace("\N{MINUS SIGN}", "-").replace(",", ".")).is_integer()
        for cell in value_counts.index
    )
