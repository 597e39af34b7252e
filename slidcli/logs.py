"""Logging to the `slidcli` logger and to the log file of the current run."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import datetime
from pathlib import Path
from typing import Any

# A handler on the shared logger would also receive the records of runs in other threads.
_log_path: ContextVar[Path | None] = ContextVar("log_path", default=None)


class _RunLoggerAdapter(logging.LoggerAdapter):
    """A logger that also appends each message to the log file of the current context."""

    def log(self, level: int, msg: object, *args: object, **kwargs: Any) -> None:
        if path := _log_path.get():
            message = str(msg) % args if args else msg
            line = f"{datetime.now():%F %T} {os.getpid()} {message}\n"
            # A full disk is reported once, by the code that writes a result.
            with suppress(OSError), open(path, "a", encoding="utf-8", errors="replace") as file:
                file.write(line)
        super().log(level, msg, *args, **kwargs)


logger = _RunLoggerAdapter(logging.getLogger("slidcli"))


@contextmanager
def log_to_file(path: Path) -> Iterator[None]:
    """Append the current thread's log messages of all levels to `path`, inside the block."""
    token = _log_path.set(path)
    try:
        yield
    finally:
        _log_path.reset(token)
