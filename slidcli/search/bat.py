"""The binary bat algorithm (Mirjalili et al. 2014)."""

import numpy as np
from pydantic import Field

from slidcli.options import UnitInterval
from slidcli.search.base import Population

_MAX_FREQUENCY = 2


def compute_flip_probability(velocity: np.ndarray) -> np.ndarray:
    """Map `velocity` to bit-flip probabilities with the arctangent transfer function."""
    return np.abs(2 / np.pi * np.arctan(np.pi / 2 * velocity))


class Bat(Population):
    """Flips bits according to a velocity, then copies a random subset of bits from `best`."""

    class Settings(Population.Settings):
        loudness: UnitInterval = Field(
            0.25,
            description="Probability of accepting a candidate that is no worse than its parent.",
        )
        pulse_rate: UnitInterval = Field(
            0.4, description="Probability that a bit is not overwritten by that of the best mask."
        )

    is_reconstructed = True
    settings: Settings

    def initialise_state(self) -> None:
        self.velocity = np.zeros(self.members.shape)

    def propose_candidates(self) -> np.ndarray:
        self.velocity += (self.positions - self.best) * _MAX_FREQUENCY * self.sample_uniform()
        is_flipped = self.sample_uniform() < compute_flip_probability(self.velocity)
        is_copied_from_best = self.sample_uniform() > self.settings.pulse_rate
        return np.where(is_copied_from_best, self.best, self.members ^ is_flipped)

    def accept_candidates(self, fitness: np.ndarray) -> None:
        is_eligible = self.rng.random(len(fitness)) < self.settings.loudness
        self.replace_members(is_eligible & (fitness <= self.fitness), fitness)
