"""The FFmpeg reader for compressed audio and video files, through PyAV."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import av

from slidcli.audio.concatenated_streams import StreamPart
from slidcli.audio.decode_events import (
    MAX_BLOCK_VALUES,
    MIN_TRUNCATION_SECONDS,
    DecodedSamples,
    DecodeEvent,
    DecodeGap,
    DecodeWarning,
    Truncation,
    convert_pcm_to_float,
    report_trailing_bytes,
    slice_events,
)
from slidcli.audio.ffmpeg_track import AudioTrack, UndecodablePacket, open_track
from slidcli.audio.timestamps import PacketTimestamper

PRE_ROLL_SECONDS = 1.0  # decoded before a span, to initialise the state of a lossy decoder
DEFAULT_JITTER_SECONDS = 0.1  # most timestamps are rounded, or come from a wall clock
EXACT_JITTER_SECONDS = 0.002  # for timestamps that count samples, and after a decoding error
JITTER_SECONDS_BY_FORMAT = {
    "flac": EXACT_JITTER_SECONDS,
    "mp3": EXACT_JITTER_SECONDS,
    "aac": EXACT_JITTER_SECONDS,
    "mov": 0.5,  # fragmented MP4 extends its first packet to align with the video
}
MAX_ENCODER_PADDING_SECONDS = 0.3  # some headers include it in the duration
MAX_GAP_SECONDS = 600.0  # a longer forward jump is a timestamp discontinuity
MIN_DISCONTINUITY_SECONDS = 1.0  # a shorter jump in either direction never is
TIME_TOLERANCE_SECONDS = 1e-6
SEEK_POINT_INTERVAL_SECONDS = 1.0
TAIL_PACKET_COUNT = 8  # decoded to find the exact end of a stream
MAX_FULL_DECODE_BYTES = 2**17

# A frame and its time in seconds from the track's first sample. A sequence of them ends with the
# end time of the track and None.
TimedFrame = tuple[float, av.AudioFrame | None]


class SeekPoint(NamedTuple):
    """The byte offset of a packet, and the state of the timestamper at that packet."""

    byte_offset: int
    timestamper: PacketTimestamper


class SeekIndex(NamedTuple):
    """The seek points and the duration of a track whose container timestamps are unreliable."""

    seek_points: list[SeekPoint]
    duration_seconds: float


@dataclass
class FfmpegReader:
    """An `AudioReader` that uses FFmpeg.

    Attributes:
        part: The byte range to read.
        source_sample_rate: The sample rate before encoding. It is set when reading begins.
    """

    part: StreamPart
    source_sample_rate: int | None = None

    def read_events(self, start: float, end: float) -> Iterator[DecodeEvent]:
        """Return an iterator over the samples and losses from `start` to `end` seconds."""
        is_small = self.part.size_bytes <= MAX_FULL_DECODE_BYTES
        if start > 0 and is_small and (decoded_part := _decode_short_part(self.part)):
            events, self.source_sample_rate = decoded_part
            return slice_events(events, start, end)
        return self._decode_span(start, end)

    def _decode_span(self, start: float, end: float) -> Iterator[DecodeEvent]:
        with self._open_frames(start) as (track, frames):
            self.source_sample_rate = track.source_sample_rate
            if track.warning:
                yield DecodeWarning(track.warning)
            # After a seek, the decoder no longer removes the encoder's padding.
            if start > PRE_ROLL_SECONDS and track.timestamper_class:
                end = min(end, self.duration_seconds)
            yield from _convert_frames_to_events(frames, start, end, track)

    @cached_property
    def codec(self) -> str:
        with open_track(self.part) as track:
            return track.codec

    @cached_property
    def duration_seconds(self) -> float:
        """The end time of the last decodable sample, regardless of the declared duration."""
        with open_track(self.part) as track:
            if track.timestamper_class:
                return self._seek_index.duration_seconds
            tail_start = max(0.0, track.estimated_seconds - PRE_ROLL_SECONDS)
        # A truncated file has no frames near its declared end, so retry from the beginning.
        for start in dict.fromkeys((tail_start, 0.0)):
            with self._open_frames(start) as (_, frames):
                if end := _find_end_seconds(frames):
                    return end
        return 0.0

    @contextmanager
    def _open_frames(self, start: float) -> Iterator[tuple[AudioTrack, Iterator[TimedFrame]]]:
        """Open the track, and yield it with its frames from `start` seconds or earlier.

        If the seek fails or overshoots, decoding starts from the beginning.
        """
        if start > PRE_ROLL_SECONDS:
            with open_track(self.part) as track:
                pre_roll_seconds = PRE_ROLL_SECONDS if track.is_lossy else 0.0
                frames = self._seek_and_decode(track, start - pre_roll_seconds)
                frame_start, first_frame = next(frames, (0.0, None))
                if first_frame is not None and frame_start <= start - pre_roll_seconds / 2:
                    yield track, chain([(frame_start, first_frame)], frames)
                    return
        with open_track(self.part) as track:
            yield track, _decode_from_beginning(track)

    def _seek_and_decode(self, track: AudioTrack, target_seconds: float) -> Iterator[TimedFrame]:
        """Return the frames of `track` from about `target_seconds`, or none if seeking fails."""
        # In Ogg FLAC, the last page gets wrong timestamps after a seek.
        if track.format_name == "ogg" and track.codec == "flac":
            return iter([])
        target_pts = round((self._origin_seconds + target_seconds) / track.time_base_seconds)
        packets = track.demux_packets()
        try:
            if track.timestamper_class:
                seek_points = self._seek_index.seek_points
                next_index = bisect_right(
                    seek_points, target_pts, key=lambda point: point.timestamper.current_pts
                )
                byte_offset, timestamper = seek_points[max(0, next_index - 1)]
                track.container.seek(byte_offset, unsupported_byte_offset=True)
                packets = replace(timestamper).assign_timestamps(packets)
            else:
                track.container.seek(target_pts, stream=track.stream)
        except (av.FFmpegError, IndexError):
            return iter([])
        return _decode_timed_frames(track, packets, self._origin_seconds, target_seconds)

    @cached_property
    def _origin_seconds(self) -> float:
        """The timestamp of the first sample."""
        with open_track(self.part) as track:
            frame_start, frame = next(_decode_from_beginning(track))
            if frame is None or frame.pts is None:
                return 0.0
            return frame.pts * track.time_base_seconds - frame_start

    @cached_property
    def _seek_index(self) -> SeekIndex:
        """The seek index, built in one demuxing pass that decodes only the last packets."""
        seek_points: list[SeekPoint] = []
        tail_packets: deque[av.Packet] = deque(maxlen=TAIL_PACKET_COUNT)
        with open_track(self.part) as track:
            assert track.timestamper_class
            timestamper = track.timestamper_class(1 / track.time_base_seconds)
            interval_ticks = SEEK_POINT_INTERVAL_SECONDS * timestamper.ticks_per_second
            next_seek_point_pts = -math.inf
            for packet in timestamper.assign_timestamps(track.demux_packets()):
                if timestamper.current_pts >= next_seek_point_pts and packet.pos is not None:
                    seek_points.append(SeekPoint(packet.pos, replace(timestamper)))
                    next_seek_point_pts = timestamper.current_pts + interval_ticks
                tail_packets.append(packet)
            tail_frames = _decode_timed_frames(track, tail_packets, self._origin_seconds, math.inf)
            duration_seconds = _find_end_seconds(tail_frames)
        if not duration_seconds:
            end_timestamp = timestamper.current_pts * track.time_base_seconds
            duration_seconds = max(0.0, end_timestamp - self._origin_seconds)
        return SeekIndex(seek_points, duration_seconds)


@lru_cache(maxsize=2)
def _decode_short_part(part: StreamPart) -> tuple[list[DecodeEvent], int | None] | None:
    """Return all events of `part` and its source sample rate, or None above `MAX_BLOCK_VALUES`.

    A sentence can have dozens of phone-level spans, and a full decode costs less than a few seeks.
    """
    reader = FfmpegReader(part)
    events = []
    value_count = 0
    for event in reader.read_events(0, math.inf):
        events.append(event)
        if isinstance(event, DecodedSamples):
            value_count += event.values.size
            if value_count >= MAX_BLOCK_VALUES:
                return None
    return events, reader.source_sample_rate


def _decode_from_beginning(track: AudioTrack) -> Iterator[TimedFrame]:
    packets = track.demux_packets()
    if track.timestamper_class:
        packets = track.timestamper_class(1 / track.time_base_seconds).assign_timestamps(packets)
    return _decode_timed_frames(track, packets)


def _find_end_seconds(frames: Iterable[TimedFrame]) -> float:
    """Return the end time of the last of `frames`, or 0 if there is none."""
    end_seconds = 0.0
    for frame_start, frame in frames:
        if frame is not None:
            end_seconds = frame_start + frame.samples / frame.sample_rate
    return end_seconds


def _decode_timed_frames(
    track: AudioTrack,
    packets: Iterable[av.Packet],
    origin_seconds: float | None = None,
    resync_until_seconds: float = -math.inf,
) -> Iterator[TimedFrame]:
    """Decode `packets`, and yield each frame with its start time.

    Frames are contiguous, unless a timestamp or a decoding error shows a gap.

    Args:
        track: The track that `packets` belong to.
        packets: The packets to decode.
        origin_seconds: The timestamp of the track's first sample, or None to infer it from
            the first frame.
        resync_until_seconds: The time until which frames are positioned by their timestamps alone.
            It is set after a seek, when there is no previous frame.
    """
    position_seconds = 0.0
    undecodable_seconds = 0.0
    is_position_unknown = resync_until_seconds > -math.inf
    jitter_seconds = JITTER_SECONDS_BY_FORMAT.get(track.format_name, DEFAULT_JITTER_SECONDS)
    max_position_seconds = track.declared_seconds or math.inf
    for frame in track.decode_packets(packets):
        if isinstance(frame, UndecodablePacket):
            undecodable_seconds += frame.seconds
            continue
        if frame.pts is None:
            position_seconds += undecodable_seconds
        else:
            timestamp_seconds = frame.pts * track.time_base_seconds
            if origin_seconds is None:
                origin_seconds = timestamp_seconds - undecodable_seconds
            jump_seconds = timestamp_seconds - origin_seconds - position_seconds
            if is_position_unknown or position_seconds < resync_until_seconds:
                position_seconds = timestamp_seconds - origin_seconds
                is_position_unknown = False
            elif _is_discontinuity(jump_seconds, max_position_seconds - position_seconds):
                origin_seconds += jump_seconds - undecodable_seconds
                position_seconds += undecodable_seconds
            elif jump_seconds > (EXACT_JITTER_SECONDS if undecodable_seconds else jitter_seconds):
                position_seconds += jump_seconds
        if not is_position_unknown:
            yield position_seconds, frame
        position_seconds += frame.samples / frame.sample_rate
        undecodable_seconds = 0.0
    yield _estimate_expected_end(track, position_seconds + undecodable_seconds), None


def _is_discontinuity(jump_seconds: float, remaining_seconds: float) -> bool:
    """Return whether `jump_seconds` is too large to be jitter or a gap in `remaining_seconds`."""
    max_jump_seconds = min(MAX_GAP_SECONDS, max(MIN_DISCONTINUITY_SECONDS, remaining_seconds))
    return not -MIN_DISCONTINUITY_SECONDS < jump_seconds < max_jump_seconds


def _estimate_expected_end(track: AudioTrack, actual_end_seconds: float) -> float:
    """Return the end time that the header implies if `track` is truncated, else the actual one."""
    part = track.part
    extrapolated_seconds = actual_end_seconds * part.declared_size_bytes / part.size_bytes
    declared_end_seconds = max(track.declared_seconds, extrapolated_seconds)
    padding_seconds = 0.0 if track.format_name == "flac" else MAX_ENCODER_PADDING_SECONDS
    if declared_end_seconds > actual_end_seconds + padding_seconds:
        return declared_end_seconds
    return actual_end_seconds


def _convert_frames_to_events(
    frames: Iterable[TimedFrame], start: float, end: float, track: AudioTrack
) -> Iterator[DecodeEvent]:
    """Join consecutive `frames` of one format into blocks, cropped to `start` and `end` seconds."""
    fifo = av.AudioFifo()
    block_start = 0.0
    block_format = None
    remaining_capacity = 0  # in samples per channel
    decoded_end = 0.0
    for frame_start, frame in frames:
        gap_seconds = 0.0
        if frame_start > decoded_end + TIME_TOLERANCE_SECONDS:
            gap_seconds = min(frame_start, end) - max(decoded_end, start)
        if frame is None or frame_start >= end:
            break
        sample_count = frame.samples
        sample_rate = frame.sample_rate
        decoded_end = frame_start + sample_count / sample_rate
        if decoded_end <= start:
            continue
        frame_format = (sample_rate, frame.layout, frame.format.name)
        if gap_seconds > 0 or remaining_capacity <= 0 or block_format != frame_format:
            yield from _flush_fifo(fifo, block_start, start, end)
            fifo = av.AudioFifo()
            block_start = frame_start
            block_format = frame_format
            remaining_capacity = MAX_BLOCK_VALUES // frame.layout.nb_channels
            if gap_seconds > 0:
                yield DecodeGap(gap_seconds, sample_rate)
        frame.pts = None  # `AudioFifo` rejects timestamps that are not exactly contiguous
        fifo.write(frame)
        remaining_capacity -= sample_count
    yield from _flush_fifo(fifo, block_start, start, end)
    if frame is None:
        yield from _report_end_of_track(track, decoded_end, gap_seconds)
    elif gap_seconds > 0:
        yield DecodeGap(gap_seconds, frame.sample_rate)


def _report_end_of_track(
    track: AudioTrack, decoded_seconds: float, missing_seconds: float
) -> Iterator[DecodeEvent]:
    """Yield the events for truncation and for trailing bytes after the last frame of `track`."""
    if missing_seconds >= MIN_TRUNCATION_SECONDS:
        yield Truncation(missing_seconds)
    elif track.declared_seconds:  # the audio is complete, so trailing bytes are an index or tags
        return
    yield from report_trailing_bytes(track.unread_bytes, track.part.size_bytes, decoded_seconds)


def _flush_fifo(
    fifo: av.AudioFifo, block_start: float, start: float, end: float
) -> Iterator[DecodedSamples]:
    """Yield the samples from `start` to `end` seconds of `fifo`, which begins at `block_start`."""
    frame = fifo.read() if fifo.samples else None
    if frame is None:
        return
    values = frame.to_ndarray()
    values = values.T if frame.format.is_planar else values.reshape(frame.samples, -1)
    block = DecodedSamples(convert_pcm_to_float(values), frame.sample_rate)
    yield from block.slice_span(start, end, block_start)
