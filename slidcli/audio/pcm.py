"""The libsndfile reader, mainly for uncompressed audio.

WAV headers are parsed here and the samples are read as raw data, because the declared size of the
data chunk is unreliable.
"""

import errno
import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import soundfile

from slidcli.audio.concatenated_streams import MIN_PLACEHOLDER_SIZE_BYTES, StreamPart
from slidcli.audio.decode_events import (
    MAX_BLOCK_VALUES,
    MIN_TRUNCATION_SECONDS,
    DecodedSamples,
    DecodeEvent,
    Truncation,
    report_trailing_bytes,
)
from slidcli.errors import UnusableClipError

# libsndfile subtypes by WAV format tag and bits per sample.
_WAV_SUBTYPES = {
    (1, 8): "PCM_U8",
    (1, 16): "PCM_16",
    (1, 24): "PCM_24",
    (1, 32): "PCM_32",
    (3, 32): "FLOAT",
    (3, 64): "DOUBLE",
    (6, 8): "ALAW",
    (7, 8): "ULAW",
}
_WAVE_FORMAT_EXTENSIBLE = 0xFFFE
_RIFF_HEADER_BYTES = 12
_CHUNK_HEADER_BYTES = 8
_FORMAT_CHUNK_STRUCT = struct.Struct("<HHIIHH")
_SUBFORMAT_TAG_BYTES = slice(24, 26)  # in an extensible format chunk
_MAX_PADDING_BYTES = 4096
_MAX_CHUNK_COUNT = 1000
_MAX_CHANNEL_COUNT = 1024
_CHUNK_ID_PATTERN = re.compile(rb"[\w ]{4}")
_TAG_PREFIXES = (b"ID3", b"TAG", b"APETAGEX")
# Big-endian, 64-bit and G.721 or NMS WAV, AIFF, AU, PAF, AVR, MATLAB, HTK. FFmpeg misreads some.
_LIBSNDFILE_HEADER_PATTERN = re.compile(
    rb"RIFX|RF64|riff|RIFF.{4}WAVEfmt .{4}[\x38\x40]\x00|FORM|\.snd|dns\.| paf|fap |2BIT|MATLAB"
    rb"|.{4}\x00\x00..\x00\x02\x00\x00",
    re.DOTALL,
)


@dataclass(frozen=True)
class PcmReader:
    """An `AudioReader` that uses libsndfile.

    Attributes:
        part: The byte range to read.
        raw_format: The sample rate, channel count, subtype, byte order and format for
            `soundfile.SoundFile` if `part` is headerless; otherwise empty.
        sample_rate: The sample rate in Hz.
        frame_count: The number of samples per channel that `part` contains.
        declared_frame_count: The number that the header declares, or 0 if it is unknown.
        codec: The libsndfile subtype.
    """

    part: StreamPart
    raw_format: tuple[int, int, str, str, str] | tuple[()]
    sample_rate: int
    frame_count: int
    declared_frame_count: int
    codec: str
    source_sample_rate = None

    @property
    def duration_seconds(self) -> float:
        return self.frame_count / self.sample_rate

    def read_events(self, start: float, end: float) -> Iterator[DecodeEvent]:
        """Yield the samples and losses from `start` to `end` seconds."""
        max_frame_count = max(self.frame_count, self.declared_frame_count)
        start_frame = round(start * self.sample_rate)
        end_frame = round(min(end * self.sample_rate, max_frame_count))
        readable_end_frame = min(end_frame, self.frame_count)
        with (
            self.part.open() as part_file,
            soundfile.SoundFile(part_file, "r", *self.raw_format) as sound_file,
        ):
            block_frames = MAX_BLOCK_VALUES // sound_file.channels
            seek_frame = min(start_frame, readable_end_frame)
            if sound_file.seekable():
                sound_file.seek(seek_frame)
            else:  # a few legacy codecs cannot seek
                for offset in range(0, seek_frame, block_frames):
                    sound_file.read(min(block_frames, start_frame - offset))
            for offset in range(start_frame, readable_end_frame, block_frames):
                expected_frame_count = min(block_frames, readable_end_frame - offset)
                values = sound_file.read(expected_frame_count, always_2d=True)
                # libsndfile reports an I/O error as the end of the file.
                if self.raw_format and len(values) < expected_frame_count:
                    raise OSError(errno.EIO, os.strerror(errno.EIO))
                yield DecodedSamples(values, self.sample_rate)
            if end_frame >= self.frame_count:
                unread_bytes = self.part.size_bytes - part_file.tell()
                next_header = part_file.read(_CHUNK_HEADER_BYTES) or b""
                if not _is_end_of_samples(next_header, unread_bytes, allow_padding=True):
                    yield from report_trailing_bytes(
                        unread_bytes, self.part.size_bytes, self.duration_seconds
                    )
        missing_seconds = (end_frame - max(start_frame, self.frame_count)) / self.sample_rate
        if missing_seconds >= MIN_TRUNCATION_SECONDS:
            yield Truncation(missing_seconds)


def create_pcm_reader(part: StreamPart) -> PcmReader | None:
    """Return a reader for `part`, or None if its format or encoding requires FFmpeg."""
    if _LIBSNDFILE_HEADER_PATTERN.match(part.header):
        return _create_libsndfile_reader(part)
    if part.header[:4] == b"RIFF" and part.header[8:12] == b"WAVE":
        return _create_wav_reader(part)
    return None


def _create_libsndfile_reader(part: StreamPart) -> PcmReader | None:
    """Return a reader for which libsndfile parses the header, or None if that fails."""
    try:
        with part.open() as part_file, soundfile.SoundFile(part_file, "r") as sound_file:
            sample_rate = sound_file.samplerate
            frame_count = sound_file.frames
            subtype = sound_file.subtype
    except (soundfile.SoundFileError, TypeError):
        return None
    if not frame_count:
        return None
    declared_frame_count = round(frame_count * part.declared_size_bytes / part.size_bytes)
    return PcmReader(part, (), sample_rate, frame_count, declared_frame_count, subtype)


def _create_wav_reader(part: StreamPart) -> PcmReader | None:
    """Return a reader for the data chunk of a WAV `part`, or None if it is unsupported."""
    with part.open() as file:
        offset = _RIFF_HEADER_BYTES
        format_chunk = b""
        for _ in range(_MAX_CHUNK_COUNT):
            file.seek(offset)
            chunk_id = file.read(4)
            declared_size = int.from_bytes(file.read(4), "little")
            offset += _CHUNK_HEADER_BYTES
            if chunk_id == b"data" or not chunk_id:
                break
            if chunk_id == b"fmt ":
                format_chunk = file.read(min(declared_size, _SUBFORMAT_TAG_BYTES.stop))
            offset += declared_size + declared_size % 2
        if chunk_id != b"data" or len(format_chunk) < _FORMAT_CHUNK_STRUCT.size:
            return None
        file.seek(offset + declared_size + declared_size % 2)
        next_header = file.read(_CHUNK_HEADER_BYTES)

    format_fields = _FORMAT_CHUNK_STRUCT.unpack_from(format_chunk)
    format_tag, channel_count, sample_rate, _, frame_bytes, bit_depth = format_fields
    if format_tag == _WAVE_FORMAT_EXTENSIBLE:
        format_tag = int.from_bytes(format_chunk[_SUBFORMAT_TAG_BYTES], "little")
    subtype = _WAV_SUBTYPES.get((format_tag, bit_depth))
    if subtype is None or 8 * frame_bytes != channel_count * bit_depth:
        return None
    if not (0 < channel_count <= _MAX_CHANNEL_COUNT and 0 < sample_rate < 2**31):
        raise UnusableClipError(
            f"the WAV header is corrupt: channel count {channel_count}, rate {sample_rate} Hz"
        )

    data_size = max(0, part.size_bytes - offset)
    remaining_bytes = data_size - declared_size
    if remaining_bytes >= 0 and _is_end_of_samples(
        next_header, remaining_bytes, allow_padding=declared_size > 0
    ):
        data_size = declared_size
    data_start = part.start + offset
    is_placeholder_size = declared_size >= MIN_PLACEHOLDER_SIZE_BYTES
    return PcmReader(
        part=StreamPart(part.path, data_start, data_start + data_size, b""),
        raw_format=(sample_rate, channel_count, subtype, "LITTLE", "RAW"),
        sample_rate=sample_rate,
        frame_count=data_size // frame_bytes,
        declared_frame_count=0 if is_placeholder_size else declared_size // frame_bytes,
        codec=subtype,
    )


def _is_end_of_samples(next_header: bytes, remaining_bytes: int, *, allow_padding: bool) -> bool:
    """Return whether the bytes after the declared end of the samples are metadata or padding.

    An interrupted recorder writes a size that is too small, and more samples follow it.

    Args:
        next_header: The first 8 bytes after the declared end.
        remaining_bytes: The number of bytes after the declared end.
        allow_padding: Accept up to `_MAX_PADDING_BYTES` of unrecognised bytes.
    """
    chunk_size = int.from_bytes(next_header[4:], "little")
    if _CHUNK_ID_PATTERN.match(next_header) and chunk_size <= remaining_bytes:
        return True
    if next_header.startswith(_TAG_PREFIXES):
        return True
    return allow_padding and remaining_bytes <= _MAX_PADDING_BYTES
