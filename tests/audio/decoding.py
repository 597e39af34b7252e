"""Helpers that write and decode the files of the decoder tests."""

from typing import NamedTuple

import av
import numpy as np
import soxr

from slidcli.audio.decode import decode_audio
from slidcli.audio.decode_events import DecodeLosses

MAX_ENCODER_PADDING_SECONDS = 0.2


class DecodedAudio(NamedTuple):
    samples: np.ndarray
    seconds: float
    losses: DecodeLosses


def write_file(directory, content, file_name="clip.bin"):
    """Write the bytes `content` to `directory`, and return the path as a string."""
    path = directory / file_name
    path.write_bytes(content)
    return str(path)


def decode_file(path, *span, **options):
    """Decode `path`, or its `span` of start and end seconds, and concatenate the blocks."""
    losses = DecodeLosses()
    blocks = list(decode_audio(str(path), *span, losses=losses, **options))
    seconds = sum(len(samples) / sample_rate for samples, sample_rate in blocks)
    return DecodedAudio(np.concatenate([samples for samples, _ in blocks]), seconds, losses)


def decode_bytes(directory, content):
    """Write `content` to a new file in `directory`, and decode it."""
    file_count = len(list(directory.iterdir()))
    return decode_file(write_file(directory, content, f"{file_count}.bin"))


def encode_at_48_khz(path, samples, codec):
    """Upsample the 8 kHz `samples`, and encode them at the default bit rate of `codec`."""
    upsampled = soxr.resample(samples, 8000, 48_000).astype(np.float32)
    frame = av.AudioFrame.from_ndarray(upsampled[None], format="flt", layout="mono")
    frame.sample_rate = 48_000
    frame.pts = 0
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=48_000, layout="mono")
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path
