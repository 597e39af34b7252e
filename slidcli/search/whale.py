"""Binary whale optimisation (Hussien et al. 2019)."""

import numpy as np

from slidcli.search.base import Population
from slidcli.search.operators import compute_encircling_move, compute_spiral_move
from slidcli.search.transfer import TransferSettings


class Whale(Population):
    """Applies an encircling move or a spiral move to each member, with equal probability."""

    class Settings(TransferSettings):
        pass

    is_reconstructed = True
    settings: Settings

    def propose_candidates(self) -> np.ndarray:
        positions = self.positions
        member_count = len(positions)
        draws = self.rng.random((4, member_count, 1))
        step_draws, weight_draws, spiral_draws, operator_draws = draws
        step_scale = 2 * (1 - self.progress) * (2 * step_draws - 1)
        random_members = positions[self.rng.integers(member_count, size=member_count)]
        targets = np.where(np.abs(step_scale) < 1, self.best, random_members)
        trial = np.where(
            operator_draws < 0.5,
            compute_encircling_move(targets, positions, step_scale, 2 * weight_draws),
            compute_spiral_move(self.best, positions, 2 * spiral_draws - 1),
        )
        return self.settings.sample_bits(trial, self.members, self.rng)
