"""Conversion of a reader's rows to a clip table with the standard columns."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from slidcli.audio.sources import ARCHIVE_MEMBER_SEPARATOR, list_archive_clips
from slidcli.corpora.base import SKIP_REASON_COLUMN, Corpus, normalise_text
from slidcli.corpora.relocation import relocate_clips
from slidcli.errors import InputError

# Maps archive paths to the names of the audio members of each archive.
ArchiveMemberLister = Callable[[list[str]], list[list[str]]]
SkippedEntry = dict[str, str]  # has the keys "path", "label" and "reason"

_DEFAULT_VALUE_BY_COLUMN = {"speaker": "", "recording": "", "start": 0.0, "end": np.nan}


def _list_archive_members(archive_paths: list[str]) -> list[list[str]]:
    return [list_archive_clips(path) for path in archive_paths]


def list_clips(corpus: Corpus) -> pd.DataFrame:
    """Return the clip table of `corpus`, before the filters are applied."""
    clips, _ = list_clips_and_skipped(corpus)
    return clips


def list_clips_and_skipped(
    corpus: Corpus, list_archive_members: ArchiveMemberLister = _list_archive_members
) -> tuple[pd.DataFrame, list[SkippedEntry]]:
    """Return the unfiltered clip table of `corpus`, and the entries that its reader skipped.

    Args:
        corpus: The corpus to read.
        list_archive_members: Lists the clips in archives. A caller can pass a cached version.

    Raises:
        InputError: The corpus is missing, unreadable or empty.
    """
    clips, skipped_entries = _separate_skipped_rows(corpus, _read_rows(corpus))
    if clips.empty:
        if corpus.labels:
            # Read all labels, so that the error from `filter_clips` can list those that exist.
            unrestricted_corpus = corpus.model_copy(update={"labels": None})
            return list_clips_and_skipped(unrestricted_corpus, list_archive_members)
        error = corpus.make_not_found_error()
        if skipped_entries:
            example = skipped_entries[0]
            raise InputError(f"{error} Skipped {example['path']}: {example['reason']}.")
        raise error
    if corpus.has_archives:
        clips = _expand_archives(clips, list_archive_members)
    if corpus.moved:
        clips = relocate_clips(corpus, clips)
    return _standardise_columns(clips).reset_index(drop=True), skipped_entries


def matches_where_filter(corpus: Corpus, column: str, value: object) -> bool:
    """Return whether `value` satisfies the condition `corpus.where[column]`."""
    condition = corpus.where[column]
    text = normalise_text(str(value))
    if isinstance(condition, dict):
        return text not in condition["not"]
    return text in condition


def _read_rows(corpus: Corpus) -> pd.DataFrame:
    """Call the reader of `corpus`, and convert file system errors to `InputError`."""
    if not corpus.source_path.exists():
        raise corpus.make_not_found_error()
    try:
        return corpus.read_clip_table()
    except (PermissionError, NotADirectoryError, IsADirectoryError) as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. "
            f"The layout '{corpus.layout}' expects {corpus.layout_description}."
        ) from None


def _separate_skipped_rows(
    corpus: Corpus, rows: pd.DataFrame
) -> tuple[pd.DataFrame, list[SkippedEntry]]:
    """Split `rows` into clips and the skipped entries that `corpus.where` does not exclude."""
    if SKIP_REASON_COLUMN not in rows:
        return rows, []
    reasons = rows.pop(SKIP_REASON_COLUMN)
    skipped_rows = _drop_filtered_rows(corpus, rows[reasons != ""])
    skipped_rows = skipped_rows[["path", "label"]].assign(reason=reasons[skipped_rows.index])
    skipped_rows["label"] = skipped_rows["label"].map(normalise_text)
    return rows[reasons == ""], skipped_rows.to_dict("records")


def _drop_filtered_rows(corpus: Corpus, rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows` without those in which a non-empty value fails `corpus.where`."""
    for column in corpus.where.keys() & rows.columns:
        allowed_values = [
            value
            for value in rows[column].unique()
            if value == "" or matches_where_filter(corpus, column, value)
        ]
        rows = rows[rows[column].isin(allowed_values)]
    return rows


def _expand_archives(
    clips: pd.DataFrame, list_archive_members: ArchiveMemberLister
) -> pd.DataFrame:
    """Replace each row of `clips` that denotes a whole archive with a row for each member."""
    paths = clips["path"].tolist()
    archive_paths = [
        path.removesuffix(ARCHIVE_MEMBER_SEPARATOR)
        for path in paths
        if path.endswith(ARCHIVE_MEMBER_SEPARATOR)
    ]
    member_lists = iter(list_archive_members(archive_paths))
    expanded_paths = []
    for path in paths:
        if path.endswith(ARCHIVE_MEMBER_SEPARATOR):
            expanded_paths.append([path + member_name for member_name in next(member_lists)])
        else:
            expanded_paths.append([path])
    return clips.assign(path=expanded_paths).explode("path").dropna(subset="path")


def _standardise_columns(clips: pd.DataFrame) -> pd.DataFrame:
    """Add the missing optional columns to `clips`, and normalise its labels and speakers."""
    missing_columns = {
        column: value for column, value in _DEFAULT_VALUE_BY_COLUMN.items() if column not in clips
    }
    clips = clips.assign(**missing_columns)
    for column in ("label", "speaker"):
        normalised_values = {value: normalise_text(value) for value in clips[column].unique()}
        clips[column] = clips[column].map(normalised_values)
    return clips
