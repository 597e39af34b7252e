"""`train --output`: validation of the output path, and atomic replacement of the model there."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from slidcli.errors import InputError
from slidcli.logs import logger
from slidcli.store.files import find_unwritable_ancestor, open_atomic


def check_output_path(output: str | os.PathLike[str]) -> Path:
    """Return `output` as an absolute path.

    Raises:
        InputError: If `output` is not a writable file path, or is a non-empty file other than a
            model.
    """
    from slidcli.inference.model_file import read_model

    path = Path(output).expanduser().resolve()
    if os.fspath(output).endswith(os.sep) or (path.exists() and not path.is_file()):
        raise InputError(f"output must be the path of a regular file, but {output} is not.")
    if unwritable_path := find_unwritable_ancestor(path.parent):
        raise InputError(f"Cannot write the output: {unwritable_path} is not a writable directory.")
    if path.exists() and path.stat().st_size:
        try:
            read_model(path)
        except InputError as error:
            raise InputError(f"output can overwrite only a valid model file. {error}") from None
    return path


def copy_model(source_path: Path, target_path: Path) -> None:
    """Copy `source_path` to `target_path` atomically, preserving the target's permissions."""
    with open(source_path, "rb") as source_file, open_atomic(target_path) as temporary_file:
        if target_path.exists():
            _copy_permissions(target_path, Path(temporary_file.name))
        shutil.copyfileobj(source_file, temporary_file)


def _copy_permissions(existing_path: Path, temporary_path: Path) -> None:
    """Apply the mode, group and owner of `existing_path` to `temporary_path`, where permitted."""
    old_stat = existing_path.stat()
    with suppress(OSError):  # some file systems do not support modes
        temporary_path.chmod(stat.S_IMODE(old_stat.st_mode))
    for user_id, group_id in ((-1, old_stat.st_gid), (old_stat.st_uid, -1)):
        with suppress(OSError):  # setting the group needs membership, and the owner needs root
            os.chown(temporary_path, user_id, group_id)
    new_stat = temporary_path.stat()
    has_same_ownership = (new_stat.st_uid, new_stat.st_gid) == (old_stat.st_uid, old_stat.st_gid)
    is_world_readable = new_stat.st_mode & stat.S_IROTH
    if not has_same_ownership and not is_world_readable:
        logger.warning(
            "Cannot preserve the owner or group of %s. Check its read permissions.", existing_path
        )
