"""RASTA-PLP cepstra, compared with the reference implementation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from slidcli.features.rasta_plp import apply_rasta_filter, compute_rasta_plp
from tests.features.signals import synthesise_reference_signal

# From rastamat under GNU Octave. Columns: frames 0, 4, 20 and 47, the mean of frames 4 to 47,
# frame 20 without RASTA, and frame 20 at 8 kHz.
RASTAMAT_OUTPUT = """
-0.6558703 -0.6060930 -0.7837684 -0.6749669 -0.6725175  6.4348183 -1.0011812
-0.3993365 -0.3981654 -0.7243406 -0.7326099 -0.5016153 -0.2561749 -0.8620367
-0.2628039 -0.3403820 -0.6852169  0.1313765 -0.3088585 -1.3950324 -0.3898268
-0.2498523 -0.3434491  0.0116665 -0.2476560 -0.2260804  0.2194054  0.4440002
-0.2147370 -0.2334861  0.3785459 -0.5350663 -0.1622834 -1.0252706 -0.5679515
-0.1783942 -0.1567123 -0.4434872 -0.0525781 -0.2052308 -1.0529861 -0.6745467
-0.1392972 -0.1487057 -0.8002824 -0.0019868 -0.2179538 -0.8015082  0.6113995
-0.1081491 -0.1235355  0.1104414 -0.1491252 -0.0706437  0.0965624 -0.0483368
-0.0780558 -0.0556162  0.4952487 -0.1201407 -0.0116113  0.5381698 -0.4518675
-0.0523287 -0.0289450 -0.1751326 -0.0840938 -0.0940727  0.3286738  0.2208317
-0.0294245 -0.0394825 -0.3182552  0.0597162 -0.0206190 -0.2199742  0.0602147
-0.0080036 -0.0087392  0.1425742  0.0302029  0.0904650  0.1934132  0.0704010
 0.0153701  0.0464759  0.0994867 -0.0456974  0.0218482  0.4447705  0.0917578
"""
EXPECTED_CEPSTRA = np.array(RASTAMAT_OUTPUT.split(), float).reshape(13, 7).T


def compute_cepstra(sample_rate):
    return compute_rasta_plp(synthesise_reference_signal(sample_rate), sample_rate)


@pytest.mark.parametrize("sample_rate", [8000, 16_000])
def test_cepstra_have_13_coefficients_per_frame(sample_rate):
    assert compute_cepstra(sample_rate).shape == (48, 13)


def test_wideband_cepstra_match_rastamat():
    assert_allclose(
        compute_cepstra(16_000)[[0, 4, 20, 47]], EXPECTED_CEPSTRA[:4], atol=1e-6, rtol=0
    )


def test_mean_cepstrum_matches_rastamat():
    mean_cepstrum = compute_cepstra(16_000)[4:].mean(axis=0)
    assert_allclose(mean_cepstrum, EXPECTED_CEPSTRA[4], atol=1e-6, rtol=0)


def test_unfiltered_plp_matches_rastamat(monkeypatch):
    monkeypatch.setattr("slidcli.features.rasta_plp.apply_rasta_filter", lambda energies: energies)
    assert_allclose(compute_cepstra(16_000)[20], EXPECTED_CEPSTRA[5], atol=1e-6, rtol=0)


def test_narrowband_cepstra_match_rastamat():
    assert_allclose(compute_cepstra(8000)[20], EXPECTED_CEPSTRA[6], atol=1e-6, rtol=0)


def test_rasta_filter_matches_difference_equation():
    energies = np.random.default_rng(0).standard_normal((300, 5))
    expected = np.zeros_like(energies)
    for frame in range(4, 300):
        outer_difference = energies[frame] - energies[frame - 4]
        inner_difference = energies[frame - 1] - energies[frame - 3]
        feedback = 0.94 * expected[frame - 1]
        expected[frame] = feedback + 0.2 * outer_difference + 0.1 * inner_difference
    assert_allclose(apply_rasta_filter(energies), expected, atol=1e-9)


def test_rasta_filter_removes_constant_channel_offset():
    energies = np.random.default_rng(0).standard_normal((300, 5))
    expected = apply_rasta_filter(energies)
    assert_allclose(apply_rasta_filter(energies + np.arange(5)), expected, atol=1e-9)
