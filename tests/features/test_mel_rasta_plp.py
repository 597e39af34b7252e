"""The pooled statistics of the `mel_rasta_plp` feature set."""

import librosa
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from slidcli.audio.preprocessing import resample_audio
from slidcli.features import FEATURE_SETS
from slidcli.features.mel_rasta_plp import compute_deltas
from tests.features.signals import describe_features, synthesise_reference_signal
from tests.helpers import read_demo_clip

MEL_MASK = np.arange(1113) < 840
REFERENCE_FEATURES = {
    49: ("mel07_d0_mean", 14.066825),
    50: ("mel07_d0_std", 6.334978),
    51: ("mel07_d0_skew", -0.520671),
    52: ("mel07_d0_kurt", -1.147438),
    329: ("mel07_d1_absmean", 1.373267),
    614: ("mel07_d2_p50", -0.251174),
    847: ("plp01_d0_mean", -0.501615),
    848: ("plp01_d0_std", 0.201130),
    938: ("plp01_d1_absmean", 0.041189),
    1112: ("plp12_d2_p90", 0.009556),
}


def compute_vector(samples, sample_rate, required_mask=None):
    feature_set = FEATURE_SETS.parse_component("mel_rasta_plp")
    return feature_set.compute_features(samples, sample_rate, required_mask).vector


def test_vector_matches_reference_values():
    vector = compute_vector(synthesise_reference_signal(16_000), 16_000)
    assert len(vector) == 1113
    for index, (name, expected) in REFERENCE_FEATURES.items():
        assert vector[index] == pytest.approx(expected, abs=1e-6), name


def test_feature_names_match_reference_order():
    features = describe_features("mel_rasta_plp")
    for index, (name, _) in REFERENCE_FEATURES.items():
        assert features[index].name == name


def test_mask_does_not_change_required_features():
    vector = compute_vector(read_demo_clip(), 8000, MEL_MASK)
    assert_array_equal(vector[MEL_MASK], compute_vector(read_demo_clip(), 8000)[MEL_MASK])


@pytest.mark.parametrize("fraction", [0.005, 0.05, 0.15])
def test_sparse_mask_does_not_change_required_features(fraction):
    mask = np.random.default_rng(0).random(1113) < fraction
    vector = compute_vector(read_demo_clip(), 8000, mask)
    assert_array_equal(vector[mask], compute_vector(read_demo_clip(), 8000)[mask])


def test_only_selected_contours_are_pooled():
    vector = compute_vector(read_demo_clip(), 8000, np.isin(np.arange(1113), [50, 938]))
    assert np.flatnonzero(vector).tolist() == [*range(49, 56), *range(938, 945)]


def test_masked_family_is_not_computed():
    vector = compute_vector(read_demo_clip(), 8000, MEL_MASK)
    assert not vector[~MEL_MASK].any()


@pytest.mark.slow
@pytest.mark.parametrize("sample_rate", [8000, 16_000, 22_050])
def test_deltas_match_librosa(sample_rate):
    frame_features = resample_audio(read_demo_clip(3), 8000, sample_rate)[:200].reshape(-1, 4)
    expected = librosa.feature.delta(frame_features, width=5, axis=0, mode="nearest")
    assert_allclose(compute_deltas(frame_features), expected, atol=1e-12)
