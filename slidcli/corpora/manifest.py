"""Reader for a manifest: a CSV or TSV file with a row for each clip."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from slidcli.audio.sources import get_disk_path, has_audio_suffix
from slidcli.corpora.base import (
    CHANNEL_COLUMN,
    MODEL_LABELLED_COLUMN,
    RELOCATION_HINT,
    Corpus,
    normalise_text,
)
from slidcli.corpora.delimited import DELIMITED_FILE_SUFFIXES, DelimitedTable, read_delimited_table
from slidcli.corpora.paths import relocate_path, resolve_listed_path
from slidcli.corpora.spans import SpanColumns
from slidcli.errors import InputError
from slidcli.logs import logger

DEFAULT_MANIFEST_FILENAME = "manifest.csv"
REQUIRED_COLUMNS = ("path", "label")
# The column sets that identify the CSV output of `slid diarize` and of `slid predict`.
MODEL_OUTPUT_COLUMNS = ({"start", "end", "probability"}, {"model", "probability", "reason_code"})
MAX_CHANNEL_COUNT = 10_000

ClipRow = dict[str, Any]


class ManifestCorpus(Corpus):
    """A CSV or TSV file with a row for each clip, or a directory that contains manifest.csv."""

    layout_description = "a CSV or TSV file with the columns path, label and speaker"

    _line_numbers: list[int] = []  # of each row that `read_clip_table` returned

    @property
    def is_path_directory(self) -> bool:
        former_path = self.former_path or self.path
        return self.path.is_dir() or former_path / DEFAULT_MANIFEST_FILENAME in self.list_copies

    @property
    def former_manifest_path(self) -> Path:
        """The path of the manifest before `moved` is applied."""
        return self._get_manifest_path(self.former_path or self.path)

    @property
    def source_path(self) -> Path:
        """The manifest, or its copy in `list_copies` if the manifest is missing."""
        path = self._get_manifest_path(self.path)
        return path if path.exists() else self.list_copies.get(self.former_manifest_path, path)

    @cached_property
    def delimited_table(self) -> DelimitedTable:
        return read_delimited_table(self.source_path, REQUIRED_COLUMNS)

    @classmethod
    def find_corpus_path(cls, path: Path) -> Path | None:
        candidate_paths = _list_manifest_candidates(path) if path.is_dir() else [path]
        for candidate in candidate_paths:
            if candidate.suffix.lower() in DELIMITED_FILE_SUFFIXES and candidate.is_file():
                try:
                    read_delimited_table(candidate, REQUIRED_COLUMNS)
                except InputError:
                    continue
                return candidate
        return None

    def get_source_rows(self, row_indices: Iterable[int]) -> dict[int, list[str]]:
        """Return the manifest's cells for `row_indices` of the clip table, by line number."""
        line_numbers = {self._line_numbers[index] for index in row_indices}
        return {
            line_number: cells
            for line_number, cells in self.delimited_table.read_all_rows()
            if line_number in line_numbers
        }

    def read_clip_table(self) -> pd.DataFrame:
        table = self.delimited_table
        original_path = self._get_manifest_path(self.path)
        if table.path != original_path:
            logger.warning("%s is missing, so its copy %s is read.", original_path, table.path)
        span_columns = SpanColumns.from_table(table)
        if span_columns.unused_start:
            logger.warning(
                "%s: the column '%s' is not used, so each clip is a whole file. For spans, name "
                "the columns 'start' and 'end'.",
                table.path,
                span_columns.unused_start,
            )
        clip_by_line = _parse_unique_clips(table, span_columns, str(self.directory))
        clips = list(clip_by_line.values())
        if self.list_copies and clips:
            disk_paths = (get_disk_path(relocate_path(clip["path"], self.moved)) for clip in clips)
            if not any(map(os.path.exists, disk_paths)):
                raise InputError(
                    f"No audio file listed in {table.path} exists (first: {clips[0]['path']}). "
                    f"{RELOCATION_HINT}"
                )
        self._line_numbers = list(clip_by_line)
        return pd.DataFrame(clips)

    def _get_manifest_path(self, corpus_path: Path) -> Path:
        return corpus_path / DEFAULT_MANIFEST_FILENAME if self.is_path_directory else corpus_path


def _list_manifest_candidates(directory: Path) -> list[Path]:
    """Return the entries of `directory` that may be its manifest, with manifest.* first."""
    paths = sorted(directory.glob("[!.]*"), key=lambda path: (path.stem != "manifest", path))
    # A table with the stem of an audio file describes only that recording.
    audio_stems = {path.stem for path in paths if has_audio_suffix(path.name)}
    return [path for path in paths if path.stem not in audio_stems]


def _parse_unique_clips(
    table: DelimitedTable, span_columns: SpanColumns, base_directory: str
) -> dict[int, ClipRow]:
    """Return the clips of `table` by line number, with only the first row of each audio span."""
    is_model_output = any(columns <= set(table.columns) for columns in MODEL_OUTPUT_COLUMNS)
    clip_by_line: dict[int, ClipRow] = {}
    first_line_by_span: dict[tuple[str, float, float, str], int] = {}
    has_commas = False
    for line_number, cells in table.read_data_rows():
        clip: ClipRow = {column: cell for column, cell in zip(table.columns, cells) if column}
        for column in REQUIRED_COLUMNS:
            if not clip[column]:
                raise table.make_row_error(line_number, f"the {column} is missing")
        clip["path"] = resolve_listed_path(base_directory, clip["path"])
        has_commas |= any("," in clip[column] for column in span_columns.column_names)
        clip["start"], clip["end"] = span_columns.parse_span(line_number, clip)
        if is_model_output:
            clip[MODEL_LABELLED_COLUMN] = "yes"
        if clip.get(CHANNEL_COLUMN):
            clip[CHANNEL_COLUMN] = _parse_channel(table, line_number, clip[CHANNEL_COLUMN])

        span_key = clip["path"], clip["start"], clip["end"], clip.get(CHANNEL_COLUMN, "")
        first_line_number = first_line_by_span.setdefault(span_key, line_number)
        if first_line_number == line_number:
            clip_by_line[line_number] = clip
            continue
        first_clip = clip_by_line[first_line_number]
        if conflict := _describe_conflict(clip, first_clip, first_line_number, span_columns):
            raise table.make_row_error(line_number, conflict)
        logger.info(
            "%s: skipping row %d, which repeats row %d.", table.path, line_number, first_line_number
        )
    if has_commas:
        table.check_decimal_separators(span_columns.column_names)
    return clip_by_line


def _describe_conflict(
    clip: ClipRow, first_clip: ClipRow, first_line_number: int, span_columns: SpanColumns
) -> str | None:
    """Return an error message if `clip` contradicts `first_clip`, which has the same span."""
    unused_start = span_columns.unused_start
    if unused_start and clip[unused_start] != first_clip[unused_start]:
        return (
            f"{clip['path']} is also in row {first_line_number}, with another '{unused_start}'; "
            "name the span columns 'start' and 'end'"
        )
    for column in ("label", "speaker"):
        if normalise_text(first_clip.get(column, "")) != normalise_text(clip.get(column, "")):
            return (
                f"{clip['path']} has two {column}s: '{clip[column]}' here and "
                f"'{first_clip[column]}' in row {first_line_number}"
            )
    return None


def _parse_channel(table: DelimitedTable, line_number: int, cell: str) -> str:
    """Validate the channel index in `cell`, and return it as a string of digits."""
    channel_index = table.parse_number(line_number, CHANNEL_COLUMN, cell)
    if channel_index % 1 or not 0 <= channel_index < MAX_CHANNEL_COUNT:
        raise table.make_row_error(
            line_number, f"{CHANNEL_COLUMN} is '{cell}'; expected a zero-based channel index"
        )
    return str(int(channel_index))
