"""The distance of each selection in a comparison from the optimum of its fitness function."""

import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from reproduce.corpora import Config
from slidcli.config.load import ConfigSource
from slidcli.crossval.search_tasks import SelectTask
from slidcli.experiment.comparison import prepare_comparison
from slidcli.experiment.comparison_cells import iter_cells
from slidcli.experiment.run import prepare_run
from slidcli.experiment.workspace import open_workspace
from slidcli.selection.options import SELECTION_METHODS
from slidcli.threads import limit_to_one_thread

MAX_EXHAUSTIVE_FEATURES = 16
EXHAUSTIVE_METHOD = f"{Path(__file__).with_name('exhaustive.py')}:ExhaustiveSearch"
FITNESS_TOLERANCE = 1e-9


def measure_distances(config: Config) -> pd.DataFrame:
    """Compare each selection of the comparison `config` with an exhaustive search.

    Both use the same inner folds and fitness function, and are cached like any other search.

    Returns:
        A row for each system, repeat and fold of each table with at most
        `MAX_EXHAUSTIVE_FEATURES` features. `best found` is the lowest fitness that the method
        evaluated minus `optimum`, and `returned` is the same for the mask that it returned.
    """
    source = ConfigSource.from_mapping(config)
    validated_config = source.build_config()
    exhaustive_method = SELECTION_METHODS.parse_component(EXHAUSTIVE_METHOD)
    with limit_to_one_thread(), open_workspace(validated_config, sys.stderr.isatty()) as workspace:
        comparison = prepare_comparison(source, prepare_run(validated_config, workspace))
        task_pairs = []
        for cell in iter_cells(comparison):
            feature_count = len(cell.cross_validation.plan.dataset["columns"])
            if feature_count > MAX_EXHAUSTIVE_FEATURES:
                continue
            overrides = {"method": exhaustive_method, "budget": 2**feature_count, "start": "random"}
            for fold_index, fold_task in enumerate(cell.cross_validation.fold_tasks):
                task = fold_task.fit_task.select_tasks[0]
                # The inner folds are the same in every repeat.
                exhaustive_task = replace(
                    task, options=task.options.model_copy(update=overrides), repeat_index=0
                )
                task_pairs.append((cell, fold_index, task, exhaustive_task))
        tasks: list[SelectTask] = [task for _, _, *pair in task_pairs for task in pair]
        task_results = workspace.runner.run_tasks(tasks)

    rows = []
    for cell, fold_index, task, exhaustive_task in task_pairs:
        selection = task_results[task]
        optimum = task_results[exhaustive_task].fitness_history[-1]
        distances = selection.fitness_history[-1] - optimum, selection.fitness - optimum
        identity = cell.corpus_name, cell.system_name, cell.system.repeat_index, fold_index
        rows.append((*identity, optimum, *distances))
    columns = ["table", "system", "repeat", "fold", "optimum", "best found", "returned"]
    return pd.DataFrame(rows, columns=columns)


def summarise_distances(distances: pd.DataFrame) -> pd.DataFrame:
    """Average the result of `measure_distances` by system, with the closest system first."""
    is_optimal = distances["best found"] <= FITNESS_TOLERANCE
    by_system = distances.assign(**{"optimum found %": 100 * is_optimal}).groupby("system")
    means = by_system[["best found", "returned", "optimum found %"]].mean()
    return means.sort_values("best found", kind="stable").reset_index()
