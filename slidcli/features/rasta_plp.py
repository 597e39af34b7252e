"""RASTA-PLP cepstra (Hermansky and Morgan 1994), with the constants of Ellis's rastamat."""

from functools import cache
from typing import NamedTuple

import numpy as np

from slidcli.audio.preprocessing import compute_frame_sizes, split_into_frames
from slidcli.features.spectra import compute_band_energies, compute_fft_size, solve_levinson_durbin

PLP_ORDER = 12
FILTER_WARM_UP_FRAMES = 4
_RASTA_POLE = 0.94
_COMPRESSION_EXPONENT = 0.33  # the intensity-loudness power law
_LIFTER_EXPONENT = 0.6
_INT16_FULL_SCALE = 32768

_BLOCK_FRAMES = 64
_POLE_POWERS = _RASTA_POLE ** np.arange(_BLOCK_FRAMES + 1)
_BLOCK_LAGS = np.abs(np.subtract.outer(np.arange(_BLOCK_FRAMES), np.arange(_BLOCK_FRAMES)))
_IMPULSE_RESPONSE_MATRIX = np.tril(_POLE_POWERS[_BLOCK_LAGS])


class _PlpConstants(NamedTuple):
    """The arrays of PLP analysis that depend only on the sample rate."""

    window: np.ndarray
    bark_filter_bank: np.ndarray  # (bins, bands)
    equal_loudness_curve: np.ndarray  # (bands,)
    inverse_dft_matrix: np.ndarray  # (bands, lags), from a band spectrum to its autocorrelation


@cache
def _compute_plp_constants(sample_rate: int) -> _PlpConstants:
    frame_length, _ = compute_frame_sizes(sample_rate)
    bins_hz = np.fft.rfftfreq(compute_fft_size(frame_length), 1 / sample_rate)
    bins_bark = 6 * np.arcsinh(bins_hz / 600)
    centres_bark = np.linspace(0, bins_bark[-1], int(np.ceil(bins_bark[-1])) + 1)
    offsets_bark = bins_bark[:, None] - centres_bark
    log_gains = np.minimum(0, np.minimum(offsets_bark + 0.5, -2.5 * (offsets_bark - 0.5)))
    f2 = (600 * np.sinh(centres_bark / 6)) ** 2  # squared centre frequencies, in Hz^2
    return _PlpConstants(
        window=_INT16_FULL_SCALE * np.hanning(frame_length + 2)[1:-1],
        bark_filter_bank=10**log_gains,
        equal_loudness_curve=(f2 / (f2 + 1.6e5)) ** 2 * (f2 + 1.44e6) / (f2 + 9.61e6),
        inverse_dft_matrix=np.fft.irfft(np.eye(len(centres_bark)))[:, : PLP_ORDER + 1],
    )


def apply_rasta_filter(log_energies: np.ndarray) -> np.ndarray:
    """Band-pass filter `log_energies` (frames, bands) along time.

    The first `FILTER_WARM_UP_FRAMES` frames only initialise the filter state, and yield zeros.
    """
    filtered = np.zeros_like(log_energies)
    outer_differences = log_energies[4:] - log_energies[:-4]
    inner_differences = log_energies[3:-1] - log_energies[1:-3]
    filtered[4:] = 0.2 * outer_differences + 0.1 * inner_differences
    # Apply the pole block by block as an impulse response, because importing scipy.signal would
    # double a worker's start-up time.
    for start in range(FILTER_WARM_UP_FRAMES, len(filtered), _BLOCK_FRAMES):
        block = filtered[start : start + _BLOCK_FRAMES]
        frame_count = len(block)
        zero_state_response = _IMPULSE_RESPONSE_MATRIX[:frame_count, :frame_count] @ block
        zero_input_response = _POLE_POWERS[1 : frame_count + 1, None] * filtered[start - 1]
        block[:] = zero_state_response + zero_input_response
    return filtered


def compute_rasta_plp(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Return the liftered cepstra of `samples` in shape (frames, 13), including warm-up frames."""
    window, filter_bank, equal_loudness, inverse_dft_matrix = _compute_plp_constants(sample_rate)
    frames = split_into_frames(samples, *compute_frame_sizes(sample_rate))
    energies = compute_band_energies(frames, window, filter_bank)
    log_energies = np.log(energies + len(window) * filter_bank.sum(axis=0))
    compressed_energies = np.exp(_COMPRESSION_EXPONENT * apply_rasta_filter(log_energies))
    auditory_spectrum = equal_loudness**_COMPRESSION_EXPONENT * compressed_energies
    auditory_spectrum[:, 0] = auditory_spectrum[:, 1]
    auditory_spectrum[:, -1] = auditory_spectrum[:, -2]
    lpc, prediction_error = solve_levinson_durbin(auditory_spectrum @ inverse_dft_matrix)

    a = lpc.T
    cepstra = np.empty((PLP_ORDER + 1, len(prediction_error)))
    cepstra[0] = np.log(prediction_error)
    for n in range(1, PLP_ORDER + 1):
        recursion_terms = cepstra[1:n] * a[: n - 1][::-1]
        cepstra[n] = -a[n - 1] - np.arange(1, n) / n @ recursion_terms
    cepstra[1:] *= np.arange(1, PLP_ORDER + 1)[:, None] ** _LIFTER_EXPONENT
    return cepstra.T
