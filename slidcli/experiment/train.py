"""The `train` step: a model file for each classifier, fitted on all data with the final mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, SupportsInt

from slidcli.crossval.audio_limits import compute_audio_limits
from slidcli.crossval.checkpoints import Checkpoint
from slidcli.crossval.runner import Task, TaskResults
from slidcli.crossval.tasks import FitTask
from slidcli.experiment.results import TrainResult
from slidcli.experiment.run import Run
from slidcli.experiment.systems import make_deployed_system
from slidcli.extraction.clip_set import FILE_HASH
from slidcli.features.base import FeatureSet
from slidcli.inference.model_file import ModelArtifact, save_model
from slidcli.report.model_remarks import describe_early_stages, describe_out_of_set_acceptance
from slidcli.report.notes import UNCALIBRATED_MODEL_NOTE, build_plan_notes
from slidcli.splits import encode_values
from slidcli.store.keys import compute_key


class ModelSummary(NamedTuple):
    """What `train` reports about a model that a worker has saved.

    Attributes:
        is_calibrated: Whether the probabilities are calibrated.
        exit_stage_indices: The early stages at which clips can leave.
        out_of_set_acceptance: As in `Model`.
    """

    is_calibrated: bool
    exit_stage_indices: list[int]
    out_of_set_acceptance: float | None


@dataclass(frozen=True, eq=False)
class ExportTask(Task[ModelSummary]):
    """Fits a model and saves it in the worker process, to avoid transferring a large model.

    Attributes:
        path: The model file to write.
        fit_task: The task that fits the final model.
        feature_sets: The feature extractors to store in the model's header.
        cascade_feature_sets: Those of the candidate early stages.
    """

    path: Path
    fit_task: FitTask
    feature_sets: list[FeatureSet]
    cascade_feature_sets: Sequence[FeatureSet]

    progress_description = "training"
    min_stage = 3

    @cached_property
    def cache_key(self) -> str:
        return compute_key(self.path, self.fit_task.cache_key)

    @cached_property
    def dependencies(self) -> list[Task]:
        return self.fit_task.dependencies

    def compute_result(
        self, task_results: TaskResults, thread_count: SupportsInt, checkpoint: Checkpoint
    ) -> ModelSummary:
        """Fit the model, and write it to `path`."""
        model = self.fit_task.compute_result(task_results, thread_count, checkpoint).model
        if not any(stage.exit_rule for stage in model.early_stages):
            model = model.last_stage
        train_set = self.fit_task.train_set
        dataset = train_set.dataset
        artifact = ModelArtifact(
            model=model,
            audio_limits=compute_audio_limits(train_set),
            feature_sets=self.feature_sets,
            feature_names=dataset["columns"],
            waveform_hashes=dataset.waveform_hashes,
            acoustic_fingerprints=dataset["signature"] if dataset.has_audio else None,
            fingerprint_file_indices=encode_values(dataset[FILE_HASH]),
            cascade_feature_sets=list(self.cascade_feature_sets[: len(model.early_stages)]),
        )
        save_model(self.path, artifact)
        return ModelSummary(
            is_calibrated=model.calibration is not None,
            exit_stage_indices=[
                index for index, stage in enumerate(model.early_stages) if stage.exit_rule
            ],
            out_of_set_acceptance=model.out_of_set_acceptance,
        )


def run_train_step(run: Run) -> tuple[TrainResult, list[Path]]:
    """Train a model for each classifier and duration. Return the result and the model files."""
    config = run.config
    plan = run.make_plan()
    export_tasks = {}
    for duration_index, duration in enumerate(plan.durations):
        suffix = f"@{duration}" if duration_index else ""
        for classifier in config.classifiers:
            model_name = classifier.display_name + suffix
            system = make_deployed_system(run, classifier, config.select, duration)
            export_tasks[model_name] = ExportTask(
                path=get_model_path(run, model_name),
                fit_task=plan.make_final_fit_task(system),
                feature_sets=run.dataset_source.feature_sets,
                cascade_feature_sets=run.dataset_source.cascade_feature_sets,
            )
    task_results = run.workspace.runner.run_tasks(list(export_tasks.values()))
    is_calibrated = all(task_results[task].is_calibrated for task in export_tasks.values())
    first_task = next(iter(export_tasks.values()))
    summary = task_results[first_task]
    remarks = []
    if cascade_plan := first_task.fit_task.system.cascade_plan:
        stage_names = [cascade_plan.stages[index].name for index in summary.exit_stage_indices]
        remarks.append(describe_early_stages(stage_names))
    remarks += describe_out_of_set_acceptance(summary.out_of_set_acceptance)
    calibration_notes = [] if is_calibrated else [UNCALIBRATED_MODEL_NOTE]
    result = TrainResult(
        run=run.directory.path,
        notes=build_plan_notes(config, plan) + calibration_notes,
        models={model_name: task.path for model_name, task in export_tasks.items()},
        clips=len(plan.dataset),
        calibrated=is_calibrated,
        out_of_set_acceptance=summary.out_of_set_acceptance,
        remarks=remarks,
    )
    return result, list(result.models.values())


def get_model_path(run: Run, model_name: str) -> Path:
    return run.directory.path / "models" / f"{model_name}.npz"
