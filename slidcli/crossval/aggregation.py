"""Aggregation of a system's per-fold scores into predictions for every held-out clip."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from slidcli.corpora.base import IndependentUnit
from slidcli.crossval.plan import EvaluationPlan
from slidcli.crossval.protocols import Protocol
from slidcli.crossval.runner import Task, TaskResults, TaskRunner
from slidcli.crossval.scores import HeldOutScores, score_held_out_rows
from slidcli.crossval.tasks import ScoreTask, System
from slidcli.extraction.dataset import Dataset
from slidcli.inference.rejection import AudioLimits
from slidcli.models.model import Model
from slidcli.scoring.predictions import Predictions, StagePredictions
from slidcli.scoring.protocol_title import ProtocolTitle
from slidcli.scoring.records import FoldRecord
from slidcli.scoring.selective_prediction import SelectivePredictions
from slidcli.search import ALL_FEATURES_METHOD


@dataclass(frozen=True)
class CrossValidation:
    """The evaluation of one system under one protocol.

    Attributes:
        plan: The plan that provides the dataset and the training sets.
        protocol: The protocol that defines the folds.
        fold_tasks: The score task of each fold.
    """

    plan: EvaluationPlan
    protocol: Protocol
    fold_tasks: list[ScoreTask]

    @classmethod
    def from_plan(
        cls, plan: EvaluationPlan, protocol: Protocol, system: System
    ) -> "CrossValidation":
        return cls(plan, protocol, plan.make_score_tasks(protocol, system))

    def list_tasks(self) -> list[Task]:
        """Return the selection, tuning and score tasks whose results `aggregate_folds` reads."""
        search_tasks = [
            task
            for fold_task in self.fold_tasks
            for task in (*fold_task.fit_task.select_tasks, *fold_task.fit_task.tune_tasks)
            if task
        ]
        return [*search_tasks, *self.fold_tasks]


def run_cross_validations(
    validations: Sequence[CrossValidation], runner: TaskRunner, *, count_evaluations: bool = True
) -> list[Predictions]:
    """Run the tasks of all `validations` in parallel, and return the predictions of each.

    If `count_evaluations` is false, `runner.evaluation_count` is left unchanged.
    """
    tasks = [task for validation in validations for task in validation.list_tasks()]
    task_results = runner.run_tasks(tasks, count_evaluations=count_evaluations)
    return [aggregate_folds(validation, task_results) for validation in validations]


def aggregate_folds(validation: CrossValidation, task_results: TaskResults) -> Predictions:
    """Combine the fold scores of `validation`, read from `task_results`, into one `Predictions`."""
    plan = validation.plan
    fold_tasks = validation.fold_tasks
    fit_task = fold_tasks[0].fit_task
    attribute_targets = {
        spec.attribute_name: spec.target_classes
        for spec in fit_task.sub_estimator_specs
        if spec.target_classes is not None
    }
    predictions = _concatenate_fold_scores(
        plan.dataset.labels,
        fold_tasks[0].dataset,
        [(task.row_indices, task_results[task]) for task in fold_tasks],
        attribute_targets,
        plan.independent_unit,
    )
    system = fit_task.system
    select_options = system.select_options
    return replace(
        predictions,
        classifier_name=system.classifier.display_name,
        selection_method=select_options.method_name if select_options else ALL_FEATURES_METHOD,
        selects_features=system.selects_features,
        protocol_title=validation.protocol.title,
        training_duration=str(system.duration),
        masks=np.array([task.fit_task.get_masks(task_results) for task in fold_tasks]),
        fold_records=[_build_fold_record(task, task_results) for task in fold_tasks],
    )


def predict_with_saved_model(
    model: Model,
    audio_limits: AudioLimits | None,
    dataset: Dataset,
    model_name: str,
    protocol_title: ProtocolTitle,
    independent_unit: IndependentUnit,
) -> Predictions:
    """Score every clip of `dataset` with a `model` that was trained in another run.

    Args:
        model: The fitted model.
        audio_limits: The model's rejection thresholds, or None to reject no clip.
        dataset: The test clips.
        model_name: The classifier name in results.
        protocol_title: The protocol name in results.
        independent_unit: The unit by which clips are grouped for confidence intervals.
    """
    row_indices = np.arange(len(dataset))
    scores = score_held_out_rows(model, audio_limits, dataset, row_indices)
    predictions = _concatenate_fold_scores(
        model.labels, dataset, [(row_indices, scores)], {}, independent_unit
    )
    return replace(
        predictions,
        classifier_name=model_name,
        selection_method=ALL_FEATURES_METHOD if model.mask.all() else "its own",
        selects_features=not model.mask.all(),
        protocol_title=protocol_title,
        masks=model.mask[None, None],
        fold_records=[FoldRecord([], [], 0.0, 0.0, scores.is_calibrated)],
    )


def _concatenate_fold_scores(
    labels: list[str],
    dataset: Dataset,
    fold_results: list[tuple[np.ndarray, HeldOutScores]],
    attribute_targets: dict[str, np.ndarray],
    independent_unit: IndependentUnit,
) -> Predictions:
    """Return the predictions of all folds in dataset order, without the system's description.

    Args:
        labels: The training labels. Clips with any other label go to `out_of_set_clips`.
        dataset: The dataset of the held-out clips.
        fold_results: The held-out row indices and the scores of each fold.
        attribute_targets: For each attribute name, the target class of each label.
        independent_unit: The unit by which clips are grouped for confidence intervals.
    """
    fold_rows, fold_scores = zip(*fold_results)
    held_out_rows = np.concatenate(fold_rows)
    sort_order = np.argsort(held_out_rows)
    row_indices = held_out_rows[sort_order]
    clip_labels = dataset["label"][row_indices]
    is_in_set = np.isin(clip_labels, labels)
    y_true = np.searchsorted(labels, clip_labels[is_in_set])

    def concatenate_field(field_name: str) -> np.ndarray:
        return np.concatenate([getattr(scores, field_name) for scores in fold_scores])[sort_order]

    fold_indices = np.repeat(np.arange(len(fold_rows)), [len(rows) for rows in fold_rows])
    clips = dataset.clips.iloc[row_indices].assign(fold=fold_indices[sort_order])
    probabilities = concatenate_field("probabilities")
    out_of_set_predictions = np.array(labels, object)[probabilities[~is_in_set].argmax(axis=1)]

    attribute_predictions = {}
    if attribute_targets:
        attribute_probabilities = concatenate_field("attribute_probabilities")[is_in_set]
        for index, (attribute_name, target_classes) in enumerate(attribute_targets.items()):
            attribute_predictions[attribute_name] = (
                target_classes[y_true],
                attribute_probabilities[:, index],
            )

    in_set_p_values = np.empty(0)
    predictions_by_condition = {}
    if fold_scores[0].rejection_codes is not None:
        clips["declined"] = concatenate_field("rejection_codes")
        in_set_p_values = concatenate_field("in_set_p_values")[is_in_set]
        condition_predictions = concatenate_field("condition_predictions")[is_in_set].T
        condition_rejections = concatenate_field("condition_rejections")[is_in_set].T
        condition_confidences = concatenate_field("condition_confidences")[is_in_set].T
        for condition, y_pred, is_rejected, confidences in zip(
            dataset.conditions, condition_predictions, condition_rejections, condition_confidences
        ):
            predictions_by_condition[condition] = SelectivePredictions(
                y_pred == y_true, ~is_rejected, confidences
            )

    stage_predictions = None
    if fold_scores[0].exit_stages is not None:
        stage_predictions = StagePredictions(
            concatenate_field("exit_stages")[is_in_set],
            concatenate_field("stage_predictions")[is_in_set],
            np.array([scores.has_exit_rule for scores in fold_scores]),
        )

    group_names = dataset.get_group_names(dataset.resolve_unit(independent_unit))
    return Predictions(
        labels=labels,
        clips=clips[is_in_set].reset_index(drop=True),
        y_true=y_true,
        probabilities=probabilities[is_in_set],
        speakers=group_names[row_indices][is_in_set],
        attribute_predictions=attribute_predictions,
        out_of_set_clips=clips[~is_in_set].assign(predicted=out_of_set_predictions),
        in_set_p_values=in_set_p_values,
        predictions_by_condition=predictions_by_condition,
        stage_predictions=stage_predictions,
    )


def _build_fold_record(fold_task: ScoreTask, task_results: TaskResults) -> FoldRecord:
    scores = task_results[fold_task]
    fit_task = fold_task.fit_task
    # Selection tasks with the same cache key contribute one record.
    selections = list(task_results.select_results(fit_task.select_tasks).results_by_key.values())
    tunings = [task_results[task] for task in fit_task.tune_tasks if task]
    return FoldRecord(
        selections, tunings, scores.fit_seconds, scores.predict_seconds, scores.is_calibrated
    )
