"""Ring-theory harmony search (Ahmed et al. 2020)."""

import numpy as np
from pydantic import Field

from slidcli.options import UnitInterval
from slidcli.search.base import Population, PopulationSize
from slidcli.search.operators import recombine_members


def compute_ring_move(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray, uses_product: np.ndarray
) -> np.ndarray:
    """Combine the masks `a`, `b`, `c` and `d` in the Boolean ring, where + is XOR and * is AND.

    Returns:
        a + d * (b + c) where `uses_product` is true, and a + b + c elsewhere.
    """
    return np.where(uses_product, a ^ (d & (b ^ c)), a ^ b ^ c)


class RingHarmony(Population):
    """Alternates a batch of harmony recombination and a batch of ring moves with mutation."""

    class Settings(Population.Settings):
        population: PopulationSize = Field(5, description="Number of members in the population.")
        mutation_rate: UnitInterval = Field(
            0.2, description="Probability of flipping each bit after the ring operator."
        )

    is_reconstructed = True
    settings: Settings

    @property
    def is_harmony_phase(self) -> bool:
        """Whether the current batch belongs to the harmony phase."""
        return self.batch_count % 2 == 1

    def propose_candidates(self) -> np.ndarray:
        member_count = len(self.members)
        if self.is_harmony_phase:
            return recombine_members(self.members, member_count, self.rng)
        a, b, c, d = self.members[self.rng.integers(member_count, size=(4, member_count))]
        uses_product = self.rng.random((member_count, 1)) < 0.5
        children = compute_ring_move(a, b, c, d, uses_product)
        return children ^ (self.sample_uniform() < self.settings.mutation_rate)

    def accept_candidates(self, fitness: np.ndarray) -> None:
        if self.is_harmony_phase:
            self.merge_candidates(fitness)
        else:
            self.replace_members(fitness < self.fitness, fitness)
