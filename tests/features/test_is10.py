"""The metadata and the masked extraction of the openSMILE `is10` feature set."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.features.signals import describe_features
from tests.helpers import read_resampled_demo_clip, require_module, resolve_feature_set

pytestmark = [require_module("opensmile"), pytest.mark.slow]

FAMILY_SETS = [
    ("pcm_loudness",),
    ("mfcc",),
    ("logMelFreqBand",),
    ("lspFreq",),
    ("F0finEnv",),
    ("voicingFinalUnclipped",),
    ("F0final",),
    ("jitterLocal",),
    ("jitterDDP",),
    ("shimmerLocal",),
    ("mfcc", "F0final"),
    ("pcm_loudness", "lspFreq", "F0finEnv", "shimmerLocal"),
]


def make_family_mask(*families):
    return np.array([feature.family in families for feature in describe_features("is10")])


def compute_vector(sample_count, required_mask=None):
    samples = read_resampled_demo_clip()[4000 : 4000 + sample_count]
    return resolve_feature_set("is10").compute_features(samples, 16_000, required_mask).vector


def test_length_dependent_features_are_flagged():
    assert sum(feature.is_length_dependent for feature in describe_features("is10")) == 154


@pytest.mark.parametrize("sample_count", [1600, 3359, 12_000])
@pytest.mark.parametrize("families", FAMILY_SETS, ids="+".join)
def test_mask_does_not_change_required_features(families, sample_count):
    mask = make_family_mask(*families)
    assert_array_equal(compute_vector(sample_count, mask)[mask], compute_vector(sample_count)[mask])


def test_unselected_descriptors_are_not_computed():
    mask = make_family_mask("mfcc")
    assert not compute_vector(12_000, mask)[~mask].any()


def test_mask_with_every_family_skips_nothing():
    families = [feature.family for feature in describe_features("is10")]
    mask = np.zeros(len(families), bool)
    mask[np.unique(families, return_index=True)[1]] = True
    assert not resolve_feature_set("is10").can_skip_computation(mask)
