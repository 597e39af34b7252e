"""Packet timestamps for formats in which FFmpeg's are unreliable.

FFmpeg derives MP3 and AAC timestamps from the packet count, so corruption silently shifts all later
audio earlier. Broadcast streams start at an arbitrary timestamp, and restart at each concatenation
boundary. In compressed WAV, FFmpeg seeks by a bit rate that is often wrong.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise

from av import Packet

_TAG_PREFIXES = (b"TAG", b"ID3", b"APETAGEX", b"LYRICSBEGIN")
_FORMAT_HEADER_BYTES = 3
_AAC_FRAME_SAMPLES = 1024
_AAC_RATES_HZ = (96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000)
_MPEG1_RATES_HZ = (44100, 48000, 32000)
_MPEG1_VERSION_ID = 3
_MPEG_RATE_DIVISORS = (4, 4, 2, 1)  # by version ID: MPEG-2.5, reserved, MPEG-2, MPEG-1
_MAX_OVERLAP_SECONDS = 0.5
_MAX_DROPOUT_SECONDS = 10  # the ffmpeg program also treats a longer jump as a discontinuity


@dataclass
class PacketTimestamper:
    """Assigns timestamps by accumulating packet durations, and is the base of other timestampers.

    A copy made at a packet can resume from the byte offset of that packet.

    Attributes:
        ticks_per_second: The reciprocal of the stream's time base.
        current_pts: The timestamp of the last yielded packet, in ticks.
    """

    ticks_per_second: float
    current_pts: int = 0

    def assign_timestamps(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        """Yield the `packets` that contain audio, each with a corrected `pts`.

        `FfmpegReader` calls it once per pass, between demuxing and decoding.
        """
        for packet in packets:
            packet.pts = self.current_pts
            yield packet
            self.current_pts += packet.duration or 0


@dataclass
class BroadcastTimestamper(PacketTimestamper):
    """Removes timestamp discontinuities from MPEG transport and program streams.

    Attributes:
        pts_offset: The correction added to the container's timestamps, in ticks.
    """

    pts_offset: int = 0

    def assign_timestamps(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        for packet in packets:
            # FFmpeg only estimates the timestamp of a packet that has no byte position.
            if packet.pts is not None and packet.pos is not None:
                jump_ticks = packet.pts + self.pts_offset - self.current_pts
                jump_seconds = jump_ticks / self.ticks_per_second
                if -_MAX_OVERLAP_SECONDS < jump_seconds < _MAX_DROPOUT_SECONDS:
                    self.current_pts += jump_ticks
                else:
                    self.pts_offset -= jump_ticks
            packet.pts = self.current_pts
            yield packet
            header = bytes(packet)[:_FORMAT_HEADER_BYTES]
            if parse_frame_format(header):
                self.current_pts += round(parse_frame_seconds(header) * self.ticks_per_second)
            else:
                self.current_pts += packet.duration or 0


@dataclass
class FrameTimestamper(PacketTimestamper):
    """Assigns MP3 and AAC timestamps, converting invalid bytes to time at the mean bit rate.

    Attributes:
        frame_count: The number of valid frames so far.
        total_frame_bytes: The total size of those frames.
        frame_format: The result of `parse_frame_format` for the last valid frame.
        frame_duration_ticks: The duration of a frame in that format.
    """

    frame_count: int = 0
    total_frame_bytes: int = 0
    frame_format: int = 0
    frame_duration_ticks: int = 0

    def assign_timestamps(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        previous_end_offset = None
        invalid_byte_count = 0
        for packet, next_packet in pairwise(chain(packets, [None])):
            assert packet is not None
            payload = bytes(packet)
            offset = packet.pos or 0
            if previous_end_offset is not None and offset > previous_end_offset:
                invalid_byte_count += offset - previous_end_offset
            previous_end_offset = offset + len(payload)

            frame = payload.lstrip(b"\0")
            frame_format = parse_frame_format(frame[:_FORMAT_HEADER_BYTES])
            # Invalid bytes can resemble one frame header, but rarely two of the same format.
            if (
                frame_format
                and frame_format != self.frame_format
                and next_packet is not None
                and frame_format == parse_frame_format(bytes(next_packet)[:_FORMAT_HEADER_BYTES])
            ):
                self.frame_format = frame_format
                self.frame_duration_ticks = round(
                    parse_frame_seconds(frame) * self.ticks_per_second
                )
            if not frame_format or frame_format != self.frame_format:
                if not frame.startswith(_TAG_PREFIXES):
                    invalid_byte_count += len(payload)
                continue

            invalid_byte_count += len(payload) - len(frame)
            if invalid_byte_count and self.frame_count:
                lost_frames = round(invalid_byte_count * self.frame_count / self.total_frame_bytes)
                self.current_pts += lost_frames * self.frame_duration_ticks
            invalid_byte_count = 0
            packet.pts = self.current_pts
            yield packet
            self.current_pts += self.frame_duration_ticks
            self.frame_count += 1
            self.total_frame_bytes += len(frame)


def parse_frame_seconds(header: bytes) -> float:
    """Return the duration of the MPEG audio or AAC frame that starts with `header`.

    FFmpeg's packet duration lags behind a change of sample rate.
    """
    if _is_aac_header(header):
        return _AAC_FRAME_SAMPLES / _AAC_RATES_HZ[(header[2] >> 2) & 0b1111]
    version_id = (header[1] >> 3) & 0b11
    layer = 4 - ((header[1] >> 1) & 0b11)
    if layer == 1:
        sample_count = 384
    elif layer == 2 or version_id == _MPEG1_VERSION_ID:
        sample_count = 1152
    else:
        sample_count = 576
    sample_rate = _MPEG1_RATES_HZ[(header[2] >> 2) & 0b11] // _MPEG_RATE_DIVISORS[version_id]
    return sample_count / sample_rate


def _is_aac_header(header: bytes) -> bool:
    return not header[1] & 0b110  # ADTS uses the layer value 0, which MPEG audio reserves


@lru_cache(maxsize=1024)
def parse_frame_format(header: bytes) -> int:
    """Pack the version, layer and sample rate index of `header` into an integer; 0 if invalid."""
    if len(header) < _FORMAT_HEADER_BYTES or header[0] != 0xFF or header[1] < 0xE0:
        return 0
    if _is_aac_header(header):
        rate_index = (header[2] >> 2) & 0b1111
        rate_count = len(_AAC_RATES_HZ)
    else:
        rate_index = (header[2] >> 2) & 0b11
        rate_count = len(_MPEG1_RATES_HZ)
    if rate_index >= rate_count:
        return 0
    version_and_layer = header[1] >> 1
    return (version_and_layer << 4) | rate_index


def get_timestamper_class(format_name: str, codec: str) -> type[PacketTimestamper] | None:
    """Return the timestamper for `format_name` and `codec`, or None if none is required."""
    if format_name in ("mpegts", "mpeg"):
        return BroadcastTimestamper
    if format_name in ("mp3", "aac") or (format_name, codec) == ("wav", "mp3"):
        return FrameTimestamper
    if format_name == "wav" and not codec.startswith("pcm"):
        return PacketTimestamper
    return None
