"""A binary variant of the ant lion optimiser (Mirjalili 2015)."""

import math

import numpy as np
from pydantic import Field

from slidcli.search.base import Population
from slidcli.search.operators import select_by_roulette
from slidcli.search.transfer import TransferSettings

# The values of `progress` at which the exponent of the shrink factor increases by 1.
_SHRINK_THRESHOLDS = (0.1, 0.5, 0.75, 0.9, 0.95)


class AntLion(Population):
    """Averages two random walks: one around a roulette-selected member, one around `best`."""

    class Settings(TransferSettings):
        walk_steps: int = Field(
            20, ge=1, le=1000, description="Number of steps in each random walk."
        )

    is_reconstructed = True
    settings: Settings

    def propose_candidates(self) -> np.ndarray:
        stage_index = sum(self.progress > threshold for threshold in _SHRINK_THRESHOLDS)
        shrink_factor = 10 ** (stage_index + 1) * self.progress if stage_index else 1
        ant_lion_indices = select_by_roulette(self.fitness, len(self.members), self.rng)
        walk_offsets = self._sample_random_walks() + self._sample_random_walks()
        trial = (self.positions[ant_lion_indices] + self.best + walk_offsets / shrink_factor) / 2
        return self.settings.sample_bits(trial, self.members, self.rng)

    def accept_candidates(self, fitness: np.ndarray) -> None:
        self.merge_candidates(fitness)

    def _sample_random_walks(self) -> np.ndarray:
        """Draw one random walk per bit, and return its value at `progress`, within [-0.5, 0.5]."""
        step_count = self.settings.walk_steps
        shape = (step_count, *self.members.shape)
        steps = 2 * self.rng.integers(2, size=shape, dtype=np.int16) - 1
        walks = np.cumsum(steps, axis=0, dtype=np.int16)
        minima = np.minimum(walks.min(axis=0), 0)
        maxima = np.maximum(walks.max(axis=0), 0)
        step_index = math.ceil(self.progress * step_count) - 1
        return (walks[step_index] - minima) / (maxima - minima) - 0.5
