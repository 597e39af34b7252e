"""The runtime context of every command: thread limits, logging, signals and exit statuses."""

import errno
import logging
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import typer

from slidcli.errors import InputError
from slidcli.threads import limit_to_one_thread

SYSTEM_ERROR_STATUS = 1
INPUT_ERROR_STATUS = 2
STDERR_DESCRIPTOR = 2
DISK_SPACE_ERROR_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
SYSTEM_ERROR_CODES = (
    errno.EACCES,
    errno.EPERM,
    errno.EROFS,
    errno.EIO,
    errno.EMFILE,
    errno.ENFILE,
    errno.ESTALE,
)


@contextmanager
def manage_runtime(*, quiet: bool = False, uses_pandas: bool = True) -> Iterator[None]:
    """Set up the process for a command, and convert expected errors to a message and exit status.

    Args:
        quiet: Whether to log errors only, and to discard other output to stderr.
        uses_pandas: Whether to import pandas and use Python string storage for the whole command.
    """
    # When an error stops the workers, loky's resource tracker may warn about leaked semaphores.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    # A non-ASCII label must be printable in the C locale, which cron uses.
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    log_handler = logging.StreamHandler(sys.stderr)
    log_handler.setLevel(logging.ERROR if quiet else logging.INFO)
    logging.getLogger("slidcli").setLevel(logging.INFO)
    logging.getLogger().addHandler(log_handler)
    previous_signal_handlers = {
        signal_number: signal.signal(signal_number, _terminate_process)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        with (
            _suppress_stderr() if quiet else nullcontext(),
            _provide_writable_caches(),
            limit_to_one_thread(),
            _configure_pandas_strings() if uses_pandas else nullcontext(),
        ):
            yield
    except InputError as error:
        _exit_with_error(str(error), INPUT_ERROR_STATUS)
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.errno in DISK_SPACE_ERROR_CODES:
            _exit_with_error(f"{error}. Free some disk space, then rerun the command to resume.")
        if error.errno in SYSTEM_ERROR_CODES:
            _exit_with_error(str(error))
        raise
    except BrokenExecutor:
        _exit_with_error(
            "A worker process was killed, probably because it ran out of memory. Rerun the "
            "command with fewer --jobs to resume."
        )
    except MemoryError:
        _exit_with_error("Out of memory. Rerun the command with fewer --jobs to resume.")
    finally:
        logging.getLogger().removeHandler(log_handler)
        for signal_number, signal_handler in previous_signal_handlers.items():
            signal.signal(signal_number, signal_handler)


def _configure_pandas_strings() -> AbstractContextManager[None]:
    # The import is lazy, so that NumPy loads after the thread limit is set.
    from slidcli.store.spreadsheet import use_python_string_storage

    return use_python_string_storage()


@contextmanager
def _suppress_stderr() -> Iterator[None]:
    """Redirect the stderr file descriptor to the null device, because cron mails any output.

    Replacing `sys.stderr` is insufficient: decoders and workers write to the descriptor directly.
    """
    saved_descriptor = os.dup(STDERR_DESCRIPTOR)
    with open(os.devnull, "w") as null_device:
        os.dup2(null_device.fileno(), STDERR_DESCRIPTOR)
    try:
        yield
    finally:
        sys.stderr.flush()
        os.dup2(saved_descriptor, STDERR_DESCRIPTOR)
        os.close(saved_descriptor)


@contextmanager
def _provide_writable_caches() -> Iterator[None]:
    """Give numba and matplotlib a temporary cache directory if the home directory is read-only.

    Without one, numba raises an error and matplotlib prints a warning.
    """
    if os.access(os.path.expanduser("~"), os.W_OK):
        yield
        return
    with tempfile.TemporaryDirectory(prefix="slid-") as cache_directory:
        for variable_name in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR"):
            os.environ.setdefault(variable_name, cache_directory)
        yield


def _terminate_process(signal_number: int, _frame: Any) -> None:
    """Terminate immediately, which is safe: writes are atomic, and workers exit with the parent.

    Raising an exception is insufficient. scikit-learn catches KeyboardInterrupt and returns a
    partially trained network, and threads would first finish their tasks.
    """
    message = b"Stopped. A command with a config resumes from its last checkpoint.\n"
    os.write(STDERR_DESCRIPTOR, message)
    signal.signal(signal_number, signal.SIG_DFL)
    os.kill(os.getpid(), signal_number)


def _exit_with_error(message: str, exit_status: int = SYSTEM_ERROR_STATUS) -> None:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(exit_status)
