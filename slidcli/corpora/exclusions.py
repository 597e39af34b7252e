"""Parsing and matching of `corpus.exclude`, whose entries are paths, ids or list files."""

import csv
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from slidcli.audio.sources import get_disk_path, has_audio_suffix
from slidcli.corpora.base import EXCLUSION_LIST_SUFFIXES, MAX_METADATA_FILE_BYTES, Corpus
from slidcli.corpora.delimited import read_delimited_table
from slidcli.corpora.paths import relocate_path, resolve_listed_path
from slidcli.corpora.spans import SpanColumns
from slidcli.errors import InputError
from slidcli.store.spreadsheet import format_csv, unescape_formula
from slidcli.store.text import read_text

START_TOLERANCE_SECONDS = 0.002
SAVED_LIST_COLUMNS = ["path", "id", "start", "from_list", "real_path"]


class ExclusionEntry(NamedTuple):
    """One clip or audio file to exclude.

    Attributes:
        location: The config key, or the file and line, that contains the entry.
        path_or_id: The entry as written.
        clip_id: The id to match if no path matches, as in a relocated corpus.
        start_seconds: The start of the clip, or NaN for all clips of the file.
        absolute_path: `path_or_id`, resolved against the directory of the list file.
        real_path: `absolute_path`, with symbolic links resolved.
    """

    location: str
    path_or_id: str
    clip_id: str
    start_seconds: float
    absolute_path: str
    real_path: str


def compute_exclusion_mask(
    clips: pd.DataFrame, clip_ids: pd.Series, corpus: Corpus, is_manifest_copy: bool
) -> np.ndarray:
    """Return a boolean mask of the `clips` that `corpus.exclude` matches.

    Args:
        clips: The unfiltered clip table.
        clip_ids: The id of each row of `clips`.
        corpus: The corpus that `clips` was read from.
        is_manifest_copy: Whether `clips` is a run's manifest copy. A copy already lacks the
            excluded clips, so an entry without a match is not an error.

    Raises:
        InputError: An entry matches no clip.
    """
    rows_by_id = clips.groupby(clip_ids.to_numpy()).indices
    rows_by_path = clips.groupby(clips["path"].to_numpy()).indices
    start_times = clips["start"].to_numpy()
    listed_directories = {os.path.dirname(get_disk_path(path)) for path in rows_by_path}
    is_excluded = np.zeros(len(clips), bool)
    for exclusion in corpus.exclude:
        for entry in _expand_exclusion(exclusion, corpus.directory):
            paths = _list_candidate_paths(entry, corpus)
            id_rows = rows_by_id.get(entry.clip_id, [])
            rows = next((rows_by_path[path] for path in paths if path in rows_by_path), id_rows)
            if np.isin(id_rows, rows).any():
                # An id is more specific than a path: it can denote one channel of a file.
                rows = id_rows
            elif len(rows) and not math.isnan(entry.start_seconds):
                start_differences = np.abs(start_times[rows] - entry.start_seconds)
                rows = rows[start_differences < START_TOLERANCE_SECONDS]
            if len(rows) or is_manifest_copy:
                is_excluded[rows] = True
            elif not any(_has_unlisted_label(path, corpus, listed_directories) for path in paths):
                raise InputError(
                    f"{entry.location}: the corpus has no clip {entry.path_or_id}. Expected a clip "
                    f"path, a clip id, or a list file ({', '.join(EXCLUSION_LIST_SUFFIXES)})."
                )
    return is_excluded


def format_exclusion_list(path: Path) -> bytes:
    """Convert the list file or audio file `path` to a CSV list that is valid on another machine."""
    rows = [
        (entry.path_or_id, entry.clip_id, entry.start_seconds, entry.absolute_path, entry.real_path)
        for entry in _expand_exclusion(str(path), path.parent)
    ]
    table = pd.DataFrame(rows, columns=SAVED_LIST_COLUMNS)
    return format_csv(table).encode("utf-8", "backslashreplace")


def _list_candidate_paths(entry: ExclusionEntry, corpus: Corpus) -> list[str]:
    """Return the paths to which `entry` may refer, in order of precedence."""
    path_in_corpus = resolve_listed_path(corpus.directory, entry.path_or_id)
    paths = [
        relocate_path(path, corpus.moved)
        for path in (entry.absolute_path, path_in_corpus, entry.real_path)
    ]
    return paths + [os.path.realpath(path) for path in paths]


def _has_unlisted_label(path: str, corpus: Corpus, listed_directories: set[str]) -> bool:
    """Return whether `path` is audio in a directory that the reader skipped for `corpus.labels`."""
    disk_path = Path(get_disk_path(path))
    if corpus.reads_all_labels or not disk_path.is_relative_to(corpus.directory):
        return False
    directory_names = disk_path.relative_to(corpus.directory).parts[:-1]
    if not directory_names or str(disk_path.parent) in listed_directories:
        return False
    if any(map(corpus.is_label_selected, directory_names)):
        return False
    return disk_path.is_file() and has_audio_suffix(path)


def _create_entry(
    location: str,
    base_directory: Path,
    path_or_id: str,
    clip_id: str,
    start_seconds: float = math.nan,
) -> ExclusionEntry:
    absolute_path = resolve_listed_path(base_directory, path_or_id)
    real_path = os.path.realpath(absolute_path)
    return ExclusionEntry(location, path_or_id, clip_id, start_seconds, absolute_path, real_path)


def _expand_exclusion(exclusion: str, base_directory: Path) -> Iterator[ExclusionEntry]:
    """Yield the entries of `exclusion`, which is one element of `corpus.exclude`."""
    if exclusion.lower().endswith(EXCLUSION_LIST_SUFFIXES):
        yield from _read_exclusion_list(Path(exclusion))
    else:
        yield _create_entry("corpus.exclude", base_directory, exclusion, exclusion)


def _read_exclusion_list(list_path: Path) -> Iterator[ExclusionEntry]:
    """Yield the entries of `list_path`: a table with a column `path`, or a headerless list."""
    try:
        table = read_delimited_table(list_path, ("path",))
    except InputError:
        yield from _read_headerless_list(list_path)
        return
    span_columns = SpanColumns.from_table(table)
    for line_number, cells in table.read_data_rows():
        row = dict(zip(table.columns, cells))
        start_seconds = span_columns.parse_start(line_number, row)
        location = f"{list_path}, row {line_number}"
        entry = _create_entry(
            location, list_path.parent, row["path"], row.get("id", ""), start_seconds
        )
        # A list from `format_exclusion_list` stores the resolved paths of the original list.
        if row.get("from_list"):
            entry = entry._replace(absolute_path=resolve_listed_path("", row["from_list"]))
        if row.get("real_path"):
            entry = entry._replace(real_path=resolve_listed_path("", row["real_path"]))
        yield entry


def _read_headerless_list(list_path: Path) -> Iterator[ExclusionEntry]:
    """Yield an entry for the path or id on each line of `list_path`."""
    lines = read_text(list_path, MAX_METADATA_FILE_BYTES).splitlines()
    for line_number, line in enumerate(map(str.strip, lines), 1):
        # A row that was copied from an audit's CSV file without the header starts with the id.
        cells = next(csv.reader([line.replace("\t", ",") or ","]))
        clip_id = unescape_formula(cells[0])
        if clip_id.lower() not in ("", "path", "id"):
            location = f"{list_path}, line {line_number}"
            yield _create_entry(location, list_path.parent, line.strip('"'), clip_id)
