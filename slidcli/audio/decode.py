"""Decoding of audio files to blocks of mono float64 samples, in bounded memory."""

import math
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Literal, NamedTuple, Protocol

import numpy as np

from slidcli.audio.channel_comparison import ChannelComparison
from slidcli.audio.concatenated_streams import StreamPart, find_stream_parts
from slidcli.audio.decode_events import (
    MAX_BLOCK_VALUES,
    DecodedSamples,
    DecodeEvent,
    DecodeGap,
    DecodeLosses,
    DecodeWarning,
)
from slidcli.audio.pcm import create_pcm_reader
from slidcli.audio.preprocessing import AudioBlock, resample_blocks
from slidcli.audio.sources import get_disk_path
from slidcli.errors import UnusableClipError, format_count
from slidcli.store.file_metadata import compute_stat_signature, convert_os_error

Channel = Literal["mix"] | int

# Part of the cache keys. Increment it when `decode_audio` or `probe_duration` results change.
DECODER_VERSION = 2
SUPPORTED_SAMPLE_RATES = range(1000, 768_001)
# A channel whose correlation with the reference channel is below this has inverted polarity.
INVERTED_POLARITY_CORRELATION = -0.5

_MIN_REFERENCE_POWER_RATIO = 0.25  # relative to the loudest channel
_MAX_TAG_BYTES = 1024  # an undecodable part up to this size is skipped without a warning
_LOSSLESS_CODEC_PATTERN = re.compile(
    r"pcm_[suf]?(16|24|32|64).*|float|double|flac|alac|wavpack|ape|tta|shorten"
)


class AudioSpan(NamedTuple):
    """The location of a clip, as the first four arguments of `decode_audio`."""

    path: str
    start: float
    end: float | None
    channel: Channel

    def truncate_to(self, max_seconds: float) -> "AudioSpan":
        """Return this span, shortened to at most `max_seconds`."""
        return self._replace(end=min(self.start + max_seconds, self.end or math.inf))


class AudioReader(Protocol):
    """A decoder for one `StreamPart`. Times are in seconds from the part's first sample."""

    @property
    def duration_seconds(self) -> float:
        """The duration of the decodable audio."""

    @property
    def source_sample_rate(self) -> int | None:
        """The sample rate before encoding, if the decoder outputs a higher rate.

        `decode_audio` reads it after the first event of `read_events`.
        """

    @property
    def codec(self) -> str:
        """The name of the codec in FFmpeg or libsndfile."""

    def read_events(self, start: float, end: float) -> Iterator[DecodeEvent]:
        """Yield the samples and losses from `start` to `end` seconds. `end` may be infinite.

        `decode_audio` calls it once for each part that the requested span overlaps.
        """


def decode_audio(
    path: str,
    start: float = 0.0,
    end: float | None = None,
    channel: Channel = "mix",
    *,
    allow_mono_fallback: bool = False,
    losses: DecodeLosses | None = None,
    channel_comparison: ChannelComparison | None = None,
) -> Iterator[AudioBlock]:
    """Decode a span of an audio file at its native sample rate.

    Args:
        path: A file, or an archive member as `archive.tgz::member`.
        start: The start of the span in seconds.
        end: The end of the span in seconds, or None for the end of the file.
        channel: The index of the channel to decode, or "mix" to downmix all channels.
        allow_mono_fallback: Ignore `channel` if the audio is mono.
        losses: Receives a record of the audio that cannot be decoded.
        channel_comparison: Receives the samples of all channels before they are downmixed.

    Yields:
        Mono float64 samples and their sample rate, which can change between blocks.

    Raises:
        UnusableClipError: The file cannot be read, or the span contains no valid samples.
    """
    losses = losses or DecodeLosses()
    position_seconds = start
    has_samples = False

    def convert_events(events: Iterable[DecodeEvent]) -> Iterator[AudioBlock]:
        nonlocal position_seconds, has_samples
        for event in events:
            if isinstance(event, DecodedSamples):
                values, sample_rate = event
                position_seconds += len(values) / sample_rate
                has_samples = True
                samples = convert_to_mono(
                    values, sample_rate, channel, allow_mono_fallback, channel_comparison
                )
                yield samples, sample_rate
                continue
            losses.add_event(event, position_seconds)
            if isinstance(event, DecodeGap):
                position_seconds += event.seconds
                yield from _generate_silence(event)

    part_errors = []
    try:
        part_spans = _iter_part_spans(_get_parts(path), start, math.inf if end is None else end)
        for part, part_start, part_end in part_spans:
            try:
                reader = _get_reader(part)
                events = reader.read_events(part_start, part_end)
                first_event = next(events, None)
            except UnusableClipError as error:
                part_errors.append(error)
                if part.size_bytes > _MAX_TAG_BYTES:
                    message = (
                        f"{part.size_bytes} bytes at {position_seconds:.1f} s are skipped: {error}"
                    )
                    losses.add_event(DecodeWarning(message), position_seconds)
                continue
            blocks = convert_events(chain([first_event] if first_event else [], events))
            if source_rate := reader.source_sample_rate:
                blocks = (
                    (samples, source_rate) for samples in resample_blocks(blocks, source_rate)
                )
            yield from blocks
    except OSError as error:
        raise convert_os_error(error) from error
    if not has_samples:
        losses.warnings.clear()  # they would duplicate the error message
        raise part_errors[0] if part_errors else _make_no_samples_error(start, losses)


def probe_duration(path: str) -> float:
    """Return the seconds of audio that `decode_audio` yields for `path`, without a full decode."""
    try:
        parts = _get_parts(path)
        if len(parts) == 1:
            return _get_reader(parts[0]).duration_seconds
        return sum(map(_probe_part_duration, parts))
    except OSError as error:
        raise convert_os_error(error) from error


def probe_codec(path: str) -> str:
    """Return the codec of the first stream in `path`, or "lossless" for any lossless codec."""
    try:
        codec = _get_reader(_get_parts(path)[0]).codec.lower()
    except OSError as error:
        raise convert_os_error(error) from error
    return "lossless" if _LOSSLESS_CODEC_PATTERN.fullmatch(codec) else codec.removeprefix("pcm_")


def convert_to_mono(
    frames: np.ndarray,
    sample_rate: int,
    channel: Channel,
    allow_mono_fallback: bool,
    channel_comparison: ChannelComparison | None = None,
) -> np.ndarray:
    """Convert `frames` of shape (samples, channels) to float64 of shape (samples,).

    `channel`, `allow_mono_fallback` and `channel_comparison` are as in `decode_audio`.

    Raises:
        UnusableClipError: `sample_rate` is unsupported, `channel` does not exist, or a sample is
            not finite. Resampling would propagate such a sample to its neighbours.
    """
    channel_count = frames.shape[1]
    if allow_mono_fallback and channel_count == 1:
        channel = "mix"
    if sample_rate not in SUPPORTED_SAMPLE_RATES:
        raise UnusableClipError(
            f"the sample rate of {sample_rate} Hz is outside the supported range of "
            f"{SUPPORTED_SAMPLE_RATES[0]} to {SUPPORTED_SAMPLE_RATES[-1]} Hz"
        )
    if channel != "mix" and channel >= channel_count:
        raise UnusableClipError(
            f"channel {channel} does not exist: the audio has "
            f"{format_count(channel_count, 'channel')}, indexed from 0"
        )
    if channel == "mix" and channel_count > 1:
        if channel_comparison:
            channel_comparison.add_block(frames, sample_rate)
        with np.errstate(all="ignore"):
            frames = frames.astype(np.float64, copy=False)
            samples = frames @ (_detect_polarities(frames) / channel_count)
    else:
        samples = frames[:, 0 if channel == "mix" else channel]
    if not np.isfinite(samples).all():
        raise UnusableClipError("the audio contains NaN or infinite samples")
    return np.ascontiguousarray(samples, np.float64)


def _detect_polarities(frames: np.ndarray) -> np.ndarray:
    """Return -1 for each channel that is inverted relative to the first loud channel, else 1."""
    power = np.einsum("ij,ij->j", frames, frames)
    reference_index = int(np.argmax(power >= power.max() * _MIN_REFERENCE_POWER_RATIO))
    inner_products = frames[:, reference_index] @ frames
    thresholds = INVERTED_POLARITY_CORRELATION * np.sqrt(power * power[reference_index])
    return np.where(inner_products < thresholds, -1.0, 1.0)


def _get_parts(path: str) -> list[StreamPart]:
    return _get_cached_parts(path, compute_stat_signature(path, get_disk_path(path)))


@lru_cache(maxsize=16)  # the spans of a recording are decoded consecutively
def _get_cached_parts(path: str, stat_signature: int) -> list[StreamPart]:
    return find_stream_parts(path, stat_signature)


@lru_cache(maxsize=256)  # a reader caches its duration and its seek points
def _get_reader(part: StreamPart) -> AudioReader:
    if part.is_trailing_bytes:
        raise UnusableClipError("they follow the declared end of the file, or a corrupt region")
    if reader := create_pcm_reader(part):
        return reader
    from slidcli.audio.ffmpeg import FfmpegReader  # PyAV is slow to import

    return FfmpegReader(part)


def _probe_part_duration(part: StreamPart) -> float:
    """Return the duration of `part` in seconds, or 0 if it cannot be decoded."""
    try:
        return _get_reader(part).duration_seconds
    except UnusableClipError:
        return 0.0


def _iter_part_spans(
    parts: list[StreamPart], start: float, end: float
) -> Iterator[tuple[StreamPart, float, float]]:
    """Yield each part that overlaps `start` to `end` seconds, with the span relative to it."""
    for part in parts:
        if end <= 0:
            return
        if part is parts[-1] or (start <= 0 and end == math.inf):
            yield part, max(start, 0.0), end
            continue
        part_seconds = _probe_part_duration(part)
        if start <= part_seconds:
            yield part, max(start, 0.0), end
        start -= part_seconds
        end -= part_seconds


def _generate_silence(gap: DecodeGap) -> Iterator[AudioBlock]:
    sample_count = round(gap.seconds * gap.sample_rate)
    for offset in range(0, sample_count, MAX_BLOCK_VALUES):
        yield np.zeros(min(MAX_BLOCK_VALUES, sample_count - offset)), gap.sample_rate


def _make_no_samples_error(start: float, losses: DecodeLosses) -> UnusableClipError:
    if losses.lost_seconds:
        return UnusableClipError(
            f"all {losses.lost_seconds:.2f} s of the audio is corrupt or truncated"
        )
    if start:
        return UnusableClipError(f"the span starts at {start:g} s, past the end of the audio")
    return UnusableClipError("the file has a header but no samples")
