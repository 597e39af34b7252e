"""Open-set thresholds and calibration compensate for the quality measures of a clip."""

import numpy as np
import pytest

from slidcli.models.calibration import Calibration
from slidcli.models.open_set import OpenSetDetector
from slidcli.scoring.detection import compute_calibration_error

ROW_COUNT = 4000
CLASS_INDICES = np.arange(ROW_COUNT) % 2
IS_DEGRADED = np.arange(ROW_COUNT) >= ROW_COUNT // 2
QUALITY_MEASURES = np.column_stack([IS_DEGRADED, np.zeros((ROW_COUNT, 2))])
SUBGROUP_MASKS = {
    "degraded": IS_DEGRADED,
    "clean": ~IS_DEGRADED,
    "class_0": CLASS_INDICES == 0,
    "class_1": CLASS_INDICES == 1,
}


@pytest.fixture(scope="module")
def classifier_outputs():
    """Cosine similarities and scores, both of which are less discriminative for degraded rows."""
    rng = np.random.default_rng(0)
    target_similarities = 0.2 * CLASS_INDICES + np.where(
        IS_DEGRADED, rng.normal(0.3, 0.1, ROW_COUNT), rng.normal(0.7, 0.05, ROW_COUNT)
    )
    is_target = np.eye(2, dtype=bool)[CLASS_INDICES]
    mean_margins = (2 * CLASS_INDICES - 1) * np.where(IS_DEGRADED, 0.5, 2)
    margins = mean_margins + rng.standard_normal(ROW_COUNT)
    return {
        "similarities": np.where(is_target, target_similarities[:, None], -1),
        "scores": np.column_stack([-margins, margins])[:, None],
    }


@pytest.mark.parametrize("subgroup_name", SUBGROUP_MASKS)
def test_false_rejection_rate_is_equal_across_subgroups(classifier_outputs, subgroup_name):
    similarities = classifier_outputs["similarities"]
    detector = OpenSetDetector.fit(similarities, QUALITY_MEASURES, np.zeros(ROW_COUNT, bool))
    is_rejected = detector.compute_in_set_p_values(similarities, QUALITY_MEASURES) < 0.1
    assert is_rejected[SUBGROUP_MASKS[subgroup_name]].mean() == pytest.approx(0.1, abs=0.02)


def compute_degraded_calibration_error(calibration, scores):
    probabilities = np.exp(calibration.compute_log_probabilities(scores, QUALITY_MEASURES))
    return compute_calibration_error(CLASS_INDICES[IS_DEGRADED], probabilities[IS_DEGRADED])


def test_quality_slopes_reduce_calibration_error_on_degraded_rows(classifier_outputs):
    scores = classifier_outputs["scores"]
    baseline = Calibration.fit(scores, CLASS_INDICES)
    compensated = baseline.fit_quality_slopes(scores, CLASS_INDICES, QUALITY_MEASURES)
    assert compute_degraded_calibration_error(baseline, scores) > 0.06
    assert compute_degraded_calibration_error(compensated, scores) < 0.03
