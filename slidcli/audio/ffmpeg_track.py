"""Audio track selection in FFmpeg, and demuxing and decoding that continue after errors."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import av
import numpy as np
from av.stream import Discard, Disposition

from slidcli.audio.concatenated_streams import StreamPart
from slidcli.audio.timestamps import (
    PacketTimestamper,
    get_timestamper_class,
    parse_frame_format,
    parse_frame_seconds,
)
from slidcli.errors import UnusableClipError

# Playlist formats are excluded, because they would make FFmpeg open other files and URLs.
ALLOWED_FORMATS = (
    "wav,w64,aiff,au,caf,nistsphere,voc,ircam,flac,wv,ape,tta,shn,mp3,aac,loas,ac3,eac3,dts,ogg,"
    "amr,gsm,dss,mov,matroska,asf,avi,flv,mpegts,mpeg,mxf,dv,rm"
)
# For other formats, FFmpeg estimates the duration from the file size or from the timestamps.
FORMATS_WITH_DECLARED_DURATION = ("nistsphere", "flac", "mov")

_CONTAINER_OPTIONS = {"format_whitelist": ALLOWED_FORMATS, "protocol_whitelist": "none"}
_XING_FRAME_COUNT_PATTERN = re.compile(rb"\xff[\xe0-\xff].*?(?:Xing|Info)\0\0\0.(.{4})", re.DOTALL)
_MATROSKA_DURATION_PATTERN = re.compile(r"(\d+):(\d+):(\d+\.?\d*)")
_OPUS_SAMPLE_RATES = (8000, 12_000, 16_000, 24_000)
_AMR_SPEECH_MODE_COUNTS = {"amr_nb": 8, "amr_wb": 9}  # higher frame types encode silence
_AMR_FRAMES_PER_SECOND = 50
_MAX_CONSECUTIVE_DEMUX_ERRORS = 1000
_PROBE_BYTES = 1024


class UndecodablePacket(NamedTuple):
    """A packet that the decoder rejected. `seconds` is its duration, or 0 if that is unknown."""

    seconds: float


@dataclass
class AudioTrack:
    """The selected audio stream of an open container. Create it with `open_track`.

    Attributes:
        part: The byte range that `container` reads.
        container: The open container.
        stream: The selected audio stream.
        read_offset: The byte offset after the last packet that was passed to the decoder.
    """

    part: StreamPart
    container: av.container.InputContainer
    stream: av.AudioStream
    read_offset: int = 0

    @cached_property
    def format_name(self) -> str:
        return self.container.format.name.split(",")[0]

    @cached_property
    def codec(self) -> str:
        return self.stream.codec_context.codec.canonical_name

    @cached_property
    def timestamper_class(self) -> type[PacketTimestamper] | None:
        """The class that corrects packet timestamps, or None if FFmpeg's are reliable."""
        return get_timestamper_class(self.format_name, self.codec)

    @cached_property
    def time_base_seconds(self) -> float:
        return float(self.stream.time_base or 0)

    @cached_property
    def is_lossy(self) -> bool:
        return bool(self.stream.codec_context.codec.lossy)

    @property
    def warning(self) -> str | None:
        """A message that names the selected track if the container has several, else None."""
        audio_streams = self.container.streams.audio
        if len(audio_streams) < 2:
            return None
        track_number = audio_streams.index(self.stream) + 1
        qualifier = ", the default," if _is_default_stream(self.stream) else ""
        return f"of {len(audio_streams)} audio tracks, only track {track_number}{qualifier} is read"

    @property
    def unread_bytes(self) -> int:
        """The number of bytes after the last audio packet, or 0 if they can be video.

        A file that ends in zeros is an incomplete copy, so its trailing bytes are not video.
        """
        if self.container.streams.video:
            with self.part.open() as file:
                file.seek(-_PROBE_BYTES, os.SEEK_END)
                if any(file.read() or b""):
                    return 0
        return self.part.size_bytes - self.read_offset

    @property
    def source_sample_rate(self) -> int | None:
        """The input sample rate in an Opus header, rounded up; None if absent or above 24 kHz.

        Opus always decodes at 48 kHz, which would hide that the source was telephone audio.
        """
        header = self.stream.codec_context.extradata or b""
        if not header.startswith(b"OpusHead"):
            return None
        declared_rate = int.from_bytes(header[12:16], "little")
        for sample_rate in _OPUS_SAMPLE_RATES:
            if 0 < declared_rate <= sample_rate:
                return sample_rate
        return None

    @property
    def estimated_seconds(self) -> float:
        """FFmpeg's estimate of the duration, or 0 if it has none."""
        if self.stream.duration:
            return self.stream.duration * self.time_base_seconds
        return (self.container.duration or 0) / av.time_base

    @cached_property
    def declared_seconds(self) -> float:
        """The duration in the header, or 0 if the header has none."""
        if self.format_name == "matroska":
            match = _MATROSKA_DURATION_PATTERN.fullmatch(self.stream.metadata.get("DURATION", ""))
            end_seconds = 0.0
            if match:
                hours, minutes, seconds = match.groups()
                end_seconds = 3600 * int(hours) + 60 * int(minutes) + float(seconds)
            return end_seconds - (self.stream.start_time or 0) * self.time_base_seconds
        header = self.part.header
        if (xing_match := _XING_FRAME_COUNT_PATTERN.match(header)) and parse_frame_format(
            header[:3]
        ):
            frame_count = int.from_bytes(xing_match[1])
            return min(frame_count * parse_frame_seconds(header), self.estimated_seconds)
        if self.format_name == "avi" and self.part.declared_size_bytes == self.part.size_bytes:
            return self.estimated_seconds
        return self.estimated_seconds if self.format_name in FORMATS_WITH_DECLARED_DURATION else 0.0

    def demux_packets(self) -> Iterator[av.Packet]:
        """Yield the non-empty packets of `stream`, resuming after demuxing errors."""
        consecutive_error_count = 0
        while consecutive_error_count < _MAX_CONSECUTIVE_DEMUX_ERRORS:
            try:
                for packet in self.container.demux(self.stream):
                    if packet.size:
                        consecutive_error_count = 0
                        yield packet
                return
            except IndexError:  # PyAV raises it at the end of a file that added a stream midway
                return
            except av.FFmpegError:
                consecutive_error_count += 1

    def decode_packets(
        self, packets: Iterable[av.Packet]
    ) -> Iterator[av.AudioFrame | UndecodablePacket]:
        """Yield the frames of `packets`, and an `UndecodablePacket` for each decoding error."""
        decoder = self.stream.codec_context
        amr_speech_mode_count = _AMR_SPEECH_MODE_COUNTS.get(self.codec)
        for packet in packets:
            self.read_offset = max(packet.pos or 0, self.read_offset) + packet.size
            if amr_speech_mode_count and _parse_amr_frame_type(packet) >= amr_speech_mode_count:
                yield _create_amr_silence_frame(decoder.sample_rate, packet.pts)
                continue
            try:
                for frame in decoder.decode(packet):
                    # When the sample rate of an MP3 changes, the frame's rate lags by one frame.
                    frame.sample_rate = decoder.sample_rate
                    yield frame
            except av.FFmpegError:
                yield UndecodablePacket((packet.duration or 0) * self.time_base_seconds)
        try:
            yield from decoder.decode(None)
        except av.FFmpegError:
            yield UndecodablePacket(0.0)


@contextmanager
def open_track(part: StreamPart) -> Iterator[AudioTrack]:
    """Open the default audio track of `part`, or its first decodable one.

    Raises:
        UnusableClipError: The format is unsupported, or no audio track can be decoded.
    """
    with part.open() as file:
        try:
            container = av.open(file, "r", container_options=_CONTAINER_OPTIONS)
            if container.format.name == "aac":
                # Reopen without the AAC parser, which would hide the bytes that it skips.
                container.close()
                file.seek(0)
                options = _CONTAINER_OPTIONS | {"fflags": "+noparse"}
                container = av.open(file, "r", "aac", container_options=options)
        except av.FFmpegError:
            raise _make_format_error(part) from None
        with container:
            audio_stream = _select_audio_stream(container, part)
            for stream in container.streams:
                stream.discard = Discard.default if stream is audio_stream else Discard.all
            decoder = audio_stream.codec_context
            decoder.thread_count = 1
            if decoder.name == "flac":
                # Without the CRC check, a corrupt frame decodes to loud noise.
                decoder.options = {"err_detect": "crccheck+explode"}
            yield AudioTrack(part, container, audio_stream)


def _select_audio_stream(
    container: av.container.InputContainer, part: StreamPart
) -> av.AudioStream:
    audio_streams = container.streams.audio
    if not audio_streams:
        raise UnusableClipError("the file has no audio track")
    decodable_streams = [stream for stream in audio_streams if stream.codec_context is not None]
    if not decodable_streams:
        raise _make_format_error(part, "the audio has an encoding that FFmpeg cannot decode")
    return max(decodable_streams, key=_is_default_stream)


def _is_default_stream(stream: av.AudioStream) -> bool:
    return bool(stream.disposition & Disposition.default)


def _parse_amr_frame_type(packet: av.Packet) -> int:
    return (bytes(packet)[0] >> 3) & 0b1111


def _create_amr_silence_frame(sample_rate: int, pts: int | None) -> av.AudioFrame:
    """Create 20 ms of silence to replace an AMR comfort-noise frame, which FFmpeg rejects."""
    samples = np.zeros((1, sample_rate // _AMR_FRAMES_PER_SECOND), np.float32)
    frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
    frame.sample_rate = sample_rate
    frame.pts = pts
    return frame


def _make_format_error(part: StreamPart, default_reason: str | None = None) -> UnusableClipError:
    """Create the error for an undecodable `part`, from its header or from `default_reason`."""
    with part.open() as file:
        header = file.read(_PROBE_BYTES) or b""
    if header.startswith(b"NIST_1A") and b"shorten" in header:
        return UnusableClipError(
            "FFmpeg cannot decode this variant of shorten-compressed SPHERE; "
            "convert it with sph2pipe -f wav"
        )
    if default_reason:
        return UnusableClipError(default_reason)
    if header[8:12] == b"WAVE":
        return UnusableClipError("the WAV header is corrupt")
    if header[4:8] == b"ftyp":
        return UnusableClipError("the MP4 index is missing or corrupt; the file may be truncated")
    return UnusableClipError(
        f"not audio in a known format: it starts with {repr(header[:16]).removeprefix('b')}"
    )
