"""The feature groups and the voicing feature of `phoneme_frames`."""

import numpy as np
import pytest

from tests.features.signals import describe_features, extract_features

TONE = np.sin(np.arange(2000) / 10)
NOISE = np.random.default_rng(0).standard_normal(2000)


def test_group_count_matches_paper():
    assert len({feature.group for feature in describe_features("phoneme_frames")}) == 61


def test_selected_feature_count_matches_paper():
    frame_counts = {"spec": 8, "mfcc": 10, "zcr": 6, "energy": 7}
    selected_groups = {
        f"{family}_f{frame_index:02d}"
        for family, frame_count in frame_counts.items()
        for frame_index in range(frame_count)
    }
    features = describe_features("phoneme_frames")
    assert sum(feature.group in selected_groups for feature in features) == 2211


@pytest.mark.parametrize(("samples", "expected"), [(TONE, 1), (NOISE, 0)], ids=["tone", "noise"])
def test_voicing_feature_detects_periodicity(samples, expected):
    assert extract_features("phoneme_frames", samples, 16_000).vector[-1] == expected


def test_50_sample_clip_gives_finite_features():
    assert np.isfinite(extract_features("phoneme_frames", NOISE[:50], 16_000).vector).all()
