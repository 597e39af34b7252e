"""Helpers that run `slid` as a background process and poll for its progress."""

import subprocess
import time
from contextlib import contextmanager

from tests.helpers import SLID_COMMAND

POLL_INTERVAL_SECONDS = 0.02


def wait_until(predicate, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not predicate():
        assert time.monotonic() < deadline, f"predicate is still false after {timeout_seconds} s"
        time.sleep(POLL_INTERVAL_SECONDS)


@contextmanager
def start_job(project, command, **settings):
    """Yield the process of `slid <command> --json`, and kill it on exit if it is still running."""
    arguments = [*SLID_COMMAND, *project.build_arguments(command, **settings), "--json"]
    with subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()
