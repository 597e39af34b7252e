"""The fitness of a feature mask: its inner-fold error rate plus a size penalty.

The fitness is a deterministic function of the mask, so it can be cached.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Protocol, Self

import numpy as np
from pydantic import Field, PositiveInt

from slidcli.models import ESTIMATOR_IMPORT_PATHS
from slidcli.models.base import Estimator
from slidcli.models.inputs import ModelInputs
from slidcli.options import Options, Registry, UnitInterval
from slidcli.splits import Split

FITNESS_CLASSIFIERS = Registry(
    "slidcli",
    {
        **{name: f"models.{import_path}" for name, import_path in ESTIMATOR_IMPORT_PATHS.items()},
        "sklearn": "selection.fitness.generic:ScikitLearnClassifier",
    },
)
# Masks with the same errors on few rows may still differ, so the noise of a difference in fitness
# is at least the weight of this many rows.
_MIN_STANDARD_ERROR_ROWS = 0.3


class FitnessOptions(Options):
    """Options of the fitness function that scores a feature mask."""

    classifier: Annotated[Estimator, FITNESS_CLASSIFIERS.make_validator()] = Field(
        "lda",
        validate_default=True,
        description="Classifier whose error rate on the inner folds scores a mask; by default, the "
        "first of classifiers if that is lda or knn, and otherwise a fast proxy for it.",
    )
    folds: int = Field(
        3, ge=1, description="Number of inner folds; 1 means a single hold-out of 25% of the data."
    )
    weight: UnitInterval = Field(
        0.99,
        description="Weight of the balanced error rate in the fitness; the fraction of selected "
        "features has the weight 1 - weight.",
    )
    max_rows: PositiveInt | None = Field(
        None,
        description="Approximate size of a stratified sample of the training data on which fitness "
        "is measured; the default is 5000 if the classifier defaults to knn, and else all rows.",
    )

    def get_cache_identity(self) -> dict[str, Any]:
        identity = self.to_dict() | {"classifier": self.classifier.get_cache_identity()}
        if self.max_rows is None:
            del identity["max_rows"]
        return identity


class FoldEvaluator(Protocol):
    """Trains and applies a classifier on one inner fold, for any number of masks."""

    def predict(self, masks: np.ndarray) -> np.ndarray:
        """Predict the validation rows with each mask. May be called from several threads at once.

        Args:
            masks: A boolean array of shape (mask_count, feature_count).

        Returns:
            Class indices of shape (mask_count, validation_row_count).
        """


@dataclass(frozen=True)
class MaskEvaluation:
    """The fitness of a mask, with the validation errors from which its noise is estimated.

    Attributes:
        fitness: The fitness of the mask.
        is_misclassified: Whether each validation row is misclassified.
        row_weights: The increase in fitness from misclassifying each validation row.
        class_count: The number of classes among the validation rows.
    """

    fitness: float
    is_misclassified: np.ndarray
    row_weights: np.ndarray
    class_count: int

    @property
    def standard_error(self) -> float:
        """The binomial standard error of `fitness`, with one additional error to be positive."""
        error_rate = self.is_misclassified.mean()
        row_variance = error_rate * (1 - error_rate) + 1 / len(self.is_misclassified)
        return max(float(np.sqrt(row_variance * self.row_weights @ self.row_weights)), 1e-12)

    def is_better_than_chance(self, standard_error_count: float) -> bool:
        """Return whether the accuracy exceeds that of guessing by this many standard errors."""
        chance = 1 / self.class_count
        gain = self.row_weights @ (~self.is_misclassified - chance)
        standard_error = np.linalg.norm(self.row_weights) * np.sqrt(chance * (1 - chance))
        return bool(gain > standard_error_count * standard_error)

    def is_better_than(self, other: Self, standard_error_count: float) -> bool:
        """Return whether the gain over `other` exceeds this many paired standard errors."""
        discordant_weights = self.row_weights[self.is_misclassified != other.is_misclassified]
        min_standard_error = _MIN_STANDARD_ERROR_ROWS * self.row_weights.mean()
        standard_error = np.hypot(np.linalg.norm(discordant_weights), min_standard_error)
        return bool(other.fitness - self.fitness > standard_error_count * standard_error)


class FitnessFunction:
    """A callable that maps feature masks to fitness values. Lower is better.

    Args:
        options: The classifier and the weight of the error rate.
        inputs: The unscaled features.
        y: The class index of each row.
        groups: The group index of each row, such as its speaker.
        splits: The inner folds, as pairs of training and validation row indices.
        seed: The random seed of the classifier.
        thread_count: The number of threads that build the fold evaluators.
    """

    def __init__(
        self,
        options: FitnessOptions,
        inputs: ModelInputs,
        y: np.ndarray,
        groups: np.ndarray,
        splits: Sequence[Split],
        seed: int,
        thread_count: int = 1,
    ) -> None:
        from joblib import Parallel, delayed

        self.error_weight = options.weight
        self.validation_targets = [y[validation_rows] for _, validation_rows in splits]
        class_sizes = np.bincount(np.concatenate(self.validation_targets))
        self.class_count = int(np.count_nonzero(class_sizes))
        self.row_weights = [
            1 / (class_sizes[targets] * self.class_count) for targets in self.validation_targets
        ]
        pool = Parallel(min(thread_count, len(splits)), backend="threading")
        self.fold_evaluators: list[FoldEvaluator] = pool(
            delayed(build_fold_evaluator)(
                options.classifier,
                inputs.select_rows(train_rows),
                y[train_rows],
                groups[train_rows],
                inputs.select_rows(validation_rows),
                seed,
            )
            for train_rows, validation_rows in splits
        )

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        """Return the fitness of each row of `masks`, of shape (mask_count, feature_count)."""
        error_masks_by_fold = self._find_errors([masks] * len(self.fold_evaluators))
        return self._compute_fitness(error_masks_by_fold, masks)

    def evaluate_mask(self, mask: np.ndarray) -> MaskEvaluation:
        """Evaluate one boolean `mask` of shape (feature_count,)."""
        return self.evaluate_by_fold([mask[None]] * len(self.fold_evaluators))[0]

    def evaluate_by_fold(self, masks_by_fold: Sequence[np.ndarray]) -> list[MaskEvaluation]:
        """Evaluate candidates that have a separate mask in each fold, such as a refitted filter.

        Args:
            masks_by_fold: For each fold, a boolean array of shape (candidate_count, feature_count).
        """
        error_masks_by_fold = self._find_errors(masks_by_fold)
        fitness = self._compute_fitness(error_masks_by_fold, np.mean(masks_by_fold, axis=0))
        row_weights = self.error_weight * np.concatenate(self.row_weights)
        return [
            MaskEvaluation(float(value), is_misclassified, row_weights, self.class_count)
            for value, is_misclassified in zip(fitness, np.hstack(error_masks_by_fold))
        ]

    def _find_errors(self, masks_by_fold: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return each fold's misclassified rows, of shape (mask_count, validation_row_count)."""
        folds = zip(self.fold_evaluators, masks_by_fold, self.validation_targets)
        return [evaluator.predict(masks) != targets for evaluator, masks, targets in folds]

    def _compute_fitness(
        self, error_masks_by_fold: list[np.ndarray], masks: np.ndarray
    ) -> np.ndarray:
        """Return the weighted sum of the pooled balanced error rate and the mean of each mask."""
        error_rates = sum(
            np.array([row_weights[is_misclassified].sum() for is_misclassified in error_masks])
            for row_weights, error_masks in zip(self.row_weights, error_masks_by_fold)
        )
        return self.error_weight * error_rates + (1 - self.error_weight) * masks.mean(axis=1)


def build_fold_evaluator(
    classifier: Estimator,
    train_inputs: ModelInputs,
    y_train: np.ndarray,
    train_groups: np.ndarray,
    validation_inputs: ModelInputs,
    seed: int,
) -> FoldEvaluator:
    """Return the optimised evaluator if `classifier` is linear LDA or k-NN, else a generic one."""
    from slidcli.models.knn import Knn
    from slidcli.models.lda import Lda

    if isinstance(classifier, Lda) and classifier.scoring == "linear":
        from slidcli.selection.fitness.lda import LdaFoldEvaluator

        shrinkage = classifier.effective_shrinkage
        return LdaFoldEvaluator(train_inputs, y_train, validation_inputs, shrinkage)
    if isinstance(classifier, Knn):
        from slidcli.selection.fitness.knn import KnnFoldEvaluator

        return KnnFoldEvaluator(train_inputs, y_train, validation_inputs, classifier.neighbours)
    from slidcli.selection.fitness.generic import GenericFoldEvaluator

    return GenericFoldEvaluator(
        classifier, train_inputs, y_train, train_groups, validation_inputs, seed
    )
