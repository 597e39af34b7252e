"""Quality measures of a segment, which calibration and the rejection rules use."""

import numpy as np

from slidcli.audio.bandwidth import ROLLOFF_FREQUENCIES_KHZ, TELEPHONE_ROLLOFF_INDEX
from slidcli.audio.front_end import Segment
from slidcli.audio.vad.activity import measure_speech_activity

# Each is near 0 for a long, clean, wideband clip, and at most 1.
QUALITY_MEASURES = ("shortness", "noisiness", "narrowness")
QUALITY_DTYPE = np.dtype(
    [
        ("seconds", "f8"),  # excluding the audio that the front end removed
        ("native_rate", "i8"),
        ("band_edges", "f4", len(ROLLOFF_FREQUENCIES_KHZ)),  # `Segment.rolloffs_db`
        ("is_speech", "?"),
        ("flaws", "f4", len(QUALITY_MEASURES)),
    ]
)

# Stored models depend on these values.
_MIN_SPEECH_SECONDS = 0.5  # the duration at which shortness is 1
_CLEAN_DYNAMIC_RANGE_DB = 40  # the dynamic range at which noisiness is 0
_NOISINESS_SCALE_DB = 35
_WIDEBAND_ROLLOFF_DB = 15  # the roll-off across 4 kHz at which narrowness is 0
_NARROWNESS_SCALE_DB = 30


def measure_quality(segment: Segment, sample_rate: int) -> np.ndarray:
    """Return the `QUALITY_DTYPE` record of `segment`, whose samples are at `sample_rate`."""
    record = (
        len(segment.samples) / sample_rate,
        segment.native_sample_rate,
        segment.rolloffs_db,
        not segment.get_non_speech_reason(sample_rate),
        _compute_quality_measures(segment, sample_rate),
    )
    return np.array(record, QUALITY_DTYPE)


def _compute_quality_measures(segment: Segment, sample_rate: int) -> np.ndarray:
    """Return a value from 0 to 1 for each of `QUALITY_MEASURES`."""
    activity = measure_speech_activity(segment.samples, sample_rate)
    if activity is None:
        return np.ones(len(QUALITY_MEASURES))
    # Proportional to the standard error of a mean over the speech frames.
    shortness = np.sqrt(_MIN_SPEECH_SECONDS / max(activity.speech_seconds, _MIN_SPEECH_SECONDS))
    excess_noise_db = _CLEAN_DYNAMIC_RANGE_DB - activity.peak_level_db + activity.noise_floor_db
    noisiness = excess_noise_db / _NOISINESS_SCALE_DB
    excess_rolloff_db = segment.rolloffs_db[TELEPHONE_ROLLOFF_INDEX] - _WIDEBAND_ROLLOFF_DB
    narrowness = excess_rolloff_db / _NARROWNESS_SCALE_DB
    return np.clip([shortness, noisiness, narrowness], 0, 1)
