"""Gaussian naive Bayes with flat priors."""

import numpy as np

from slidcli.models.base import Estimator
from slidcli.models.inputs import RowOrigins
from slidcli.store.files import Arrays

VARIANCE_SMOOTHING = 1e-9


class NaiveBayes(Estimator):
    """One Gaussian with diagonal covariance for each class."""

    def fit(self, X: np.ndarray, y: np.ndarray, origins: RowOrigins, seed: int) -> Arrays:
        rows_by_class = [X[y == label] for label in range(y.max() + 1)]
        means = np.stack([rows.mean(axis=0, dtype=np.float64) for rows in rows_by_class])
        variances = np.stack([rows.var(axis=0, dtype=np.float64) for rows in rows_by_class])
        return {"means": means, "variances": variances + VARIANCE_SMOOTHING}

    def compute_scores(self, arrays: Arrays, X: np.ndarray) -> np.ndarray:
        log_likelihoods = [
            -0.5 * ((X - mean) ** 2 @ (1 / variance) + np.log(variance).sum())
            for mean, variance in zip(arrays["means"], arrays["variances"])
        ]
        return np.column_stack(log_likelihoods)
