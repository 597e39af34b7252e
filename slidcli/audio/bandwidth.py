"""Bandwidth estimation from the spectrum, since a file header does not reveal upsampled audio."""

from functools import cache

import numpy as np

from slidcli.audio.preprocessing import convert_power_to_db, split_into_frames

WIDEBAND_SAMPLE_RATE = 16_000
NARROWBAND_SAMPLE_RATE = 8_000
ROLLOFF_FREQUENCIES_KHZ = (1, 2, 3, 4, 5, 6)
TELEPHONE_ROLLOFF_INDEX = ROLLOFF_FREQUENCIES_KHZ.index(4)

# Across 4 kHz, wideband speech rolls off by about 10 dB, and by up to 40 dB after a lossy codec.
NARROWBAND_CLIP_ROLLOFF_DB = 44
# No wideband source has this roll-off in the majority of its clips.
NARROWBAND_SOURCE_ROLLOFF_DB = 25

_FRAME_SECONDS = 0.016  # bins of 62.5 Hz
_BINS_PER_BAND = 4
_BANDS_PER_KHZ = 4
_BAND_COUNT = 32  # up to 8 kHz
_TRANSITION_BAND_COUNT = 2  # ignored on each side of a roll-off frequency
_STOPBAND_BAND_COUNT = 8
_MAX_FRAME_COUNT = 128
_MIN_SECONDS = 0.4  # a single phone has steep spectral slopes at any bandwidth

_THRESHOLD_QUANTILE = 0.99
_THRESHOLD_MARGIN_DB = 3
_NARROWBAND_THRESHOLD_COUNT = 2

get_blackman_window = cache(np.blackman)


def measure_rolloffs_db(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the drop in dB of the average spectrum across each of `ROLLOFF_FREQUENCIES_KHZ`.

    All values are 0 if `samples` is shorter than 0.4 s.
    """
    if len(samples) < _MIN_SECONDS * sample_rate:
        return np.zeros(len(ROLLOFF_FREQUENCIES_KHZ))
    levels_db = _compute_band_levels_db(samples, sample_rate)
    rolloffs_db = []
    for frequency_khz in ROLLOFF_FREQUENCIES_KHZ:
        band_index = frequency_khz * _BANDS_PER_KHZ
        passband_start = band_index // 2
        passband_end = max(band_index - _TRANSITION_BAND_COUNT, passband_start + 1)
        passband_db = sorted(levels_db[passband_start:passband_end])
        band_count = len(passband_db)
        median_db = (passband_db[band_count // 2] + passband_db[(band_count - 1) // 2]) / 2
        stopband_start = band_index + _TRANSITION_BAND_COUNT
        stopband_db = levels_db[stopband_start : stopband_start + _STOPBAND_BAND_COUNT]
        rolloffs_db.append(median_db - max(stopband_db))
    return np.array(rolloffs_db)


def _compute_band_levels_db(samples: np.ndarray, sample_rate: int) -> list[float]:
    """Return the level of each 250 Hz band of `samples`, up to 8 kHz."""
    frame_size = round(_FRAME_SECONDS * sample_rate)
    hop_size = max(frame_size, len(samples) // _MAX_FRAME_COUNT)
    frames = split_into_frames(samples, frame_size, hop_size)
    spectra = np.fft.rfft(frames * get_blackman_window(frame_size))
    # Each bin has a real and an imaginary component.
    component_count = 2 * _BINS_PER_BAND * _BAND_COUNT
    components = spectra.view(np.float64)[:, :component_count]
    component_power = np.zeros(component_count)
    component_power[: components.shape[1]] = np.einsum("ij,ij->j", components, components)
    band_power = component_power.reshape(_BAND_COUNT, -1).sum(axis=1)
    return convert_power_to_db(band_power + 1e-12 * band_power.max() + 1e-30).tolist()


def compute_rolloff_thresholds(training_rolloffs_db: np.ndarray, sample_rate: int) -> list[float]:
    """Return the roll-offs in dB above which audio has less bandwidth than the training clips.

    Args:
        training_rolloffs_db: The roll-offs of the training clips, shape (clips, frequencies).
        sample_rate: The model's sample rate. A narrowband model accepts any telephone audio, so it
            has thresholds only for the two lowest frequencies.
    """
    quantiles_db = np.quantile(training_rolloffs_db, _THRESHOLD_QUANTILE, axis=0)
    thresholds_db = np.maximum(quantiles_db + _THRESHOLD_MARGIN_DB, NARROWBAND_SOURCE_ROLLOFF_DB)
    is_wideband = sample_rate >= WIDEBAND_SAMPLE_RATE
    threshold_count = len(ROLLOFF_FREQUENCIES_KHZ) if is_wideband else _NARROWBAND_THRESHOLD_COUNT
    return thresholds_db[:threshold_count].tolist()
