"""Hyperparameter search on inner folds, with the same search driver as feature selection."""

import json
from collections.abc import Sequence
from typing import SupportsInt

import numpy as np

from slidcli.models.base import Estimator
from slidcli.models.inputs import ModelInputs, RowOrigins
from slidcli.models.lm_network import NetworkTooLargeError
from slidcli.models.model import FittedEstimator
from slidcli.scoring import classification_metrics
from slidcli.search import POINT_OPTIMISERS
from slidcli.search.driver import Journal, SearchResult, run_search
from slidcli.search.spaces import PointSpace
from slidcli.splits import Split


def tune_hyperparameters(
    estimator: Estimator,
    inputs: ModelInputs,
    y: np.ndarray,
    groups: np.ndarray,
    splits: Sequence[Split],
    mask: np.ndarray,
    seed: int,
    *,
    thread_count: SupportsInt = 1,
    journal: Journal | None = None,
) -> SearchResult:
    """Search `estimator.tune.space` for the options with the lowest validation error.

    Args:
        estimator: The estimator to tune. Its `tune` option must be set.
        inputs: The features of the training set.
        y: Class indices, of shape (rows,).
        groups: The group of each row, such as its speaker.
        splits: The training and validation row indices of each inner fold.
        mask: A boolean mask of the features to use.
        seed: The seed of the optimiser and of every fit, so that trials do not differ by their
            random initialisation.
        thread_count: The number of threads that evaluate candidates.
        journal: Records the evaluations, so that an interrupted search can resume.

    Returns:
        The search result. `estimator.tune.decode_point` converts its best point to options.
    """
    tuning = estimator.tune
    assert tuning is not None

    def compute_validation_error(point: np.ndarray) -> float:
        candidate = estimator.replace_options(tuning.decode_point(point))
        predictions_by_fold = []
        for train_indices, validation_indices in splits:
            train_inputs = inputs.select_rows(train_indices)
            origins = RowOrigins.from_groups(groups[train_indices])
            try:
                fitted_estimator = FittedEstimator.fit(
                    candidate, train_inputs, y[train_indices], origins, mask, seed
                )
            except NetworkTooLargeError:
                return 1.0
            scores = fitted_estimator.compute_scores(inputs.select_rows(validation_indices))
            predictions_by_fold.append(scores.argmax(axis=1))
        y_true = np.concatenate([y[validation_indices] for _, validation_indices in splits])
        confusion_matrix = classification_metrics.compute_confusion_matrix(
            y_true, np.concatenate(predictions_by_fold), int(y.max()) + 1
        )
        return 1 - _compute_objective(tuning.objective, confusion_matrix)

    space = PointSpace(
        tuning.get_level_counts(), lambda point: json.dumps(tuning.decode_point(point)).encode()
    )
    optimiser_class = POINT_OPTIMISERS.load_class(tuning.method.kind)
    return run_search(
        optimiser_class(tuning.method, space, np.random.default_rng(seed)),
        lambda points: np.array([compute_validation_error(point) for point in points]),
        tuning.budget,
        thread_count=thread_count,
        journal=journal,
    )


def _compute_objective(objective: str, confusion_matrix: np.ndarray) -> float:
    """Return the metric that `objective` names, in [0, 1], where higher is better."""
    if objective == "balanced_accuracy":
        return classification_metrics.compute_balanced_accuracy(confusion_matrix)
    accuracy = classification_metrics.compute_accuracy(confusion_matrix)
    if objective == "accuracy":
        return accuracy
    precisions = classification_metrics.compute_per_class_metrics(confusion_matrix)["precision"]
    return (accuracy + precisions.mean()) / 2
