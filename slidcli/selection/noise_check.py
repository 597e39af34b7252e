"""The choice between a search's best mask, its start and all features.

A search minimises the errors on the inner validation rows, so part of its gain is chance. With few
rows, all of it is, and the mask with the best fitness generalises worse than the start.
"""

import numpy as np

from slidcli.selection.fitness import FitnessFunction, MaskEvaluation
from slidcli.selection.ranking_start import RankingStart

# The gains that count as real, in standard errors of the paired difference in fitness. The best of
# many masks needs a larger gain than the start, which is one mask.
_MIN_SEARCH_GAIN = 3
_MIN_SEED_GAIN = 2.5
_MIN_START_GAIN = 1
_MIN_ALL_FEATURES_GAIN = 2


def choose_mask(
    best_mask: np.ndarray,
    start: RankingStart | None,
    fitness_function: FitnessFunction,
    *,
    allows_all_features: bool,
) -> tuple[np.ndarray, MaskEvaluation]:
    """Return all features, the averaged start or `best_mask`: the last with a gain beyond noise.

    Args:
        best_mask: The mask with the lowest fitness that the search found.
        start: The start of the search, if it is from rankings.
        fitness_function: The fitness function of the search.
        allows_all_features: Whether all features are a candidate, since no size was requested.

    Returns:
        The chosen mask and its evaluation.
    """
    evaluate_mask = fitness_function.evaluate_mask
    incumbent_mask = np.ones_like(best_mask)
    if not allows_all_features:
        incumbent_mask = start.masks[0] if start else best_mask
    incumbent_evaluation = evaluate_mask(incumbent_mask)
    if allows_all_features and start:
        full_evaluation = incumbent_evaluation
        # Only the seed's ranking was fitted without the validation rows, so its test is unbiased.
        best_seed = start.best_seed_evaluation
        if full_evaluation.is_better_than(best_seed, _MIN_ALL_FEATURES_GAIN):
            return incumbent_mask, full_evaluation
        has_signal = best_seed.is_better_than_chance(_MIN_SEED_GAIN)
        has_signal |= best_seed.is_better_than(full_evaluation, _MIN_SEED_GAIN)
        start_evaluation = evaluate_mask(start.masks[0])
        if has_signal and start_evaluation.is_better_than(full_evaluation, _MIN_START_GAIN):
            incumbent_mask = start.masks[0]
            incumbent_evaluation = start_evaluation

    min_gain: float = _MIN_SEARCH_GAIN
    if start:
        # Each changed feature is a free parameter, and adds about 1 to the squared gain by chance.
        min_gain = max(min_gain, np.count_nonzero(best_mask != incumbent_mask) ** 0.5)
    best_evaluation = evaluate_mask(best_mask)
    if best_evaluation.is_better_than(incumbent_evaluation, min_gain):
        return best_mask, best_evaluation
    return incumbent_mask, incumbent_evaluation
