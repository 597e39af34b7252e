"""The events that audio readers yield, and the report of audio that could not be decoded."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

MAX_BLOCK_VALUES = 2**21  # samples times channels
MAX_TRAILER_BYTES = 4096
MIN_TRUNCATION_SECONDS = 0.01


class DecodedSamples(NamedTuple):
    """A block of audio. `values` has shape (samples, channels) and a full scale of 1."""

    values: np.ndarray
    sample_rate: int

    def slice_span(
        self, start: float, end: float, block_start_seconds: float
    ) -> Iterator["DecodedSamples"]:
        """Yield the samples from `start` to `end` seconds, if this block has any.

        `block_start_seconds` is the time of the first sample of this block.
        """
        offset = round(block_start_seconds * self.sample_rate)
        start_index = max(0, round(start * self.sample_rate) - offset)
        end_index = None if end == math.inf else max(0, round(end * self.sample_rate) - offset)
        values = self.values[start_index:end_index]
        if len(values):
            yield DecodedSamples(values, self.sample_rate)


class DecodeGap(NamedTuple):
    """Undecodable audio, which is replaced with silence so that later timestamps stay correct."""

    seconds: float
    sample_rate: int


class Truncation(NamedTuple):
    """Audio that the header declares but the file does not contain. It is not replaced."""

    seconds: float


class DecodeWarning(NamedTuple):
    """Skipped audio of unknown duration."""

    message: str


DecodeEvent = DecodedSamples | DecodeGap | Truncation | DecodeWarning


def report_trailing_bytes(
    unread_bytes: int, size_bytes: int, decoded_seconds: float
) -> Iterator[DecodeWarning]:
    """Yield a warning if `unread_bytes` is too large to be an index or metadata tags.

    The limit is `MAX_TRAILER_BYTES` or a tenth of `size_bytes`, whichever is larger.
    """
    if unread_bytes > max(MAX_TRAILER_BYTES, size_bytes // 10):
        unread_fraction = unread_bytes / size_bytes
        yield DecodeWarning(
            f"the last {unread_fraction:.0%} of the file, after {decoded_seconds:.1f} s, "
            "cannot be decoded"
        )


def slice_events(events: Iterable[DecodeEvent], start: float, end: float) -> Iterator[DecodeEvent]:
    """Restrict the `events` of a whole stream to the span from `start` to `end` seconds."""
    position_seconds = 0.0
    for event in events:
        if isinstance(event, DecodedSamples):
            yield from event.slice_span(start, end, position_seconds)
            position_seconds += len(event.values) / event.sample_rate
        elif isinstance(event, DecodeWarning):
            if position_seconds < end:
                yield event
        else:
            event_end = position_seconds + event.seconds
            overlap_seconds = min(end, event_end) - max(start, position_seconds)
            if overlap_seconds > 0:
                yield event._replace(seconds=overlap_seconds)
            position_seconds = event_end


def convert_pcm_to_float(values: np.ndarray) -> np.ndarray:
    """Scale signed or unsigned integer `values` to the range -1 to 1. Floats are unchanged."""
    if values.dtype.kind == "f":
        return values
    scaled = values * 2.0 ** (1 - 8 * values.dtype.itemsize)
    return scaled - 1 if values.dtype.kind == "u" else scaled


@dataclass
class DecodeLosses:
    """The audio that one call of `decode_audio` skipped. It is complete once decoding ends.

    Attributes:
        corrupt_seconds: The total duration of the `DecodeGap` events.
        first_corruption_seconds: The position of the first `DecodeGap` in the file.
        truncated_seconds: The total duration of the `Truncation` events.
        warnings: The message of each `DecodeWarning`.
    """

    corrupt_seconds: float = 0.0
    first_corruption_seconds: float = 0.0
    truncated_seconds: float = 0.0
    warnings: list[str] = field(default_factory=list)

    @property
    def lost_seconds(self) -> float:
        return round(self.corrupt_seconds + self.truncated_seconds, 3)

    @property
    def note(self) -> str | None:
        """A summary of the losses for the user, or None if there are none."""
        messages = list(dict.fromkeys(self.warnings))
        if self.corrupt_seconds:
            messages.append(
                f"{self.corrupt_seconds:.2f} s of corrupt or missing audio, first at "
                f"{self.first_corruption_seconds:.1f} s, is replaced with silence"
            )
        if self.truncated_seconds:
            messages.append(
                f"{self.truncated_seconds:.2f} s is lost because the file is truncated or corrupt"
            )
        return "; ".join(messages) or None

    def add_event(
        self, event: DecodeGap | Truncation | DecodeWarning, position_seconds: float
    ) -> None:
        """Record `event`, which occurred at `position_seconds` in the file."""
        if isinstance(event, DecodeGap):
            if not self.corrupt_seconds:
                self.first_corruption_seconds = position_seconds
            self.corrupt_seconds += event.seconds
        elif isinstance(event, Truncation):
            self.truncated_seconds += event.seconds
        else:
            self.warnings.append(event.message)
