"""Score calibration and the fusion of several systems."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from slidcli.models.calibration import Calibration
from slidcli.scoring.detection import compute_calibration_error

OVERCONFIDENCE_FACTOR = 50


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def y(rng):
    return rng.integers(4, size=4000)


@pytest.fixture
def calibrated_scores(rng, y):
    """The true log posteriors of four Gaussian classes, of shape (clips, classes)."""
    return log_softmax(2 * (2 * np.eye(4)[y] + rng.standard_normal((len(y), 4))), axis=1)


@pytest.fixture
def overconfident_scores(calibrated_scores):
    return OVERCONFIDENCE_FACTOR * calibrated_scores[:, None]


def test_fused_probabilities_match_reference():
    calibration = Calibration(np.array([0.5, 1]), np.zeros(2))
    log_probabilities = calibration.compute_log_probabilities(np.log([[[0.8, 0.2], [0.4, 0.6]]]))
    assert_allclose(np.exp(log_probabilities), [[0.571429, 0.428571]], atol=1e-6)


def test_fitted_weight_inverts_overconfidence_factor(overconfident_scores, y):
    calibration = Calibration.fit(overconfident_scores, y)
    assert calibration.system_weights == pytest.approx(1 / OVERCONFIDENCE_FACTOR, rel=0.1)


def test_single_system_has_zero_class_offsets(overconfident_scores, y):
    assert not Calibration.fit(overconfident_scores, y).class_offsets.any()


def test_calibrated_probabilities_have_low_calibration_error(overconfident_scores, y):
    calibration = Calibration.fit(overconfident_scores, y)
    probabilities = np.exp(calibration.compute_log_probabilities(overconfident_scores))
    assert compute_calibration_error(y, probabilities) < 0.02


def test_fusion_assigns_zero_weight_to_random_scores(rng, calibrated_scores, y):
    random_scores = rng.standard_normal(calibrated_scores.shape)
    calibration = Calibration.fit(np.stack([calibrated_scores, random_scores], axis=1), y)
    assert calibration.system_weights == pytest.approx([1, 0], abs=0.1)
