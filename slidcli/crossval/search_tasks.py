"""Feature selection and hyperparameter tuning tasks, which use a training set's inner folds."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import SupportsInt

import numpy as np

from slidcli.crossval import SEARCH_VERSION
from slidcli.crossval.checkpoints import Checkpoint
from slidcli.crossval.runner import Task, TaskResults
from slidcli.crossval.train_set import TrainSet
from slidcli.errors import InputError
from slidcli.models.base import SubEstimatorSpec
from slidcli.models.tuning import tune_hyperparameters
from slidcli.scoring.records import SelectionRecord, TuningRecord
from slidcli.selection.mask_selection import select_mask
from slidcli.selection.options import SelectOptions
from slidcli.store.keys import SeedName, compute_key, derive_seed


@dataclass(frozen=True, eq=False)
class SelectTask(Task[SelectionRecord]):
    """Selects a feature mask on a training set.

    Attributes:
        train_set: The rows and inner folds of the search.
        options: The `select` section of the config.
        repeat_index: The index of the repeat, which changes the seed.
        target_classes: The target class of each label, or None to predict the labels.
        attribute_name: The attribute that `target_classes` encodes, or "" if `target_classes` is
            None.
    """

    train_set: TrainSet
    options: SelectOptions
    repeat_index: int = 0
    target_classes: np.ndarray | None = None
    attribute_name: str = ""

    cache_kind = "searches"
    result_type = SelectionRecord
    progress_description = "selecting"
    min_stage = 0
    uses_threads = True

    @cached_property
    def cache_key(self) -> str:
        options_identity = self.options.get_cache_identity()
        return compute_key(
            SEARCH_VERSION,
            self.train_set.cache_key,
            options_identity,
            self.seed,
            self.target_classes,
        )

    @property
    def seed(self) -> int:
        return derive_seed(
            self.train_set.seed, self.repeat_index, SeedName.SEARCH, self.attribute_name
        )

    @property
    def budget(self) -> int:
        return self.options.budget if self.options.is_search else 1

    def compute_result(
        self, task_results: TaskResults, thread_count: SupportsInt, checkpoint: Checkpoint
    ) -> SelectionRecord:
        fold_count = self.options.fitness.folds
        try:
            problem = self.train_set.make_selection_problem(fold_count, self.target_classes)
        except InputError:
            # There are too few clips for inner folds. Only `method: all` does not require them.
            if self.options.selects_features:
                raise
            mask = get_feature_mask(None, self.train_set, task_results)
            return SelectionRecord(
                mask, fitness=np.nan, fitness_history=np.array([np.nan]), distinct_candidate_count=1
            )
        self.options.load_libraries()
        journal = checkpoint.load_journal()
        selection = select_mask(
            self.options, problem, self.seed, thread_count=thread_count, journal=journal
        )
        return replace(selection, seconds=checkpoint.get_cpu_seconds())

    def count_evaluations(self, result: SelectionRecord) -> int:
        return len(result.fitness_history)


@dataclass(frozen=True, eq=False)
class TuneTask(Task[TuningRecord]):
    """Tunes the hyperparameters of one sub-estimator on a training set.

    Attributes:
        train_set: The rows and inner folds of the search.
        sub_estimator: The estimator, whose `tune` option must be set, and its target classes.
        select_task: The task that provides the feature mask, or None to use all features.
        seed: The random seed of the search.
    """

    train_set: TrainSet
    sub_estimator: SubEstimatorSpec
    select_task: SelectTask | None
    seed: int

    cache_kind = "tunings"
    result_type = TuningRecord
    progress_description = "tuning"
    min_stage = 1
    uses_threads = True

    @cached_property
    def cache_key(self) -> str:
        estimator_identity = (
            self.sub_estimator.estimator.get_cache_identity(),
            self.sub_estimator.target_classes,
        )
        selection_key = self.select_task.cache_key if self.select_task else None
        return compute_key(
            SEARCH_VERSION, self.train_set.cache_key, estimator_identity, selection_key, self.seed
        )

    @cached_property
    def dependencies(self) -> list[Task]:
        return [self.select_task] if self.select_task else []

    @property
    def budget(self) -> int:
        tune_options = self.sub_estimator.estimator.tune
        return tune_options.budget if tune_options else 1

    def compute_result(
        self, task_results: TaskResults, thread_count: SupportsInt, checkpoint: Checkpoint
    ) -> TuningRecord:
        estimator = self.sub_estimator.estimator
        tune_options = estimator.tune
        assert tune_options is not None
        problem = self.train_set.make_selection_problem(
            tune_options.folds, self.sub_estimator.target_classes
        )
        splits = problem.get_training_duration_splits()
        mask = get_feature_mask(self.select_task, self.train_set, task_results)
        estimator.load_libraries()
        journal = checkpoint.load_journal()
        search_result = tune_hyperparameters(
            estimator,
            problem.inputs,
            problem.y,
            problem.groups,
            splits,
            mask,
            self.seed,
            thread_count=thread_count,
            journal=journal,
        )
        best_hyperparameters = tune_options.decode_point(search_result.best_candidate)
        return TuningRecord(
            tune_options.method.kind,
            json.dumps(best_hyperparameters),
            search_result.fitness_history,
            search_result.distinct_candidate_count,
            checkpoint.get_cpu_seconds(),
        )


def get_feature_mask(
    select_task: SelectTask | None, train_set: TrainSet, task_results: TaskResults
) -> np.ndarray:
    """Return the boolean mask that `select_task` selected, or an all-true mask if it is None."""
    if select_task is None:
        return np.ones(len(train_set.dataset["columns"]), bool)
    return task_results[select_task].mask
