"""The genetic algorithm over feature groups of Ibrahim et al. (2020)."""

from slidcli.search.genetic import (
    Crossover,
    CrossoverRate,
    GeneticAlgorithm,
    MutationRate,
    ParentSelection,
)


class GroupGeneticAlgorithm(GeneticAlgorithm):
    """`GeneticAlgorithm` with hybrid selection and uniform crossover as its defaults."""

    class Settings(GeneticAlgorithm.Settings):
        selection: ParentSelection = "hybrid"
        crossover: Crossover = "uniform"
        crossover_rate: CrossoverRate = 0.9
        mutation_rate: MutationRate = None
