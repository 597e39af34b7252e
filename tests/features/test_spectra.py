"""Mel filter banks and linear prediction, compared with librosa and SciPy."""

import librosa
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import solve_toeplitz

from slidcli.audio.preprocessing import compute_frame_sizes
from slidcli.features import spectra
from slidcli.features.neural import log_mel
from tests.helpers import read_demo_clip


@pytest.fixture
def autocorrelation():
    frame = read_demo_clip()[4000:4400]
    return np.correlate(frame, frame, "full")[399:420]


@pytest.mark.slow
@pytest.mark.parametrize("sample_rate", [8000, 16_000, 22_050])
def test_htk_filter_bank_matches_librosa(sample_rate):
    frame_size, _ = compute_frame_sizes(sample_rate)
    fft_size = spectra.compute_fft_size(frame_size)
    expected = librosa.filters.mel(
        sr=sample_rate, n_fft=fft_size, n_mels=40, htk=True, norm=None, dtype=float
    )
    assert_allclose(spectra.build_mel_filter_bank(sample_rate, fft_size, 40).T, expected, atol=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("band_count", [80, 128])
def test_whisper_filter_bank_matches_librosa(band_count):
    expected = librosa.filters.mel(sr=16_000, n_fft=400, n_mels=band_count)
    assert_allclose(log_mel._build_mel_filter_bank(band_count), expected.T, atol=1e-7)


def test_levinson_durbin_solves_normal_equations(autocorrelation):
    [coefficients], _ = spectra.solve_levinson_durbin(autocorrelation[None])
    expected = -solve_toeplitz(autocorrelation[:-1], autocorrelation[1:])
    assert_allclose(coefficients, expected, atol=1e-7)


def test_levinson_durbin_returns_prediction_error(autocorrelation):
    [coefficients], [error] = spectra.solve_levinson_durbin(autocorrelation[None])
    assert error == pytest.approx(autocorrelation[0] + coefficients @ autocorrelation[1:])
