"""Framing, resampling, level normalisation, trimming and filtering of mono audio."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import soxr

from slidcli.errors import UnusableClipError

AudioBlock = tuple[np.ndarray, int]  # mono samples and their sample rate

FRAME_SECONDS = 0.025
HOP_SECONDS = 0.010
MIN_CLIP_SECONDS = 0.1
SILENCE_RMS = 1e-4
TARGET_RMS = 0.05
AMPLITUDE_EPSILON = 1e-12
TRIM_THRESHOLD_DB = 40
PRE_EMPHASIS_COEFFICIENT = 0.97
TELEPHONE_BAND_HZ = (300, 3400)
TELEPHONE_TRANSITION_HZ = 100


def compute_frame_sizes(sample_rate: int) -> tuple[int, int]:
    """Return the number of samples in a 25 ms frame and in a 10 ms hop."""
    return round(FRAME_SECONDS * sample_rate), round(HOP_SECONDS * sample_rate)


def split_into_frames(samples: np.ndarray, frame_size: int, hop_size: int) -> np.ndarray:
    """Return a view of `samples` with shape (frames, `frame_size`), neither centred nor padded."""
    samples = np.ascontiguousarray(samples)
    frame_count = max(0, 1 + (len(samples) - frame_size) // hop_size)
    strides = (hop_size * samples.itemsize, samples.itemsize)
    # The argument validation in sliding_window_view takes as long as the FFT of a short clip.
    return np.ndarray((frame_count, frame_size), samples.dtype, samples, 0, strides)


def resample_audio(samples: np.ndarray, sample_rate: int, target_sample_rate: int) -> np.ndarray:
    """Resample `samples` from `sample_rate` to `target_sample_rate`.

    This is librosa's `soxr_hq`, called directly because importing librosa costs each worker 1 s.
    """
    if sample_rate == target_sample_rate:
        return samples
    return soxr.resample(samples, sample_rate, target_sample_rate, "HQ")


def resample_blocks(blocks: Iterable[AudioBlock], target_sample_rate: int) -> Iterator[np.ndarray]:
    """Resample `blocks` to `target_sample_rate`, with a new resampler at each change of rate."""
    for sample_rate, block_group in groupby(blocks, key=lambda block: block[1]):
        if sample_rate == target_sample_rate:
            yield from (samples for samples, _ in block_group)
            continue
        resampler = soxr.ResampleStream(
            sample_rate, target_sample_rate, 1, dtype="float64", quality="HQ"
        )
        for samples, _ in block_group:
            yield resampler.resample_chunk(samples)
        yield resampler.resample_chunk(np.zeros(0), last=True)


def compute_rms(samples: np.ndarray) -> float:
    return float(np.sqrt(samples @ samples / len(samples)))


def convert_power_to_db(power: np.ndarray) -> np.ndarray:
    return 10 * np.log10(power)


def convert_db_to_amplitude(gain_db: float) -> float:
    return 10 ** (gain_db / 20)


def remove_dc_offset(
    samples: np.ndarray, sample_rate: int, min_seconds: float = MIN_CLIP_SECONDS
) -> np.ndarray:
    """Return `samples` minus their mean.

    Raises:
        UnusableClipError: The audio is shorter than `min_seconds`, or its RMS is not finite or is
            below `SILENCE_RMS`.
    """
    if len(samples) < max(1, round(min_seconds * sample_rate)):
        reason = f"too short: {len(samples) / sample_rate:.3g} s (minimum: {min_seconds:g} s)"
        raise UnusableClipError(reason, "too_short")
    samples = samples - samples.mean()
    rms = compute_rms(samples)
    if not np.isfinite(rms):
        raise UnusableClipError(
            "the RMS level overflows: samples are far outside the range -1 to 1"
        )
    if rms < SILENCE_RMS:
        raise UnusableClipError(f"silent: the RMS level is below {SILENCE_RMS:g}", "silent")
    return samples


def find_trim_bounds(samples: np.ndarray, sample_rate: int) -> slice:
    """Return the slice of `samples` that `librosa.effects.trim` keeps.

    The slice covers all of `samples` if less than `MIN_CLIP_SECONDS` would remain.
    """
    frame_size, hop_size = compute_frame_sizes(sample_rate)
    padding = np.zeros(frame_size // 2)
    frames = split_into_frames(np.concatenate([padding, samples, padding]), frame_size, hop_size)
    power = np.vecdot(frames, frames)
    active_indices = np.flatnonzero(power >= power.max() * 10 ** (-TRIM_THRESHOLD_DB / 10))
    start = int(active_indices[0]) * hop_size
    end = min(len(samples), (int(active_indices[-1]) + 1) * hop_size)
    if end - start < MIN_CLIP_SECONDS * sample_rate:
        return slice(0, len(samples))
    return slice(start, end)


def normalise_rms(samples: np.ndarray) -> np.ndarray:
    """Scale `samples` to `TARGET_RMS`."""
    return samples * (TARGET_RMS / max(compute_rms(samples), AMPLITUDE_EPSILON))


def apply_pre_emphasis(samples: np.ndarray) -> np.ndarray:
    """Apply the first-order high-pass filter y[n] = x[n] - 0.97 x[n - 1] to `samples`."""
    emphasised = np.empty_like(samples)
    emphasised[:1] = 0
    np.multiply(samples[:-1], -PRE_EMPHASIS_COEFFICIENT, out=emphasised[1:])
    emphasised += samples
    return emphasised


def apply_telephone_filter(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Band-pass `samples` to `TELEPHONE_BAND_HZ`, with zero gain in the stopband.

    A filter with finite attenuation would leak information about the source's bandwidth.
    """
    fft_size = 1 << (len(samples) + sample_rate // 10).bit_length()
    gain = _compute_telephone_gain(fft_size, sample_rate)
    return np.fft.irfft(np.fft.rfft(samples, fft_size) * gain, fft_size)[: len(samples)]


def _compute_telephone_gain(fft_size: int, sample_rate: int) -> np.ndarray:
    """Return the gain of each real FFT bin, with raised-cosine transitions inside the band."""
    low_hz, high_hz = TELEPHONE_BAND_HZ
    frequencies_hz = np.fft.rfftfreq(fft_size, 1 / sample_rate)
    edge_distances_hz = np.minimum(frequencies_hz - low_hz, high_hz - frequencies_hz)
    return np.sin(np.pi / 2 * np.clip(edge_distances_hz / TELEPHONE_TRANSITION_HZ, 0, 1)) ** 2
