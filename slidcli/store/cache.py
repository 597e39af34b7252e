"""The array cache under `runs/`, addressed by kind and key, and its per-key locks."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slidcli.store.files import Arrays, load_cached_arrays, save_arrays
from slidcli.store.locks import hold_file_lock

# These entries are small but take hours to compute, so they are stored outside the cache directory,
# where `slid clean` does not delete them.
PERSISTENT_KINDS = ("searches", "tunings", "trials")
PERSISTENT_DIRECTORY_NAME = ".finished"


@dataclass(frozen=True)
class Cache:
    """A cache with one `.npz` file for each entry, and one directory for each kind of entry.

    Attributes:
        root: The cache directory.
    """

    root: Path

    def get_path(self, kind: str, key: str) -> Path:
        """Return the path of the entry for `kind` and `key`, whether or not it exists."""
        directory = self.root
        if kind in PERSISTENT_KINDS:
            directory = self.root.with_name(PERSISTENT_DIRECTORY_NAME)
        return directory / kind / f"{key}.npz"

    def get_lock_path(self, key: str) -> Path:
        return self.root / "locks" / f"{key}.lock"

    def hold_lock(self, key: str, activity: str | None = None) -> AbstractContextManager[None]:
        """Return a context manager that locks `key`. `activity` is as in `hold_file_lock`."""
        return hold_file_lock(self.get_lock_path(key), activity)

    def get(self, kind: str, key: str) -> Arrays | None:
        """Return the arrays for `kind` and `key`, or None if the entry is missing or corrupt."""
        return load_cached_arrays(self.get_path(kind, key))

    def put(self, kind: str, key: str, arrays: Mapping[str, Any]) -> None:
        """Atomically write `arrays` as the entry for `kind` and `key`."""
        save_arrays(self.get_path(kind, key), arrays)
