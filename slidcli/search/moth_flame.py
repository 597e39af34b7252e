"""A binary variant of moth-flame optimisation (Mirjalili 2015)."""

import numpy as np
from pydantic import Field, PositiveInt

from slidcli.search.base import LeaderPopulation
from slidcli.search.operators import compute_spiral_move
from slidcli.search.transfer import TransferSettings


class MothFlame(LeaderPopulation):
    """Moves each member along a spiral around one of the best masks so far (the flames)."""

    class Settings(TransferSettings):
        flames: PositiveInt = Field(
            6,
            description="Initial number of best masks used as spiral centres, which decreases "
            "linearly to 1.",
        )

    is_reconstructed = True
    settings: Settings

    def get_leader_count(self) -> int:
        return self.settings.flames

    def propose_candidates(self) -> np.ndarray:
        flame_count = round(len(self.leaders) - (len(self.leaders) - 1) * self.progress)
        flame_indices = np.minimum(np.arange(len(self.members)), flame_count - 1)
        spiral_parameters = self.rng.uniform(-1 - self.progress, 1, self.members.shape)
        trial = compute_spiral_move(self.leaders[flame_indices], self.positions, spiral_parameters)
        return self.settings.sample_bits(trial, self.members, self.rng)
