"""The detection and calibration metrics that are computed from scores."""

import numpy as np
import pytest

from slidcli.scoring import detection

Y_TRUE = np.array([0, 0, 1, 1, 2, 2])
PROBABILITIES = np.array(
    [
        [0.70, 0.20, 0.10],
        [0.40, 0.50, 0.10],
        [0.10, 0.80, 0.10],
        [0.30, 0.45, 0.25],
        [0.05, 0.05, 0.90],
        [0.55, 0.15, 0.30],
    ]
)


@pytest.mark.parametrize(
    ("compute_metric", "expected_value"),
    [
        (detection.compute_auc, 0.875),
        (detection.compute_equal_error_rate, 0.25),
        (detection.compute_cllr, 0.643851),
    ],
)
def test_metric_of_trial_scores_matches_reference(compute_metric, expected_value):
    target_scores = np.array([2, 1, 0.5, -1])
    non_target_scores = np.array([0, -0.5, -2, -3])
    metric = compute_metric(target_scores, non_target_scores)
    assert metric == pytest.approx(expected_value, abs=1e-6)


@pytest.mark.parametrize(
    ("compute_metric", "expected_value"),
    [(detection.compute_equal_error_rate, 0.166667), (detection.compute_cllr, 0.572708)],
)
def test_metric_of_pooled_trials_matches_reference(compute_metric, expected_value):
    trial_scores = detection.compute_trial_scores(Y_TRUE, PROBABILITIES)
    assert compute_metric(*trial_scores) == pytest.approx(expected_value, abs=1e-6)


@pytest.mark.parametrize(
    ("compute_metric", "expected_value"),
    [(detection.compute_macro_auc, 0.916667), (detection.compute_cavg, 0.166667)],
)
def test_metric_of_probabilities_matches_reference(compute_metric, expected_value):
    assert compute_metric(Y_TRUE, PROBABILITIES) == pytest.approx(expected_value, abs=1e-6)


@pytest.mark.parametrize(("bin_count", "expected_error"), [(15, 0.366667), (4, 0.1)])
def test_calibration_error_matches_reference(bin_count, expected_error):
    is_correct = PROBABILITIES.argmax(axis=1) == Y_TRUE
    error = detection.compute_confidence_error(is_correct, PROBABILITIES.max(axis=1), bin_count)
    assert error == pytest.approx(expected_error, abs=1e-6)
