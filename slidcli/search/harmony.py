"""Binary harmony search."""

import numpy as np
from pydantic import Field

from slidcli.options import UnitInterval
from slidcli.search.base import Population
from slidcli.search.operators import recombine_members


class HarmonySearch(Population):
    """Recombines the population (the harmony memory) bitwise, and keeps the fittest masks."""

    class Settings(Population.Settings):
        hmcr: UnitInterval = Field(
            0.99,
            description="Harmony memory considering rate: the probability of copying a bit from "
            "the population instead of drawing it at random.",
        )
        par: UnitInterval | None = Field(
            None,
            description="Pitch adjustment rate: the probability of flipping a copied bit; null "
            "means 1 / (number of bits).",
        )

    settings: Settings

    def propose_candidates(self) -> np.ndarray:
        return improvise_harmonies(self, self.settings, len(self.members))

    def accept_candidates(self, fitness: np.ndarray) -> None:
        self.merge_candidates(fitness)


def improvise_harmonies(
    memory: Population, settings: HarmonySearch.Settings, harmony_count: int
) -> np.ndarray:
    """Generate new masks by the improvisation step of harmony search.

    Args:
        memory: The optimiser whose members are the harmony memory, and whose `rng` is used.
        settings: The rates `hmcr` and `par`.
        harmony_count: The number of masks to generate.

    Returns:
        A boolean array of shape (harmony_count, memory.size).
    """
    flip_rate = 1 / memory.size if settings.par is None else settings.par
    copied_bits = recombine_members(memory.members, harmony_count, memory.rng)
    flip_draws, memory_draws, bit_draws = memory.rng.random((3, harmony_count, memory.size))
    adjusted_bits = copied_bits ^ (flip_draws < flip_rate)
    return np.where(memory_draws < settings.hmcr, adjusted_bits, bit_draws < 0.5)
