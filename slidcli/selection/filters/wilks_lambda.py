"""Wilks' lambda of a feature subset, det(within) / det(total), with shrinkage.

Adding or removing a feature is a rank-one update of the scatter that the selected features do not
explain, so no matrix is factorised. The total scatter is the within-class scatter plus one outer
product per class, and is never formed explicitly.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from slidcli.models.lda import (
    MAX_SCATTER_FEATURES,
    compute_class_means,
    compute_residuals_in_place,
    compute_ridge_term,
    select_float_dtype,
)
from slidcli.selection.filters.base import FilterInput


class WilksLambdaState(ABC):
    """A feature subset and its Wilks' lambda, updated incrementally.

    Args:
        filter_input: The training data. Its `X` may be overwritten.
        shrinkage: The shrinkage of the within-class scatter, in (0, 1].

    Attributes:
        selected_indices: The indices of the selected features.
        log_lambda: The logarithm of Wilks' lambda for the subset.
        residuals: R, such that the within-class scatter is `R.T @ R + ridge_term * I`.
        centred_means: The centred and scaled class means, of shape (class_count, feature_count).
        conditional_variances: The within-class variance of each unselected feature, given the
            subset.
        conditional_means: `centred_means` of each unselected feature, given the subset.
        class_metric: The (class_count, class_count) matrix that represents the inverse total
            scatter in the space of the classes.
    """

    def __init__(self, filter_input: FilterInput, shrinkage: float) -> None:
        X = filter_input.X.astype(select_float_dtype(shrinkage), copy=False)
        class_means, self.residuals = _split_class_means(
            X, filter_input.y, filter_input.row_weights
        )
        class_count = len(class_means)
        variances = np.einsum("ij,ij->j", self.residuals, self.residuals, dtype=np.float64)
        self.residuals *= (1 - shrinkage) ** 0.5
        self.ridge_term = compute_ridge_term(variances.mean(), shrinkage)

        self.selected_indices: list[int] = []
        self.log_lambda = 0.0
        mean_offsets = class_means - class_means.mean(axis=0)
        self.centred_means = mean_offsets.astype(float) / np.sqrt(class_count)
        self.conditional_variances = (1 - shrinkage) * variances + self.ridge_term
        self.conditional_means = self.centred_means.copy()
        self.class_metric = np.eye(class_count)

    @property
    def subset_size(self) -> int:
        return len(self.selected_indices)

    def add_best_feature(self) -> None:
        """Add the unselected feature that decreases `log_lambda` the most."""
        weighted_means = self.class_metric @ self.conditional_means
        between_variances = np.einsum("kj,kj->j", weighted_means, self.conditional_means)
        gains = between_variances / np.maximum(self.conditional_variances, self.ridge_term)
        gains[self.selected_indices] = -1
        self.selected_indices.append(int(gains.argmax()))
        self._add_last_feature()

    def remove_worst_feature(self, log_lambda_threshold: float) -> None:
        """Remove the least useful feature if `log_lambda` stays below `log_lambda_threshold`."""
        weights, inverse_diagonal = self._get_discriminant()
        losses = np.vecdot(weights @ self.class_metric, weights) / inverse_diagonal
        position = int(losses.argmin())
        loss = losses[position]
        if loss < 1 and self.log_lambda - np.log1p(-loss) < log_lambda_threshold:
            self._remove_feature(position)
            self.selected_indices[position] = self.selected_indices[-1]
            self.selected_indices.pop()

    @abstractmethod
    def _add_last_feature(self) -> None:
        """Update the state for the feature that was just appended to `selected_indices`."""

    @abstractmethod
    def _remove_feature(self, position: int) -> None:
        """Update the state for removing `selected_indices[position]`, which the last replaces."""

    @abstractmethod
    def _get_discriminant(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the subset's discriminant weights, and the diagonal of its inverse scatter."""

    def _condition_on_combination(
        self, covariances: np.ndarray, projected_means: np.ndarray, sign: int
    ) -> None:
        """Add or remove one linear combination of features, which has unit within-class variance.

        Args:
            covariances: The within-class covariance of the combination with each feature.
            projected_means: The centred class means of the combination.
            sign: 1 to add the combination, or -1 to remove it.
        """
        weighted_means = self.class_metric @ projected_means
        determinant_ratio = 1 + sign * (projected_means @ weighted_means)
        self.log_lambda -= math.log(determinant_ratio)
        self.conditional_variances -= sign * covariances**2
        metric_scale = -sign / determinant_ratio
        _add_outer_product(self.class_metric, metric_scale * weighted_means, weighted_means)
        _add_outer_product(self.conditional_means, -sign * projected_means, covariances)


class PrimalState(WilksLambdaState):
    """A state whose update costs (subset size x feature count) operations.

    Attributes:
        scatter_rows: The rows of the within-class scatter for the selected features.
        inverse_scatter: The inverse of the within-class scatter of the selected features.
        discriminant_weights: `inverse_scatter` times the selected features' `centred_means`.
    """

    def __init__(self, filter_input: FilterInput, shrinkage: float, max_size: int) -> None:
        super().__init__(filter_input, shrinkage)
        class_count, feature_count = self.centred_means.shape
        # Computing the full scatter once is cheaper than one row at each step.
        precomputes_scatter = feature_count <= MAX_SCATTER_FEATURES
        self.scatter = self.residuals.T @ self.residuals if precomputes_scatter else None
        self.scatter_rows = np.empty((max_size, feature_count), self.residuals.dtype)
        self.inverse_scatter = np.zeros((max_size, max_size))
        self.discriminant_weights = np.zeros((max_size, class_count))

    def _add_last_feature(self) -> None:
        feature_index = self.selected_indices[-1]
        row_index = self.subset_size - 1
        if self.scatter is None:
            self.scatter_rows[row_index] = self.residuals[:, feature_index] @ self.residuals
        else:
            self.scatter_rows[row_index] = self.scatter[feature_index]
        self.scatter_rows[row_index, feature_index] += self.ridge_term
        self.inverse_scatter[row_index] = 0
        self.inverse_scatter[:, row_index] = 0
        self.discriminant_weights[row_index] = 0

        covariances = self.scatter_rows[:row_index, feature_index].astype(float)
        regression_coefficients = self.inverse_scatter[:row_index, :row_index] @ covariances
        residual_std = np.sqrt(self.conditional_variances[feature_index])
        self._apply_rank_one_update(np.append(-regression_coefficients, 1) / residual_std, 1)

    def _remove_feature(self, position: int) -> None:
        last_position = self.subset_size - 1
        inverse = self.inverse_scatter[: self.subset_size, : self.subset_size]
        self._apply_rank_one_update(inverse[position] / np.sqrt(inverse[position, position]), -1)
        inverse[position] = inverse[last_position]
        inverse[:, position] = inverse[:, last_position]
        self.discriminant_weights[position] = self.discriminant_weights[last_position]
        self.scatter_rows[position] = self.scatter_rows[last_position]

    def _get_discriminant(self) -> tuple[np.ndarray, np.ndarray]:
        subset_size = self.subset_size
        return self.discriminant_weights[:subset_size], self.inverse_scatter.diagonal()[
            :subset_size
        ]

    def _apply_rank_one_update(self, direction: np.ndarray, sign: int) -> None:
        """Add (`sign` 1) or remove (-1) the selected features' combination `direction`."""
        subset_size = len(direction)
        covariances = direction.astype(self.scatter_rows.dtype) @ self.scatter_rows[:subset_size]
        projected_means = self.centred_means[:, self.selected_indices] @ direction
        self._condition_on_combination(covariances, projected_means, sign)
        signed_direction = sign * direction
        weights = self.discriminant_weights[:subset_size]
        _add_outer_product(weights, signed_direction, projected_means)
        padded_direction = np.zeros(len(self.scatter_rows))
        padded_direction[:subset_size] = direction
        _add_outer_product(self.inverse_scatter[:subset_size], signed_direction, padded_direction)


class DualState(WilksLambdaState):
    """A state whose update costs (row count x feature count) operations, by the Woodbury identity.

    The updates never add the ridge term to a feature's covariance with itself. The conditional
    variance v and means m of a selected feature therefore give its discriminant weights,
    `m / ridge_term`, and its diagonal element of the inverse, `(2 - v / ridge_term) / ridge_term`.

    Attributes:
        inverse_gram: The inverse of `I + R @ R.T / ridge_term`, for the selected columns of R.
    """

    def __init__(self, filter_input: FilterInput, shrinkage: float) -> None:
        super().__init__(filter_input, shrinkage)
        self.inverse_gram = np.eye(len(self.residuals))

    def _add_last_feature(self) -> None:
        self._apply_rank_one_update(self.selected_indices[-1], 1)

    def _remove_feature(self, position: int) -> None:
        self._apply_rank_one_update(self.selected_indices[position], -1)

    def _get_discriminant(self) -> tuple[np.ndarray, np.ndarray]:
        indices = np.array(self.selected_indices)
        relative_variances = self.conditional_variances[indices] / self.ridge_term
        weights = self.conditional_means[:, indices].T / self.ridge_term
        return weights, (2 - relative_variances) / self.ridge_term

    def _apply_rank_one_update(self, feature_index: int, sign: int) -> None:
        """Add (`sign` 1) or remove (-1) the feature `feature_index`."""
        feature_residuals = self.residuals[:, feature_index].astype(float)
        row_weights = self.inverse_gram @ feature_residuals
        pivot_std = np.sqrt(self.ridge_term + sign * (feature_residuals @ row_weights))
        row_weights /= pivot_std
        covariances = row_weights.astype(self.residuals.dtype) @ self.residuals
        projected_means = self.conditional_means[:, feature_index] / pivot_std
        self._condition_on_combination(covariances, projected_means, sign)
        _add_outer_product(self.inverse_gram, -sign * row_weights, row_weights)


def create_state(filter_input: FilterInput, shrinkage: float, max_size: int) -> WilksLambdaState:
    """Return an empty subset, in the form that is faster for up to `max_size` features."""
    if len(filter_input.X) <= max_size:
        return DualState(filter_input, shrinkage)
    return PrimalState(filter_input, shrinkage, max_size)


def _split_class_means(
    X: np.ndarray, y: np.ndarray, row_weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted class means, and `X` overwritten with its scaled residuals."""
    if row_weights is None:
        class_means = compute_class_means(X, y)
        return class_means, compute_residuals_in_place(X, y, class_means)
    fractions = (row_weights / np.bincount(y, row_weights)[y]).astype(X.dtype)
    class_means = (fractions * (np.arange(y.max() + 1)[:, None] == y)) @ X
    residuals = compute_residuals_in_place(X, y, class_means)
    residuals *= np.sqrt(fractions * np.bincount(y)[y])[:, None]
    return class_means, residuals


def _add_outer_product(
    matrix: np.ndarray, column_vector: np.ndarray, row_vector: np.ndarray
) -> None:
    """Add `outer(column_vector, row_vector)` in place to `matrix` (C-contiguous, float64)."""
    from scipy.linalg.blas import dger

    dger(1.0, row_vector, column_vector, a=matrix.T, overwrite_a=True)
