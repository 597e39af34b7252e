"""The naked mole-rat algorithm (Salgotra and Singh 2019)."""

from typing import Literal

import numpy as np
from pydantic import Field

from slidcli.options import UnitInterval
from slidcli.search.base import Population
from slidcli.search.transfer import TransferSettings

BreederEquation = Literal["printed", "convex"]

_MEMBERS_PER_BREEDER = 5


def compute_breeder_trial(
    position: np.ndarray, queen: np.ndarray, step_size: np.ndarray, equation: BreederEquation
) -> np.ndarray:
    """Return the trial vector of a breeder.

    Args:
        position: The breeder's position.
        queen: The position of the fittest member.
        step_size: The paper's lambda, one uniform draw per bit.
        equation: "printed" is the paper's equation, which clears half of the bits that are set in
            both `position` and `queen`. "convex" interpolates between the two.
    """
    target = queen - position if equation == "printed" else queen
    return (1 - step_size) * position + step_size * target


def compute_worker_trial(
    position: np.ndarray,
    first_partner: np.ndarray,
    second_partner: np.ndarray,
    step_size: np.ndarray,
) -> np.ndarray:
    """Return a worker's `position` plus `step_size` times the difference of two other workers."""
    return position + step_size * (first_partner - second_partner)


class MoleRat(Population):
    """Updates the fittest fifth of the population as breeders, and the remainder as workers.

    A candidate replaces its parent only if its fitness is strictly lower.
    """

    class Settings(TransferSettings):
        breeding_probability: UnitInterval = Field(
            0.5, description="Probability that a breeder proposes a candidate in a generation."
        )
        breeder: BreederEquation = Field(
            "printed",
            description="Update equation of the breeders: printed is the paper's, and convex "
            "interpolates between the breeder and the best member.",
        )

    is_reconstructed = True
    settings: Settings

    def propose_candidates(self) -> np.ndarray:
        self.sort_members()
        settings = self.settings
        positions = self.positions
        step_sizes = self.sample_uniform()
        breeder_count = len(positions) // _MEMBERS_PER_BREEDER
        breeder_trials = compute_breeder_trial(
            positions[:breeder_count], positions[0], step_sizes[:breeder_count], settings.breeder
        )

        worker_indices = np.arange(breeder_count, len(positions))
        partner_indices = np.array(
            [
                self.rng.choice(worker_indices[worker_indices != worker_index], 2, replace=False)
                for worker_index in worker_indices
            ]
        )
        worker_trials = compute_worker_trial(
            positions[worker_indices],
            positions[partner_indices[:, 0]],
            positions[partner_indices[:, 1]],
            step_sizes[worker_indices],
        )

        is_breeding = self.rng.random(breeder_count) < settings.breeding_probability
        self.parent_indices = np.append(np.flatnonzero(is_breeding), worker_indices)
        trial = np.vstack([breeder_trials, worker_trials])[self.parent_indices]
        return settings.sample_bits(trial, self.members[self.parent_indices], self.rng)

    def accept_candidates(self, fitness: np.ndarray) -> None:
        is_improved = fitness < self.fitness[self.parent_indices]
        self.replace_members(is_improved, fitness, self.parent_indices)
