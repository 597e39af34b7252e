"""Level and harmonic features that distinguish clean speech from music, without a model.

All input is mono at 16 kHz. Stored models depend on the values of these constants; see
`slidcli.audio.vad`.
"""

from functools import cache

import numpy as np

from slidcli.audio.bandwidth import WIDEBAND_SAMPLE_RATE
from slidcli.audio.preprocessing import convert_power_to_db, split_into_frames

FRAME_SAMPLES = 768  # 48 ms, and bins of 20.8 Hz
HOP_SAMPLES = 320  # 20 ms
BAND_BINS = slice(4, 144)  # 80 to 3000 Hz
LEVEL_BINS = slice(10, None)  # within that band: from 290 Hz
HARMONIC_BIN_COUNT = 92  # within that band: up to 2000 Hz
ENVELOPE_RADIUS_BINS = 5
SPECTRAL_FLOOR_POWER_RATIO = 1e-4  # relative to the strongest bin of the frame
POWER_EPSILON = 1e-12
NORM_EPSILON = 1e-9

VOICING_LAG_FRAMES = 2  # 40 ms
SUSTAIN_LAG_FRAMES = 10  # 200 ms
LOUD_FRAME_RANGE_DB = 15  # harmonic similarity is averaged over frames this close to the peak
MIN_VOICING_COSINE_SIMILARITY = 0.15

DYNAMIC_RANGE_QUANTILES = (0.1, 0.9)
MAX_DYNAMIC_RANGE_DB = 40
SUSTAIN_PENALTY_DB = 20  # at a cosine similarity of 1

CLARITY_WINDOW_FRAMES = 60
CLARITY_HOP_FRAMES = 30

REFERENCE_LEVEL_QUANTILE = 0.9
ACTIVE_FRAME_RANGE_DB = 20  # below the reference level
MIN_ACTIVE_FRAME_FRACTION = 0.4  # a window with less is mostly a pause, and is not tested
MIN_CLEAN_SPEECH_MODULATION_DB = 13
HOPS_PER_WINDOW = 4


class FrameFeatures:
    """The level of each frame, and the similarity of its harmonics to those of later frames.

    Args:
        samples: Mono audio at 16 kHz.

    Attributes:
        levels_db: The level of each frame, shape (frames,).
    """

    def __init__(self, samples: np.ndarray) -> None:
        hann_window = np.hanning(FRAME_SAMPLES).astype(np.float32)
        frames = split_into_frames(samples, FRAME_SAMPLES, HOP_SAMPLES) * hann_window
        power = np.abs(np.fft.rfft(frames)[:, BAND_BINS]) ** 2 + POWER_EPSILON
        self.levels_db = convert_power_to_db(power[:, LEVEL_BINS].sum(axis=1))

        log_power = np.log(power + SPECTRAL_FLOOR_POWER_RATIO * power.max(axis=1, keepdims=True))
        harmonics = log_power[:, :HARMONIC_BIN_COUNT] @ _build_harmonic_filter()
        harmonics /= np.linalg.norm(harmonics, axis=1, keepdims=True) + NORM_EPSILON
        self._voicing_similarity = _compute_lagged_similarity(harmonics, VOICING_LAG_FRAMES)
        self._sustain_similarity = _compute_lagged_similarity(harmonics, SUSTAIN_LAG_FRAMES)

    def compute_modulation_db(self, frame_range: slice) -> float:
        """Return the dynamic range of `frame_range` in dB, minus a penalty for sustained notes."""
        low_db, high_db = np.quantile(self.levels_db[frame_range], DYNAMIC_RANGE_QUANTILES)
        similarity = self._average_loud_frames(self._sustain_similarity, frame_range)
        return min(high_db - low_db, MAX_DYNAMIC_RANGE_DB) - SUSTAIN_PENALTY_DB * similarity

    def compute_clarity_db(self) -> float:
        """Return the highest modulation of any window of `CLARITY_WINDOW_FRAMES`, in dB."""
        starts = range(0, len(self.levels_db) - CLARITY_HOP_FRAMES, CLARITY_HOP_FRAMES)
        frame_ranges = [slice(start, start + CLARITY_WINDOW_FRAMES) for start in starts]
        return max(map(self.compute_modulation_db, frame_ranges), default=0)

    def is_voiced(self, frame_range: slice) -> bool:
        """Return whether the harmonics in `frame_range` persist for `VOICING_LAG_FRAMES`."""
        similarity = self._average_loud_frames(self._voicing_similarity, frame_range)
        return similarity > MIN_VOICING_COSINE_SIMILARITY

    def _average_loud_frames(self, frame_values: np.ndarray, frame_range: slice) -> float:
        levels_db = self.levels_db[frame_range]
        is_loud = levels_db > levels_db.max() - LOUD_FRAME_RANGE_DB
        return float(frame_values[frame_range][is_loud].mean())


def is_clean_speech(samples: np.ndarray, window_seconds: float) -> bool:
    """Return whether every window of `window_seconds` in `samples` is clearly speech.

    A window must have syllabic level modulation, and harmonics that are not sustained. About 90%
    of clean recordings pass, and a few percent of short music excerpts.
    """
    features = FrameFeatures(samples)
    window_frames = round(window_seconds * WIDEBAND_SAMPLE_RATE / HOP_SAMPLES)
    hop_frames = window_frames // HOPS_PER_WINDOW
    overlap_frames = window_frames - hop_frames
    reference_level_db = np.quantile(features.levels_db, REFERENCE_LEVEL_QUANTILE)
    is_active = features.levels_db > reference_level_db - ACTIVE_FRAME_RANGE_DB

    window_decisions = []
    for start in range(0, max(1, len(is_active) - overlap_frames), hop_frames):
        frame_range = slice(start, start + window_frames)
        if not is_active[frame_range].any():
            return False
        if is_active[frame_range].mean() >= MIN_ACTIVE_FRAME_FRACTION:
            modulation_db = features.compute_modulation_db(frame_range)
            is_modulated = modulation_db > MIN_CLEAN_SPEECH_MODULATION_DB
            window_decisions.append(is_modulated and features.is_voiced(frame_range))
    return bool(window_decisions) and all(window_decisions)


def _compute_lagged_similarity(unit_vectors: np.ndarray, lag_frames: int) -> np.ndarray:
    """Return the cosine similarity of each row to the row `lag_frames` later, circularly."""
    return np.vecdot(unit_vectors, np.roll(unit_vectors, -lag_frames, axis=0))


@cache
def _build_harmonic_filter() -> np.ndarray:
    """Build the matrix that subtracts the local mean from a log spectrum, leaving harmonics."""
    bin_indices = np.arange(HARMONIC_BIN_COUNT)
    is_neighbour = np.abs(np.subtract.outer(bin_indices, bin_indices)) <= ENVELOPE_RADIUS_BINS
    local_mean = is_neighbour / is_neighbour.sum(axis=0)
    return (np.eye(HARMONIC_BIN_COUNT) - local_mean).astype(np.float32)
