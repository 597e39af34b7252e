"""Detection of concatenated streams in one file, as created by `cat` or by Ogg chaining.

Decoders stop at a stream boundary, or apply the first stream's header to the rest. Each stream is
therefore passed to the decoder as a separate file.
"""

import io
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from slidcli.audio.sources import open_source
from slidcli.errors import UnusableClipError

HEADER_BYTES = 64
MAX_STREAM_PARTS = 100_000
# Programs that write to a pipe declare at least this size, because the real size is unknown.
MIN_PLACEHOLDER_SIZE_BYTES = 0x7F000000

_MIN_WAVE64_PLACEHOLDER_SIZE_BYTES = 2**48
_SCAN_BLOCK_BYTES = 2**20
_MAGIC_BYTES = 4
_CHUNK_HEADER_BYTES = 8  # in RIFF, AIFF and MP4
_MP4_EXTENDED_HEADER_BYTES = 16
_FLAC_BLOCK_HEADER_BYTES = 4
_FLAC_LAST_BLOCK_FLAG = 0x80
_OGG_PAGE_HEADER_BYTES = 27
_MAX_OGG_SEGMENT_COUNT = 255
_APE_FOOTER_BYTES = 32
_ID3V1_TAG_BYTES = 128
_ID3V2_HEADER_BYTES = 10  # also the size of the optional footer
_ID3V2_FOOTER_FLAG = 0x10

_ID3V2_HEADER_PATTERN = re.compile(rb"ID3[\x02-\x04]\x00(.)([\x00-\x7f]{4})", re.DOTALL)
_MPEG_SYNC_PATTERN = re.compile(rb"\xff[\xe0-\xff]")
_MP4_BOX_PATTERN = re.compile(rb".{4}[\w \xa9]{4}", re.DOTALL)
# The header pattern of each format, keyed by a magic string in it that is much faster to find.
# Every pattern is too long to occur in audio data by chance.
_HEADER_PATTERNS = {
    magic: re.compile(pattern, re.DOTALL)
    for magic, pattern in {
        b"WAVE": rb"(?:RIFF|RIFX|RF64).{4}WAVE",
        b"fLaC": rb"fLaC[\x00\x80]\x00\x00\x22",
        b"OggS": rb"OggS\x00\x02\x00{8}",
        b"ftyp": rb"\x00\x00\x00.ftyp",
        b"\x1a\x45\xdf\xa3": rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86\x81\x01",  # Matroska and WebM
        # HLS inserts a tag with one PRIV frame between the packets of a single stream.
        b"ID3": rb"ID3[\x02-\x04]\x00.[\x00-\x7f]{4}(?!PRIV)",
        b"Xing": rb"\xff[\xe0-\xff].{2,4}\x00{7,32}Xing",
        b"Info": rb"\xff[\xe0-\xff].{2,4}\x00{7,32}Info",
        b"NIST": rb"NIST_1A\n",
        b"FORM": rb"FORM.{4}AIF[FC]",
        b"riff": rb"riff\x2e\x91\xcf\x11",  # Wave64
        b".snd": rb"\.snd\x00\x00\x00",
        b"caff": rb"caff\x00\x01\x00\x00",
        b"#!AMR": rb"#!AMR(?:\n[\x04-\x7c]|-WB\n)",
        b"\x30\x26\xb2\x75": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",  # WMA
        b"AVI ": rb"RIFF.{4}AVI ",
        b"FLV": rb"FLV\x01.\x00\x00\x00\x09",
    }.items()
}
# The headers that end an MP3, FLAC or Ogg stream, which declares no size. Other containers are not
# searched for them, because their tracks can contain these headers.
_BOUNDARY_MAGICS = (b"WAVE", b"fLaC", b"OggS", b"ftyp", b"ID3")


@dataclass(frozen=True)
class StreamPart:
    """The byte range of one stream in a file.

    Attributes:
        path: A file, or an archive member as `archive.tgz::member`.
        start: The offset of the first byte.
        end: The offset after the last byte.
        header: The first `HEADER_BYTES` bytes.
        stat_signature: Changes when the file changes, which invalidates cached readers.
        is_trailing_bytes: Whether the range follows a complete stream and has no known header.
    """

    path: str
    start: int
    end: int
    header: bytes
    stat_signature: int = 0
    is_trailing_bytes: bool = False

    @property
    def size_bytes(self) -> int:
        return self.end - self.start

    @property
    def declared_size_bytes(self) -> int:
        """The size that `header` declares, or 0 if it is unknown."""
        return _parse_declared_size(self.header)

    def open(self) -> "StreamPartFile":
        """Open this byte range as a binary file."""
        return StreamPartFile(open_source(self.path), self)


class StreamPartFile(io.RawIOBase):
    """A read-only, seekable view of a byte range.

    Args:
        file: The underlying file, which is closed with this view.
        part: The byte range of `file` to expose.
    """

    def __init__(self, file: io.BufferedIOBase, part: StreamPart) -> None:
        self.name = part.path
        self._file = file
        self._part = part
        file.seek(part.start)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._file.tell() - self._part.start

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        base_offset = (self._part.start, self._file.tell(), self._part.end)[whence]
        target_offset = base_offset + offset
        # A corrupt header can contain any offset, even one that the file system cannot address.
        if target_offset < self._part.start:
            return self.tell()
        return self._file.seek(min(target_offset, self._part.end)) - self._part.start

    def readinto(self, buffer: Any) -> int:
        remaining_bytes = self._part.end - self._file.tell()
        return self._file.readinto(memoryview(buffer)[:remaining_bytes])

    def close(self) -> None:
        self._file.close()
        super().close()


def find_stream_parts(path: str, stat_signature: int) -> list[StreamPart]:
    """Return the concatenated streams in `path`, each marked with `stat_signature`.

    Raises:
        UnusableClipError: The file is empty, or has more than `MAX_STREAM_PARTS` streams.
    """
    with open_source(path) as file:
        file_size = file.seek(0, os.SEEK_END)
        if not file_size:
            raise UnusableClipError("the file is empty (0 bytes)")
        part_iterator = _iter_parts(file, path, stat_signature, _find_content_end(file, file_size))
        parts = list(islice(part_iterator, MAX_STREAM_PARTS + 1))
        if len(parts) > MAX_STREAM_PARTS:
            raise UnusableClipError(
                f"the file exceeds the limit of {MAX_STREAM_PARTS} concatenated streams"
            )
        if parts:
            return parts
        return [StreamPart(path, 0, file_size, _read_bytes(file, 0, HEADER_BYTES), stat_signature)]


def _iter_parts(
    file: io.BufferedIOBase, path: str, stat_signature: int, content_end: int
) -> Iterator[StreamPart]:
    end = 0
    while (start := _skip_id3v2_tags(file, end)) < content_end:
        header = _read_bytes(file, start, HEADER_BYTES)
        is_directly_after_stream = 0 < start == end
        is_trailing_bytes = is_directly_after_stream and not (
            _identify_magic(header) or _MPEG_SYNC_PATTERN.match(header)
        )
        end = _find_part_end(file, start, content_end)
        yield StreamPart(path, start, end, header, stat_signature, is_trailing_bytes)


def _find_content_end(file: io.BufferedIOBase, file_size: int) -> int:
    """Return the offset of a trailing APE tag, or `file_size` if there is none.

    An APE tag can contain a picture. It is last in the file, or precedes an ID3v1 tag.
    """
    for tag_end in (file_size, file_size - _ID3V1_TAG_BYTES):
        if tag_end > _APE_FOOTER_BYTES:
            footer = _read_bytes(file, tag_end - _APE_FOOTER_BYTES, _APE_FOOTER_BYTES)
            if footer.startswith(b"APETAGEX"):
                tag_size = int.from_bytes(footer[12:16], "little")
                return max(0, tag_end - tag_size)
    return file_size


def _skip_id3v2_tags(file: io.BufferedIOBase, offset: int) -> int:
    """Return the offset after any ID3v2 tags that start at `offset`."""
    while match := _ID3V2_HEADER_PATTERN.match(_read_bytes(file, offset, _ID3V2_HEADER_BYTES)):
        flags, synchsafe_size = match.groups()
        body_size = sum(byte << (7 * index) for index, byte in enumerate(reversed(synchsafe_size)))
        footer_size = _ID3V2_HEADER_BYTES if flags[0] & _ID3V2_FOOTER_FLAG else 0
        offset += _ID3V2_HEADER_BYTES + body_size + footer_size
    return offset


def _identify_magic(header: bytes) -> bytes | None:
    """Return the key of `_HEADER_PATTERNS` that matches `header`, or None."""
    for magic, pattern in _HEADER_PATTERNS.items():
        if pattern.match(header):
            return magic
    return None


def _find_part_end(file: io.BufferedIOBase, start: int, content_end: int) -> int:
    """Return the end offset of the stream at `start`, which is at most `content_end`."""
    header = _read_bytes(file, start, HEADER_BYTES)
    if _MPEG_SYNC_PATTERN.match(header):
        magics = (*_BOUNDARY_MAGICS, b"Xing", b"Info")
        return _find_next_header(file, magics, start + _MAGIC_BYTES, content_end)
    magic = _identify_magic(header)
    if magic is None:
        return content_end
    if magic == b"fLaC":
        audio_start = _skip_flac_metadata(file, start, content_end)
        return _find_next_header(file, _BOUNDARY_MAGICS, audio_start, content_end)
    if magic == b"OggS":
        audio_start = _skip_ogg_initial_pages(file, start)
        return _find_next_header(file, _BOUNDARY_MAGICS, audio_start, content_end)

    # The largest files are WAV and MP4, whose declared sizes usually make a scan unnecessary.
    is_mp4 = magic == b"ftyp"
    if is_mp4:
        declared_end = _skip_mp4_boxes(file, start, content_end)
    else:
        declared_end = start + _parse_declared_size(header)
    if declared_end == content_end:
        return declared_end
    is_in_range = start < declared_end < content_end
    if is_in_range and _identify_magic(_read_bytes(file, declared_end, HEADER_BYTES)):
        return declared_end
    next_header_offset = _find_next_header(file, [magic], start + _MAGIC_BYTES, content_end)
    # In formats other than MP4, the audio can continue after the declared end.
    if is_mp4 and start < declared_end < next_header_offset:
        return declared_end
    return next_header_offset


def _parse_declared_size(header: bytes) -> int:
    """Return the file size in bytes that `header` declares; 0 if it is absent or a placeholder."""
    if header.startswith(b"RF64"):
        chunk_size = int.from_bytes(header[20:28], "little")
        return _CHUNK_HEADER_BYTES + chunk_size if chunk_size else 0
    if header.startswith(b"riff"):
        file_size = int.from_bytes(header[16:24], "little")
        return file_size if file_size < _MIN_WAVE64_PLACEHOLDER_SIZE_BYTES else 0
    if header.startswith(b".snd"):
        data_offset = int.from_bytes(header[4:8])
        data_size = int.from_bytes(header[8:12])
        return data_offset + data_size if 0 < data_size < MIN_PLACEHOLDER_SIZE_BYTES else 0
    if not header.startswith((b"RIFF", b"RIFX", b"FORM")):
        return 0
    chunk_size = int.from_bytes(header[4:8], "little" if header.startswith(b"RIFF") else "big")
    is_plausible = 2 * HEADER_BYTES < chunk_size < MIN_PLACEHOLDER_SIZE_BYTES
    return _CHUNK_HEADER_BYTES + chunk_size if is_plausible else 0


def _skip_mp4_boxes(file: io.BufferedIOBase, start: int, content_end: int) -> int:
    """Return the offset after the top-level boxes of the MP4 stream at `start`."""
    offset = start
    while offset < content_end:
        box_header = _read_bytes(file, offset, _MP4_EXTENDED_HEADER_BYTES)
        if not _MP4_BOX_PATTERN.match(box_header):
            break
        if offset != start and _identify_magic(box_header):
            break
        has_extended_size = box_header[:4] == b"\0\0\0\1"
        box_size = int.from_bytes(box_header[8:] if has_extended_size else box_header[:4])
        if box_size < _CHUNK_HEADER_BYTES:  # size 0 means that the box extends to the end
            return content_end + 1
        offset += box_size
    return offset


def _skip_flac_metadata(file: io.BufferedIOBase, start: int, content_end: int) -> int:
    """Return the offset after the FLAC metadata blocks, which can contain a source WAV header."""
    offset = start + _MAGIC_BYTES
    while offset + _FLAC_BLOCK_HEADER_BYTES < content_end:
        block_header = _read_bytes(file, offset, _FLAC_BLOCK_HEADER_BYTES)
        if not any(block_header):
            break
        offset += _FLAC_BLOCK_HEADER_BYTES + int.from_bytes(block_header[1:])
        if block_header[0] & _FLAC_LAST_BLOCK_FLAG:
            break
    return offset


def _skip_ogg_initial_pages(file: io.BufferedIOBase, offset: int) -> int:
    """Return the offset after the beginning-of-stream pages at `offset`, one for each track."""
    max_header_bytes = _OGG_PAGE_HEADER_BYTES + _MAX_OGG_SEGMENT_COUNT
    while _HEADER_PATTERNS[b"OggS"].match(page := _read_bytes(file, offset, max_header_bytes)):
        segment_count = int.from_bytes(page[_OGG_PAGE_HEADER_BYTES - 1 : _OGG_PAGE_HEADER_BYTES])
        header_size = _OGG_PAGE_HEADER_BYTES + segment_count
        offset += header_size + sum(page[_OGG_PAGE_HEADER_BYTES:header_size])
    return offset


def _find_next_header(
    file: io.BufferedIOBase, magics: Sequence[bytes], start: int, content_end: int
) -> int:
    """Return the first offset from `start` of a header with one of `magics`, or `content_end`."""
    for block_offset in range(start, content_end, _SCAN_BLOCK_BYTES):
        # Blocks overlap, so that a header across a block boundary is found.
        block_size = min(content_end - block_offset, _SCAN_BLOCK_BYTES + HEADER_BYTES)
        block = _read_bytes(file, block_offset, block_size)
        matches = (_HEADER_PATTERNS[magic].search(block) for magic in magics if magic in block)
        match_offset = min((match.start() for match in matches if match), default=_SCAN_BLOCK_BYTES)
        if match_offset < _SCAN_BLOCK_BYTES:
            return block_offset + match_offset
    return content_end


def _read_bytes(file: io.BufferedIOBase, offset: int, byte_count: int) -> bytes:
    file.seek(offset)
    return file.read(byte_count)
