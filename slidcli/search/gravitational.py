"""Binary gravitational search (Rashedi et al. 2010)."""

import numpy as np
from pydantic import Field, PositiveFloat

from slidcli.search.base import Population
from slidcli.search.operators import compute_hamming_distances


def compute_masses(fitness: np.ndarray) -> np.ndarray:
    """Return `max(fitness) - fitness` normalised to sum to 1, or equal masses if it is all zero."""
    margins = fitness.max() - fitness
    if not margins.any():
        return np.full(len(fitness), 1 / len(fitness))
    return margins / margins.sum()


def compute_flip_probability(velocity: np.ndarray) -> np.ndarray:
    """Map `velocity` to bit-flip probabilities with the transfer function |tanh(v)|."""
    return np.abs(np.tanh(velocity))


class GravitationalSearch(Population):
    """Accelerates each member towards the fittest members, and flips bits by its velocity."""

    class Settings(Population.Settings):
        gravity: PositiveFloat = Field(
            1.0, description="Initial gravitational constant, which decreases linearly to 0."
        )
        top_speed: PositiveFloat = Field(
            6.0, description="Maximum absolute value of each velocity component."
        )

    is_reconstructed = True
    settings: Settings

    def initialise_state(self) -> None:
        self.velocity = np.zeros(self.members.shape)

    def propose_candidates(self) -> np.ndarray:
        positions = self.positions
        masses = compute_masses(self.fitness)
        distances = (compute_hamming_distances(positions) + 1) / self.size
        # The number of attractors decreases from 100% to 2% of the population.
        attractor_count = max(1, round(len(positions) * (1 - 0.98 * self.progress)))
        attractor_indices = np.argsort(self.fitness, kind="stable")[:attractor_count]
        force = sum(
            self.sample_uniform() * masses[j] * (positions[j] - positions) / distances[:, [j]]
            for j in attractor_indices
        )
        acceleration = self.settings.gravity * (1 - self.progress) * force
        velocity = self.sample_uniform() * self.velocity + acceleration
        self.velocity = np.clip(velocity, -self.settings.top_speed, self.settings.top_speed)
        return self.members ^ (self.sample_uniform() < compute_flip_probability(self.velocity))

    def accept_candidates(self, fitness: np.ndarray) -> None:
        self.replace_members(fitness <= self.fitness, fitness)
