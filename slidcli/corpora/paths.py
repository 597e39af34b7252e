"""Path resolution and directory listing for the corpus readers."""

import os
import re
import unicodedata
from pathlib import Path

_ESCAPED_SURROGATE_PATTERN = re.compile(r"\\u(dc[89a-f][0-9a-f])")


def resolve_listed_path(base_directory: Path | str, listed_path: str) -> str:
    """Return the absolute form of `listed_path`, which may be relative to `base_directory`.

    Backslashes are path separators. If a non-ASCII path does not exist, its NFC and NFD forms
    are tried.
    """
    # The clips.csv of a run writes a byte that is not valid UTF-8 as an escaped surrogate.
    if "\\udc" in listed_path:
        listed_path = _ESCAPED_SURROGATE_PATTERN.sub(
            lambda match: chr(int(match[1], 16)), listed_path
        )
    path = os.path.join(base_directory, os.path.expanduser(listed_path.replace("\\", "/")))
    if not path.isascii() and not os.path.exists(path):
        normalised_paths = [unicodedata.normalize(form, path) for form in ("NFC", "NFD")]
        path = next(filter(os.path.exists, normalised_paths), path)
    return os.path.abspath(path)


def relocate_path(path: str, directory_moves: dict[Path, Path]) -> str:
    """Replace the prefix of `path` according to `directory_moves`, which maps old to new.

    The longest matching prefix among the old and the new directories applies, so that a path is
    never relocated twice.
    """
    target_by_prefix = {os.path.join(target, ""): target for target in directory_moves.values()}
    for source, target in directory_moves.items():
        target_by_prefix[os.path.join(source, "")] = target
    prefix = max(filter(f"{path}/".startswith, target_by_prefix), key=len, default=None)
    if not prefix:
        return path
    return os.path.normpath(os.path.join(target_by_prefix[prefix], path[len(prefix) :]))


def list_subdirectories(directory: Path) -> list[Path]:
    """Return the sorted subdirectories of `directory`, without hidden ones."""
    return sorted(child for child in directory.iterdir() if child.is_dir() and child.name[0] != ".")


def find_directories_containing(path: Path, filename: str) -> list[Path]:
    """Return `path` if it contains the file `filename`, or else its subdirectories that do."""
    if not path.is_dir():
        return []
    if (path / filename).is_file():
        return [path]
    return [child for child in list_subdirectories(path) if (child / filename).is_file()]
