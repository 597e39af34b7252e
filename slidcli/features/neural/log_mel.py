"""Whisper's input: the log-mel spectrogram of 16 kHz audio, at 100 frames per second."""

from functools import cache

import numpy as np

from slidcli.audio.preprocessing import split_into_frames

FRAME_SAMPLES = 400
HOP_SAMPLES = 160


def compute_whisper_log_mel(samples: np.ndarray, band_count: int) -> np.ndarray:
    """Return the log-mel spectrogram (frames, `band_count`), floored 80 dB below its peak."""
    padded_samples = np.pad(samples, FRAME_SAMPLES // 2, "reflect")
    frames = split_into_frames(padded_samples, FRAME_SAMPLES, HOP_SAMPLES)[:-1]
    window = np.hanning(FRAME_SAMPLES + 1)[:-1].astype(np.float32)
    spectrum = np.fft.rfft(frames * window)
    power = spectrum.real**2 + spectrum.imag**2
    log_mel = np.log10(np.maximum(power @ _build_mel_filter_bank(band_count), 1e-10))
    return (np.maximum(log_mel, log_mel.max() - 8) + 4) / 4


@cache
def _build_mel_filter_bank(band_count: int) -> np.ndarray:
    """Return the default filters of `librosa.filters.mel`, with shape (bins, `band_count`).

    librosa is not used, because importing it takes longer than a prediction.
    """
    # Slaney's scale is linear up to 15 mels (1 kHz), and logarithmic above.
    log_step = np.log(6.4) / 27
    edges_mel = np.linspace(0, 15 + np.log(8) / log_step, band_count + 2)
    linear_hz = edges_mel * 200 / 3
    logarithmic_hz = 1000 * np.exp(log_step * (edges_mel - 15))
    edges_hz = np.where(edges_mel < 15, linear_hz, logarithmic_hz)
    bins_hz = np.fft.rfftfreq(FRAME_SAMPLES, 1 / 16_000)
    triangles = [
        np.interp(bins_hz, edges_hz[band : band + 3], [0, 1, 0]) for band in range(band_count)
    ]
    return (np.transpose(triangles) * 2 / (edges_hz[2:] - edges_hz[:-2])).astype(np.float32)
