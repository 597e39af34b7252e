"""Selection and variation operators that several optimisers use."""

import math

import numpy as np

# Gives the worst member a positive weight, so that the weights never sum to zero.
_MIN_ROULETTE_WEIGHT = 1e-12


def compute_levy_scale(exponent: float) -> float:
    """Return the scale factor sigma of Mantegna's algorithm for the Levy `exponent`."""
    numerator = math.gamma(1 + exponent) * math.sin(math.pi * exponent / 2)
    denominator = math.gamma((1 + exponent) / 2) * exponent * 2 ** ((exponent - 1) / 2)
    return (numerator / denominator) ** (1 / exponent)


def sample_levy_steps(
    shape: tuple[int, ...], exponent: float, rng: np.random.Generator
) -> np.ndarray:
    """Draw an array of `shape` Levy flight steps with `exponent`, by Mantegna's algorithm."""
    numerator_draws = rng.standard_normal(shape)
    denominator_draws = rng.standard_normal(shape)
    scale = compute_levy_scale(exponent)
    return scale * numerator_draws / np.abs(denominator_draws) ** (1 / exponent)


def select_by_roulette(
    fitness: np.ndarray, draw_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw `draw_count` member indices with replacement, weighted by `max(fitness) - fitness`."""
    weights = fitness.max() - fitness + _MIN_ROULETTE_WEIGHT
    return rng.choice(len(fitness), draw_count, p=weights / weights.sum())


def compute_spiral_move(
    target: np.ndarray, position: np.ndarray, spiral_parameter: np.ndarray
) -> np.ndarray:
    """Return the point at `spiral_parameter` on a logarithmic spiral around `target`.

    The spiral is scaled by the distance from `position` to `target` in each coordinate.
    """
    radius = np.abs(target - position) * np.exp(spiral_parameter)
    return target + radius * np.cos(2 * np.pi * spiral_parameter)


def compute_encircling_move(
    target: np.ndarray, position: np.ndarray, step_scale: np.ndarray, target_weight: np.ndarray
) -> np.ndarray:
    """Return the encircling update of `position` around `target` (grey wolf and whale).

    `step_scale` and `target_weight` are the coefficients A and C of the papers.
    """
    return target - step_scale * np.abs(target_weight * target - position)


def compute_hamming_distances(positions: np.ndarray) -> np.ndarray:
    """Return the pairwise Hamming distances between the rows of `positions` (floats, 0 or 1)."""
    set_bit_counts = positions.sum(axis=1)
    return set_bit_counts[:, None] + set_bit_counts - 2 * positions @ positions.T


def recombine_members(
    members: np.ndarray, child_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Return `child_count` rows, each value copied from an independently drawn row of `members`."""
    member_count, dimension_count = members.shape
    donor_indices = rng.integers(member_count, size=(child_count, dimension_count))
    return members[donor_indices, np.arange(dimension_count)]
