"""Discovery of the audio files in a directory tree."""

import os
from collections.abc import Iterator
from pathlib import Path

from slidcli.audio.decode import decode_audio
from slidcli.audio.decode_events import DecodeLosses
from slidcli.audio.sources import get_suffix, has_audio_suffix
from slidcli.errors import UnusableClipError

SYSTEM_DIRECTORIES = ("__MACOSX", "@eaDir")

# These formats do not store their sample rate.
_HEADERLESS_SUFFIX_TEXT = "raw pcm ulaw alaw ul al vox sln sln16 g722 g729"
# Corpora contain thousands of these files, so their content is not probed.
_SIDECAR_SUFFIX_TEXT = """txt csv tsv json jsonl xml yaml md html pdf doc docx xlsx log data
    lab phn wrd textgrid eaf pfsx trs cha rttm srt vtt npy npz mat pt pkl jpg jpeg png"""
_HEADERLESS_SUFFIXES = frozenset(_HEADERLESS_SUFFIX_TEXT.split())
_SIDECAR_SUFFIXES = frozenset(_SIDECAR_SUFFIX_TEXT.split())
_PROBE_SECONDS = 1
_MAX_CORRUPT_FRACTION = 0.5  # arbitrary bytes can contain a few valid frames by chance


def walk_files(root_directory: Path) -> Iterator[Path]:
    """Yield the non-hidden files below `root_directory` in sorted order, following symlinks."""

    def walk_directory(directory: Path, ancestor_paths: frozenset[str]) -> Iterator[Path]:
        real_path = os.path.realpath(directory)
        if real_path in ancestor_paths:  # a symlink cycle
            return
        with os.scandir(directory) as unsorted_entries:
            entries = sorted(unsorted_entries, key=lambda entry: entry.name)
        for entry in entries:
            if entry.name.startswith(".") or entry.name in SYSTEM_DIRECTORIES:
                continue
            if entry.is_dir():
                yield from walk_directory(Path(entry.path), ancestor_paths | {real_path})
            else:
                yield Path(entry.path)

    return walk_directory(root_directory, frozenset())


def find_audio_files(directory: Path) -> list[Path]:
    """Return the audio files below `directory` in sorted order."""
    return list(filter(is_audio_file, walk_files(directory)))


def is_audio_file(path: Path) -> bool:
    """Return whether `path` is audio, by its extension if that is known, else by its content.

    The extension takes precedence so that corrupt audio files are listed too.
    """
    if has_audio_suffix(path.name) or is_headerless(path):
        return True
    if get_suffix(path.name) in _SIDECAR_SUFFIXES:
        return False
    losses = DecodeLosses()
    try:
        blocks = decode_audio(str(path), 0, _PROBE_SECONDS, losses=losses)
        decoded_seconds = sum(len(samples) / sample_rate for samples, sample_rate in blocks)
    except UnusableClipError:
        return False
    return losses.corrupt_seconds < decoded_seconds * _MAX_CORRUPT_FRACTION


def is_headerless(path: Path) -> bool:
    """Return whether `path` has the extension of a raw audio format."""
    return get_suffix(path.name) in _HEADERLESS_SUFFIXES
