"""Content hashes of the clips of an audio corpus and of the rows of a feature table."""

import numpy as np
import pandas as pd

from slidcli.corpora.base import CHANNEL_COLUMN
from slidcli.corpora.feature_table import FeatureTable
from slidcli.errors import UnusableClipError
from slidcli.extraction.clip_set import CLIP_HASH, FILE_HASH, WAVEFORM_HASH
from slidcli.store.keys import compute_hash64

# With at least this many features, equal rows are duplicate clips. With fewer, rows can be equal
# by chance.
MIN_ROW_HASH_FEATURES = 16


def add_audio_hashes(clips: pd.DataFrame, digests: list[str | UnusableClipError]) -> pd.DataFrame:
    """Return `clips` with the uint64 columns `FILE_HASH` and `CLIP_HASH`.

    `digests` has the hexadecimal digest of each clip's file, or the error from reading it. An
    unreadable file has the file hash 0.
    """
    file_hashes = [int(digest[:16], 16) if isinstance(digest, str) else 0 for digest in digests]
    clip_hashes = list(
        map(_compute_span_hash, file_hashes, clips["start"].tolist(), clips["end"].tolist())
    )
    if CHANNEL_COLUMN in clips:
        clip_hashes = [
            compute_hash64(f"{span_hash} {channel}".encode()) if channel else span_hash
            for span_hash, channel in zip(clip_hashes, clips[CHANNEL_COLUMN].tolist())
        ]
    hash_columns = {
        FILE_HASH: np.array(file_hashes, np.uint64),
        CLIP_HASH: np.array(clip_hashes, np.uint64),
    }
    return clips.assign(**hash_columns)


def _compute_span_hash(file_hash: int, start_seconds: float, end_seconds: float) -> int:
    """Hash a time span of a file. A whole file (start 0, end NaN) keeps `file_hash`."""
    if start_seconds or end_seconds > 0:
        return compute_hash64(f"{file_hash} {start_seconds} {end_seconds}".encode())
    return file_hash


def add_table_hashes(clips: pd.DataFrame, table: FeatureTable) -> pd.DataFrame:
    """Return `clips` with the uint64 columns `FILE_HASH`, `CLIP_HASH` and `WAVEFORM_HASH`.

    The index of `clips` must be the row index into the feature matrix of `table`.
    """
    matrix = table.content.matrix
    row_hashes = np.array([compute_hash64(matrix[row].tobytes()) for row in clips.index], np.uint64)
    path_hashes = np.array(
        [compute_hash64(path.encode(errors="replace")) for path in clips["path"]], np.uint64
    )
    if table.waveform_hashes is not None:
        waveform_hashes = table.waveform_hashes[clips.index]
    elif matrix.shape[1] >= MIN_ROW_HASH_FEATURES:
        waveform_hashes = row_hashes
    else:
        waveform_hashes = path_hashes
    hash_columns = {FILE_HASH: path_hashes, CLIP_HASH: row_hashes, WAVEFORM_HASH: waveform_hashes}
    return clips.assign(**hash_columns)
