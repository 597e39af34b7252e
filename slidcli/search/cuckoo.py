"""Binary cuckoo search (Rodrigues et al. 2013)."""

import numpy as np
from pydantic import Field, PositiveFloat

from slidcli.options import UnitInterval
from slidcli.search.base import Population
from slidcli.search.operators import sample_levy_steps
from slidcli.search.transfer import TransferSettings


class CuckooSearch(Population):
    """Perturbs members by Levy flights, and replaces the worst members with random masks."""

    class Settings(TransferSettings):
        step: PositiveFloat = Field(0.1, description="Scale factor of the Levy flight steps.")
        levy_exponent: float = Field(
            1.5,
            ge=0.3,
            lt=2,
            description="Exponent of the Levy distribution; a lower value gives heavier tails.",
        )
        abandoned: UnitInterval = Field(
            0.25,
            description="Fraction of the population, worst first, that is replaced with random "
            "masks in each generation.",
        )

    is_reconstructed = True
    settings: Settings

    def propose_candidates(self) -> np.ndarray:
        self.sort_members()
        settings = self.settings
        levy_steps = sample_levy_steps(self.members.shape, settings.levy_exponent, self.rng)
        trial = self.positions + settings.step * levy_steps
        candidates = settings.sample_bits(trial, self.members, self.rng)

        member_count = len(self.members)
        abandoned_count = round(settings.abandoned * member_count)
        self.is_abandoned = np.arange(member_count) >= member_count - abandoned_count
        candidates[self.is_abandoned] = self.space.sample_candidates(abandoned_count, self.rng)
        return candidates

    def accept_candidates(self, fitness: np.ndarray) -> None:
        self.replace_members(self.is_abandoned | (fitness < self.fitness), fitness)
