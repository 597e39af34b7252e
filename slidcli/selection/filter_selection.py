"""Selection by a filter: the choice of its subset size, and its masks."""

from typing import SupportsInt

import numpy as np

from slidcli.scoring.records import SelectionRecord
from slidcli.selection.filters.base import Filter
from slidcli.selection.fitness import FitnessFunction
from slidcli.selection.problem import BitLayout, SelectionProblem


def run_filter(
    filter_method: Filter,
    keep_count: int | None,
    problem: SelectionProblem,
    fitness_function: FitnessFunction,
    layout: BitLayout,
    seed: int,
    thread_count: SupportsInt,
) -> SelectionRecord:
    """Select `keep_count` features, or if it is None, the size with the best inner-fold fitness."""
    subset_sizes = get_subset_sizes(filter_method, keep_count, problem)
    size_sweep = np.empty((0, 2))
    if len(subset_sizes) > 1:
        # Refit in each fold: a ranking fitted on the validation rows would favour small subsets.
        fold_filter = filter_method.get_size_selection_filter()
        masks_by_fold = [
            select_subsets(
                fold_filter, problem, train_rows, subset_sizes, layout, seed, thread_count
            )
            for train_rows, _ in problem.splits
        ]
        evaluations = fitness_function.evaluate_by_fold(masks_by_fold)
        fitness_by_size = np.array([evaluation.fitness for evaluation in evaluations])
        size_sweep = np.column_stack([subset_sizes, fitness_by_size])
        subset_sizes = subset_sizes[[fitness_by_size.argmin()]]

    row_indices = np.arange(len(problem.y))
    masks = select_subsets(
        filter_method, problem, row_indices, subset_sizes, layout, seed, thread_count
    )
    fitness = float(fitness_function(masks)[0])
    evaluation_count = len(size_sweep) + 1
    fitness_history = np.full(evaluation_count, fitness)
    return SelectionRecord(masks[0], fitness, fitness_history, evaluation_count, size_sweep)


def get_subset_sizes(
    filter_method: Filter, keep_count: int | None, problem: SelectionProblem
) -> np.ndarray:
    """Return `keep_count`, capped at the feature count, or else the filter's candidate sizes."""
    if keep_count:
        return np.array([min(keep_count, len(problem.is_length_dependent))])
    return filter_method.get_candidate_sizes(problem.is_length_dependent)


def select_subsets(
    filter_method: Filter,
    problem: SelectionProblem,
    row_indices: np.ndarray,
    subset_sizes: np.ndarray,
    layout: BitLayout,
    seed: int,
    thread_count: SupportsInt = 1,
) -> np.ndarray:
    """Fit `filter_method` on `row_indices`, and return one feature mask per size in `subset_sizes`.

    The features of one bit of `layout` are selected together, so a mask may exceed its size.
    """
    filter_input = problem.build_filter_input(
        row_indices, seed, int(thread_count), uses_all_durations=filter_method.uses_all_durations
    )
    if layout.has_one_feature_per_bit:
        return filter_method.select_subsets(filter_input, subset_sizes)
    return layout.select_top_features(filter_method.rank_features(filter_input), subset_sizes)
