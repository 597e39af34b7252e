"""A persistent cache of per-file metadata, such as digests, invalidated when a file changes."""

import os
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np

from slidcli.errors import UnusableClipError
from slidcli.store.files import load_cached_arrays, save_arrays
from slidcli.store.keys import compute_hash64
from slidcli.store.text_columns import pack_strings, unpack_strings
from slidcli.workers import WorkerPool

FILES_PER_TASK = 2000

# The stored array names in a shard.
_SIGNATURES_ARRAY_NAME = "stamp"
_VALUES_ARRAY_NAME = "fact"


class FileMetadataCache:
    """Caches one string for each file, keyed by the file's stat signature.

    Args:
        directory: The directory of the cache shards.
        compute_value: Computes the value for a path. It runs in the workers.
        get_disk_path: Returns the file that contains a path: the path itself, or its archive.
        workers: The pool that computes uncached values.

    Attributes:
        stat_signatures: The stat signature of each path when `get_values` last examined it.
    """

    def __init__(
        self,
        directory: Path,
        compute_value: Callable[[str], str],
        get_disk_path: Callable[[str], str],
        workers: WorkerPool,
    ) -> None:
        self.directory = directory
        self.compute_value = compute_value
        self.get_disk_path = get_disk_path
        self.workers = workers
        self.cached_values: dict[int, str] = {}
        self.unsaved_values: dict[int, str] = {}
        self.stat_signatures: dict[str, int] = {}
        for shard_path in directory.glob("*.npz"):
            arrays = load_cached_arrays(shard_path, [_SIGNATURES_ARRAY_NAME, _VALUES_ARRAY_NAME])
            if arrays:
                signatures = arrays[_SIGNATURES_ARRAY_NAME].tolist()
                values = unpack_strings(arrays[_VALUES_ARRAY_NAME])
                self.cached_values.update(zip(signatures, values))

    def get_values(self, paths: Sequence[str]) -> dict[str, str | UnusableClipError]:
        """Return the value or the error for each of `paths`, computing the uncached values."""
        values: dict[str, str | UnusableClipError] = {}
        uncached_files: list[tuple[str, int]] = []
        for path in dict.fromkeys(paths):
            try:
                signature = compute_stat_signature(path, self.get_disk_path(path))
            except OSError as error:
                values[path] = convert_os_error(error)
                continue
            except ValueError as error:
                values[path] = UnusableClipError(f"the path is invalid on this system: {error}")
                continue
            self.stat_signatures[path] = signature
            if signature in self.cached_values:
                values[path] = self.cached_values[signature]
            else:
                uncached_files.append((path, signature))

        batches = list(batched(uncached_files, FILES_PER_TASK))
        compute_batch = partial(_compute_batch_values, self.compute_value)
        batch_results = self.workers.map(compute_batch, batches, "reading")
        for batch, batch_values in zip(batches, batch_results):
            for (path, signature), value in zip(batch, batch_values):
                values[path] = value
                if isinstance(value, str):
                    self.cached_values[signature] = value
                    self.unsaved_values[signature] = value
        return values

    def save_new_values(self) -> None:
        """Write the values computed since the last call to a new shard."""
        if not self.unsaved_values:
            return
        arrays = {
            _SIGNATURES_ARRAY_NAME: np.array(list(self.unsaved_values), np.uint64),
            _VALUES_ARRAY_NAME: pack_strings(list(self.unsaved_values.values())),
        }
        save_arrays(self.directory / f"{uuid.uuid4().hex}.npz", arrays)
        self.unsaved_values = {}


def compute_stat_signature(path: str, disk_path: str) -> int:
    """Return a 64-bit hash of `path` and of the size and timestamps of the file `disk_path`."""
    # The change time detects edits that keep the size and restore the modification time.
    status = os.stat(disk_path)
    signature_text = f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return compute_hash64(os.fsencode(signature_text))


def _compute_batch_values(
    compute_value: Callable[[str], str], batch: Sequence[tuple[str, int]]
) -> list[str | UnusableClipError]:
    """Return the result of `compute_value`, or its error, for each path in `batch`."""
    values: list[str | UnusableClipError] = []
    for path, _ in batch:
        try:
            values.append(compute_value(path))
        except UnusableClipError as error:
            values.append(error)
        except OSError as error:
            values.append(convert_os_error(error))
    return values


def convert_os_error(error: OSError) -> UnusableClipError:
    """Return the `UnusableClipError` that reports `error` for one clip."""
    if isinstance(error, FileNotFoundError):
        return UnusableClipError("the file is missing")
    return UnusableClipError(f"the file cannot be read: {error.strerror}")
