"""Properties that every hand-crafted feature set must have."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from slidcli.errors import UnusableClipError
from slidcli.features import FEATURE_SETS
from tests.features.signals import describe_features, extract_features
from tests.helpers import read_demo_clip, require_module

FEATURE_COUNTS = {
    "mel_rasta_plp": 1113,
    "mfcc_lpc": 61,
    "mfcc_spectral": 30,
    "phoneme_frames": 4096,
    "is10": 1582,
}
MARKS_BY_KIND = {"is10": [require_module("opensmile"), pytest.mark.slow]}

pytestmark = pytest.mark.parametrize(
    "kind",
    [
        pytest.param(kind, marks=MARKS_BY_KIND.get(kind, ()))
        for kind in FEATURE_SETS.entries
        if not FEATURE_SETS.load_class(kind).is_neural
    ],
)


def assert_valid_vector(kind, samples):
    vector = extract_features(kind, samples).vector
    assert vector.shape == (len(describe_features(kind)),)
    assert np.isfinite(vector).all()


def test_feature_count_is_stable(kind):
    assert len(describe_features(kind)) == FEATURE_COUNTS[kind]


def test_feature_names_are_unique(kind):
    names = [feature.name for feature in describe_features(kind)]
    assert len(set(names)) == len(names)


def test_speech_gives_valid_vector(kind):
    assert_valid_vector(kind, read_demo_clip())


def test_clip_with_digital_silence_gives_valid_vector(kind):
    assert_valid_vector(kind, np.insert(read_demo_clip(), 8000, np.zeros(4000)))


def test_100_ms_clip_gives_valid_vector(kind):
    assert_valid_vector(kind, read_demo_clip()[4000:4800])


def test_features_are_gain_invariant(kind):
    expected = extract_features(kind, read_demo_clip()).vector
    assert_allclose(extract_features(kind, read_demo_clip() / 4).vector, expected, atol=1e-4)


def test_extraction_is_deterministic(kind):
    expected = extract_features(kind, read_demo_clip()).vector
    assert_array_equal(extract_features(kind, read_demo_clip()).vector, expected)


def test_constant_signal_is_rejected_as_silent(kind):
    with pytest.raises(UnusableClipError, match="silent"):
        extract_features(kind, np.full(8000, 0.3))
