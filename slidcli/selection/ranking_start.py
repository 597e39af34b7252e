"""The initial population of `select.start: rankings`.

A seed is the top features of one ranking at one size. Its fitness is cross-fitted: in each inner
fold, the ranking is fitted without the validation rows. A ranking that had seen those rows would
make the smallest seeds look best.
"""

from dataclasses import dataclass, replace

import numpy as np

from slidcli.selection.filters.base import FilterInput
from slidcli.selection.fitness import FitnessFunction, MaskEvaluation
from slidcli.selection.options import SELECTION_METHODS
from slidcli.selection.problem import BitLayout, SelectionProblem
from slidcli.splits import encode_values

_RANKING_COUNT = 2
_MAX_SIZE_COUNT = 16
_MAX_BUDGET_FRACTION = 0.5
# The largest seed has this fraction of the features, and at most this many features per row.
_MAX_FEATURE_FRACTION = 0.3
_MAX_FEATURES_PER_ROW = 2
# Both limits allow seeds up to this size, so that every size of a narrow table is a candidate.
_MIN_SIZE_LIMIT = 30
# A seed's weight falls by a factor of e with each such multiple of the standard error of fitness.
_WEIGHT_DECAY_STANDARD_ERRORS = 0.5
# A seed's weight is proportional to this power of its size. The inner folds have fewer training
# rows than the final model, and too few features cost more accuracy than too many.
_SIZE_PRIOR_EXPONENT = 1.75
# The assumed correlation between the rows of one group, such as the clips of one speaker.
_WITHIN_GROUP_CORRELATION = 0.15


@dataclass(frozen=True)
class RankingStart:
    """The seeds of a search.

    Attributes:
        masks: Distinct feature masks, of shape (mask_count, feature_count). The first is the
            weighted average of all seeds. It is followed by each ranking's mask of the same size,
            and then by the seeds in descending order of weight.
        feature_priors: The relative probability with which a search should add each feature.
        best_seed_evaluation: The cross-fitted evaluation of the fittest seed.
        evaluation_count: The number of fitness evaluations that were made.
    """

    masks: np.ndarray
    feature_priors: np.ndarray
    best_seed_evaluation: MaskEvaluation
    evaluation_count: int


def compute_max_seed_size(row_count: int, feature_count: int) -> int:
    """Return the number of features in the largest seed, if `select.keep` is not set."""
    size_limit = min(int(_MAX_FEATURE_FRACTION * feature_count), _MAX_FEATURES_PER_ROW * row_count)
    return min(feature_count, max(size_limit, _MIN_SIZE_LIMIT))


def compute_ranking_start(
    problem: SelectionProblem,
    fitness_function: FitnessFunction,
    layout: BitLayout,
    *,
    keep_count: int | None,
    budget: int,
    seed: int,
    thread_count: int,
) -> RankingStart:
    """Fit the rankings, evaluate their seeds, and average them.

    Args:
        problem: The training data and its inner folds.
        fitness_function: The fitness function of `problem`.
        layout: The features that are selected together.
        keep_count: The size of every seed, or None to compare sizes.
        budget: The budget of the search, which limits the number of sizes.
        seed: The random seed of the rankings.
        thread_count: The number of threads. It does not affect the result.
    """
    from joblib import Parallel, delayed

    sizes = _get_seed_sizes(problem, keep_count, budget)

    def rank_rows(row_indices: np.ndarray) -> np.ndarray:
        filter_input = _add_row_weights(problem.build_filter_input(row_indices, seed))
        return _compute_rankings(filter_input, int(sizes[-1]))

    def select_seeds(rankings: np.ndarray, seed_sizes: np.ndarray = sizes) -> np.ndarray:
        return np.vstack([layout.select_top_features(ranks, seed_sizes) for ranks in rankings])

    row_sets = [np.arange(len(problem.y)), *(train_rows for train_rows, _ in problem.splits)]
    pool = Parallel(min(thread_count, len(row_sets)), backend="threading")
    full_rankings, *fold_rankings = pool(delayed(rank_rows)(rows) for rows in row_sets)
    evaluations = fitness_function.evaluate_by_fold(list(map(select_seeds, fold_rankings)))

    seed_fitness = np.array([evaluation.fitness for evaluation in evaluations])
    best_evaluation = evaluations[seed_fitness.argmin()]
    decay_scale = _WEIGHT_DECAY_STANDARD_ERRORS * best_evaluation.standard_error
    seed_weights = np.exp((best_evaluation.fitness - seed_fitness) / decay_scale)
    seed_weights = seed_weights.reshape(_RANKING_COUNT, -1) * _compute_size_priors(sizes)
    seed_weights /= seed_weights.sum()
    mean_size = round(seed_weights.sum(axis=0) @ sizes)

    # Reciprocal rank fusion. The rankings of all rows weigh as much as those of the folds together.
    reciprocal_ranks = 1 / (full_rankings + mean_size / 2)
    reciprocal_ranks += np.mean(1 / (np.array(fold_rankings) + mean_size / 2), axis=0)
    fused_scores = seed_weights.sum(axis=1) @ reciprocal_ranks
    fused_ranks = np.argsort(np.argsort(-fused_scores, kind="stable"))
    seed_order = np.argsort(-seed_weights.ravel(), kind="stable")
    # The search's own fitness would favour the smallest seeds, so the first masks share one size.
    all_rankings = np.vstack([fused_ranks, full_rankings, *fold_rankings])
    mean_size_masks = select_seeds(all_rankings, np.array([mean_size]))
    masks = np.vstack([mean_size_masks, select_seeds(full_rankings)[seed_order]])
    _, distinct_indices = np.unique(np.packbits(masks, axis=1), axis=0, return_index=True)
    feature_priors = 1 / (fused_ranks + float(mean_size)) ** 2
    return RankingStart(
        masks[np.sort(distinct_indices)], feature_priors, best_evaluation, len(evaluations)
    )


def _get_seed_sizes(problem: SelectionProblem, keep_count: int | None, budget: int) -> np.ndarray:
    """Return `keep_count`, or else geometrically spaced sizes, in ascending order."""
    feature_count = len(problem.is_length_dependent)
    if keep_count:
        return np.array([min(keep_count, feature_count)])
    max_size = compute_max_seed_size(int(problem.has_training_duration.sum()), feature_count)
    affordable_count = int(_MAX_BUDGET_FRACTION * budget) // _RANKING_COUNT
    size_count = np.clip(affordable_count, 1, _MAX_SIZE_COUNT)
    return np.unique(np.geomspace(max_size, 1, size_count).round().astype(int))


def _compute_size_priors(sizes: np.ndarray) -> np.ndarray:
    """Return the prior weight of each of `sizes`, corrected for the spacing of small integers."""
    if len(sizes) == 1:
        return np.ones(1)
    return np.gradient(sizes) * sizes ** (_SIZE_PRIOR_EXPONENT - 1)


def _add_row_weights(filter_input: FilterInput) -> FilterInput:
    """Weight each row by the inverse of the design effect of its group within its class.

    The clips of one speaker carry less information than as many clips of different speakers.
    """
    assert filter_input.groups is not None
    cells = encode_values(filter_input.groups * (filter_input.y.max() + 1) + filter_input.y)
    design_effects = 1 + _WITHIN_GROUP_CORRELATION * (np.bincount(cells)[cells] - 1)
    return replace(filter_input, row_weights=1 / design_effects)


def _compute_rankings(filter_input: FilterInput, max_size: int) -> np.ndarray:
    """Return the rank of each feature by NCA and by forward selection, as two rows.

    NCA finds features that interact, and forward selection avoids redundant ones. Forward selection
    stops at `max_size` features, and ANOVA ranks the rest.
    """
    nca, anova, stepwise = map(SELECTION_METHODS.parse_component, ("nca", "anova", "stepwise"))
    nca_ranks = nca.rank_features(filter_input)
    forward_keys = max_size + anova.rank_features(filter_input)
    # This comes last, because it overwrites the features.
    entry_order = stepwise.select_forward(filter_input, max_size)
    forward_keys[entry_order] = np.arange(max_size)
    return np.array([nca_ranks, np.argsort(np.argsort(forward_keys))])
