"""Reading of text files with encoding detection and a size limit."""

from pathlib import Path

from bs4.dammit import UnicodeDammit

from slidcli.errors import InputError


def read_text(path: Path, max_bytes: int) -> str:
    """Read and decode the text file or pipe `path`.

    Raises:
        InputError: The file cannot be read, or is larger than `max_bytes`.
    """
    size_error = InputError(f"{path} exceeds the size limit of {max_bytes / 2**20:g} MB.")
    try:
        with open(path, "rb") as file:
            if path.stat().st_size > max_bytes:
                raise size_error
            content = file.read(-1 if path.is_file() else max_bytes + 1)  # a pipe has no size
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > max_bytes:
        raise size_error
    return decode_text(content)


def decode_text(content: bytes) -> str:
    """Decode `content` by its byte-order mark, else as UTF-8, else as Windows-1252."""
    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
