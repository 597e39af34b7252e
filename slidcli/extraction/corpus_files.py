"""Cached durations, archive listings and digests of the files of an audio corpus."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from slidcli.audio.decode import DECODER_VERSION, probe_duration
from slidcli.audio.sources import compute_source_digest, get_disk_path, list_archive_clips
from slidcli.errors import UnusableClipError
from slidcli.store.file_metadata import FileMetadataCache
from slidcli.workers import WorkerPool


class CorpusFileCache:
    """The metadata of a corpus's audio files, which is recomputed only for files that changed.

    Args:
        directory: The cache directory of the corpus. The caller must hold its lock.
        workers: The pool that reads the files on a cache miss.
    """

    def __init__(self, directory: Path, workers: WorkerPool) -> None:
        self._durations = FileMetadataCache(
            directory / f"seconds{DECODER_VERSION}", _serialise_duration, get_disk_path, workers
        )
        # The suffix 2 avoids the directory names of release 0.1.0, which would misread the entries.
        self._archive_members = FileMetadataCache(
            directory / "archives2", _serialise_archive_members, get_disk_path, workers
        )
        self._digests = FileMetadataCache(
            directory / "digests2", compute_source_digest, get_disk_path, workers
        )

    @property
    def stat_signatures(self) -> dict[str, int]:
        """The stat signature of each file that `get_digests` hashed, by path."""
        return self._digests.stat_signatures

    def list_archive_members(self, archive_paths: list[str]) -> list[list[str]]:
        """Return the clip names in each archive. An unreadable archive has one empty name."""
        listings_by_path = self._archive_members.get_values(archive_paths)
        listings = [listings_by_path[path] for path in archive_paths]
        return [json.loads(listing) if isinstance(listing, str) else [""] for listing in listings]

    def get_clip_durations(self, clips: pd.DataFrame) -> np.ndarray:
        """Return each clip's duration in seconds; NaN if it has no `end` and is unreadable."""
        end_seconds = clips["end"].to_numpy(float, copy=True)
        is_open_ended = clips["end"].isna().to_numpy()
        paths = clips["path"][is_open_ended].tolist()
        durations_by_path = self._durations.get_values(paths)
        file_durations = [durations_by_path[path] for path in paths]
        end_seconds[is_open_ended] = [
            np.nan if isinstance(duration, UnusableClipError) else float(duration)
            for duration in file_durations
        ]
        return (end_seconds - clips["start"].to_numpy()).round(6)

    def get_digests(self, paths: list[str]) -> list[str | UnusableClipError]:
        """Return the hexadecimal digest of each of `paths`, or the error from reading it."""
        digests_by_path = self._digests.get_values(paths)
        return [digests_by_path[path] for path in paths]

    def save_new_values(self) -> None:
        """Write the values that were computed on cache misses to disk."""
        for metadata_cache in (self._durations, self._archive_members, self._digests):
            metadata_cache.save_new_values()


def _serialise_duration(path: str) -> str:
    return repr(probe_duration(path))


def _serialise_archive_members(path: str) -> str:
    return json.dumps(list_archive_clips(path))
