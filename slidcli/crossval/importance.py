"""The tasks that score feature families and subsets of every size on the held-out folds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import SupportsInt

import numpy as np

from slidcli.crossval import FIT_VERSION
from slidcli.crossval.aggregation import CrossValidation
from slidcli.crossval.checkpoints import Checkpoint
from slidcli.crossval.runner import Task, TaskResults, TaskRunner
from slidcli.crossval.train_set import TrainSet
from slidcli.extraction.dataset import Dataset
from slidcli.features.families import FeatureFamily
from slidcli.models.base import Classifier
from slidcli.models.inputs import ModelInputs, Scaler
from slidcli.models.knn import Knn
from slidcli.models.lda import Lda
from slidcli.scoring.importance import FeatureImportance, SubsetOutcomes, summarise_importance
from slidcli.scoring.predictions import Predictions
from slidcli.selection.filters.base import FilterInput
from slidcli.selection.filters.univariate import Anova
from slidcli.selection.fitness import FoldEvaluator, build_fold_evaluator
from slidcli.selection.fitness.generic import GenericFoldEvaluator
from slidcli.selection.fitness.proxy import select_proxy_classifier
from slidcli.store.keys import SeedName, compute_key, derive_seed

# Increment this when a code change alters the result of `ImportanceTask`.
IMPORTANCE_VERSION = 2
RANDOM_SUBSET_COUNT = 3  # for each size and fold
MAX_CURVE_FRACTION = 0.7  # a larger subset is slow to fit, and scores like all features
# On a larger training matrix, the search's k-NN evaluator is three times as fast as refitting. It
# is slower on the tied distances of discrete features, and uses an uncorrected majority vote.
MAX_REFITTED_KNN_ELEMENTS = 1_000_000
# The cost of k-NN is counted in multiplications. Ranking one distance costs as much as this many.
_DISTANCE_RANKING_COST = 2000
MAX_PROXY_KNN_COST = 10**13


def select_importance_classifier(
    classifier: Classifier, has_audio: bool, knn_cost: int
) -> Lda | Knn:
    """Return the closest classifier to `classifier` that is fast enough to refit on many masks.

    The proxy for a slow classifier is that of the default fitness, unless it is k-NN and
    `knn_cost` exceeds `MAX_PROXY_KNN_COST`.
    """
    estimator = classifier.get_estimators()[0]
    if isinstance(estimator, Lda):
        estimator = estimator.model_copy(update={"shrinkage": estimator.effective_shrinkage})
    prefers_lda = has_audio or knn_cost > MAX_PROXY_KNN_COST
    return select_proxy_classifier(estimator, prefers_lda=prefers_lda)


def estimate_knn_cost(row_pair_count: int, family_count: int, feature_count: int) -> int:
    """Return the cost of the analysis with k-NN, for `row_pair_count` distances for each mask."""
    size_count = len(list_curve_sizes(feature_count))
    mask_count = 3 * family_count + (1 + RANDOM_SUBSET_COUNT) * size_count
    return row_pair_count * mask_count * (feature_count + _DISTANCE_RANKING_COST)


def list_curve_sizes(feature_count: int) -> np.ndarray:
    """Return the powers of 2 up to `MAX_CURVE_FRACTION` of `feature_count`."""
    return 2 ** np.arange(int(MAX_CURVE_FRACTION * feature_count).bit_length())


@dataclass(frozen=True, eq=False)
class ImportanceTask(Task[SubsetOutcomes]):
    """Fits a classifier on many feature subsets of one fold, and scores the held-out rows.

    Like a search, it uses no augmented samples.

    Attributes:
        train_set: The training rows, which alone determine the scaling and the ranking.
        dataset: The dataset of the held-out rows.
        row_indices: The held-out rows of `dataset`. Their labels occur in `train_set`.
        classifier: The result of `select_importance_classifier`.
        family_masks: The features of each family, of shape (families, features).
        selected_mask: The features that the fold's selection kept.
    """

    train_set: TrainSet
    dataset: Dataset
    row_indices: np.ndarray
    classifier: Lda | Knn
    family_masks: np.ndarray
    selected_mask: np.ndarray

    cache_kind = "importance"
    result_type = SubsetOutcomes
    progress_description = "scoring feature families"
    min_stage = 2

    @cached_property
    def cache_key(self) -> str:
        return compute_key(
            [FIT_VERSION, IMPORTANCE_VERSION],
            self.train_set.cache_key,
            self.dataset.compute_rows_key(self.row_indices),
            self._get_held_out_targets(),
            self.classifier.get_cache_identity(),
            self.family_masks,
            self.selected_mask,
        )

    def compute_result(
        self, task_results: TaskResults, thread_count: SupportsInt, checkpoint: Checkpoint
    ) -> SubsetOutcomes:
        train_rows = self.train_set.fit_row_indices
        train_inputs = self.train_set.dataset.inputs.select_rows(train_rows)
        y_train = self.train_set.dataset.y[train_rows]
        sizes = list_curve_sizes(len(self.selected_mask))
        ranked_masks = self._select_ranked_subsets(train_inputs, y_train, sizes)
        evaluator = self._build_evaluator(train_inputs, y_train)
        y_true = self._get_held_out_targets()

        def score_masks(masks: np.ndarray) -> np.ndarray:
            return evaluator.predict(masks) == y_true

        (is_correct_with_all,) = score_masks(np.ones_like(self.selected_mask)[None])
        is_correct_without = score_masks(~self.family_masks)
        is_correct_with_selected = is_correct_with_all
        selected_without = is_correct_without
        if not self.selected_mask.all():
            (is_correct_with_selected,) = score_masks(self.selected_mask[None])
            selected_without = self._score_reduced_selections(score_masks, is_correct_with_selected)
        rng = np.random.default_rng(derive_seed(self.train_set.seed, SeedName.SEARCH))
        random_ranks = [
            rng.permutation(len(self.selected_mask)) for _ in range(RANDOM_SUBSET_COUNT)
        ]
        return SubsetOutcomes(
            all_features=is_correct_with_all,
            selected=is_correct_with_selected,
            alone=score_masks(self.family_masks),
            without=is_correct_without,
            selected_without=selected_without,
            ranked=score_masks(ranked_masks),
            random=np.stack([score_masks(ranks < sizes[:, None]) for ranks in random_ranks], 1),
        )

    def _score_reduced_selections(
        self, score_masks: Callable[[np.ndarray], np.ndarray], is_correct_with_selected: np.ndarray
    ) -> np.ndarray:
        """Return the outcomes of `selected_mask` without each family, of shape (families, rows)."""
        masks = self.selected_mask & ~self.family_masks
        outcomes = np.tile(is_correct_with_selected.astype(np.float32), (len(masks), 1))
        is_empty = ~masks.any(axis=1)
        # Unlike a constant prediction, a uniform guess does not depend on the fold's labels.
        outcomes[is_empty] = 1 / len(self.train_set.dataset.labels)
        needs_fit = ~is_empty & (masks != self.selected_mask).any(axis=1)
        if needs_fit.any():
            outcomes[needs_fit] = score_masks(masks[needs_fit])
        return outcomes

    def _get_held_out_targets(self) -> np.ndarray:
        """Return the class of each held-out row, as an index into the training labels."""
        labels = self.dataset["label"][self.row_indices]
        return np.searchsorted(self.train_set.dataset.labels, labels)

    def _select_ranked_subsets(
        self, train_inputs: ModelInputs, y_train: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        """Return a mask of the best features by ANOVA on `train_inputs`, for each of `sizes`."""
        dataset = self.train_set.dataset
        _, X_train = Scaler.fit_transform(train_inputs)
        durations = dataset["duration"][train_inputs.row_indices]
        filter_input = FilterInput(
            X_train, y_train, durations, dataset["column_grows"], self.train_set.seed
        )
        return Anova(kind="anova").select_subsets(filter_input, sizes)

    def _build_evaluator(self, train_inputs: ModelInputs, y_train: np.ndarray) -> FoldEvaluator:
        test_inputs = self.dataset.inputs.select_rows(self.row_indices)
        is_small = len(y_train) * len(self.selected_mask) <= MAX_REFITTED_KNN_ELEMENTS
        refits_knn = isinstance(self.classifier, Knn) and is_small
        build_evaluator = GenericFoldEvaluator if refits_knn else build_fold_evaluator
        groups = np.arange(len(y_train))
        return build_evaluator(
            self.classifier, train_inputs, y_train, groups, test_inputs, self.train_set.seed
        )


def measure_importance(
    validation: CrossValidation,
    system_predictions: Sequence[Predictions],
    families: list[FeatureFamily],
    has_audio: bool,
    runner: TaskRunner,
) -> FeatureImportance:
    """Score each of `families` and the subsets of the size curve, with one task for each fold.

    Args:
        validation: The folds and the configured classifier. Its own tasks are not run.
        system_predictions: The predictions of each evaluated system on those folds. The first
            provides the selected masks and the speakers.
        families: The feature families. None may contain every feature.
        has_audio: Whether the corpus is audio, and not a table.
        runner: The runner that computes and caches the tasks.
    """
    predictions = system_predictions[0]
    family_masks = np.array([family.mask for family in families])
    row_pair_count = sum(
        len(task.fit_task.train_set.fit_row_indices) * len(task.row_indices)
        for task in validation.fold_tasks
    )
    classifier = select_importance_classifier(
        validation.fold_tasks[0].fit_task.system.classifier,
        has_audio,
        estimate_knn_cost(row_pair_count, *family_masks.shape),
    )
    tasks = []
    for fold_task, fold_masks in zip(validation.fold_tasks, predictions.masks):
        dataset = fold_task.dataset
        is_in_set = np.isin(dataset["label"][fold_task.row_indices], predictions.labels)
        tasks.append(
            ImportanceTask(
                fold_task.fit_task.train_set,
                dataset,
                fold_task.row_indices[is_in_set],
                classifier,
                family_masks,
                fold_masks.any(axis=0),
            )
        )
    task_results = runner.run_tasks(tasks)
    # `predictions` has its clips in dataset order.
    sort_order = np.argsort(np.concatenate([task.row_indices for task in tasks]))
    outcomes = SubsetOutcomes.concatenate([task_results[task] for task in tasks], sort_order)
    sizes = list_curve_sizes(family_masks.shape[1])
    return summarise_importance(
        outcomes, system_predictions, families, sizes, _describe_classifier(classifier)
    )


def _describe_classifier(classifier: Lda | Knn) -> str:
    if isinstance(classifier, Knn):
        return f"k-NN (k = {classifier.neighbours})"
    return f"linear LDA (shrinkage {classifier.effective_shrinkage:g})"
