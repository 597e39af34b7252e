"""The stability index of a set of feature masks."""

import numpy as np
import pytest

from slidcli.scoring.stability import compute_chance_rate_range, compute_stability


def test_stability_matches_reference():
    masks = np.array([[1, 1, 0, 0, 0], [1, 1, 1, 0, 0], [1, 0, 1, 0, 0]], bool)
    assert compute_stability(masks) == pytest.approx(0.464286, abs=1e-6)


def test_stability_of_full_masks_is_nan():
    assert np.isnan(compute_stability(np.ones((3, 5), bool)))


def test_chance_rate_range_matches_simulated_masks():
    masks = np.random.default_rng(0).permuted(np.tile(np.arange(200) < 60, (5000, 1)), axis=1)
    expected = np.quantile(masks[:, :50].mean(axis=1), [0.025, 0.975])
    assert compute_chance_rate_range(masks, np.array([50]))[:, 0] == pytest.approx(expected)
