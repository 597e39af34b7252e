"""Speech activity estimated from the signal level alone.

Stored models depend on the values of these constants; see `slidcli.audio.vad`.
"""

from typing import NamedTuple

import numpy as np

from slidcli.audio.preprocessing import compute_rms, convert_power_to_db, split_into_frames

FRAME_SECONDS = 0.03
POWER_EPSILON = 1e-20
NOISE_FLOOR_PERCENTILE = 10
PEAK_LEVEL_PERCENTILE = 95
# A speech frame meets both of these limits.
MAX_DROP_FROM_PEAK_DB = 30
MIN_DYNAMIC_RANGE_FRACTION = 0.25  # measured upwards from the noise floor

MAX_PAUSE_RMS_RATIO = 0.1  # relative to the RMS of the enclosing speech region


class SpeechActivity(NamedTuple):
    """The duration of speech in a segment, and the frame levels from which it is estimated."""

    speech_seconds: float
    noise_floor_db: float
    peak_level_db: float


def measure_speech_activity(samples: np.ndarray, sample_rate: int) -> SpeechActivity | None:
    """Estimate the speech activity in mono `samples`. Return None if `samples` is empty."""
    frame_size = max(1, min(round(FRAME_SECONDS * sample_rate), len(samples)))
    sorted_power = np.sort(split_into_frames(samples, frame_size, frame_size).var(axis=1))
    if not len(sorted_power):
        return None
    sorted_levels_db = convert_power_to_db(sorted_power + POWER_EPSILON)
    noise_floor_db = _get_percentile(sorted_levels_db, NOISE_FLOOR_PERCENTILE)
    peak_level_db = _get_percentile(sorted_levels_db, PEAK_LEVEL_PERCENTILE)
    threshold_db = max(
        peak_level_db - MAX_DROP_FROM_PEAK_DB,
        noise_floor_db + (peak_level_db - noise_floor_db) * MIN_DYNAMIC_RANGE_FRACTION,
    )
    speech_seconds = FRAME_SECONDS * np.count_nonzero(sorted_levels_db > threshold_db)
    return SpeechActivity(speech_seconds, noise_floor_db, peak_level_db)


def compute_pause_threshold_rms(region_samples: np.ndarray) -> float:
    """Return the RMS at or below which a segment of `region_samples` is a pause."""
    return compute_rms(region_samples) * MAX_PAUSE_RMS_RATIO


def _get_percentile(sorted_values: np.ndarray, percentile: int) -> float:
    """Return the element of `sorted_values` at `percentile`, without interpolation."""
    return sorted_values[len(sorted_values) * percentile // 100]
