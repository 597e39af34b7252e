"""Reader for a directory for each label, optionally with a subdirectory for each speaker."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from pydantic import Field, field_validator

from slidcli.audio.file_discovery import (
    SYSTEM_DIRECTORIES,
    is_audio_file,
    is_headerless,
    walk_files,
)
from slidcli.audio.sources import has_audio_suffix
from slidcli.corpora.base import SKIP_REASON_COLUMN, Corpus
from slidcli.corpora.paths import list_subdirectories
from slidcli.corpora.split_directories import (
    SplitName,
    SplitPath,
    find_split_names,
    parse_split_name,
    separate_splits,
)
from slidcli.errors import InputError, format_names

HEADERLESS_AUDIO_REASON = "headerless audio has no sample rate; convert it to WAV"
EMPTY_DIRECTORY_REASON = "the directory is empty"
DANGLING_LINK_REASON = "the target of the symbolic link does not exist"
NO_LABEL_REASON = "the file is not inside a label directory"


class _LabelledFile(NamedTuple):
    path: Path
    label: str
    outer_split: str  # the split that a directory at or above the label directory specifies
    directory_names: tuple[str, ...]  # the path components below the label directory


class SpeakerPatternCorpus(Corpus):
    """Base class of the layouts that take the speaker from a directory name or a file name."""

    speaker_pattern: str | None = Field(
        None,
        description="Regular expression whose first group, or group named speaker, extracts the "
        "speaker id from a file name; by default, the directory name is the speaker id.",
    )

    @field_validator("speaker_pattern")
    @classmethod
    def _validate_speaker_pattern(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"'{pattern}' is not a regular expression: {error}") from None
        return pattern

    def get_speaker(self, path: Path, directory_names: tuple[str, ...]) -> str:
        """Return the match of `speaker_pattern` in `path.name`, or else `directory_names[0]`.

        Raises:
            InputError: `speaker_pattern` is set and does not match.
        """
        if self.speaker_pattern is None:
            return directory_names[0] if directory_names else ""
        match = re.search(self.speaker_pattern, path.name)
        if not match:
            raise InputError(f"speaker_pattern '{self.speaker_pattern}' does not match {path}.")
        group_index = 1 if match.re.groups else 0
        return match.groupdict().get("speaker") or match[group_index] or ""


class LabelDirectoryCorpus(SpeakerPatternCorpus):
    """A directory for each label, optionally with subdirectories for speakers and splits."""

    reads_all_labels = False
    layout_description = (
        "<label>/<speaker>/<file> or <label>/<file>, optionally with directories for splits"
    )

    @classmethod
    def find_corpus_path(cls, path: Path) -> Path | None:
        if path.is_dir() and any(map(_contains_audio, list_subdirectories(path))):
            return path
        return None

    def read_clip_table(self) -> pd.DataFrame:
        files: list[_LabelledFile] = []
        skipped_rows: list[dict[str, str]] = []
        for entry, label, split in self._list_label_entries():
            if entry.is_file() or (has_audio_suffix(entry.name) and not entry.is_dir()):
                if is_audio_file(entry):
                    skipped_rows.append(_make_skipped_row(entry, "", NO_LABEL_REASON))
            elif self.is_label_selected(label) and entry.name not in SYSTEM_DIRECTORIES:
                label_files, label_skipped_rows = _list_label_directory(entry, label, split)
                files += label_files
                skipped_rows += label_skipped_rows
        split_paths = separate_splits([file.directory_names for file in files])
        rows = [self._make_row(file, split_paths[file.directory_names]) for file in files]
        columns = ["path", "label", "speaker", "split", SKIP_REASON_COLUMN]
        clips = pd.DataFrame(rows + skipped_rows, columns=columns, dtype=object).fillna("")
        return clips if (clips["split"] != "").any() else clips.drop(columns="split")

    def _list_label_entries(self) -> Iterator[tuple[Path, str, str]]:
        """Yield the path, the label and the split of each directory entry at the label depth."""
        split_names = self._find_top_level_splits()
        for entry in sorted(self.path.glob("[!.]*")):
            split_name = split_names.get(entry.name)
            if split_name is None:
                if split_names:
                    _check_split_is_present(entry)
                yield entry, entry.name, ""
            elif split_name.remainder:
                yield entry, split_name.remainder, split_name.split
            else:
                for child in sorted(entry.glob("[!.]*")):
                    yield child, child.name, split_name.split

    def _find_top_level_splits(self) -> dict[str, SplitName]:
        """Return the subdirectories of `path` that are splits, by directory name."""
        directories = list_subdirectories(self.path)
        if not any(parse_split_name(directory.name) for directory in directories):
            return {}
        names = [directory.name for directory in directories if _contains_audio(directory)]
        split_names = find_split_names(names)
        # `labels` and `rename` can declare that a word such as "train" is a label.
        declared_labels = {*(self.labels or []), *self.rename}
        if not split_names or split_names.keys() & declared_labels:
            return {}
        non_split_names = [name for name in names if name not in split_names]
        if not non_split_names:
            return split_names
        if not any(list_subdirectories(self.path / name) for name in split_names):
            return {}
        if self.labels is None:
            raise InputError(
                f"{self.path} contains both {format_names(split_names)} and "
                f"{format_names(non_split_names)}, so the former may be splits or labels. "
                "List the labels, as in --set 'corpus.labels=[de, fr]'."
            )
        return {} if any(map(self.is_label_selected, non_split_names)) else split_names

    def _make_row(self, file: _LabelledFile, split_path: SplitPath) -> dict[str, str]:
        if is_headerless(file.path):
            return _make_skipped_row(file.path, file.label, HEADERLESS_AUDIO_REASON)
        return {
            "path": str(file.path),
            "label": file.label,
            "speaker": self.get_speaker(file.path, split_path.directory_names),
            "split": file.outer_split or split_path.split,
        }


def _check_split_is_present(path: Path) -> None:
    """Raise `InputError` if `path` is a split with a dangling link, or an empty training split."""
    split_name = parse_split_name(path.name)
    if split_name is None or split_name.remainder or path.is_file():
        return
    if not path.exists() or (split_name.split == "train" and not any(walk_files(path))):
        reason = EMPTY_DIRECTORY_REASON if path.exists() else DANGLING_LINK_REASON
        raise InputError(f"The split {path} is missing: {reason}. Restore or remove it.")


def _list_label_directory(
    directory: Path, label: str, split: str
) -> tuple[list[_LabelledFile], list[dict[str, str]]]:
    """Return the audio files in `directory`, and skipped rows for missing content.

    An empty directory or a dangling link is reported, because it may be an unmounted volume.
    """
    depth = len(directory.parts)
    paths = list(walk_files(directory)) if directory.is_dir() else [directory]
    if not paths:
        return [], [_make_skipped_row(directory, label, EMPTY_DIRECTORY_REASON)]
    files = []
    skipped_rows = []
    for path in paths:
        if is_audio_file(path):
            files.append(_LabelledFile(path, label, split, path.parts[depth:-1]))
        elif not path.exists():
            _check_split_is_present(path)
            skipped_rows.append(_make_skipped_row(path, label, DANGLING_LINK_REASON))
    return files, skipped_rows


def _make_skipped_row(path: Path, label: str, reason: str) -> dict[str, str]:
    return {"path": str(path), "label": label, SKIP_REASON_COLUMN: reason}


def _contains_audio(directory: Path) -> bool:
    return any(map(is_audio_file, walk_files(directory)))
