"""Reader for VoxForge submissions, as archives or as extracted directories."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import field_validator

from slidcli.audio.file_discovery import walk_files
from slidcli.audio.sources import (
    ARCHIVE_MEMBER_SEPARATOR,
    ARCHIVE_SUFFIXES,
    drop_duplicate_formats,
    has_audio_suffix,
)
from slidcli.corpora.base import Corpus
from slidcli.corpora.paths import list_subdirectories

SUBMISSION_NAME_PATTERN = re.compile(r"(?P<user>[^.].*?)-\d{8}.*")
SUBMISSION_GLOBS = ("*-[12]???????*", "Trunk/Audio/*/*/*-[12]???????*")
SAMPLE_RATE_PATTERN = re.compile(r"(\d+(?:\.\d+)?)[ _]?khz")
PREFERRED_SAMPLE_RATE_KHZ = 16


class VoxForge(Corpus):
    """A directory of VoxForge submissions for each language."""

    reads_all_labels = False
    has_archives = True
    download_url = "https://www.voxforge.org"
    layout_description = "<language>/<user>-<YYYYMMDD>-<xyz>.tgz, or the extracted archives"

    @field_validator("where")
    @classmethod
    def _lowercase_speaker_condition(cls, where: dict[str, Any]) -> dict[str, Any]:
        condition = where.get("speaker", [])
        speakers = condition["not"] if isinstance(condition, dict) else condition
        speakers[:] = [speaker.lower() for speaker in speakers]
        return where

    @classmethod
    def find_corpus_path(cls, path: Path) -> Path | None:
        if path.is_dir() and any(map(_contains_submission, list_subdirectories(path))):
            return path
        return None

    def read_clip_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "path": audio_path,
                "label": language_directory.name,
                "speaker": _parse_speaker(submission_name),
                "recording": submission_name,
            }
            for language_directory in list_subdirectories(self.path)
            if self.is_label_selected(language_directory.name)
            for submission_name, submission_path in _select_submissions(language_directory).items()
            for audio_path in _list_audio_paths(submission_path)
        )


def _contains_submission(language_directory: Path) -> bool:
    return any(
        entry.name.endswith(ARCHIVE_SUFFIXES) or (entry / "etc").is_dir()
        for pattern in SUBMISSION_GLOBS
        for entry in language_directory.glob(pattern)
    )


def _select_submissions(language_directory: Path) -> dict[str, Path]:
    """Return the preferred path of each submission. A mirror has a path for each sample rate."""
    paths_by_name: dict[str, list[Path]] = defaultdict(list)
    for submission_name, path in _find_submissions(language_directory):
        paths_by_name[submission_name].append(path)

    def compute_priority(path: Path) -> tuple[bool, bool, float, bool]:
        """Prefer audio to MFCC files, then wideband, the rate nearest 16 kHz, and directories."""
        relative_directory = str(path.parent.relative_to(language_directory)).lower()
        rate_match = SAMPLE_RATE_PATTERN.search(relative_directory)
        sample_rate_khz = float(rate_match[1]) if rate_match else PREFERRED_SAMPLE_RATE_KHZ
        return (
            "mfcc" not in relative_directory,
            sample_rate_khz >= PREFERRED_SAMPLE_RATE_KHZ,
            -abs(sample_rate_khz - PREFERRED_SAMPLE_RATE_KHZ),
            path.is_dir(),
        )

    return {
        submission_name: max(reversed(paths), key=compute_priority)
        for submission_name, paths in paths_by_name.items()
    }


def _find_submissions(directory: Path) -> Iterator[tuple[str, Path]]:
    """Yield the name and the path of each submission below `directory`, recursively."""
    for entry in sorted(directory.glob("[!.]*"), key=lambda entry: (entry.is_dir(), entry)):
        if entry.name.endswith(ARCHIVE_SUFFIXES):
            yield entry.name.removesuffix(".tgz").removesuffix(".tar.gz"), entry
        elif entry.is_dir():
            if SUBMISSION_NAME_PATTERN.fullmatch(entry.name) or (entry / "etc").is_dir():
                yield entry.name, entry
            else:
                yield from _find_submissions(entry)


def _parse_speaker(submission_name: str) -> str:
    """Return the user name in `submission_name`, in lowercase because its capitalisation varies.

    Each anonymous submission is a separate speaker.
    """
    lowercase_name = submission_name.lower()
    match = SUBMISSION_NAME_PATTERN.fullmatch(lowercase_name)
    return match["user"] if match and match["user"] != "anonymous" else lowercase_name


def _list_audio_paths(submission_path: Path) -> list[str]:
    """Return the audio files in the directory `submission_path`, or one path for an archive."""
    if not submission_path.is_dir():
        return [f"{submission_path}{ARCHIVE_MEMBER_SEPARATOR}"]
    return drop_duplicate_formats(
        str(path) for path in walk_files(submission_path) if has_audio_suffix(path.name)
    )
