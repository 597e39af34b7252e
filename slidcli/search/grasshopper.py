"""The grasshopper optimisation algorithm, as used by Bachate et al. (2022)."""

import numpy as np
from pydantic import Field, PositiveFloat

from slidcli.search.base import Population, PopulationSize

_ATTRACTION_INTENSITY = 0.5
_ATTRACTION_LENGTH_SCALE = 1.5
_EPSILON = 1e-12


def compute_social_force(distance: np.ndarray) -> np.ndarray:
    """Return the social force s at `distance`: positive for attraction, negative for repulsion."""
    return _ATTRACTION_INTENSITY * np.exp(-distance / _ATTRACTION_LENGTH_SCALE) - np.exp(-distance)


def compute_swarm_step(
    points: np.ndarray, best_point: np.ndarray, comfort_coefficient: float
) -> np.ndarray:
    """Return the next position of each point: `best_point` plus the scaled sum of social forces.

    Args:
        points: The current positions, of shape (point_count, size).
        best_point: The best position so far, of shape (size,).
        comfort_coefficient: The paper's coefficient c, which scales the forces.
    """
    offsets = points[None] - points[:, None]
    distances = np.linalg.norm(offsets, axis=2, keepdims=True)
    magnitudes = comfort_coefficient / 2 * compute_social_force(2 + distances % 2)
    forces = magnitudes * offsets / (distances + _EPSILON)
    return best_point + comfort_coefficient * forces.sum(axis=1)


class Grasshopper(Population):
    """Positions each member near `best`, offset by the social forces of the other members."""

    class Settings(Population.Settings):
        population: PopulationSize = Field(10, description="Number of members in the population.")
        c_max: PositiveFloat = Field(
            1.0, description="Initial value of the coefficient c, which scales the step size."
        )
        c_min: PositiveFloat = Field(
            1e-5, description="Final value of the coefficient c, which changes linearly from c_max."
        )

    settings: Settings

    def propose_candidates(self) -> np.ndarray:
        settings = self.settings
        comfort_coefficient = settings.c_max - self.progress * (settings.c_max - settings.c_min)
        return compute_swarm_step(self.members, self.best, comfort_coefficient)
