"""Calibration and fusion of classifier scores to posterior probabilities under a flat prior."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from slidcli.store.stored_names import StoredRecord

L2_PENALTY = 1e-3
QUALITY_SLOPE_PRIOR_PRECISION = 1.0  # of a zero-mean normal prior on each slope
MAX_QUALITY_SLOPE = 3  # in absolute value


@dataclass(frozen=True)
class Calibration(StoredRecord):
    """An affine map from the scores of one or more systems to logits.

    Attributes:
        system_weights: The weight of each system, of shape (systems,).
        class_offsets: The bias of each class, of shape (classes,).
        quality_slopes: The intercept and slopes of a linear model that predicts a clip's log
            inverse temperature from its quality measures. If None, the temperature is constant.
    """

    system_weights: np.ndarray
    class_offsets: np.ndarray
    quality_slopes: np.ndarray | None = None

    STORED_NAMES = {
        "system_weights": "weights",
        "class_offsets": "offsets",
        "quality_slopes": "slopes",
    }

    @classmethod
    def create_neutral(cls, system_count: int, class_count: int) -> Self:
        """Create a calibration that averages the systems and has no class offsets."""
        return cls(np.full(system_count, 1 / system_count), np.zeros(class_count))

    @classmethod
    def fit(cls, scores: np.ndarray, y: np.ndarray) -> Self:
        """Fit the weights and offsets by class-balanced logistic regression.

        A single system gets only a temperature, which preserves its decisions: offsets would
        overfit the few held-out speakers. Offsets are also zero if a class is absent from `y`.

        Args:
            scores: Held-out scores, of shape (clips, systems, classes).
            y: Class indices, of shape (clips,).
        """
        from scipy.optimize import minimize

        _, system_count, class_count = scores.shape
        clip_weights, targets = _compute_weights_and_targets(scores, y)
        has_offsets = system_count > 1 and len(np.unique(y)) == class_count

        def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            logits = parameters[:system_count] @ scores + parameters[system_count:]
            log_probabilities = scipy.special.log_softmax(logits, axis=-1)
            logit_gradient = clip_weights[:, None] * (np.exp(log_probabilities) - targets)
            weight_gradient = np.einsum("nk,nmk->m", logit_gradient, scores)
            gradient = np.append(weight_gradient, logit_gradient.sum(axis=0))
            cross_entropy = -clip_weights @ np.vecdot(targets, log_probabilities)
            loss = cross_entropy + L2_PENALTY * parameters @ parameters / 2
            return loss, gradient + L2_PENALTY * parameters

        initial_weights = 1 / (system_count * np.maximum(scores.std(axis=(0, 2)), 1))
        initial_parameters = np.append(initial_weights, np.zeros(class_count))
        min_weight = 1e-3 * initial_parameters[0] if system_count == 1 else None
        offset_bounds = (None, None) if has_offsets else (0, 0)
        bounds = [(min_weight, None)] * system_count + [offset_bounds] * class_count
        solution = minimize(
            compute_loss_and_gradient,
            initial_parameters,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
        ).x
        return cls(solution[:system_count], solution[system_count:])

    def fit_quality_slopes(
        self, scores: np.ndarray, y: np.ndarray, quality_measures: np.ndarray
    ) -> Self:
        """Return a copy with a quality-dependent temperature, which preserves every decision.

        Args:
            scores: Held-out scores, of shape (clips, systems, classes).
            y: Class indices, of shape (clips,).
            quality_measures: Of shape (clips, measures).
        """
        from scipy.optimize import minimize

        logits = self.system_weights @ scores + self.class_offsets
        clip_weights, targets = _compute_weights_and_targets(scores, y)
        mean_quality = quality_measures.mean(axis=0)
        design_matrix = np.column_stack([np.ones(len(y)), quality_measures - mean_quality])
        slope_penalties = np.full(len(mean_quality), QUALITY_SLOPE_PRIOR_PRECISION / len(y))
        penalties = np.append(L2_PENALTY, slope_penalties)

        def compute_loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            scaled_logits = logits * np.exp(design_matrix @ coefficients)[:, None]
            log_probabilities = scipy.special.log_softmax(scaled_logits, axis=-1)
            residuals = np.exp(log_probabilities) - targets
            gradient = clip_weights * np.vecdot(residuals, scaled_logits) @ design_matrix
            cross_entropy = -clip_weights @ np.vecdot(targets, log_probabilities)
            loss = cross_entropy + penalties @ coefficients**2 / 2
            return loss, gradient + penalties * coefficients

        bounds = [(-MAX_QUALITY_SLOPE, MAX_QUALITY_SLOPE)] * design_matrix.shape[1]
        solution = minimize(
            compute_loss_and_gradient,
            np.zeros(len(bounds)),
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
        ).x
        slopes = solution[1:]
        intercept = solution[0] - slopes @ mean_quality
        return replace(self, quality_slopes=np.append(intercept, slopes))

    def compute_log_probabilities(
        self, scores: np.ndarray, quality_measures: np.ndarray | None = None
    ) -> np.ndarray:
        """Return calibrated log probabilities, of shape (clips, classes).

        Args:
            scores: Uncalibrated scores, of shape (clips, systems, classes).
            quality_measures: Of shape (clips, measures). If None, `quality_slopes` is not applied.
        """
        logits = self.system_weights @ scores + self.class_offsets
        if self.quality_slopes is not None and quality_measures is not None:
            log_scales = self.quality_slopes[0] + quality_measures @ self.quality_slopes[1:]
            logits = logits * np.exp(log_scales)[:, None]
        return scipy.special.log_softmax(logits, axis=-1)


def _compute_weights_and_targets(
    scores: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return class-balancing weights (clips,) and smoothed one-hot targets (clips, classes)."""
    clip_count, _, class_count = scores.shape
    class_sizes = np.bincount(y)
    targets = np.eye(class_count)[y]
    # Laplace's rule of succession: a set with no errors does not imply a zero error rate. Move
    # that probability mass to each clip's highest-scoring non-target class.
    top_non_target_classes = np.where(targets > 0, -np.inf, scores.sum(axis=1)).argmax(axis=1)
    targets += (np.eye(class_count)[top_non_target_classes] - targets) / (clip_count + 2)
    clip_weights = 1 / (class_sizes[y] * np.count_nonzero(class_sizes))
    return clip_weights, targets


def compute_calibrated_log_loss(scores: np.ndarray, y: np.ndarray) -> float:
    """Return the class-balanced log loss of (clips, classes) `scores` after temperature scaling."""
    system_scores = scores[:, None]
    clip_weights, targets = _compute_weights_and_targets(system_scores, y)
    log_probabilities = Calibration.fit(system_scores, y).compute_log_probabilities(system_scores)
    return float(-clip_weights @ np.vecdot(targets, log_probabilities))
