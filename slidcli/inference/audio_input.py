"""Conversion of the inputs that an `Identifier` accepts to blocks of mono samples."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from slidcli.audio.channel_comparison import ChannelComparison
from slidcli.audio.decode import AudioSpan, Channel, convert_to_mono, decode_audio
from slidcli.audio.decode_events import MAX_BLOCK_VALUES, DecodeLosses, convert_pcm_to_float
from slidcli.audio.preprocessing import AudioBlock
from slidcli.errors import InputError

AudioInput = str | os.PathLike[str] | np.ndarray | AudioSpan


@dataclass
class DecodeReport:
    """Diagnostics collected during decoding, complete once the last block has been read.

    Attributes:
        losses: The audio that could not be decoded.
        channels: The comparison of the channels of multichannel audio.
    """

    losses: DecodeLosses = field(default_factory=DecodeLosses)
    channels: ChannelComparison = field(default_factory=ChannelComparison)

    def get_note(self) -> str | None:
        """Return the channel and decoding warnings as one string, or None if there are none."""
        return join_notes(self.channels.get_note(), self.losses.note)


def join_notes(*notes: str | None) -> str | None:
    """Join the non-empty `notes` with semicolons. Return None if all are empty."""
    return "; ".join(filter(None, notes)) or None


def read_audio_blocks(
    audio: AudioInput, sample_rate: int | None, channel: Channel, report: DecodeReport
) -> Iterator[AudioBlock]:
    """Yield `audio` as blocks of mono samples, each with its sample rate.

    Args:
        audio: A file path, an `AudioSpan`, or a one- or two-dimensional numeric array.
        sample_rate: The sample rate in Hz of an array. Ignored for other inputs.
        channel: The channel index or "mix". An `AudioSpan` specifies its channel itself.
        report: Updated in place while the blocks are read.

    Raises:
        InputError: If an array has no `sample_rate`, or an invalid shape or dtype.
    """
    if isinstance(audio, AudioSpan):
        yield from decode_audio(*audio, losses=report.losses)
    elif isinstance(audio, str | os.PathLike):
        yield from decode_audio(
            os.fspath(audio),
            channel=channel,
            allow_mono_fallback=True,
            losses=report.losses,
            channel_comparison=report.channels,
        )
    elif sample_rate is None:
        raise InputError("An array needs its sample rate in Hz. Pass it as the argument rate.")
    else:
        yield from _split_array_into_blocks(np.asarray(audio), int(sample_rate), channel, report)


def _split_array_into_blocks(
    samples: np.ndarray, sample_rate: int, channel: Channel, report: DecodeReport
) -> Iterator[AudioBlock]:
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "iuf":
        raise InputError(
            "audio must be a numeric array of shape (samples,) or (samples, channels), "
            f"but has shape {samples.shape} and dtype {samples.dtype}."
        )
    frames = samples[:, None] if samples.ndim == 1 else samples
    if 0 < len(frames) < frames.shape[1]:  # librosa and torch use (channels, samples)
        frames = frames.T
    for offset in range(0, max(1, len(frames)), MAX_BLOCK_VALUES):
        block = convert_pcm_to_float(frames[offset : offset + MAX_BLOCK_VALUES])
        mono_samples = convert_to_mono(
            block,
            sample_rate,
            channel,
            allow_mono_fallback=True,
            channel_comparison=report.channels,
        )
        yield mono_samples, sample_rate
