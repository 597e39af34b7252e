"""Selection of one feature mask from training rows and their inner folds."""

from dataclasses import replace
from typing import SupportsInt

import numpy as np

from slidcli.scoring.records import SelectionRecord
from slidcli.search import MASK_OPTIMISERS
from slidcli.search.base import Optimiser
from slidcli.search.driver import Journal, run_search
from slidcli.search.plugin_loader import PluginSettings
from slidcli.search.spaces import MaskSpace
from slidcli.selection.filter_selection import get_subset_sizes, run_filter, select_subsets
from slidcli.selection.filters.base import Filter
from slidcli.selection.noise_check import choose_mask
from slidcli.selection.options import SelectOptions
from slidcli.selection.problem import BitLayout, SelectionProblem
from slidcli.selection.ranking_start import RankingStart, compute_ranking_start


def select_mask(
    options: SelectOptions,
    problem: SelectionProblem,
    seed: int,
    *,
    thread_count: SupportsInt = 1,
    journal: Journal | None = None,
) -> SelectionRecord:
    """Select a feature mask with the filter or search in `options.method`.

    Args:
        options: The `select` section of the config.
        problem: The training data and its inner folds.
        seed: The random seed of the method and of the fitness classifier.
        thread_count: The number of threads, which may change during the call. It does not affect
            the result.
        journal: The journal from which a search resumes. Filters ignore it.

    Returns:
        The mask, with one boolean per feature, and its fitness on the inner folds.
    """
    fitness_function = problem.build_fitness_function(options, seed, int(thread_count))
    if options.selects_groups:
        layout = BitLayout(problem.feature_groups)
    else:
        layout = BitLayout(np.arange(len(problem.is_length_dependent)))
    if isinstance(options.method, Filter):
        return run_filter(
            options.method, options.keep, problem, fitness_function, layout, seed, thread_count
        )

    start = None
    start_evaluation_count = 0
    if options.starts_from_rankings:
        start = compute_ranking_start(
            problem,
            fitness_function,
            layout,
            keep_count=options.keep,
            budget=options.budget,
            seed=seed,
            thread_count=int(thread_count),
        )
        start_evaluation_count = min(start.evaluation_count, options.budget - 1)
    search_result = run_search(
        _create_optimiser(options, _build_mask_space(options, problem, layout, start, seed), seed),
        lambda batch: fitness_function(layout.to_feature_masks(batch)),
        options.budget - start_evaluation_count,
        thread_count=thread_count,
        journal=journal,
    )
    selection = SelectionRecord(
        layout.to_feature_masks(search_result.best_candidate),
        search_result.fitness,
        np.pad(search_result.fitness_history, (start_evaluation_count, 0), "edge"),
        search_result.distinct_candidate_count + start_evaluation_count,
    )
    if not options.checks_noise:
        return selection
    mask, evaluation = choose_mask(
        selection.mask, start, fitness_function, allows_all_features=not options.keep
    )
    return replace(selection, mask=mask, fitness=evaluation.fitness)


def _create_optimiser(options: SelectOptions, space: MaskSpace, seed: int) -> Optimiser:
    method = options.method
    if isinstance(method, PluginSettings):
        optimiser_class, settings = method.load_optimiser()
    else:
        optimiser_class = MASK_OPTIMISERS.load_class(method.kind)
        settings = method  # type: ignore[assignment]
    return optimiser_class(settings, space, np.random.default_rng(seed))


def _build_mask_space(
    options: SelectOptions,
    problem: SelectionProblem,
    layout: BitLayout,
    start: RankingStart | None,
    seed: int,
) -> MaskSpace:
    """Return the space of `layout`'s bits, with the initial masks of `options.start`."""
    space = MaskSpace(
        size=len(layout.features_per_bit),
        feature_count=options.keep if options.selects_features else None,
        features_per_bit=layout.features_per_bit,
    )
    if start:
        return replace(
            space,
            initial_masks=layout.to_candidates(start.masks),
            bit_priors=layout.average_by_bit(start.feature_priors),
        )
    if filter_method := options.initialisation_filter:
        sizes = get_subset_sizes(filter_method, options.keep, problem)
        row_indices = np.arange(len(problem.y))
        masks = select_subsets(filter_method, problem, row_indices, sizes, layout, seed)
        return replace(space, initial_masks=layout.to_candidates(masks[::-1]))
    return space
