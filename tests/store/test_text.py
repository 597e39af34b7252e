"""The size limit on text that is read from a pipe."""

import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from slidcli.errors import InputError
from slidcli.store.text import read_text


@contextmanager
def open_pipe(content):
    """Yield the path of a pipe that holds `content`."""
    read_descriptor, write_descriptor = os.pipe()
    os.write(write_descriptor, content)
    os.close(write_descriptor)
    try:
        yield Path(f"/dev/fd/{read_descriptor}")
    finally:
        os.close(read_descriptor)


def test_pipe_at_size_limit_is_read_completely():
    with open_pipe(b"seed: 10") as path:
        assert read_text(path, max_bytes=8) == "seed: 10"


def test_pipe_over_size_limit_raises_input_error():
    with open_pipe(b"seed: 100") as path, pytest.raises(InputError, match="size limit"):
        read_text(path, max_bytes=8)
