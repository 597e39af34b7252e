"""Access to an audio source: a file, or an archive member written as `archive.tgz::member`."""

import io
import os
import stat
import tarfile
import zlib
from collections.abc import Iterable
from functools import lru_cache

from slidcli.errors import UnusableClipError
from slidcli.store.keys import compute_stream_digest

_VIDEO_SUFFIX_TEXT = "mp4 m4v mov mkv webm avi flv ts mts m2ts mpg mpeg vob wmv asf ogv 3gp 3g2 mxf"
_AUDIO_SUFFIX_TEXT = """wav flac mp3 mp2 ogg oga opus spx m4a m4b aac ac3 mka weba wma amr awb 3ga
    gsm sph nist wv1 wv2 aif aiff aifc au caf w64 rf64 bwf wv ape dss"""
VIDEO_SUFFIXES = frozenset(_VIDEO_SUFFIX_TEXT.split())
AUDIO_SUFFIXES = VIDEO_SUFFIXES.union(_AUDIO_SUFFIX_TEXT.split())
ARCHIVE_SUFFIXES = (".tgz", ".tar.gz")
ARCHIVE_MEMBER_SEPARATOR = "::"
MAX_ARCHIVE_BYTES = 512 * 2**20
MAX_ARCHIVE_MEMBERS = 10_000


def get_suffix(file_name: str) -> str:
    """Return the extension of `file_name` in lowercase, without the dot."""
    return os.path.splitext(file_name)[1][1:].lower()


def has_audio_suffix(file_name: str) -> bool:
    """Return whether `file_name` has an audio or video extension and is not hidden."""
    is_hidden = os.path.basename(file_name).startswith(".")
    return not is_hidden and get_suffix(file_name) in AUDIO_SUFFIXES


def get_disk_path(path: str) -> str:
    """Return the path of the archive if `path` is an archive member, else `path`."""
    archive_path, separator, _ = path.partition(ARCHIVE_MEMBER_SEPARATOR)
    return archive_path if separator and archive_path.endswith(ARCHIVE_SUFFIXES) else path


def open_source(path: str) -> io.BufferedIOBase:
    """Open the file or archive member `path` for binary reading."""
    disk_path = get_disk_path(path)
    if disk_path == path:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise UnusableClipError("the path is not a regular file")
        return open(path, "rb")
    members = read_archive_audio(disk_path)
    member_name = path.removeprefix(disk_path + ARCHIVE_MEMBER_SEPARATOR)
    if member_name not in members:
        raise UnusableClipError("the file is missing from its archive")
    return io.BytesIO(members[member_name])


def compute_source_digest(path: str) -> str:
    """Return the content digest of the file or archive member `path`."""
    with open_source(path) as file:
        return compute_stream_digest(file)


def drop_duplicate_formats(paths: Iterable[str]) -> list[str]:
    """Keep the last of `paths` for each file stem.

    A VoxForge submission can contain each prompt as both FLAC and WAV.
    """
    paths_by_stem = {os.path.splitext(os.path.basename(path))[0]: path for path in paths}
    return list(paths_by_stem.values())


def list_archive_clips(archive_path: str) -> list[str]:
    """Return the names of the audio members of `archive_path`.

    An unusable archive yields one empty name, so that extraction reports the error.
    """
    try:
        return drop_duplicate_formats(sorted(read_archive_audio(archive_path)))
    except UnusableClipError:
        return [""]


def read_archive_audio(archive_path: str) -> dict[str, bytes]:
    """Return the content of each audio member of `archive_path`, without extracting to disk."""
    return _read_archive(archive_path, os.stat(archive_path).st_ctime_ns)


@lru_cache(maxsize=1)  # the clips of an archive are read consecutively
def _read_archive(archive_path: str, change_time_ns: int) -> dict[str, bytes]:
    """Read the audio members of `archive_path`. `change_time_ns` only invalidates the cache."""
    members = {}
    uncompressed_bytes = 0
    try:
        with tarfile.open(archive_path, "r|gz") as archive:
            for member_count, member in enumerate(archive, 1):
                uncompressed_bytes += member.size
                if uncompressed_bytes > MAX_ARCHIVE_BYTES or member_count > MAX_ARCHIVE_MEMBERS:
                    raise UnusableClipError(
                        f"the archive exceeds the limit of {MAX_ARCHIVE_BYTES >> 20} MB "
                        f"uncompressed or {MAX_ARCHIVE_MEMBERS} files; extract it first"
                    )
                is_audio = member.isfile() and has_audio_suffix(member.name)
                if is_audio and (file := archive.extractfile(member)):
                    members[member.name] = file.read()
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise UnusableClipError(f"the archive is corrupt: {error}") from None
    return members
