"""Binary grey wolf optimisation, the second variant of Emary et al. (2016)."""

import numpy as np

from slidcli.search.base import LeaderPopulation
from slidcli.search.operators import compute_encircling_move
from slidcli.search.transfer import TransferSettings


class GreyWolf(LeaderPopulation):
    """Averages each member's encircling moves around the three best masks evaluated so far."""

    class Settings(TransferSettings):
        pass

    is_reconstructed = True
    settings: Settings

    def get_leader_count(self) -> int:
        return 3

    def propose_candidates(self) -> np.ndarray:
        positions = self.positions
        max_step_scale = 2 * (1 - self.progress)
        moves = []
        for leader in self.leaders:
            step_scale = max_step_scale * (2 * self.sample_uniform() - 1)
            leader_weight = 2 * self.sample_uniform()
            moves.append(compute_encircling_move(leader, positions, step_scale, leader_weight))
        return self.settings.sample_bits(np.mean(moves, axis=0), self.members, self.rng)
