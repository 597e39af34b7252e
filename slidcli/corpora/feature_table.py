"""Reader for precomputed features, in a delimited, ARFF, MATLAB or `.npz` file."""

from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from slidcli.corpora.arff_cells import read_arff_cells
from slidcli.corpora.base import CLIP_COLUMNS, Corpus, NormalisedText
from slidcli.corpora.delimited import DELIMITED_FILE_SUFFIXES
from slidcli.corpora.delimited_cells import read_delimited_cells
from slidcli.corpora.grouping_columns import has_speaker_ids, is_grouping_column
from slidcli.corpora.leaking_columns import find_leaking_columns
from slidcli.corpora.nominal_columns import (
    encode_columns,
    find_encoded_columns,
    find_free_text_columns,
)
from slidcli.corpora.table_arrays import read_array_columns
from slidcli.corpora.table_columns import TableColumns, parse_columns
from slidcli.errors import InputError, format_count, format_names
from slidcli.store.files import read_arrays

ARRAY_FILE_SUFFIXES = (".npz", ".mat")
TABLE_FILE_SUFFIXES = (*DELIMITED_FILE_SUFFIXES, ".data", ".dat", ".arff", *ARRAY_FILE_SUFFIXES)
MAX_FEATURE_MAGNITUDE = 1e18  # the square of a value must fit in float32

ColumnRole = Literal["label", "speaker", "recording", "id", "split"]


class FeatureTableContent(NamedTuple):
    """The parsed content of a feature table.

    Attributes:
        clips: The metadata columns of each row.
        matrix: The features, as float32 of shape (rows, features), with NaN for a missing value.
        feature_names: The name of each column of `matrix`.
        dropped_columns: The reason for dropping each other column, by column name. The
            reasons are part of the manifest's cache key.
        notes: Sentences on the class column, nominal columns and missing values.
        families: The feature family of each column, by name, if the file stores them.
        groups: The nominal column of each one-hot feature, by feature name.
    """

    clips: pd.DataFrame
    matrix: np.ndarray
    feature_names: list[str]
    dropped_columns: dict[str, str]
    notes: list[str]
    families: dict[str, str]
    groups: dict[str, str]


class FeatureTable(Corpus):
    """A table of precomputed features, with a row for each clip."""

    has_audio = False
    layout_description = (
        "a CSV, .data or ARFF file with a class column, optionally speaker, and feature columns; "
        "or an .npz or .mat file with X and label or Y"
    )

    columns: dict[ColumnRole, NormalisedText] = Field(
        {},
        description="The table's column for each of label, speaker, recording, id and split, where "
        "detection is ambiguous; without a header, the columns are named x0, x1 and so on.",
    )
    metadata: list[str] = Field([], description="Additional columns that are not features.")
    keep_columns: list[str] = Field(
        [], description="Feature columns to keep even if they appear to leak the label."
    )
    # If a model is scored on this table, the model's features replace leak detection.
    _model_feature_names: list[str] | None = None

    @property
    def feature_names(self) -> list[str]:
        return self.content.feature_names

    def restrict_to_model_features(self, feature_names: list[str]) -> Self:
        """Return this table without the columns that are not among `feature_names`."""
        table = self.model_copy()
        vars(table).pop("content", None)  # invalidate the cached property
        table._model_feature_names = feature_names
        return table

    @classmethod
    def find_corpus_path(cls, path: Path) -> Path | None:
        has_table_suffix = path.suffix.lower() in TABLE_FILE_SUFFIXES
        return path if path.is_file() and has_table_suffix else None

    def read_clip_table(self) -> pd.DataFrame:
        clips = self.content.clips
        row_numbers = [str(index + 1) for index in range(len(clips))]
        defaults = {"id": row_numbers, "path": [f"{self.path}#{number}" for number in row_numbers]}
        missing_columns = {name: values for name, values in defaults.items() if name not in clips}
        return clips.assign(**missing_columns)

    @cached_property
    def content(self) -> FeatureTableContent:
        """The validated table, without the columns that leak the label or that the model lacks."""
        columns = self._read_columns()
        is_out_of_range = np.abs(columns.matrix) >= MAX_FEATURE_MAGNITUDE
        if is_out_of_range.any():
            row_index, column_index = np.argwhere(is_out_of_range)[0]
            value = columns.matrix[row_index, column_index]
            raise InputError(
                f"{self.path}: {columns.names[column_index]} is {value} "
                f"in row {row_index + 1}; expected a magnitude below {MAX_FEATURE_MAGNITUDE:g}."
            )
        dropped_columns = self._find_dropped_columns(columns)
        kept_indices = [
            index for index, name in enumerate(columns.names) if name not in dropped_columns
        ]
        if not kept_indices:
            reasons = format_names(f"{name} {reason}" for name, reason in dropped_columns.items())
            details = f": {reasons}" if reasons else ""
            raise InputError(f"{self.path} has no feature columns{details}.")
        matrix, feature_names, groups = encode_columns(
            columns, kept_indices, self._model_feature_names
        )
        notes = [*columns.notes, *_describe_features(columns, kept_indices)]
        families = columns.families or {}
        return FeatureTableContent(
            columns.clips, matrix, feature_names, dropped_columns, notes, families, groups
        )

    @cached_property
    def waveform_hashes(self) -> np.ndarray | None:
        """A uint64 for each clip that is equal for duplicates, if `slid extract` wrote the file."""
        try:
            hashes = read_arrays(self.path, ["sound"])["sound"]
        except ValueError:
            return None
        is_valid = hashes.dtype == np.uint64 and hashes.shape == self.content.matrix.shape[:1]
        return hashes if is_valid else None

    def _read_columns(self) -> TableColumns:
        name_by_role = {str(role): name for role, name in self.columns.items()}
        metadata_names = (*CLIP_COLUMNS, "split", *self.metadata, *self.where)
        model_names = self._model_feature_names or []
        nominal_names = find_encoded_columns(model_names) - set(model_names)
        non_speaker_names = {*self.metadata, *self.keep_columns, *model_names, *nominal_names}
        suffix = self.path.suffix.lower()
        if suffix in ARRAY_FILE_SUFFIXES:
            return read_array_columns(self.path, name_by_role, metadata_names, non_speaker_names)
        cells = read_arff_cells(self.path) if suffix == ".arff" else read_delimited_cells(self.path)
        return parse_columns(cells, name_by_role, metadata_names, nominal_names, non_speaker_names)

    def _find_dropped_columns(self, columns: TableColumns) -> dict[str, str]:
        """Return the reason for each of `columns` that must not be used as a feature."""
        if (model_names := self._model_feature_names) is not None:
            used_names = {*model_names, *find_encoded_columns(model_names)}
            return {
                name: "is not used by the model" for name in columns.names if name not in used_names
            }
        for name in self.keep_columns:
            if name not in columns.names:
                raise InputError(f"corpus.keep_columns: {self.path} has no feature '{name}'.")
        is_empty = np.isnan(columns.matrix).all(axis=0)
        reasons = (
            find_leaking_columns(columns.matrix, columns.names, columns.clips)
            | find_free_text_columns(columns)
            | dict.fromkeys(compress(columns.names, is_empty), "has no values")
        )
        reasons = {name: text for name, text in reasons.items() if name not in self.keep_columns}
        if not has_speaker_ids(columns.clips):
            self._check_independent_rows(columns, reasons)
        return reasons

    def _check_independent_rows(self, columns: TableColumns, drop_reasons: dict[str, str]) -> None:
        """Raise `InputError` if a column in `drop_reasons` groups the rows, like a subject id."""
        for name, values in zip(columns.names, columns.matrix.T):
            if name not in drop_reasons or name in self.metadata:
                continue
            if is_grouping_column(values, drop_reasons[name], columns.clips):
                raise InputError(
                    f"{self.path}: the column '{name}' divides the rows of each label into groups, "
                    "as a subject id does, so a split by row could inflate the score. To keep "
                    f"each group in one fold, set corpus.columns.speaker to {name}. If the rows "
                    "are independent, list the column in corpus.metadata, or in "
                    "corpus.keep_columns if it is a feature."
                )


def _describe_features(columns: TableColumns, kept_indices: list[int]) -> list[str]:
    """Return notes on the nominal columns and the missing values among `kept_indices`."""
    notes = []
    kept_names = [columns.names[index] for index in kept_indices]
    if nominal_names := [name for name in kept_names if name in columns.categories]:
        notes.append(
            f"Nominal columns are one-hot encoded: {format_names(nominal_names)}. List any that "
            "is not a feature in corpus.metadata."
        )
    missing_counts = np.isnan(columns.matrix).sum(axis=0)[kept_indices]
    if missing_counts.any():
        notes.append(
            f"The table has {format_count(missing_counts.sum(), 'missing value')}, in "
            f"{format_names(compress(kept_names, missing_counts))}. Each is imputed with the mean "
            "of its feature over the training rows of the fold or model."
        )
    return notes
