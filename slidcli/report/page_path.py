"""Validation of `--html`, which may overwrite only a page from `slid predict` or `slid diarize`."""

from pathlib import Path

from slidcli.errors import InputError

PAGE_TITLES = (b"<title>slid predict</title>", b"<title>slid diarize</title>")
MAX_TITLE_OFFSET_BYTES = 1024


def check_page_path(path: Path) -> None:
    """Raise `InputError` unless `path` is an HTML file that is new, empty or written by slid."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError(f"--html requires a file path such as predictions.html, not {path}.")
    if path.is_file():
        with open(path, "rb") as file:
            prefix = file.read(MAX_TITLE_OFFSET_BYTES)
        if prefix and not any(title in prefix for title in PAGE_TITLES):
            raise InputError(
                f"--html: {path} is not a page from slid predict or slid diarize, so it is not "
                "overwritten. Choose another path."
            )
