"""Detection of machine-generated tones, such as ringback, busy signals and beeps.

The VAD model classifies cadenced tones as speech. Their frequencies and levels are constant,
whereas the harmonics of speech drift.

Stored models depend on the values of these constants; see `slidcli.audio.vad`.
"""

import numpy as np

from slidcli.audio.preprocessing import SILENCE_RMS, split_into_frames

FRAME_SAMPLES = 2048  # at 16 kHz: 128 ms, and bins of 7.8 Hz
HOP_SAMPLES = 512
BAND_BINS = slice(12, 487)  # 90 to 3800 Hz, which excludes mains hum
MIN_TONE_BIN = 27  # within that band: 300 Hz, above the fundamental of most speakers
PEAK_BIN_COUNT = 9  # the main lobes of up to three tones
MIN_PEAK_ENERGY_FRACTION = 0.85
LAG_FRAMES = 2
MAX_SPECTRAL_CHANGE_FRACTION = 0.2  # of a frame's energy, over `LAG_FRAMES`
MARGIN_FRAMES = 2  # for the onset and the offset


def compute_tone_mask(samples: np.ndarray) -> np.ndarray:
    """Return whether each of the 16 kHz `samples` belongs to a tone of about 0.2 s or longer."""
    frames = split_into_frames(samples.astype(np.float32, copy=False), FRAME_SAMPLES, HOP_SAMPLES)
    window = np.hanning(FRAME_SAMPLES).astype(np.float32)
    power = np.abs(np.fft.rfft(frames * window, norm="ortho")[:, BAND_BINS]) ** 2
    energy = power.sum(axis=1)
    peaks = np.partition(power[:, MIN_TONE_BIN:], -PEAK_BIN_COUNT, axis=1)[:, -PEAK_BIN_COUNT:]
    is_peaked = peaks.sum(axis=1) > MIN_PEAK_ENERGY_FRACTION * energy
    is_tonal = is_peaked & (energy > SILENCE_RMS**2)

    spectral_change = np.abs(power[LAG_FRAMES:] - power[:-LAG_FRAMES]).sum(axis=1)
    is_constant = spectral_change < MAX_SPECTRAL_CHANGE_FRACTION * energy[LAG_FRAMES:]
    mask = np.zeros(len(samples), bool)
    is_tone = is_tonal[LAG_FRAMES:] & is_tonal[:-LAG_FRAMES] & is_constant
    for frame_index in np.flatnonzero(is_tone).tolist():
        start = max(0, frame_index - MARGIN_FRAMES) * HOP_SAMPLES
        end = (frame_index + LAG_FRAMES + MARGIN_FRAMES) * HOP_SAMPLES + FRAME_SAMPLES
        mask[start:end] = True
    return mask
