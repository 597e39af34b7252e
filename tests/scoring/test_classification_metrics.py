"""The metrics that are computed from a confusion matrix."""

import numpy as np
import pytest

from slidcli.scoring import classification_metrics

CONFUSION_MATRIX = np.array([[4, 1, 0], [1, 2, 0], [0, 1, 1]])


def test_macro_averages_match_reference():
    metrics = classification_metrics.compute_per_class_metrics(CONFUSION_MATRIX)
    macro_averages = {name: values.mean() for name, values in metrics.items()}
    expected_averages = {
        "precision": 0.766667,
        "recall": 0.655556,
        "f1": 0.679365,
        "specificity": 0.838095,
        "fpr": 0.161905,
        "fnr": 0.344444,
        "fdr": 0.233333,
        "npv": 0.840741,
        "one_vs_rest_accuracy": 0.8,
        "mcc": 0.541005,
        "g_mean": 0.732391,
        "hard_auc": 0.746825,
    }
    assert macro_averages == pytest.approx(expected_averages, abs=1e-6)


@pytest.mark.parametrize(
    ("compute_metric", "expected_value"),
    [
        (classification_metrics.compute_accuracy, 0.7),
        (classification_metrics.compute_balanced_accuracy, 0.655556),
        (classification_metrics.compute_multiclass_mcc, 0.516954),
    ],
)
def test_overall_metric_matches_reference(compute_metric, expected_value):
    assert compute_metric(CONFUSION_MATRIX) == pytest.approx(expected_value, abs=1e-6)
