"""A binary variant of Yang's firefly algorithm."""

import numpy as np
from pydantic import Field, NonNegativeFloat

from slidcli.options import UnitInterval
from slidcli.search.base import Population
from slidcli.search.operators import compute_hamming_distances
from slidcli.search.transfer import TransferSettings


class Firefly(Population):
    """Moves each member towards every fitter member, with a weight that decays with distance."""

    class Settings(TransferSettings):
        absorption: NonNegativeFloat = Field(
            1.0,
            description="Exponential decay rate of the attraction with the normalised Hamming "
            "distance.",
        )
        least_attraction: UnitInterval = Field(
            0.2, description="Lower bound of the attraction between two members."
        )
        noise: NonNegativeFloat = Field(
            0.25, description="Width of the zero-mean uniform noise added to each trial vector."
        )

        def compute_attraction(self, distance: np.ndarray) -> np.ndarray:
            """Return the attraction at `distance`, a Hamming distance normalised to [0, 1]."""
            min_attraction = self.least_attraction
            return min_attraction + (1 - min_attraction) * np.exp(-self.absorption * distance)

    is_reconstructed = True
    settings: Settings

    def propose_candidates(self) -> np.ndarray:
        positions = self.positions
        distances = compute_hamming_distances(positions) / self.size
        attraction = self.settings.compute_attraction(distances)
        trial = positions.copy()
        for attractor_index in np.argsort(-self.fitness, kind="stable"):
            is_attracted = self.fitness > self.fitness[attractor_index]
            offsets = positions[attractor_index] - trial[is_attracted]
            trial[is_attracted] += attraction[is_attracted, attractor_index, None] * offsets
        trial += self.settings.noise * (self.sample_uniform() - 0.5)
        return self.settings.sample_bits(trial, self.members, self.rng)
