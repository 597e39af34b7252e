"""Detection of table columns that leak the label: row counters, and label or speaker codes."""

import re

import numpy as np
import pandas as pd

from slidcli.corpora.base import normalise_text

MIN_ROW_COUNT = 12  # with fewer rows, a feature can resemble a counter or a code by chance
# A column's gain is the fraction of the majority-class baseline's errors that it eliminates.
MIN_NEAR_COPY_GAIN = 0.97  # for a column with as many distinct values as there are labels
MIN_ID_GAIN = 0.8  # for a column whose name suggests an id
MIN_ROWS_PER_VALUE = 3
MIN_UNIT_STEP_FRACTION = 0.8  # for a counter that restarts
MIN_COUNTER_VALUES = 6  # a factor of a designed experiment also cycles through a few values
MIN_DISTINCT_ID_FRACTION = 0.9  # a subject may have several rows
MIN_UNNAMED_ID = 10_000
INTEGER_TOLERANCE = 0.01
DETERMINES_LABEL = "determines the label"
_ROW_ID_PATTERN = re.compile(r"(^|[^A-Za-z])(?i:id)$|[a-z]I[dD]$")
_LABEL_COLUMN_PATTERN = re.compile(r"label|lang|class|target", re.IGNORECASE)
_ID_COLUMN_PATTERN = re.compile(
    r"label|lang|class|target|dialect|speaker|spk|subject|(^|[^a-z])(id|idx|index|code)$",
    re.IGNORECASE,
)


def find_leaking_columns(
    matrix: np.ndarray, column_names: list[str], clips: pd.DataFrame
) -> dict[str, str]:
    """Return the reason for each column of `matrix` that leaks the label, by column name.

    Args:
        matrix: The numeric columns, of shape (clips, columns), with NaN for a missing value.
        column_names: The name of each column of `matrix`.
        clips: The `label`, and optionally the `speaker` and `recording`, of each row.
    """
    if len(matrix) < MIN_ROW_COUNT:
        return {}
    labels = _encode_groups(clips["label"])
    # The reasons are part of the manifest's cache key, so rewording one invalidates cached results.
    mask_by_reason = {
        "numbers the rows": _find_row_counters(matrix, labels),
        "encodes the label": _find_label_codes(matrix, column_names, labels),
    }
    for id_column in ("speaker", "recording"):
        if id_column in clips:
            groups = _encode_groups(clips[id_column])
            is_id_code = _find_id_codes(matrix, column_names, groups)
            mask_by_reason[f"encodes the {id_column}"] = is_id_code
    mask_by_reason[DETERMINES_LABEL] = _find_determining_columns(matrix, column_names, labels)
    mask_by_reason["identifies the rows"] = _find_row_ids(matrix, column_names)
    reason_by_column: dict[str, str] = {}
    for reason, mask in mask_by_reason.items():
        for index in np.flatnonzero(mask):
            reason_by_column.setdefault(column_names[index], reason)
    return reason_by_column


def _encode_groups(values: pd.Series) -> np.ndarray:
    """Return an integer code for each of `values`, or -1 for an empty value."""
    normalised_values = {value: normalise_text(value) or None for value in values.unique()}
    codes, _ = pd.factorize(values.map(normalised_values))
    return codes


def _find_group_constants(matrix: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the columns of `matrix` that vary between `groups` but are constant within each.

    Returns:
        The column indices, and the columns' values, of shape (groups, columns).
    """
    rows = np.flatnonzero(groups >= 0)
    first_rows = rows[np.unique(groups[rows], return_index=True)[1]]
    repeated_rows = np.setdiff1d(rows, first_rows)
    column_indices = np.arange(matrix.shape[1] if len(repeated_rows) >= MIN_ROW_COUNT / 2 else 0)
    # A first pass over a few rows eliminates most columns cheaply.
    for tested_rows in (repeated_rows[:MIN_ROW_COUNT], repeated_rows):
        expected_values = matrix[np.ix_(first_rows[groups[tested_rows]], column_indices)]
        is_constant = (matrix[np.ix_(tested_rows, column_indices)] == expected_values).all(axis=0)
        column_indices = column_indices[is_constant]
    group_values = matrix[np.ix_(first_rows, column_indices)]
    is_varying = (group_values != group_values[:1]).any(axis=0)
    return column_indices[is_varying], group_values[:, is_varying]


def _has_distinct_values(matrix: np.ndarray) -> np.ndarray:
    """Return a mask of the columns of `matrix` that have no repeated value."""
    sorted_values = np.sort(matrix, axis=0)
    return (sorted_values[1:] != sorted_values[:-1]).all(axis=0)


def _find_label_codes(
    matrix: np.ndarray, column_names: list[str], labels: np.ndarray
) -> np.ndarray:
    """Return a mask of the columns that encode `labels`, alone or jointly as in one-hot encoding.

    A column that is constant within labels but distinguishes only some of them can be a real
    attribute, such as `feathers` for animals. It is flagged only if its name refers to the label.
    """
    column_indices, label_values = _find_group_constants(matrix, labels)
    is_code = _has_distinct_values(label_values)
    if len(np.unique(label_values[:, ~is_code], axis=0)) == len(label_values):
        is_code[:] = True
    has_label_name = [
        bool(_LABEL_COLUMN_PATTERN.search(column_names[index])) for index in column_indices
    ]
    is_code |= np.array(has_label_name, bool)
    return np.isin(np.arange(len(column_names)), column_indices[is_code])


def _find_id_codes(matrix: np.ndarray, column_names: list[str], groups: np.ndarray) -> np.ndarray:
    """Return a mask of the columns that are numeric ids of `groups`.

    A measurement of each group, such as mean pitch, is not flagged.
    """
    column_indices, group_values = _find_group_constants(matrix, groups)
    is_distinct = _has_distinct_values(group_values)
    is_code = np.zeros(len(column_names), bool)
    for index, values in zip(column_indices[is_distinct], group_values.T[is_distinct]):
        spacings = np.diff(np.sort(values))
        is_on_grid = (values % 1 == 0).all() or np.allclose(spacings, spacings[0], rtol=0.01)
        is_code[index] = is_on_grid or bool(_ID_COLUMN_PATTERN.search(column_names[index]))
    return is_code


def _find_determining_columns(
    matrix: np.ndarray, column_names: list[str], labels: np.ndarray
) -> np.ndarray:
    """Return a mask of the integer columns that determine `labels`, such as a dialect id."""
    is_determining = np.zeros(len(column_names), bool)
    labels = labels - labels.min()
    label_count = labels.max() + 1
    for index in np.flatnonzero(~(matrix[:MIN_ROW_COUNT] % 1 > 0).any(axis=0)):
        is_known = ~np.isnan(matrix[:, index])
        known_labels = labels[is_known]
        row_count = len(known_labels)
        value_codes, distinct_values = pd.factorize(matrix[is_known, index])
        if row_count < len(labels) / 2 or len(distinct_values) * MIN_ROWS_PER_VALUE > row_count:
            continue
        baseline_error_count = row_count - np.bincount(known_labels).max()
        if not baseline_error_count:
            continue
        pair_codes, pair_counts = np.unique(
            value_codes * label_count + known_labels, return_counts=True
        )
        majority_counts = np.zeros(len(distinct_values), int)
        np.maximum.at(majority_counts, pair_codes // label_count, pair_counts)
        gain = 1 - (row_count - majority_counts.sum()) / baseline_error_count
        if _ID_COLUMN_PATTERN.search(column_names[index]):
            min_gain = MIN_ID_GAIN
        elif len(distinct_values) == label_count:
            min_gain = MIN_NEAR_COPY_GAIN
        else:
            min_gain = 1
        is_determining[index] = gain >= min_gain
    return is_determining


def _find_row_ids(matrix: np.ndarray, column_names: list[str]) -> np.ndarray:
    """Return a mask of the integer columns with a value for each row, such as a patient number.

    Such a column must be named like an id, or be the first and the only one with large values.
    """
    is_large = (matrix >= MIN_UNNAMED_ID).all(axis=0)
    is_id = np.array([bool(_ROW_ID_PATTERN.search(name)) for name in column_names], bool)
    is_id[:1] |= is_large[:1] & (is_large.sum() == 1)
    for index in np.flatnonzero(is_id):
        values = np.unique(matrix[:, index])
        is_distinct = len(values) >= MIN_DISTINCT_ID_FRACTION * len(matrix)
        is_id[index] = is_distinct and (values % 1 == 0).all()
    return is_id


def _find_row_counters(matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return a mask of the row-number columns, which leak `labels` in a table sorted by label."""
    column_count = matrix.shape[1]
    is_ordered_counter = np.zeros(column_count, bool)
    is_shuffled_counter = np.zeros(column_count, bool)
    # Test only the columns whose first values have at most three decimal places.
    scaled_first_rows = 1000 * matrix[:MIN_ROW_COUNT].astype(float)
    for index in np.flatnonzero(_is_near_integer(scaled_first_rows).all(axis=0)):
        values = matrix[:, index].astype(float)
        steps = np.diff(values)
        is_monotonic = (steps > 0).all() or (steps < 0).all()  # also if rows were removed
        is_restarting = (
            np.mean(steps == 1) > MIN_UNIT_STEP_FRACTION
            and np.ptp(values) + 1 >= MIN_COUNTER_VALUES
        )
        is_integer = (values % 1 == 0).all()
        is_ordered_counter[index] = is_integer and (is_monotonic or is_restarting)
        is_shuffled_counter[index] = not is_ordered_counter[index] and _is_unique_on_grid(values)
    # Many such columns are probably rank-transformed features.
    if is_shuffled_counter.sum() > max(2, column_count / 2):
        for index in np.flatnonzero(is_shuffled_counter):
            is_shuffled_counter[index] = _is_ordered_by_label(matrix[:, index], labels)
    return is_ordered_counter | is_shuffled_counter


def _is_ordered_by_label(values: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether `labels` form long runs when the rows are sorted by `values`."""
    label_change_count = np.count_nonzero(np.diff(labels[np.argsort(values)]))
    return bool(label_change_count <= max(labels.max(), len(labels) / 20))


def _is_unique_on_grid(values: np.ndarray) -> bool:
    """Return whether `values` are distinct on a grid so small that random values would collide."""
    spacings = np.diff(np.sort(values))
    grid_step = spacings.min()
    if not grid_step or not _is_near_integer(spacings / grid_step).all():
        return False
    grid_size = spacings.sum() / grid_step
    return bool(grid_size < max(2 * len(values), len(values) ** 2 / 20))


def _is_near_integer(values: np.ndarray) -> np.ndarray:
    return np.abs(values - values.round()) < INTEGER_TOLERANCE
