"""The frame-level features of `mfcc_spectral` for a 1 kHz tone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.features.signals import extract_features

CENTROID_INDEX = 12
ROLLOFF_INDEX = 13
FLUX_INDEX = 14


@pytest.fixture(scope="module")
def frames():
    tone = np.sin(2 * np.pi * 1000 * np.arange(16_000) / 16_000)
    return extract_features({"kind": "mfcc_spectral", "median": 1}, tone, 16_000).frames


def test_each_frame_has_15_features(frames):
    assert frames.shape == (98, 15)


def test_first_frame_has_zero_flux(frames):
    assert frames[0, FLUX_INDEX] == 0


def test_centroid_is_near_tone_frequency(frames):
    # Spectral leakage biases the centroid upwards.
    assert_allclose(frames[5:-5, CENTROID_INDEX], 1000, rtol=0.2)


def test_rolloff_is_at_tone_frequency(frames):
    assert_allclose(frames[5:-5, ROLLOFF_INDEX], 1000, atol=32)
