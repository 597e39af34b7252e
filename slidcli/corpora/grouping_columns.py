"""Detection of the columns that group the rows of a feature table without a speaker column."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from slidcli.corpora.leaking_columns import DETERMINES_LABEL, MIN_DISTINCT_ID_FRACTION
from slidcli.corpora.table_cells import CELL_DTYPE, count_values

_SPEAKER_ALIAS_PATTERN = re.compile(
    r"(subject|patient|participant|talker)([\s_-]?id)?", re.IGNORECASE
)


def has_speaker_ids(clips: pd.DataFrame) -> bool:
    """Return whether any row of `clips` has a speaker id."""
    return "speaker" in clips and bool((clips["speaker"] != "").any())


def find_speaker_alias(columns: Iterable[tuple[str, np.ndarray]]) -> str | None:
    """Return the name of the first of `columns` that is named like subject and repeats a value."""
    for name, values in columns:
        if _SPEAKER_ALIAS_PATTERN.fullmatch(name):
            row_counts = count_values(values.astype(CELL_DTYPE))
            if (row_counts > 1).any():
                return name
    return None


def assign_speakers(clips: pd.DataFrame, alias: str) -> str:
    """Copy the column `alias` of `clips` to its column `speaker`, and return a note on that."""
    clips["speaker"] = clips[alias]
    return (
        f"The column '{alias}' is used as the speaker id. If the rows are independent, list it in "
        "corpus.metadata."
    )


def is_grouping_column(values: np.ndarray, drop_reason: str, clips: pd.DataFrame) -> bool:
    """Return whether a dropped column divides the labels into groups that a split would not keep.

    Args:
        values: The column, with NaN for a missing value. If nearly all values are distinct, it is
            a row id or a name.
        drop_reason: The reason for dropping the column.
        clips: The `label`, and optionally the `recording`, of each row.
    """
    groups = clips.groupby(values)
    row_count = groups.size().sum()
    if not clips["label"].nunique() < groups.ngroups < MIN_DISTINCT_ID_FRACTION * row_count:
        return False
    has_recordings = "recording" in clips and (clips["recording"] != "").all()
    if has_recordings and groups["recording"].nunique().max() == 1:
        return False
    # That reason tolerates a few rows with another label.
    return drop_reason == DETERMINES_LABEL or bool(groups["label"].nunique().max() == 1)
