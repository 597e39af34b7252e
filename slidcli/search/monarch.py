"""Monarch butterfly optimisation and the three variants of Namburi and Satya Sai Ram (2022)."""

import math

import numpy as np
from pydantic import Field, PositiveFloat

from slidcli.options import UnitInterval
from slidcli.search.base import Population, PopulationSize, select_fittest
from slidcli.search.operators import recombine_members, sample_levy_steps

_LEVY_EXPONENT = 1.5


def apply_adjusting_operator(
    donor: np.ndarray, levy_steps: np.ndarray, generation: int, max_step_size: float
) -> np.ndarray:
    """Perturb `donor` by `levy_steps`, scaled by `max_step_size / generation**2`."""
    return donor + max_step_size / generation**2 * (levy_steps - 0.5)


def compute_cauchy_step(best_point: np.ndarray, scale: float, draws: np.ndarray) -> np.ndarray:
    """Return `best_point` plus Cauchy noise of `scale`, computed from the uniform `draws`."""
    return best_point + scale * np.tan(np.pi * (draws - 0.5))


class Monarch(Population):
    """Applies the migration operator to land 1, and the adjusting operator to land 2.

    The paper's land 1 is the fittest `land_ratio` of the population, and land 2 is the remainder.
    """

    class Settings(Population.Settings):
        population: PopulationSize = Field(10, description="Number of members in the population.")
        period: PositiveFloat = Field(
            1.2,
            description="Migration period: migration copies a coordinate from the fitter "
            "subpopulation with probability land_ratio / period.",
        )
        land_ratio: float = Field(
            5 / 12,
            gt=0,
            le=0.8,
            description="Fraction of the population in the fitter subpopulation (land 1).",
        )
        adjusting_rate: UnitInterval = Field(
            5 / 12,
            description="Probability that the adjusting operator omits the Levy step for a "
            "coordinate.",
        )
        step: PositiveFloat = Field(
            1.0, description="Scale of the Levy steps, divided by the squared generation number."
        )

    settings: Settings

    def propose_candidates(self) -> np.ndarray:
        self.sort_members()
        settings = self.settings
        member_count = len(self.members)
        land1_size = math.ceil(settings.land_ratio * member_count)
        land1_donors = recombine_members(self.members[:land1_size], member_count, self.rng)
        land2_donors = recombine_members(self.members[land1_size:], member_count, self.rng)

        is_copied_from_land1 = settings.period * self.sample_uniform() <= settings.land_ratio
        migrated_points = np.where(is_copied_from_land1, land1_donors, land2_donors)

        levy_steps = sample_levy_steps(land2_donors.shape, _LEVY_EXPONENT, self.rng)
        perturbed_donors = apply_adjusting_operator(
            land2_donors, levy_steps, self.batch_count, settings.step
        )
        is_perturbed = self.sample_uniform() > settings.adjusting_rate
        adjusted_points = np.where(is_perturbed, perturbed_donors, land2_donors)
        is_copied_from_best = self.sample_uniform() <= settings.land_ratio
        adjusted_points = np.where(is_copied_from_best, self.members[0], adjusted_points)
        return np.vstack([migrated_points[:land1_size], adjusted_points[land1_size:]])

    def accept_candidates(self, fitness: np.ndarray) -> None:
        self.replace_members(fitness[: len(self.members)] < self.fitness, fitness)


class OppositionMonarch(Monarch):
    """Initialises the population with the fittest of random points z and their opposites 1 - z."""

    def create_initial_population(self) -> np.ndarray:
        points = super().create_initial_population()
        return np.vstack([points, 1 - points])

    def initialise_state(self) -> None:
        self.members, self.fitness = select_fittest(
            self.settings.population, self.members, self.fitness
        )


class CauchyMonarch(Monarch):
    """Adds one Cauchy mutation of the best member to the batch of each generation."""

    class Settings(Monarch.Settings):
        cauchy_scale: PositiveFloat = Field(
            0.1, description="Scale of the Cauchy mutation, as a fraction of each parameter range."
        )

    settings: Settings

    def propose_candidates(self) -> np.ndarray:
        children = super().propose_candidates()
        draws = self.rng.random(self.size)
        mutated_best = compute_cauchy_step(self.members[0], self.settings.cauchy_scale, draws)
        return np.vstack([children, mutated_best])

    def accept_candidates(self, fitness: np.ndarray) -> None:
        super().accept_candidates(fitness)
        best_index = self.fitness.argmin()
        if fitness[-1] < self.fitness[best_index]:
            self.members[best_index] = self.candidates[-1]
            self.fitness[best_index] = fitness[-1]


class MutatedMonarch(CauchyMonarch, OppositionMonarch):
    """Combines opposition-based initialisation with Cauchy mutation."""
