"""Support vector machines, trained by scikit-learn and scored with NumPy."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field, PositiveFloat

from slidcli.models.base import Estimator
from slidcli.models.distances import iter_squared_distance_blocks
from slidcli.models.inputs import RowOrigins
from slidcli.store.files import Arrays

# Up to this row count, BLAS precomputes one kernel matrix (at most 0.5 GB) for all classes.
MAX_PRECOMPUTED_KERNEL_ROWS = 8000


class Svm(Estimator):
    """One-vs-rest support vector machines with an RBF kernel and balanced class weights."""

    C: PositiveFloat = Field(
        1.0, description="The penalty on margin violations; a lower value regularises more."
    )
    gamma: PositiveFloat | None = Field(
        None,
        description="The RBF kernel coefficient; by default, 1 / (feature count x variance).",
    )

    is_probabilistic = False
    lazy_imports = ("sklearn.svm",)

    def fit(self, X: np.ndarray, y: np.ndarray, origins: RowOrigins, seed: int) -> Arrays:
        from sklearn.svm import SVC

        gamma = self.gamma or 1 / (X.shape[1] * (float(X.var()) or 1))
        if len(X) <= MAX_PRECOMPUTED_KERNEL_ROWS:
            kernel = "precomputed"
            svc_input = np.concatenate(list(_iter_kernel_blocks(X, X, gamma)), dtype=np.float64)
        else:
            kernel = "rbf"
            svc_input = X
        svc = SVC(C=self.C, kernel=kernel, gamma=gamma, class_weight="balanced")
        class_count = y.max() + 1
        dual_coefficients = np.zeros((len(X), class_count))
        bias = np.zeros(class_count)
        for label in range(class_count):
            svc.fit(svc_input, y == label)
            dual_coefficients[svc.support_, label] = svc.dual_coef_[0]
            bias[label] = svc.intercept_[0]
        is_support_vector = dual_coefficients.any(axis=1)
        return {
            "points": X[is_support_vector],
            "duals": dual_coefficients[is_support_vector],
            "bias": bias,
            "gamma": np.array(gamma),
        }

    def compute_scores(self, arrays: Arrays, X: np.ndarray) -> np.ndarray:
        kernel_blocks = _iter_kernel_blocks(X, arrays["points"], float(arrays["gamma"]))
        return np.concatenate([block @ arrays["duals"] for block in kernel_blocks]) + arrays["bias"]


def _iter_kernel_blocks(
    queries: np.ndarray, points: np.ndarray, gamma: float
) -> Iterator[np.ndarray]:
    """Yield the RBF kernel matrix between `queries` and `points`, in blocks of rows."""
    for squared_distances in iter_squared_distance_blocks(queries, points):
        yield np.exp(-gamma * squared_distances)
