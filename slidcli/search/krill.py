"""The binary krill herd algorithm (Rodrigues et al. 2014)."""

import numpy as np
from pydantic import Field, NonNegativeFloat

from slidcli.search.base import PersonalBestPopulation
from slidcli.search.operators import compute_hamming_distances
from slidcli.search.transfer import TransferSettings

_EPSILON = 1e-12
_MAX_CROSSOVER_RATE = 0.2


def normalise_vectors(vectors: np.ndarray) -> np.ndarray:
    """Scale `vectors` to unit Euclidean norm along the last axis. Zero vectors remain zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + _EPSILON)


class Krill(PersonalBestPopulation):
    """Moves each member by the sum of induced motion, foraging motion and random diffusion.

    The paper's food position, the fitness-weighted mean mask, is evaluated as the last candidate
    of each batch. It therefore lags by one generation.
    """

    class Settings(TransferSettings):
        induced_speed: NonNegativeFloat = Field(
            0.01, description="Scale of the motion induced by neighbours and by the best mask."
        )
        foraging_speed: NonNegativeFloat = Field(
            0.02,
            description="Scale of the motion towards the personal best and the fitness-weighted "
            "mean mask.",
        )
        diffusion_speed: NonNegativeFloat = Field(
            0.005, description="Initial scale of the random motion, which decreases linearly to 0."
        )

    is_reconstructed = True
    settings: Settings

    def initialise_state(self) -> None:
        super().initialise_state()
        self.induced_motion = np.zeros(self.members.shape)
        self.foraging_motion = np.zeros(self.members.shape)
        self.food_position = self.best
        self.food_fitness = np.inf

    def propose_candidates(self) -> np.ndarray:
        settings = self.settings
        positions = self.positions
        member_count = len(positions)
        fitness = self.fitness[:, None]
        fitness_range = fitness.max() - self.best_fitness + _EPSILON
        inertia = 0.9 - 0.8 * self.progress
        remaining_fraction = 1 - self.progress

        def compute_attraction(
            target: np.ndarray, target_fitness: np.ndarray | float
        ) -> np.ndarray:
            directions = normalise_vectors(target - positions)
            return (fitness - target_fitness) / fitness_range * directions

        distances = np.sqrt(compute_hamming_distances(positions))
        sensing_radii = distances.mean(axis=1, keepdims=True) / 5
        is_neighbour = distances < sensing_radii
        neighbour_attraction = sum(
            is_neighbour[:, [j]] * compute_attraction(positions[j], fitness[j])
            for j in range(member_count)
        )
        best_weight = 2 * (self.rng.random((member_count, 1)) + self.progress)
        best_attraction = best_weight * compute_attraction(self.best, self.best_fitness)
        induced_step = settings.induced_speed * (neighbour_attraction + best_attraction)
        self.induced_motion = inertia * self.induced_motion + induced_step

        personal_attraction = compute_attraction(
            self.personal_best, self.personal_best_fitness[:, None]
        )
        # The attraction is zero for members that are fitter than the food position.
        food_attraction = compute_attraction(
            self.food_position, np.minimum(self.food_fitness, fitness)
        )
        foraging_direction = personal_attraction + 2 * remaining_fraction * food_attraction
        foraging_step = settings.foraging_speed * foraging_direction
        self.foraging_motion = inertia * self.foraging_motion + foraging_step

        diffusion_direction = normalise_vectors(2 * self.sample_uniform() - 1)
        diffusion = settings.diffusion_speed * remaining_fraction * diffusion_direction

        crossover_rates = _MAX_CROSSOVER_RATE * (fitness - self.best_fitness) / fitness_range
        crossover_masks = self.sample_uniform() < crossover_rates
        donor_indices = self.rng.integers(member_count, size=member_count)
        recombined_positions = np.where(crossover_masks, positions[donor_indices], positions)

        total_motion = self.induced_motion + self.foraging_motion + diffusion
        trial = recombined_positions + 0.5 * self.size * total_motion
        food_mask = np.average(positions, axis=0, weights=1 / (self.fitness + _EPSILON)) > 0.5
        return np.vstack([settings.sample_bits(trial, self.members, self.rng), food_mask])

    def accept_candidates(self, fitness: np.ndarray) -> None:
        super().accept_candidates(fitness)
        self.food_position = self.candidates[-1]
        self.food_fitness = fitness[-1]
