"""LDA for many feature masks: one scatter matrix per fold, and one submatrix solve per mask."""

import numpy as np

from slidcli.models.inputs import ModelInputs, Scaler
from slidcli.models.lda import (
    MAX_SCATTER_FEATURES,
    compute_class_means,
    compute_residuals_in_place,
    compute_ridge_term,
    select_float_dtype,
)
from slidcli.selection.fitness.lapack import solve_in_place

_SUBMATRIX_BLOCK_ROWS = 64
# The selected features of one block stay in the CPU cache during the multiplication.
_VALIDATION_BLOCK_ROWS = 256
# Above this ratio, the dual system (rows by rows) is cheaper than the primal system (features by
# features) of a typical mask.
_MAX_FEATURES_PER_ROW = 3.5


class LdaFoldEvaluator:
    """A `FoldEvaluator` for LDA with shrinkage, uniform priors and linear scoring.

    Args:
        train_inputs: The unscaled training features.
        y_train: The class index of each training row.
        validation_inputs: The unscaled validation features.
        shrinkage: The shrinkage of the within-class scatter, in (0, 1].

    Attributes:
        scatter_or_residuals: The within-class scatter matrix if `has_scatter_matrix`, else the
            transposed residuals, of shape (feature_count, train_row_count).
        validation_blocks: Blocks of standardised validation rows, each transposed.
    """

    def __init__(
        self,
        train_inputs: ModelInputs,
        y_train: np.ndarray,
        validation_inputs: ModelInputs,
        shrinkage: float,
    ) -> None:
        dtype = select_float_dtype(shrinkage)
        scaler, X_train = Scaler.fit_transform(train_inputs)
        X_train = X_train.astype(dtype, copy=False)
        self.shrinkage = shrinkage
        self.class_means = compute_class_means(X_train, y_train)
        residuals = compute_residuals_in_place(X_train, y_train, self.class_means)
        self.variances = np.einsum("ij,ij->j", residuals, residuals, dtype=np.float64)
        residuals *= (1 - shrinkage) ** 0.5

        row_count, feature_count = residuals.shape
        max_feature_count = min(MAX_SCATTER_FEATURES, _MAX_FEATURES_PER_ROW * row_count)
        self.has_scatter_matrix = feature_count <= max_feature_count
        if self.has_scatter_matrix:
            self.scatter_or_residuals = residuals.T @ residuals
        else:
            self.scatter_or_residuals = np.ascontiguousarray(residuals.T)

        self.validation_blocks = []
        for block_start in range(0, len(validation_inputs), _VALIDATION_BLOCK_ROWS):
            block_slice = slice(block_start, block_start + _VALIDATION_BLOCK_ROWS)
            block = scaler.transform(validation_inputs.select_rows(block_slice))
            self.validation_blocks.append(np.ascontiguousarray(block.T, dtype))

    def predict(self, masks: np.ndarray) -> np.ndarray:
        return np.stack([self._predict_with_features(np.flatnonzero(mask)) for mask in masks])

    def _predict_with_features(self, feature_indices: np.ndarray) -> np.ndarray:
        """Return the predicted class of each validation row, using only `feature_indices`."""
        class_means = self.class_means.take(feature_indices, axis=1)
        weights = self._compute_weights(feature_indices, class_means)
        transposed_weights = np.ascontiguousarray(weights.T)
        block_scores = [
            block.take(feature_indices, axis=0).T @ transposed_weights
            for block in self.validation_blocks
        ]
        scores = np.concatenate(block_scores)
        scores -= 0.5 * np.vecdot(weights, class_means)
        return scores.argmax(axis=1)

    def _compute_weights(self, feature_indices: np.ndarray, class_means: np.ndarray) -> np.ndarray:
        """Return the discriminant weights, of shape (class_count, len(feature_indices))."""
        ridge_term = compute_ridge_term(self.variances[feature_indices].mean(), self.shrinkage)
        if self.has_scatter_matrix:
            scatter = self._extract_upper_submatrix(feature_indices)
            return _solve_ridge_system(scatter, ridge_term, class_means.copy())
        residuals = self.scatter_or_residuals.take(feature_indices, axis=0)
        if len(feature_indices) <= residuals.shape[1]:
            return _solve_ridge_system(residuals @ residuals.T, ridge_term, class_means.copy())
        # With more features than rows, solve the dual system and apply the Woodbury identity.
        gram_matrix = residuals.T @ residuals
        dual_weights = _solve_ridge_system(gram_matrix, ridge_term, class_means @ residuals)
        return (class_means - dual_weights @ residuals.T) / ridge_term

    def _extract_upper_submatrix(self, feature_indices: np.ndarray) -> np.ndarray:
        """Return the scatter submatrix of `feature_indices`. Only its upper triangle is valid."""
        feature_count = len(feature_indices)
        submatrix = np.empty((feature_count, feature_count), self.scatter_or_residuals.dtype)
        for block_start in range(0, feature_count, _SUBMATRIX_BLOCK_ROWS):
            block_slice = slice(block_start, block_start + _SUBMATRIX_BLOCK_ROWS)
            scatter_rows = self.scatter_or_residuals.take(feature_indices[block_slice], axis=0)
            submatrix[block_slice, block_start:] = scatter_rows.take(
                feature_indices[block_start:], axis=1, mode="wrap"
            )
        return submatrix


def _solve_ridge_system(
    matrix: np.ndarray, ridge_term: float, right_hand_sides: np.ndarray
) -> np.ndarray:
    """Solve `(matrix + ridge_term * I) @ x = b` for each row b of `right_hand_sides`.

    Both arrays are overwritten, and the result is `right_hand_sides`.
    """
    matrix.ravel()[:: len(matrix) + 1] += ridge_term
    solve_in_place(matrix, right_hand_sides)
    return right_hand_sides
