"""The `select` step: a feature mask for each fold, and a final mask from all training data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from slidcli.config.schema import Config
from slidcli.crossval.plan import EvaluationPlan
from slidcli.crossval.protocols import Protocol
from slidcli.crossval.runner import TaskResults
from slidcli.crossval.search_tasks import SelectTask
from slidcli.experiment.results import SelectResult
from slidcli.experiment.run import Run
from slidcli.report.notes import build_plan_notes
from slidcli.store.files import save_arrays
from slidcli.store.keys import SeedName

MASKS_FORMAT_VERSION = 1
ALL_FEATURES_NOTE = (
    "The final mask has all features, because no subset was better by more than noise. To get a "
    "subset, set select.keep."
)


@dataclass(frozen=True)
class MasksFile:
    """The specification of one masks file.

    Attributes:
        stem: The file name without its extension. The main file is named `masks.npz` instead.
        protocol_title: The title of the protocol that defines the folds.
        select_tasks: The task of each fold, followed by the task of the final mask.
    """

    stem: str
    protocol_title: str
    select_tasks: list[SelectTask]


def run_select_step(run: Run) -> tuple[SelectResult, list[Path]]:
    """Run the feature selections of `run`, and return the result and the masks files written."""
    plan = run.make_plan()
    masks_files = list(_iter_masks_files(run.config, plan))
    tasks = [task for masks_file in masks_files for task in masks_file.select_tasks]
    task_results = run.workspace.runner.run_tasks(tasks)

    output_directory = run.directory.path
    main_file, *additional_files = masks_files
    paths = [output_directory / "masks.npz"]
    paths += [
        output_directory / "masks" / f"{masks_file.stem}.npz" for masks_file in additional_files
    ]
    feature_names = plan.dataset["columns"]
    for path, masks_file in zip(paths, masks_files):
        save_arrays(path, _build_arrays(masks_file, feature_names, task_results), durable=True)
    mask_sizes = [int(task_results[task].mask.sum()) for task in main_file.select_tasks]
    notes = build_plan_notes(run.config, plan)
    options = run.config.select
    if options.checks_noise and not options.keep and mask_sizes[-1] == len(feature_names):
        notes = [*notes, ALL_FEATURES_NOTE]
    result = SelectResult(
        run=output_directory,
        notes=notes,
        masks=paths[0],
        method=run.config.select.method_name,
        columns=len(feature_names),
        selected=mask_sizes[-1],
        selected_in_folds=mask_sizes[:-1],
    )
    return result, paths


def _iter_masks_files(config: Config, plan: EvaluationPlan) -> Iterator[MasksFile]:
    """Yield a masks file for each protocol, duration and attribute.

    The first is the main file: that of the main protocol, first duration and first classifier.
    """
    targets_by_attribute = {
        spec.attribute_name: spec.target_classes
        for classifier in config.classifiers
        for spec in classifier.build_sub_estimator_specs(plan.dataset.labels)
    }
    protocols: list[Protocol | None] = [*plan.training_corpus_protocols]
    if not plan.fold_protocol:
        protocols.insert(0, None)  # the main file then contains only the final mask
    for protocol, duration in product(protocols, plan.durations):
        protocol_name = protocol.name if protocol else SeedName.MAIN_PROTOCOL
        protocol_title = str(protocol.title) if protocol else "no folds"
        fold_train_sets = plan.fold_train_sets[protocol.name, duration] if protocol else []
        train_sets = [*fold_train_sets, plan.final_train_sets[duration]]
        for index, (attribute, targets) in enumerate(targets_by_attribute.items()):
            suffix = attribute and f"{index}_{re.sub(r'[^0-9A-Za-z]+', '_', attribute)[:40]}"
            stem = "-".join(filter(None, [protocol_name, str(duration), suffix]))
            select_tasks = [
                SelectTask(train_set, config.select, 0, targets, attribute)
                for train_set in train_sets
            ]
            yield MasksFile(stem, protocol_title, select_tasks)


def _build_arrays(
    masks_file: MasksFile, feature_names: np.ndarray, task_results: TaskResults
) -> dict[str, Any]:
    """Return the arrays of `masks_file`, with the fitness histories edge-padded to equal length."""
    selections = [task_results[task] for task in masks_file.select_tasks]
    masks = np.array([selection.mask for selection in selections])
    histories = [selection.fitness_history for selection in selections]
    evaluation_counts = [len(history) for history in histories]
    max_length = max(evaluation_counts)
    return {
        "version": MASKS_FORMAT_VERSION,
        "mask": masks[:-1],
        "final": masks[-1],
        "columns": feature_names,
        "protocol": masks_file.protocol_title,
        "attribute": masks_file.select_tasks[0].attribute_name,
        "key": [task.cache_key for task in masks_file.select_tasks],
        "evaluations": evaluation_counts,
        "history": [
            np.pad(history, (0, max_length - len(history)), "edge") for history in histories
        ],
        "fitness": [selection.fitness for selection in selections],
        "distinct": [selection.distinct_candidate_count for selection in selections],
        "seconds": [selection.seconds for selection in selections],
        "sweep": [selection.size_sweep for selection in selections],
    }
