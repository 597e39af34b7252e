"""Filters that rank features by the weights of a linear model."""

import numpy as np
from pydantic import Field

from slidcli.models.lda import (
    compute_class_means,
    compute_residuals_in_place,
    iter_discriminant_weights,
)
from slidcli.selection.filters.base import Filter, FilterInput


class Lasso(Filter):
    """Group lasso on one-hot class targets, so that a feature is used for all classes or none."""

    strength: float = Field(
        0.05,
        gt=0,
        lt=1,
        description="Regularisation strength, as a fraction of the smallest strength that sets "
        "every weight to zero.",
    )

    lazy_imports = ("sklearn.linear_model",)

    def score_features(self, filter_input: FilterInput) -> np.ndarray:
        from sklearn.linear_model import MultiTaskLasso

        X = filter_input.X
        targets = np.eye(filter_input.y.max() + 1, dtype=np.float32)[filter_input.y]
        max_alpha = np.linalg.norm(X.T @ targets, axis=1).max() / len(X)
        lasso = MultiTaskLasso(self.strength * float(max_alpha) + 1e-9, tol=1e-2, max_iter=1000)
        weight_norms = np.linalg.norm(lasso.fit(X, targets).coef_, axis=0)
        # Features with zero weight rank last, in the order in which they would become active.
        gradient_norms = np.linalg.norm(X.T @ (targets - lasso.predict(X)), axis=1)
        return np.where(weight_norms > 0, weight_norms, -1 / (1 + gradient_norms))


class RecursiveElimination(Filter):
    """Recursive feature elimination: repeatedly refits LDA and drops the lowest-weight features."""

    step: float = Field(
        0.1,
        gt=0,
        lt=1,
        description="Fraction of the remaining features eliminated in each iteration.",
    )
    shrinkage: float = Field(
        0.3,
        gt=0,
        le=1,
        description="Shrinkage of the LDA covariance matrix towards a scaled identity matrix.",
    )

    def score_features(self, filter_input: FilterInput) -> np.ndarray:
        """Return the index of each feature in the order of elimination."""
        class_means = compute_class_means(filter_input.X, filter_input.y)
        residuals = compute_residuals_in_place(filter_input.X, filter_input.y, class_means)
        class_means -= class_means.mean(axis=0)
        remaining_indices = np.arange(residuals.shape[1])
        eliminated_batches = []
        while len(remaining_indices):
            [weights] = iter_discriminant_weights(
                residuals[:, remaining_indices], class_means[:, remaining_indices], [self.shrinkage]
            )
            weight_norms = np.linalg.norm(weights, axis=1)
            sorted_indices = remaining_indices[np.argsort(weight_norms, kind="stable")]
            elimination_count = max(1, int(self.step * len(remaining_indices)))
            eliminated_batches.append(sorted_indices[:elimination_count])
            remaining_indices = sorted_indices[elimination_count:]
        return np.argsort(np.concatenate(eliminated_batches))
