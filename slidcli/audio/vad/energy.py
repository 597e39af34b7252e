"""Silence removal, segmentation, and rejection of pure tones and stationary noise.

Stored models depend on the values of these constants; see `slidcli.audio.vad`.
"""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from slidcli.audio.bandwidth import NARROWBAND_SAMPLE_RATE, get_blackman_window
from slidcli.audio.preprocessing import (
    SILENCE_RMS,
    apply_pre_emphasis,
    convert_db_to_amplitude,
    convert_power_to_db,
    resample_audio,
    split_into_frames,
)
from slidcli.audio.vad.detector import find_speech_spans

# Frame decisions
VAD_FRAME_SECONDS = 0.03
WEBRTC_AGGRESSIVENESS_MODE = 2  # from 0 to 3
WEBRTC_PEAK_FULL_SCALE_FRACTION = 0.25  # the RMS to which the loudest speech is scaled
MIN_FRAME_RMS_QUANTILE = 0.05
MIN_FRAME_RMS_RATIO = 1.5  # relative to that quantile
MIN_SPEECH_SECONDS = 0.5
SPEECH_MARGIN_SECONDS = 0.15
SPEECH_MARGIN_FRAMES = round(SPEECH_MARGIN_SECONDS / VAD_FRAME_SECONDS)

# Silence removal
DIGITAL_SILENCE_RMS = 1e-3 * SILENCE_RMS
NOISE_FLOOR_QUANTILE = 0.1
MIN_ACTIVE_RMS_RATIO = 4  # relative to the noise floor
PEAK_TO_MEDIAN_RMS_RATIO = 4
MAX_DROP_FROM_MEDIAN_DB = 25
MIN_RETAINED_TO_REMOVED_RATIO = 3  # of active frames

# Segmentation
MAX_SILENCE_SECONDS = 1.0  # a longer silence ends a segment
MIN_INPUT_FRAMES = 2
PEAK_RMS_QUANTILE = 0.99
BOUNDARY_SEARCH_FRACTION = 0.15  # of the segment duration, on each side of a boundary
MIN_SEGMENT_SPEECH_FRACTION = 0.25  # applies where it is less than `MIN_SPEECH_SECONDS`
MIN_BATCH_SECONDS = 60
MIN_BATCH_SEGMENTS = 4
MIN_BUFFERED_BATCHES = 2  # so that the last batch is never short

# Rejection of tones and stationary noise
MIN_STATIONARITY_TEST_SECONDS = 0.3  # a single phone can be stationary
SPECTRUM_FRAME_SECONDS = 0.032  # bins of 31.25 Hz
SPECTRUM_HOPS_PER_FRAME = 2
SCREENING_FRAME_COUNT = 16
SCREENING_THRESHOLD_FACTOR = 2.5
MIN_FRAME_ENERGY_RATIO = 1e-4  # relative to the loudest frame
POWER_EPSILON = 1e-30
TONE_PEAK_BIN_COUNT = 10  # the main lobes of two tones
TONE_RESIDUAL_QUANTILES = (0.5, 0.75)
MAX_TONE_RESIDUAL_FRACTIONS = np.array([0.02, 0.05])  # of a frame's energy, at those quantiles
NOISE_BAND_BINS = slice(3, 123)  # 100 to 3800 Hz
NOISE_SUBBAND_COUNT = 4
NOISE_LEVEL_QUANTILES = (0.2, 0.97)
MAX_NOISE_HALF_RANGE_DB = 2.5  # half the difference between those quantiles

_INT16_LIMITS = np.iinfo(np.int16)


def find_non_speech_reason(samples: np.ndarray, sample_rate: int) -> str | None:
    """Return a rejection reason if `samples` is a pure tone or stationary noise, else None."""
    if len(samples) < MIN_STATIONARITY_TEST_SECONDS * sample_rate:
        return None
    frame_size = round(SPECTRUM_FRAME_SECONDS * sample_rate)
    hop_size = frame_size // SPECTRUM_HOPS_PER_FRAME
    frames = split_into_frames(apply_pre_emphasis(samples), frame_size, hop_size)
    # Nearly all speech passes on a subsample of its frames, even with wider thresholds.
    screening_frames = frames[:: max(1, len(frames) // SCREENING_FRAME_COUNT)]
    if not _classify_stationary_signal(screening_frames, SCREENING_THRESHOLD_FACTOR):
        return None
    return _classify_stationary_signal(frames)


def _classify_stationary_signal(frames: np.ndarray, threshold_factor: float = 1) -> str | None:
    """Return the rejection reason for `frames`, with thresholds scaled by `threshold_factor`."""
    power = np.abs(np.fft.rfft(frames * get_blackman_window(frames.shape[1]))) ** 2
    frame_energy = power.sum(axis=1)
    power = power[frame_energy >= frame_energy.max() * MIN_FRAME_ENERGY_RATIO]

    peak_energy = np.sort(power, axis=1)[:, -TONE_PEAK_BIN_COUNT:].sum(axis=1)
    peak_fractions = peak_energy / (power.sum(axis=1) + POWER_EPSILON)
    residual_fractions = np.quantile(1 - peak_fractions, TONE_RESIDUAL_QUANTILES)
    if (residual_fractions < threshold_factor * MAX_TONE_RESIDUAL_FRACTIONS).all():
        return "a tone, not speech"

    subband_power = power[:, NOISE_BAND_BINS].reshape(len(power), NOISE_SUBBAND_COUNT, -1)
    subband_levels_db = convert_power_to_db(subband_power.sum(axis=-1) + POWER_EPSILON)
    low_db, high_db = np.quantile(subband_levels_db, NOISE_LEVEL_QUANTILES, axis=0)
    half_ranges_db = (high_db - low_db) / 2
    if half_ranges_db.max() < threshold_factor * MAX_NOISE_HALF_RANGE_DB:
        return "stationary noise, not speech"
    return None


def remove_silence(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the speech in `samples`, with `SPEECH_MARGIN_SECONDS` around each region.

    `samples` is returned unchanged if it has less than `MIN_SPEECH_SECONDS` of speech, or if too
    many frames above the noise floor would be removed.
    """
    if len(samples) < MIN_SPEECH_SECONDS * sample_rate:
        return samples
    frames, frame_rms = _compute_narrowband_frames(samples, sample_rate)
    # Digital silence would make the noise floor zero.
    nonzero_rms = frame_rms[frame_rms > DIGITAL_SILENCE_RMS]
    noise_floor = np.quantile(nonzero_rms if len(nonzero_rms) else frame_rms, NOISE_FLOOR_QUANTILE)
    is_active = frame_rms > MIN_ACTIVE_RMS_RATIO * noise_floor
    if not is_active.any():
        return samples

    median_rms = np.median(frame_rms[is_active])  # robust to a beep or a jingle
    is_speech = _run_webrtc_vad(frames, frame_rms, PEAK_TO_MEDIAN_RMS_RATIO * median_rms)
    # The WebRTC VAD has a long hangover, and classifies noise next to digital silence as speech.
    is_speech &= frame_rms > median_rms * convert_db_to_amplitude(-MAX_DROP_FROM_MEDIAN_DB)
    if is_speech.sum() * VAD_FRAME_SECONDS < MIN_SPEECH_SECONDS:
        return samples

    is_retained = np.convolve(is_speech, np.ones(2 * SPEECH_MARGIN_FRAMES + 1), "same") > 0
    removed_count = (is_active & ~is_retained).sum()
    retained_count = (is_active & is_retained).sum()
    # Many removed active frames may be a quiet speaker next to a loud one.
    if removed_count > retained_count / MIN_RETAINED_TO_REMOVED_RATIO:
        return samples
    frame_indices = np.arange(len(samples)) // round(VAD_FRAME_SECONDS * sample_rate)
    return samples[is_retained.take(frame_indices, mode="clip")]


def segment_speech(
    blocks: Iterable[np.ndarray],
    sample_rate: int,
    segment_seconds: float,
    speech_only: bool = False,
) -> Iterator[tuple[int, np.ndarray]]:
    """Cut a recording into speech segments, in bounded memory.

    Args:
        blocks: Consecutive blocks of mono samples.
        sample_rate: The sample rate of `blocks` in Hz.
        segment_seconds: The target duration of a segment.
        speech_only: Also apply the neural VAD. Without it, music and environmental noise can be
            classified as speech.

    Yields:
        The index of each segment's first sample in the recording, and its samples.
    """

    def find_batch_spans(samples: np.ndarray) -> list[tuple[int, int]]:
        regions = find_speech_spans(samples, sample_rate) if speech_only else [(0, len(samples))]
        batch_spans = []
        for region_start, region_end in regions:
            region_samples = samples[region_start:region_end]
            for start, end in _find_segment_spans(region_samples, sample_rate, segment_seconds):
                batch_spans.append((region_start + start, region_start + end))
        return batch_spans

    batch_size = round(max(MIN_BATCH_SECONDS, MIN_BATCH_SEGMENTS * segment_seconds) * sample_rate)
    buffer = np.zeros(0)
    buffer_offset = 0
    for block in blocks:
        buffer = np.concatenate([buffer, block])
        while len(buffer) >= MIN_BUFFERED_BATCHES * batch_size:
            spans = find_batch_spans(buffer[:batch_size])
            # A segment near the end of the batch may continue past it, so the next batch starts
            # with that segment.
            next_batch_start = batch_size - round(MAX_SILENCE_SECONDS * sample_rate)
            if spans and spans[-1][1] > next_batch_start:
                next_batch_start = spans.pop()[0]
            for start, end in spans:
                yield buffer_offset + start, buffer[start:end]
            buffer = buffer[next_batch_start:]
            buffer_offset += next_batch_start
    for start, end in find_batch_spans(buffer):
        yield buffer_offset + start, buffer[start:end]


def _find_segment_spans(
    samples: np.ndarray, sample_rate: int, segment_seconds: float
) -> list[tuple[int, int]]:
    """Return the (start, end) sample indices of speech segments of about `segment_seconds`."""
    if len(samples) < MIN_INPUT_FRAMES * VAD_FRAME_SECONDS * sample_rate:
        return []
    frames, frame_rms = _compute_narrowband_frames(samples, sample_rate)
    is_speech = _run_webrtc_vad(frames, frame_rms, np.quantile(frame_rms, PEAK_RMS_QUANTILE))
    speech_indices = np.flatnonzero(is_speech)
    if not len(speech_indices):
        return []

    min_speech_seconds = min(MIN_SPEECH_SECONDS, segment_seconds * MIN_SEGMENT_SPEECH_FRACTION)
    is_long_silence = np.diff(speech_indices) > MAX_SILENCE_SECONDS / VAD_FRAME_SECONDS
    spans = []
    for region_indices in np.split(speech_indices, np.flatnonzero(is_long_silence) + 1):
        region_start = max(0, region_indices[0] - SPEECH_MARGIN_FRAMES)
        region_end = min(len(is_speech), region_indices[-1] + 1 + SPEECH_MARGIN_FRAMES)
        boundaries = _choose_boundaries(frame_rms, region_start, region_end, segment_seconds)
        for start_frame, end_frame in pairwise(boundaries):
            if is_speech[start_frame:end_frame].sum() * VAD_FRAME_SECONDS < min_speech_seconds:
                continue
            start = round(start_frame * VAD_FRAME_SECONDS * sample_rate)
            end = round(end_frame * VAD_FRAME_SECONDS * sample_rate)
            if not find_non_speech_reason(samples[start:end], sample_rate):
                spans.append((start, end))
    return spans


def _choose_boundaries(
    frame_rms: np.ndarray, start_frame: int, end_frame: int, segment_seconds: float
) -> np.ndarray:
    """Return the frame indices that divide a region into segments of about `segment_seconds`.

    Each inner boundary moves to the quietest frame nearby, so that it does not split a word.
    """
    segment_count = max(1, round((end_frame - start_frame) * VAD_FRAME_SECONDS / segment_seconds))
    radius_frames = int(BOUNDARY_SEARCH_FRACTION * segment_seconds / VAD_FRAME_SECONDS)
    boundaries = np.linspace(start_frame, end_frame, segment_count + 1).astype(int)
    for index in range(1, segment_count):
        search_start = boundaries[index] - radius_frames
        search_end = boundaries[index] + radius_frames + 1
        boundaries[index] = search_start + frame_rms[search_start:search_end].argmin()
    return boundaries


def _compute_narrowband_frames(
    samples: np.ndarray, sample_rate: int
) -> tuple[np.ndarray, np.ndarray]:
    """Resample to 8 kHz, and return the non-overlapping frames and the RMS of each."""
    narrowband = resample_audio(samples, sample_rate, NARROWBAND_SAMPLE_RATE)
    frame_size = round(VAD_FRAME_SECONDS * NARROWBAND_SAMPLE_RATE)
    frames = split_into_frames(narrowband - narrowband.mean(), frame_size, frame_size)
    return frames, frames.std(axis=1)


def _run_webrtc_vad(frames: np.ndarray, frame_rms: np.ndarray, peak_rms: float) -> np.ndarray:
    """Return whether each 8 kHz frame is speech. `peak_rms` is the RMS of the loudest speech."""
    import webrtcvad

    # The WebRTC VAD expects telephone levels, and classifies amplified room noise as speech.
    gain = WEBRTC_PEAK_FULL_SCALE_FRACTION * _INT16_LIMITS.max / max(peak_rms, SILENCE_RMS)
    pcm_frames = np.clip(frames * gain, _INT16_LIMITS.min, _INT16_LIMITS.max).astype("<i2")
    vad = webrtcvad.Vad(WEBRTC_AGGRESSIVENESS_MODE)
    decisions = [vad.is_speech(frame.tobytes(), NARROWBAND_SAMPLE_RATE) for frame in pcm_frames]
    min_rms = max(MIN_FRAME_RMS_RATIO * np.quantile(frame_rms, MIN_FRAME_RMS_QUANTILE), SILENCE_RMS)
    return np.array(decisions) & (frame_rms > min_rms)
