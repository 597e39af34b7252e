"""Atomic file writes, shared-directory permissions, and `.npz` archives with integrity checks."""

import errno
import os
import re
import stat
import struct
import uuid
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from slidcli.logs import logger

Arrays = dict[str, np.ndarray]

_MAX_STEM_LENGTH = 60
_ZIP_END_RECORD_STRUCT = struct.Struct("<4s6xH10x")  # the signature and the member count
_ZIP_END_RECORD_SIGNATURE = b"PK\5\6"
_ZIP64_MEMBER_COUNT_PLACEHOLDER = 0xFFFF
_ZIP_NAME_LENGTH_OFFSET = 26  # in a local file header


class CorruptArchiveError(ValueError):
    """An archive is truncated, overwritten or in another format."""


def make_unique_stems(names: Iterable[str]) -> dict[str, str]:
    """Map each of `names` to a short file stem that is valid in LaTeX and on any file system.

    The stems are unique, also when case is ignored.
    """
    stems: dict[str, str] = {}
    used_stems = set()
    for name in names:
        base_stem = re.sub(r"[^0-9A-Za-z-]+", "_", name).strip("_-")[:_MAX_STEM_LENGTH]
        stem = base_stem
        attempt_count = 0
        while not stem or stem.lower() in used_stems:
            attempt_count += 1
            stem = f"{base_stem}_{attempt_count + 1}" if base_stem else str(attempt_count)
        used_stems.add(stem.lower())
        stems[name] = stem
    return stems


def make_directory(path: Path) -> None:
    """Create `path` and its parents, inheriting group write permission regardless of the umask."""
    if path.is_dir():
        return
    make_directory(path.parent)
    path.mkdir(exist_ok=True)
    grant_group_write(path)


def find_unwritable_ancestor(path: Path) -> Path | None:
    """Return the nearest existing path at or above `path`, unless it is a writable directory."""
    candidates = (path, *path.absolute().parents)
    ancestor = next(candidate for candidate in candidates if candidate.exists())
    return None if ancestor.is_dir() and os.access(ancestor, os.W_OK) else ancestor


def is_group_writable(directory: Path) -> bool:
    """Return whether `directory` has group write permission and no sticky bit."""
    return directory.stat().st_mode & (stat.S_IWGRP | stat.S_ISVTX) == stat.S_IWGRP


def grant_group_write(path: Path) -> None:
    """Grant write permission on `path` to users who can read it and write to its parent.

    Nothing changes unless the parent is group-writable.
    """
    if not is_group_writable(path.parent):
        return
    # This fails if another user owns `path` and has already done it, or if groups are unsupported.
    with suppress(OSError):
        parent_status = path.parent.stat()
        mode = stat.S_IMODE(path.stat().st_mode)
        write_bits = (mode & (stat.S_IRGRP | stat.S_IROTH)) >> 1
        mode |= write_bits & parent_status.st_mode
        if not parent_status.st_mode & stat.S_IWOTH:
            os.chown(path, -1, parent_status.st_gid)
        path.chmod(mode | stat.S_ISGID if path.is_dir() else mode)


def make_temporary_path(directory: Path) -> Path:
    """Return a unique path in `directory`, of the form that `remove_temporary_files` deletes."""
    return directory / f".{uuid.uuid4().hex}.tmp"


@contextmanager
def open_atomic(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Open a temporary binary file, and rename it to `path` when the block succeeds.

    Args:
        path: The destination. Missing parent directories are created.
        durable: Call `fsync` before renaming. Caches disable it, because their checksums detect an
            incomplete write.
    """
    make_directory(path.parent)
    temporary_path = make_temporary_path(path.parent)
    try:
        with open(temporary_path, "wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary_path, path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> Path:
    """Atomically write `content` to `path`, and return `path`."""
    with open_atomic(path) as file:
        file.write(content)
    return path


def write_text(path: Path, text: str) -> Path:
    """Atomically write `text` to `path` as UTF-8, and return `path`."""
    return write_bytes(path, text.encode("utf-8", "backslashreplace"))


def save_arrays(path: Path, arrays: Mapping[str, Any], *, durable: bool = False) -> Path:
    """Atomically write `arrays` to `path` as an uncompressed `.npz`, and return `path`."""
    with open_atomic(path, durable=durable) as file:
        np.savez(file, allow_pickle=False, **arrays)
    return path


@contextmanager
def open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open the ZIP archive `path` for reading.

    Raises:
        CorruptArchiveError: The archive is corrupt. This replaces any exception from zipfile or
            NumPy inside the block, except operating system errors and a genuine `MemoryError`.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                # zipfile silently stops reading the central directory at a wrong entry length.
                file.seek(-_ZIP_END_RECORD_STRUCT.size, os.SEEK_END)
                end_record = file.read(_ZIP_END_RECORD_STRUCT.size)
                signature, member_count = _ZIP_END_RECORD_STRUCT.unpack(end_record)
                valid_counts = (len(archive.infolist()), _ZIP64_MEMBER_COUNT_PLACEHOLDER)
                if signature == _ZIP_END_RECORD_SIGNATURE and member_count not in valid_counts:
                    raise CorruptArchiveError("its ZIP central directory is incomplete")
                try:
                    yield archive
                except MemoryError:  # a corrupt array header can declare any shape
                    _verify_checksums(archive)
                    raise
        except MemoryError:
            raise
        except Exception as error:
            if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
                raise
            raise CorruptArchiveError(str(error)) from error


def _verify_checksums(archive: zipfile.ZipFile) -> None:
    if (member_name := archive.testzip()) is not None:
        raise CorruptArchiveError(f"the CRC checksum of {member_name} does not match")


def read_arrays(path: Path, names: Iterable[str] | None = None) -> Arrays:
    """Read the arrays `names` (by default all) from the `.npz` at `path`, verifying each CRC."""
    with open_archive(path) as archive:
        if names is None:
            names = [member_name.removesuffix(".npy") for member_name in archive.namelist()]
        arrays = {}
        for name in names:
            with archive.open(f"{name}.npy") as member:
                arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                if member.read(1):  # zipfile verifies the CRC only at the end of a member
                    raise CorruptArchiveError(f"array {name} is longer than its header declares")
        return arrays


def load_cached_arrays(path: Path, names: Iterable[str] | None = None) -> Arrays | None:
    """Read the arrays `names` from `path`; return None if it is missing, or corrupt and deleted."""
    try:
        return read_arrays(path, names)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except CorruptArchiveError:
        discard_corrupt_file(path)
        return None


def verify_cached_archive(path: Path) -> bool:
    """Return whether `path` exists with valid CRCs, in bounded memory. Delete it if corrupt."""
    try:
        with open_archive(path) as archive:
            _verify_checksums(archive)
    except FileNotFoundError:
        return False
    except CorruptArchiveError:
        discard_corrupt_file(path)
        return False
    return True


def discard_corrupt_file(path: Path) -> None:
    """Log that the cache file `path` is corrupt, and delete it."""
    logger.info("The cache file %s is corrupt and will be rebuilt.", path)
    path.unlink(missing_ok=True)


def memory_map_array(path: Path, name: str) -> np.ndarray:
    """Memory-map the array `name` that `save_arrays` wrote to `path`, so that workers share it."""
    with zipfile.ZipFile(path) as archive, open(path, "rb") as file:
        file.seek(archive.getinfo(f"{name}.npy").header_offset + _ZIP_NAME_LENGTH_OFFSET)
        name_length, extra_field_length = struct.unpack("<HH", file.read(4))
        file.seek(name_length + extra_field_length, os.SEEK_CUR)
        np.lib.format.read_magic(file)
        shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
        order: Literal["C", "F"] = "F" if is_fortran_order else "C"
        return np.asarray(np.memmap(path, dtype, "r", file.tell(), shape, order))


def remove_temporary_files(directory: Path) -> None:
    """Delete the temporary files that killed processes left below `directory`.

    No process may be writing below `directory` during the call.
    """
    for temporary_path in directory.rglob(f".{'[0-9a-f]' * 32}.tmp"):
        temporary_path.unlink(missing_ok=True)
