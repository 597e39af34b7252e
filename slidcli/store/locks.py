"""File locks between jobs. The kernel releases them when a process exits or is killed."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from slidcli.logs import logger
from slidcli.store.files import is_group_writable, make_directory, remove_temporary_files

GLOBAL_LOCK_FILE_NAME = ".lock"


def _create_lock(path: Path) -> FileLock:
    """Create a lock on the empty file `path`. Acquiring it requires write permission on `path`."""
    return FileLock(path, mode=0o666 if is_group_writable(path.parent) else 0o644)


def _get_job_lock_directory(runs_directory: Path) -> Path:
    return runs_directory / "cache" / "jobs"


@contextmanager
def hold_file_lock(path: Path, activity: str | None = None) -> Iterator[None]:
    """Hold an exclusive lock on `path`, blocking until it is available.

    Args:
        path: The lock file. Missing parent directories are created.
        activity: What another holder is doing, such as "cleaning the cache". It is logged if the
            call blocks; None logs nothing.
    """
    make_directory(path.parent)
    lock = _create_lock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if activity:
            logger.info("Waiting for another job that is %s.", activity)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def is_lock_held(path: Path) -> bool:
    """Return whether any process holds the lock file `path`, without blocking."""
    if not path.exists():
        return False
    try:
        with _create_lock(path).acquire(blocking=False):
            return False
    except Timeout:
        return True


@contextmanager
def register_job(runs_directory: Path) -> Iterator[None]:
    """Mark `runs_directory` as in use, so that `slid clean` does not delete its cache."""
    lock_directory = _get_job_lock_directory(runs_directory)
    job_lock_path = lock_directory / f"{uuid.uuid4().hex}.lock"
    with ExitStack() as stack:
        with hold_file_lock(runs_directory / GLOBAL_LOCK_FILE_NAME, "cleaning the cache"):
            lock_paths = list(lock_directory.glob("*.lock"))
            # If every lock file is stale, those jobs were killed and no job is writing.
            if lock_paths and not any(map(is_lock_held, lock_paths)):
                remove_temporary_files(runs_directory)
                for stale_lock_path in lock_paths:
                    stale_lock_path.unlink(missing_ok=True)
            stack.callback(job_lock_path.unlink, missing_ok=True)
            stack.enter_context(hold_file_lock(job_lock_path))
        yield


@contextmanager
def block_new_jobs(runs_directory: Path) -> Iterator[int]:
    """Prevent jobs from starting in `runs_directory`, and yield the number of running jobs."""
    with hold_file_lock(runs_directory / GLOBAL_LOCK_FILE_NAME):
        lock_paths = _get_job_lock_directory(runs_directory).glob("*.lock")
        yield sum(map(is_lock_held, lock_paths))
