"""The tasks that fit a system on a training set and score it on held-out rows."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, SupportsInt

import numpy as np

from slidcli.crossval import FIT_VERSION, REJECTION_VERSION
from slidcli.crossval.audio_limits import compute_audio_limits
from slidcli.crossval.checkpoints import Checkpoint
from slidcli.crossval.exit_selection import CascadePlan
from slidcli.crossval.fit import (
    ResolvedSubEstimator,
    TrainingData,
    fit_early_stage,
    fit_model,
    fit_whitened_subspaces,
)
from slidcli.crossval.model_calibration import (
    CalibrationScores,
    calibrate_model,
    compute_calibration_scores,
)
from slidcli.crossval.runner import Task, TaskResults
from slidcli.crossval.scores import HeldOutScores, score_held_out_rows
from slidcli.crossval.search_tasks import SelectTask, TuneTask, get_feature_mask
from slidcli.crossval.train_set import WHOLE_CLIPS, TrainingDuration, TrainSet
from slidcli.extraction.dataset import Dataset
from slidcli.features.background import NO_BACKGROUND, Background
from slidcli.models.attributes import Attributes
from slidcli.models.base import Classifier, SubEstimatorSpec
from slidcli.models.model import Model
from slidcli.selection.options import SelectOptions
from slidcli.store.keys import SeedName, compute_key, derive_seed


@dataclass(frozen=True)
class System:
    """The configuration of a model, independent of any training set.

    Attributes:
        classifier: The classifier and its options.
        select_options: The feature selection options, or None to use all features.
        duration: The segment duration on which the model is trained.
        repeat_index: The index of the repeat, which reseeds the searches and the classifier.
        is_calibration_requested: Whether to calibrate the model and apply rejection when scoring.
        cascade_plan: The candidate early stages, or None for a model of one stage. They require
            `is_calibration_requested`, because calibration selects their exit rules.
        background: The mean features of other languages, for open-set detection.
    """

    classifier: Classifier
    select_options: SelectOptions | None
    duration: TrainingDuration = WHOLE_CLIPS
    repeat_index: int = 0
    is_calibration_requested: bool = False
    cascade_plan: CascadePlan | None = None
    background: Background = NO_BACKGROUND

    @property
    def selects_features(self) -> bool:
        """Whether the classifier is fitted on a selected subset of the features."""
        return self.select_options is not None and self.select_options.selects_features

    @property
    def needs_calibration(self) -> bool:
        """Whether to calibrate. Always true for a fusion: calibration fits its member weights."""
        return self.is_calibration_requested or self.classifier.kind == "fusion"


class TimedModel(NamedTuple):
    """A fitted model, and the CPU time spent fitting its estimators."""

    model: Model
    fit_seconds: float


@dataclass(frozen=True, eq=False)
class FitTask(Task[TimedModel]):
    """Fits a system on a training set, and calibrates it if required.

    The model is not cached, so a task that needs it calls `compute_result` directly.

    Attributes:
        train_set: The training rows.
        system: The configuration of the model.
        calibration_tasks: For a final model, the folds whose held-out scores calibrate it, so
            that it needs no calibration hold-out.
    """

    train_set: TrainSet
    system: System
    calibration_tasks: tuple[ScoreTask, ...] = ()

    progress_description = "fitting"
    min_stage = 2

    @cached_property
    def sub_estimator_specs(self) -> list[SubEstimatorSpec]:
        return self.system.classifier.build_sub_estimator_specs(self.train_set.dataset.labels)

    @cached_property
    def select_tasks(self) -> list[SelectTask]:
        """The selection task of each sub-estimator; empty if `system.select_options` is None.

        The members of a fusion have tasks with the same cache key.
        """
        select_options = self.system.select_options
        if select_options is None:
            return []
        return [
            SelectTask(
                self.train_set,
                select_options,
                self.system.repeat_index,
                spec.target_classes,
                spec.attribute_name,
            )
            for spec in self.sub_estimator_specs
        ]

    @cached_property
    def mask_tasks(self) -> list[SelectTask | None]:
        """The task that provides each sub-estimator's mask, or None for all features.

        With `method: all` every item is None, so the cache key equals that without selection.
        """
        if not self.system.selects_features:
            return [None] * len(self.sub_estimator_specs)
        return [*self.select_tasks]

    @cached_property
    def tune_tasks(self) -> list[TuneTask | None]:
        """The tuning task of each sub-estimator, or None if its `tune` option is not set."""
        return [
            TuneTask(self.train_set, spec, mask_task, self._derive_fit_seed(spec))
            if spec.estimator.tune
            else None
            for spec, mask_task in zip(self.sub_estimator_specs, self.mask_tasks)
        ]

    @cached_property
    def dependencies(self) -> list[Task]:
        tasks = (*self.mask_tasks, *self.tune_tasks, *self.calibration_tasks)
        return [task for task in tasks if task is not None]

    @cached_property
    def cache_key(self) -> str:
        dataset = self.train_set.dataset
        system = self.system
        rejection_inputs: list[object] = []
        if system.needs_calibration and dataset.has_audio:
            cascade = system.cascade_plan and (system.cascade_plan, dataset.info.cascade_identities)
            rejection_inputs = [REJECTION_VERSION, system.background, cascade]
        return compute_key(
            FIT_VERSION,
            self.train_set.cache_key,
            dataset.get_augmentation_keys(is_condition=False),
            system.classifier.get_cache_identity(),
            [[spec.attribute_name, spec.target_classes] for spec in self.sub_estimator_specs],
            system.repeat_index,
            system.needs_calibration,
            [dependency.cache_key for dependency in self.dependencies],
            *rejection_inputs,
        )

    def get_masks(self, task_results: TaskResults) -> list[np.ndarray]:
        """Return the boolean feature mask of each sub-estimator, read from `task_results`."""
        return [get_feature_mask(task, self.train_set, task_results) for task in self.mask_tasks]

    def compute_result(
        self, task_results: TaskResults, thread_count: SupportsInt, checkpoint: Checkpoint
    ) -> TimedModel:
        sub_estimators = self._resolve_sub_estimators(task_results)
        start_time = time.thread_time()
        training_data = self.train_set.get_training_data()
        model = self._fit_estimators(sub_estimators, training_data)
        fit_seconds = time.thread_time() - start_time
        if self.system.needs_calibration:
            model = self._add_detection_and_stages(model, training_data)
            fold_scores = self._collect_calibration_scores(sub_estimators, task_results)
            model = calibrate_model(model, fold_scores, self.system.cascade_plan)
            if not self.train_set.dataset.has_audio:  # the rows of a table are never rejected
                model = replace(model, out_of_set_acceptance=None)
        model = replace(model, tuning_summaries=self._build_tuning_summaries(task_results))
        return TimedModel(model, fit_seconds)

    def _fit_estimators(
        self, sub_estimators: list[ResolvedSubEstimator], training_data: TrainingData
    ) -> Model:
        classifier = self.system.classifier
        soft_decoding = isinstance(classifier, Attributes) and classifier.soft
        labels = self.train_set.dataset.labels
        return fit_model(labels, sub_estimators, training_data, soft_decoding=soft_decoding)

    def _add_detection_and_stages(self, model: Model, training_data: TrainingData) -> Model:
        """Return `model` with the subspaces for open-set detection, and any early stages."""
        background = self.system.background
        language_logit_mask = self.train_set.dataset.language_logit_mask
        model = fit_whitened_subspaces(model, training_data, language_logit_mask, background)
        cascade_plan = self.system.cascade_plan
        early_stages = [
            fit_early_stage(model.labels, training_data, stage.open_set_mask, background)
            for stage in (cascade_plan.stages if cascade_plan else [])
        ]
        return replace(model, early_stages=early_stages)

    def _collect_calibration_scores(
        self, sub_estimators: list[ResolvedSubEstimator], task_results: TaskResults
    ) -> list[CalibrationScores]:
        """Return scores on unseen speakers, from `calibration_tasks` or else from inner refits."""
        if self.calibration_tasks:
            task_scores = [task_results[task].calibration_scores for task in self.calibration_tasks]
            return [scores for scores in task_scores if scores is not None]
        calibration_splits = self.train_set.iter_calibration_splits(
            has_search=bool(self.dependencies),
            is_fit_cheap=all(resolved.estimator.is_cheap_to_fit for resolved in sub_estimators),
        )
        fold_scores = []
        for training_data, validation_rows in calibration_splits:
            model = self._fit_estimators(sub_estimators, training_data)
            model = self._add_detection_and_stages(model, training_data)
            fold_scores.append(
                compute_calibration_scores(model, self.train_set.dataset, validation_rows)
            )
            # Release this model before the next one is fitted.
            del model
        return fold_scores

    def _derive_fit_seed(self, spec: SubEstimatorSpec) -> int:
        return derive_seed(
            self.train_set.seed, self.system.repeat_index, SeedName.FIT, spec.attribute_name
        )

    def _resolve_sub_estimators(self, task_results: TaskResults) -> list[ResolvedSubEstimator]:
        """Apply the masks and tuned options in `task_results`, and resolve `auto` options."""
        sub_estimators = []
        masks = self.get_masks(task_results)
        for spec, mask, tune_task in zip(self.sub_estimator_specs, masks, self.tune_tasks):
            estimator = spec.estimator
            if tune_task:
                estimator = estimator.replace_options(task_results[tune_task].options)
            estimator.load_libraries()
            inner_folds = self.train_set.iter_inner_folds(mask, spec.target_classes)
            estimator = estimator.select_hyperparameters(inner_folds)
            seed = self._derive_fit_seed(spec)
            sub_estimators.append(ResolvedSubEstimator(estimator, spec.target_classes, mask, seed))
        return sub_estimators

    def _build_tuning_summaries(self, task_results: TaskResults) -> list[dict]:
        return [
            {
                "part": spec.attribute_name or spec.estimator.display_name,
                "options": task_results[tune_task].options,
            }
            for spec, tune_task in zip(self.sub_estimator_specs, self.tune_tasks)
            if tune_task
        ]


@dataclass(frozen=True, eq=False)
class ScoreTask(Task[HeldOutScores]):
    """Fits a model and scores it on held-out rows. The worker returns only the scores.

    Attributes:
        fit_task: The task that fits the model, which is computed on the same worker.
        dataset: The dataset of the held-out rows.
        row_indices: The held-out rows of `dataset`.
    """

    fit_task: FitTask
    dataset: Dataset
    row_indices: np.ndarray

    cache_kind = "trials"
    result_type = HeldOutScores
    progress_description = "fitting"
    min_stage = 2

    @cached_property
    def cache_key(self) -> str:
        is_calibration_requested = self.fit_task.system.is_calibration_requested
        condition_keys = None
        if is_calibration_requested:
            condition_keys = self.dataset.get_augmentation_keys(is_condition=True)
        return compute_key(
            self.fit_task.cache_key,
            self.dataset.compute_rows_key(self.row_indices),
            condition_keys,
            is_calibration_requested,
        )

    @cached_property
    def dependencies(self) -> list[Task]:
        return self.fit_task.dependencies

    @cached_property
    def has_training_duration(self) -> np.ndarray:
        """A boolean mask of the `row_indices` whose duration occurs in the training rows."""
        train_set = self.fit_task.train_set
        training_durations = np.unique(train_set.dataset["duration"][train_set.fit_row_indices])
        return np.isin(self.dataset["duration"][self.row_indices], training_durations)

    def compute_result(
        self, task_results: TaskResults, thread_count: SupportsInt, checkpoint: Checkpoint
    ) -> HeldOutScores:
        model, fit_seconds = self.fit_task.compute_result(task_results, thread_count, checkpoint)
        system = self.fit_task.system
        audio_limits = None
        if system.is_calibration_requested:
            audio_limits = compute_audio_limits(self.fit_task.train_set)

        start_time = time.thread_time()
        scores = score_held_out_rows(model, audio_limits, self.dataset, self.row_indices)
        predict_seconds = time.thread_time() - start_time
        scores = replace(scores, fit_seconds=fit_seconds, predict_seconds=predict_seconds)

        if (
            system.needs_calibration
            and not self.fit_task.calibration_tasks
            and self.has_training_duration.any()
        ):
            calibration_rows = self.row_indices[self.has_training_duration]
            calibration_scores = compute_calibration_scores(model, self.dataset, calibration_rows)
            scores = replace(scores, **calibration_scores._asdict())
        return scores
