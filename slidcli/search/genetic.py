"""A binary genetic algorithm (Mirjalili 2019)."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from slidcli.options import UnitInterval
from slidcli.search.base import Population, select_fittest
from slidcli.search.operators import select_by_roulette

ParentSelection = Annotated[
    Literal["roulette", "tournament", "hybrid"],
    Field(
        description="Parent selection: roulette (weighted by fitness), tournament (the fitter of "
        "two uniform draws) or hybrid (the fitter of two roulette draws)."
    ),
]
Crossover = Annotated[
    Literal["one_point", "two_point", "uniform"],
    Field(description="Crossover operator that combines the bits of two parents."),
]
CrossoverRate = Annotated[
    UnitInterval,
    Field(description="Probability of applying crossover instead of copying the first parent."),
]
MutationRate = Annotated[
    UnitInterval | None,
    Field(description="Probability of flipping each bit; null means 1 / (number of bits)."),
]


class GeneticAlgorithm(Population):
    """A generational genetic algorithm with crossover, bit-flip mutation and elitism."""

    class Settings(Population.Settings):
        selection: ParentSelection = "roulette"
        crossover: Crossover = "one_point"
        crossover_rate: CrossoverRate = 0.05
        mutation_rate: MutationRate = 0.05
        elites: int = Field(
            2,
            ge=0,
            le=4,
            description="Number of best members copied unchanged to the next generation.",
        )

    is_reconstructed = True
    settings: Settings

    def propose_candidates(self) -> np.ndarray:
        child_count = len(self.members) - self.settings.elites
        first_parents = self.members[self._select_parent_indices(child_count)]
        second_parents = self.members[self._select_parent_indices(child_count)]
        has_crossover = self.rng.random((child_count, 1)) < self.settings.crossover_rate
        crossover_masks = self._sample_crossover_masks(child_count)
        children = np.where(has_crossover & crossover_masks, second_parents, first_parents)

        mutation_rate = self.settings.mutation_rate
        if mutation_rate is None:
            mutation_rate = 1 / self.size
        return children ^ (self.sample_uniform()[:child_count] < mutation_rate)

    def accept_candidates(self, fitness: np.ndarray) -> None:
        elites, elite_fitness = select_fittest(self.settings.elites, self.members, self.fitness)
        self.members = np.vstack([elites, self.candidates])
        self.fitness = np.append(elite_fitness, fitness)

    def _select_parent_indices(self, parent_count: int) -> np.ndarray:
        """Draw `parent_count` member indices with the operator in `settings.selection`."""
        if self.settings.selection == "roulette":
            return select_by_roulette(self.fitness, parent_count, self.rng)
        if self.settings.selection == "hybrid":
            pairs = select_by_roulette(self.fitness, 2 * parent_count, self.rng).reshape(-1, 2)
        else:
            pairs = self.rng.integers(len(self.members), size=(parent_count, 2))
        return pairs[np.arange(parent_count), self.fitness[pairs].argmin(axis=1)]

    def _sample_crossover_masks(self, child_count: int) -> np.ndarray:
        """Return a (child_count, size) mask of the bits to inherit from the second parent."""
        if self.settings.crossover == "uniform":
            return self.rng.random((child_count, self.size)) < 0.5
        cut_indices = self.rng.integers(1, max(2, self.size), size=(2, child_count, 1))
        is_after_cut = np.arange(self.size) >= cut_indices
        if self.settings.crossover == "one_point":
            return is_after_cut[0]
        return is_after_cut[0] ^ is_after_cut[1]
