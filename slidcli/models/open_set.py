"""Open-set detection, from the cosine similarity of a clip to the mean of each trained label."""

import math
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from slidcli.models.inputs import ModelInputs, Scaler
from slidcli.models.lda import compute_class_means, compute_residuals_in_place, compute_ridge_term
from slidcli.store.stored_names import StoredOptions, store_as

SHRINKAGE = 0.7
MAX_SUBSPACE_ROWS = 4000
MAX_COMPONENTS = 64
QUANTILE_LEVELS = np.linspace(0, 1, 201)
# Prior strengths: the number of clips at which an estimate is shrunk halfway to 0.
QUALITY_SLOPE_PRIOR_CLIPS = 0.3
LABEL_OFFSET_PRIOR_CLIPS = 5.0

_SVD_OVERSAMPLING_COUNT = 10
_SVD_POWER_ITERATION_COUNT = 2
# Typical values for `FixedThresholdDetector`, for shortness, noisiness and narrow bandwidth.
_TYPICAL_CLEAN_QUALITY = (0.4, 0, 0)
_TYPICAL_QUALITY_SLOPES = (2.2, 0.9, 0.4)


@dataclass(frozen=True)
class WhitenedSubspace:
    """A feature subset with a low-rank whitening of the within-class covariance.

    Attributes:
        scaler: Selects and standardises the features, and subtracts the centre of the cosine.
        components: The principal axes of the within-class covariance, of shape
            (components, features).
        component_weights: The fraction of the projection on each component that is subtracted.
        class_means: The standardised class means, of shape (labels, features).
        background_weight: The weight of the background in the centre. Only training reads it, so
            model files omit it.
    """

    scaler: Scaler
    components: np.ndarray
    component_weights: np.ndarray
    class_means: np.ndarray
    background_weight: float = 0.0

    @classmethod
    def fit(
        cls,
        inputs: ModelInputs,
        y: np.ndarray,
        mask: np.ndarray,
        background_mean: np.ndarray | None,
        background_weight: float,
    ) -> Self:
        """Fit the whitening and the class means on the features of `inputs` in `mask`.

        Args:
            inputs: The training samples.
            y: The class index of each sample.
            mask: The features of the subspace, as a boolean array.
            background_mean: The mean of every feature over other classes, NaN where it is unknown.
                About the centroid of a few classes, every other clip points towards one of them.
            background_weight: Its weight in the centre. The rest is that of the centroid.
        """
        scaler, X = Scaler.fit_transform(inputs, mask)
        class_means = compute_class_means(X, y)
        row_stride = math.ceil(len(y) / MAX_SUBSPACE_ROWS)
        residuals = compute_residuals_in_place(X, y, class_means)
        residuals = residuals[::row_stride] * np.float32(np.sqrt(row_stride))
        variances, components = _compute_principal_components(residuals)
        mean_variance = np.vecdot(residuals, residuals).sum() / residuals.shape[1]
        ridge_term = compute_ridge_term(mean_variance, SHRINKAGE)
        component_weights = 1 - np.sqrt(ridge_term / ((1 - SHRINKAGE) * variances + ridge_term))

        centre = class_means.mean(axis=0)
        if background_mean is None:
            background_weight = 0.0
        else:
            offset = (background_mean[mask] - scaler.mean) / scaler.scale - centre
            centre += background_weight * np.nan_to_num(offset)
            background_weight *= float(np.isfinite(offset).mean())
        centred_scaler = Scaler(mask, scaler.mean + centre * scaler.scale, scaler.scale)
        return cls(
            centred_scaler, components, component_weights, class_means - centre, background_weight
        )

    def compute_cosine_similarities(
        self, inputs: ModelInputs, excluded_labels: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the cosine similarity to each class mean, of shape (clips, labels).

        Unlike a Euclidean distance, it is robust to short clips.

        Args:
            inputs: The features of the clips.
            excluded_labels: For each clip, a label to treat as absent from the training data: it
                gets a similarity of -1, and is left out of the centre. If the centre is then the
                only other class mean, the result is NaN.
        """
        X = self.scaler.transform(inputs)
        if excluded_labels is None:
            return self._compute_similarities(X, self.class_means)
        label_count = len(self.class_means)
        similarities = np.full((len(X), label_count), np.nan)
        if label_count == 2 and not self.background_weight:
            return similarities
        centroid_shifts = (self.class_means.mean(axis=0) - self.class_means) / (label_count - 1)
        for label in np.unique(excluded_labels):
            is_excluded = excluded_labels == label
            shift = (1 - self.background_weight) * centroid_shifts[label]
            similarities[is_excluded] = self._compute_similarities(
                X[is_excluded] - shift, self.class_means - shift
            )
            similarities[is_excluded, label] = -1
        return similarities

    def _compute_similarities(self, X: np.ndarray, class_means: np.ndarray) -> np.ndarray:
        clip_vectors = self._compute_whitened_unit_vectors(X)
        return clip_vectors @ self._compute_whitened_unit_vectors(class_means).T

    def _compute_whitened_unit_vectors(self, X: np.ndarray) -> np.ndarray:
        whitened = X - (X @ self.components.T * self.component_weights) @ self.components
        return whitened / (np.linalg.norm(whitened, axis=1, keepdims=True) + 1e-15)


def _compute_principal_components(residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest variances and their axes, by randomised SVD (Halko et al. 2011)."""
    sketch_shape = (residuals.shape[1], MAX_COMPONENTS + _SVD_OVERSAMPLING_COUNT)
    basis = np.random.default_rng(0).standard_normal(sketch_shape, np.float32)
    for _ in range(_SVD_POWER_ITERATION_COUNT):
        basis = np.linalg.qr(residuals.T @ (residuals @ basis)).Q
    _, singular_values, right_vectors = np.linalg.svd(residuals @ basis, full_matrices=False)
    return singular_values[:MAX_COMPONENTS] ** 2, right_vectors[:MAX_COMPONENTS] @ basis.T


class OpenSetDetector(StoredOptions):
    """The distribution of the maximum cosine similarity of in-set clips.

    Its location and scale are linear in a clip's quality measures.

    Attributes:
        similarity_coefficients: The intercept and quality slopes of the expected similarity.
        label_offsets: The offset of the expected similarity, for each nearest label.
        scale_coefficients: The intercept and quality slopes of the expected absolute residual.
        min_scale: The lower bound of the scale.
        residual_quantiles: The quantiles of the standardised residuals, at `QUANTILE_LEVELS`.
    """

    similarity_coefficients: Annotated[list[float], store_as("expected")]
    label_offsets: Annotated[list[float], store_as("by_label")]
    scale_coefficients: Annotated[list[float], store_as("spread")]
    min_scale: Annotated[float, store_as("least_spread")] = Field(gt=0)
    residual_quantiles: Annotated[list[float], store_as("quantiles")] = Field(
        min_length=len(QUANTILE_LEVELS), max_length=len(QUANTILE_LEVELS)
    )

    @classmethod
    def fit(
        cls, similarities: np.ndarray, quality_measures: np.ndarray, is_augmented: np.ndarray
    ) -> Self:
        """Fit the detector on in-set clips of unseen speakers.

        Args:
            similarities: Cosine similarities, of shape (clips, labels).
            quality_measures: Of shape (clips, measures).
            is_augmented: Whether each clip is an augmentation. Those show the effect of quality,
                but the rejection rate is that of the original clips.
        """
        label_count = similarities.shape[1]
        max_similarities = similarities.max(axis=1)
        quality_terms = _add_intercept_column(quality_measures)
        quality_penalties = [1e-6] + [QUALITY_SLOPE_PRIOR_CLIPS] * quality_measures.shape[1]
        label_terms = np.eye(label_count)[similarities.argmax(axis=1)]
        label_penalties = [LABEL_OFFSET_PRIOR_CLIPS] * label_count
        design_matrix = np.column_stack([quality_terms, label_terms])
        coefficients = _fit_ridge_regression(
            design_matrix, max_similarities, quality_penalties + label_penalties
        )
        residuals = max_similarities - design_matrix @ coefficients
        absolute_residuals = np.abs(residuals)
        scale_coefficients = _fit_ridge_regression(
            quality_terms, absolute_residuals, quality_penalties
        )
        min_scale = max(absolute_residuals.mean() / 2, 1e-6)
        scales = np.maximum(quality_terms @ scale_coefficients, min_scale)
        # With this method, a new clip falls below a quantile with the probability of its level.
        residual_quantiles = np.quantile(
            (residuals / scales)[~is_augmented], QUANTILE_LEVELS, method="weibull"
        )
        return cls(
            similarity_coefficients=coefficients[:-label_count].tolist(),
            label_offsets=coefficients[-label_count:].tolist(),
            scale_coefficients=scale_coefficients.tolist(),
            min_scale=min_scale,
            residual_quantiles=residual_quantiles.tolist(),
        )

    def compute_in_set_p_values(
        self, similarities: np.ndarray, quality_measures: np.ndarray
    ) -> np.ndarray:
        """Return, for each clip, the fraction of in-set clips with a lower standardised residual.

        Args:
            similarities: Cosine similarities, of shape (clips, labels).
            quality_measures: Of shape (clips, measures).
        """
        quality_terms = _add_intercept_column(quality_measures)
        label_offsets = np.take(self.label_offsets, similarities.argmax(axis=1))
        expected_similarities = quality_terms @ self.similarity_coefficients + label_offsets
        scales = np.maximum(quality_terms @ self.scale_coefficients, self.min_scale)
        standardised_residuals = (similarities.max(axis=1) - expected_similarities) / scales
        return np.interp(standardised_residuals, self.residual_quantiles, QUANTILE_LEVELS)


class FixedThresholdDetector(StoredOptions):
    """The open-set detector of model format version 1.

    Attributes:
        max_cosine_distance: The value of 1 - cosine similarity that 5% of clean clips exceeded.
        unused_distance_threshold: Ignored, because it rejected nearly every short clip.
    """

    max_cosine_distance: Annotated[float, store_as("angle")]
    unused_distance_threshold: Annotated[float, store_as("distance")]

    def compute_in_set_p_values(
        self, similarities: np.ndarray, quality_measures: np.ndarray
    ) -> np.ndarray:
        """Return 1 for each clip whose maximum similarity reaches the threshold, and 0 otherwise.

        Format version 1 stores no quality slopes, so typical slopes lower the threshold according
        to `quality_measures`.
        """
        degradation = np.maximum(quality_measures - _TYPICAL_CLEAN_QUALITY, 0)
        threshold_scales = np.exp(-degradation @ _TYPICAL_QUALITY_SLOPES)
        thresholds = (1 - self.max_cosine_distance) * threshold_scales
        return (similarities.max(axis=1) >= thresholds).astype(float)


def _add_intercept_column(quality_measures: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(quality_measures)), quality_measures])


def _fit_ridge_regression(X: np.ndarray, y: np.ndarray, penalties: list[float]) -> np.ndarray:
    """Return the least-squares coefficients, with one of the L2 `penalties` for each column."""
    return np.linalg.solve(X.T @ X + np.diag(penalties), X.T @ y)
