"""Short-time spectra, mel bands and cepstra. Matrices have shape (frames, coefficients)."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from slidcli.audio.preprocessing import apply_pre_emphasis, compute_frame_sizes, split_into_frames

_BLOCK_FRAMES = 128  # fits in the CPU cache, and bounds the memory for long clips
_ENERGY_OFFSET = 1e-8  # keeps the logarithm of silence finite


def compute_fft_size(frame_length: int) -> int:
    """Return the smallest power of two that is at least `frame_length`."""
    return 1 << (frame_length - 1).bit_length()


def iter_power_spectra(frames: np.ndarray, window: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the power spectra of the windowed, zero-padded `frames`, in blocks of frames."""
    fft_input = np.zeros((min(len(frames), _BLOCK_FRAMES), compute_fft_size(len(window))))
    for start in range(0, len(frames), _BLOCK_FRAMES):
        block = frames[start : start + _BLOCK_FRAMES]
        np.einsum("ij,j->ij", block, window, out=fft_input[: len(block), : len(window)])
        # The view interleaves the real and imaginary parts.
        components = np.fft.rfft(fft_input[: len(block)]).view(np.float64)
        components *= components
        squares = components.ravel()
        yield (squares[::2] + squares[1::2]).reshape(len(block), -1)


def compute_band_energies(
    frames: np.ndarray, window: np.ndarray, filter_bank: np.ndarray
) -> np.ndarray:
    """Apply `filter_bank` (bins, bands) to the power spectra of the windowed `frames`."""
    return np.concatenate([power @ filter_bank for power in iter_power_spectra(frames, window)])


def convert_energy_to_db(energies: np.ndarray) -> np.ndarray:
    return 10 * np.log10(energies + _ENERGY_OFFSET)


@cache
def get_hamming_window(frame_length: int) -> np.ndarray:
    return np.hamming(frame_length)


@cache
def build_mel_filter_bank(sample_rate: int, fft_size: int, band_count: int) -> np.ndarray:
    """Return triangular HTK mel filters with peak 1, in shape (bins, `band_count`).

    `librosa.filters.mel` with `htk=True, norm=None` gives the same features, but importing it costs
    each worker and each prediction as much time as extracting about 250 clips.
    """
    nyquist_mel = 2595 * np.log10(1 + sample_rate / 2 / 700)
    edges_hz = 700 * (10 ** (np.linspace(0, nyquist_mel, band_count + 2) / 2595) - 1)
    bins_hz = np.fft.rfftfreq(fft_size, 1 / sample_rate)
    triangles = [
        np.interp(bins_hz, edges_hz[band : band + 3], [0, 1, 0]) for band in range(band_count)
    ]
    return np.column_stack(triangles)


def compute_emphasised_frames(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Apply pre-emphasis to `samples`, and split them into 25 ms frames with a 10 ms hop."""
    return split_into_frames(apply_pre_emphasis(samples), *compute_frame_sizes(sample_rate))


def compute_log_mel(frames: np.ndarray, sample_rate: int, band_count: int) -> np.ndarray:
    """Return `band_count` mel band energies in dB for each of the Hamming-windowed `frames`."""
    frame_length = frames.shape[1]
    filter_bank = build_mel_filter_bank(sample_rate, compute_fft_size(frame_length), band_count)
    energies = compute_band_energies(frames, get_hamming_window(frame_length), filter_bank)
    return convert_energy_to_db(energies)


def compute_mfcc(frames: np.ndarray, sample_rate: int, band_count: int) -> np.ndarray:
    """Return all `band_count` MFCCs of each of `frames`.

    `librosa.feature.mfcc` gives the same values, but importing it costs each worker and each
    prediction as much time as extracting about 200 clips.
    """
    from scipy.fft import dct

    return dct(compute_log_mel(frames, sample_rate, band_count), norm="ortho", axis=1)


def solve_levinson_durbin(autocorrelation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve for the linear prediction coefficients of all frames by Levinson-Durbin recursion.

    Args:
        autocorrelation: Lags 0 to the model order, with shape (frames, order + 1).

    Returns:
        The coefficients a[1] to a[order] in shape (frames, order), and the prediction errors.
    """
    r = np.ascontiguousarray(autocorrelation.T)
    a = np.zeros_like(r)
    a[0] = 1
    prediction_error = r[0].copy()
    for order in range(1, len(r)):
        reflection = np.einsum("jt,jt->t", a[:order], r[order:0:-1]) / -prediction_error
        a[1 : order + 1] += reflection * a[order - 1 :: -1]
        prediction_error *= 1 - reflection**2
    return a[1:].T, prediction_error
