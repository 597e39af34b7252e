"""Estimation of the run time of a comparison's searches, before they start."""

import time
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from slidcli.crossval.runner import Task, TaskRunner
from slidcli.crossval.search_tasks import SelectTask
from slidcli.crossval.tasks import ScoreTask
from slidcli.errors import format_count
from slidcli.logs import logger
from slidcli.progress import format_duration
from slidcli.selection.ranking_start import compute_max_seed_size
from slidcli.store.keys import compute_key

# The number of fitness evaluations that are timed after one warm-up evaluation.
_TIMED_MASK_COUNT = 3
# If the first evaluation takes longer than this, its warm-up overhead is negligible.
_SLOW_EVALUATION_SECONDS = 5


def log_time_estimate(tasks: Sequence[Task], runner: TaskRunner) -> None:
    """Log the estimated duration of the uncached searches that `tasks` require, if there are any.

    A few masks are timed for each dataset and fitness function, and scaled to the search budgets.
    """
    pending_tasks = runner.find_pending_tasks(tasks)
    select_tasks = [task for task in pending_tasks if isinstance(task, SelectTask)]
    searches_by_key: dict[str, list[SelectTask]] = defaultdict(list)
    for task in select_tasks:
        if task.options.is_search:
            group_key = compute_key(
                task.train_set.dataset.path,
                task.options.fitness.to_dict(),
                task.options.starts_from_rankings,
            )
            searches_by_key[group_key].append(task)
    if not searches_by_key:
        return
    search_groups = list(searches_by_key.values())
    sample_tasks = [group[0] for group in search_groups]
    seconds_per_mask = runner.workers.map(_measure_seconds_per_mask, sample_tasks, "timing")
    budgets = [sum(task.options.budget for task in group) for group in search_groups]
    core_count = runner.workers.core_count
    estimated_seconds = float(np.dot(seconds_per_mask, budgets)) / core_count
    search_count = sum(map(len, search_groups))
    fit_count = sum(isinstance(task, ScoreTask) for task in pending_tasks)
    logger.info(
        "Estimate: about %s for %s on %s, then %s and %s.",
        format_duration(estimated_seconds),
        format_count(search_count, "search", "searches"),
        format_count(core_count, "core"),
        format_count(len(select_tasks) - search_count, "filter"),
        format_count(fit_count, "classifier fit"),
    )


def _measure_seconds_per_mask(task: SelectTask) -> float:
    """Return the mean duration of one fitness evaluation of `task`, measured on random masks."""
    options = task.options
    options.load_libraries()
    problem = task.train_set.make_selection_problem(options.fitness.folds, task.target_classes)
    fitness_function = problem.build_fitness_function(options, 0)
    feature_count = len(task.train_set.dataset["columns"])
    density = 0.5
    if options.starts_from_rankings:
        mask_size = options.keep or compute_max_seed_size(len(problem.y), feature_count)
        density = mask_size / feature_count
    masks = np.random.default_rng(0).random((1 + _TIMED_MASK_COUNT, feature_count)) < density
    masks[:, 0] = True  # no mask may be empty
    start_time = time.perf_counter()
    fitness_function(masks[:1])
    warm_up_seconds = time.perf_counter() - start_time
    if warm_up_seconds > _SLOW_EVALUATION_SECONDS:
        return warm_up_seconds
    fitness_function(masks[1:])
    return (time.perf_counter() - start_time - warm_up_seconds) / _TIMED_MASK_COUNT
