"""Linear discriminant analysis with shrinkage and flat priors.

With linear scoring it equals
scikit-learn's `LinearDiscriminantAnalysis(solver="lsqr", shrinkage=s, priors=flat)`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from slidcli.models.base import Estimator, InnerFold
from slidcli.models.calibration import compute_calibrated_log_loss
from slidcli.models.inputs import RowOrigins
from slidcli.store.files import Arrays

_BLOCK_ROWS = 4096
MAX_SCATTER_FEATURES = 6000  # a full float32 scatter matrix of this size takes 144 MB
SHRINKAGE_CANDIDATES = (0.1, 0.3, 0.5, 0.7, 0.9)  # for `shrinkage: auto`
# Used if no speaker can be held out. It is high because speaker variability is then poorly
# estimated.
FALLBACK_SHRINKAGE = 0.8
MIN_FLOAT32_SHRINKAGE = 0.05


class Lda(Estimator):
    """Linear discriminant analysis with a shrinkage estimate of the within-class covariance."""

    shrinkage: Annotated[float, Field(gt=0, le=1)] | Literal["auto"] = Field(
        0.3,
        description="The weight of the scaled identity matrix in the covariance estimate; auto, "
        "the default for pretrained features, selects it by log loss on inner folds.",
    )
    scoring: Literal["linear", "cosine"] = Field(
        "linear",
        description="Score by the linear discriminant, or rank by cosine similarity to the "
        "whitened class means; cosine is the default for pretrained features.",
    )

    is_cheap_to_fit = True

    @property
    def effective_shrinkage(self) -> float:
        """The numeric `shrinkage`, or `FALLBACK_SHRINKAGE` if `auto` is unresolved."""
        return FALLBACK_SHRINKAGE if self.shrinkage == "auto" else self.shrinkage

    def select_hyperparameters(self, inner_folds: Iterable[InnerFold]) -> Self:
        """Resolve `shrinkage: auto` by log loss, which has lower variance than the error rate."""
        if self.shrinkage != "auto":
            return self
        scores_by_fold = []
        labels_by_fold = []
        for X_train, y_train, X_validation, y_validation in inner_folds:
            fits = self._iter_fitted_arrays(X_train, y_train, SHRINKAGE_CANDIDATES)
            scores_by_fold.append([self.compute_scores(arrays, X_validation) for arrays in fits])
            labels_by_fold.append(y_validation)
        best_shrinkage = FALLBACK_SHRINKAGE
        if scores_by_fold:
            y_true = np.concatenate(labels_by_fold)
            losses = [
                compute_calibrated_log_loss(np.concatenate(candidate_scores), y_true)
                for candidate_scores in zip(*scores_by_fold)
            ]
            best_shrinkage = SHRINKAGE_CANDIDATES[np.argmin(losses)]
        return self.model_copy(update={"shrinkage": best_shrinkage})

    def fit(self, X: np.ndarray, y: np.ndarray, origins: RowOrigins, seed: int) -> Arrays:
        return next(self._iter_fitted_arrays(X, y, [self.effective_shrinkage]))

    def _iter_fitted_arrays(
        self, X: np.ndarray, y: np.ndarray, shrinkages: Sequence[float]
    ) -> Iterator[Arrays]:
        """Yield the weights and bias for each of `shrinkages`. `X` is overwritten."""
        class_means = compute_class_means(X, y)
        residuals = compute_residuals_in_place(X, y, class_means)
        centroid = class_means.mean(axis=0) if self.scoring == "cosine" else np.float32(0)
        centred_means = class_means - centroid
        for weights in iter_discriminant_weights(residuals, centred_means, shrinkages):
            squared_norms = np.vecdot(centred_means, weights.T)
            if self.scoring == "linear":
                yield {"weights": weights, "bias": -0.5 * squared_norms}
            else:
                # An unseen speaker or a degraded channel moves a clip towards the centroid, but
                # preserves its direction.
                weights = weights / np.sqrt(np.maximum(squared_norms, 1e-30))
                yield {"weights": weights, "bias": -centroid @ weights}

    def compute_scores(self, arrays: Arrays, X: np.ndarray) -> np.ndarray:
        return X @ arrays["weights"] + arrays["bias"]


def compute_class_means(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the mean of each class, of shape (classes, features) and with the dtype of `X`."""
    class_means = [X[y == label].mean(axis=0, dtype=np.float64) for label in range(y.max() + 1)]
    return np.stack(class_means).astype(X.dtype)


def compute_residuals_in_place(X: np.ndarray, y: np.ndarray, class_means: np.ndarray) -> np.ndarray:
    """Overwrite `X` with residuals R, scaled so that R.T @ R is the mean class covariance."""
    class_weights = (1 / np.sqrt(np.bincount(y) * len(class_means))).astype(X.dtype)
    for start in range(0, len(X), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        X[block] -= class_means[y[block]]
        X[block] *= class_weights[y[block], None]
    return X


def compute_ridge_term(mean_variance: float, shrinkage: float) -> float:
    """Return the positive term that `shrinkage` adds to the diagonal of the covariance matrix."""
    return shrinkage * max(float(mean_variance), 1e-9)


def select_float_dtype(shrinkage: float) -> type[np.floating]:
    """Return float32 if `shrinkage` is at least `MIN_FLOAT32_SHRINKAGE`, else float64."""
    return np.float32 if shrinkage >= MIN_FLOAT32_SHRINKAGE else np.float64


def iter_discriminant_weights(
    residuals: np.ndarray, class_means: np.ndarray, shrinkages: Sequence[float]
) -> Iterator[np.ndarray]:
    """Yield the discriminant weights, of shape (features, classes), for each of `shrinkages`.

    With fewer rows than features, the Woodbury identity gives a smaller linear system.

    Args:
        residuals: The result of `compute_residuals_in_place`, of shape (rows, features).
        class_means: Of shape (classes, features).
        shrinkages: Values in (0, 1].
    """
    R = residuals.astype(select_float_dtype(min(shrinkages)), copy=False)
    row_count, feature_count = R.shape
    uses_dual_form = row_count < feature_count
    gram_matrix = (R @ R.T if uses_dual_form else R.T @ R).astype(np.float64)
    for shrinkage in shrinkages:
        ridge_term = compute_ridge_term(np.trace(gram_matrix) / feature_count, shrinkage)
        regularised_gram = gram_matrix * (1 - shrinkage)
        regularised_gram[np.diag_indices_from(regularised_gram)] += ridge_term
        if uses_dual_form:
            dual_weights = np.linalg.solve(regularised_gram, R @ class_means.T).astype(R.dtype)
            unscaled_weights = class_means.T - (1 - shrinkage) * (R.T @ dual_weights)
            yield unscaled_weights.astype(np.float64) / ridge_term
        else:
            yield np.linalg.solve(regularised_gram, class_means.T)
