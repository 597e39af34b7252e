"""Files that people go on to correct by hand, and that must then never be written over."""

import io
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from slidcli.errors import InputError
from slidcli.store.files import grant_group_write, make_directory, open_atomic
from slidcli.store.keys import compute_file_digest, compute_key, compute_stream_digest

# A line for each file written below its directory: keys of its name and content, and of its source.
REGISTRY_FILE_NAME = ".slid-written"


@dataclass(frozen=True)
class SourceRecording:
    """The recording of a draft. It stays the same if it is moved, or edited in place."""

    path: str
    channel: str | None

    @cached_property
    def path_key(self) -> str:
        return compute_key(os.path.realpath(self.path), self.channel)

    @cached_property
    def content_key(self) -> str:
        return compute_key(compute_file_digest(self.path), self.channel)

    def has_matching_key(self, keys: list[str]) -> bool:
        return self.path_key in keys or self.content_key in keys


class GeneratedFileRegistry:
    def __init__(self, folder: Path) -> None:
        self.directory, self._ledger = folder, folder / REGISTRY_FILE_NAME
        lines = self._ledger.read_text().splitlines() if self._ledger.exists() else []
        records = [fields for fields in map(str.split, lines) if len(fields) > 1]
        self._digests = {digest for _, digest, *_ in records}
        self._source_keys = {name: source_keys for name, _, *source_keys in records}

    def is_edited(self, path: Path, source: SourceRecording) -> bool:
        """Return whether `path` is an edited draft. Raise if it is no draft of `source`."""
        if not path.exists():
            return False
        source_keys = self._source_keys.get(self._name(path))
        if source_keys and not source.has_matching_key(source_keys):
            raise InputError(
                f"{path} describes another recording or channel than {source.path}, so it is not "
                "overwritten. Choose another --output."
            )
        if path.is_file() and compute_file_digest(path) in self._digests:
            return False
        if source_keys is not None:
            return True
        raise InputError(
            f"{path} is not from slid, so it is not written over. Choose another --output."
        )

    def write_file(self, path: Path, text: str, source: SourceRecording) -> None:
        if self.is_edited(path, source):  # since it was last asked, which may be hours ago
            raise InputError(f"{path} has just been edited, so it is not written over.")
        content = text.encode("utf-8", "backslashreplace")
        make_directory(self.directory)
        keys = (
            self._name(path),
            compute_stream_digest(io.BytesIO(content)),
            source.path_key,
            source.content_key,
        )
        with self._ledger.open("a") as ledger:
            print(*keys, file=ledger)
        grant_group_write(self._ledger)
        with open_atomic(path) as file:
            file.write(content)

    def _name(self, path: Path) -> str:
        return compute_key(path.relative_to(self.directory))
