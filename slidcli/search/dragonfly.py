"""The binary dragonfly algorithm (Mafarja et al. 2017)."""

import numpy as np
from pydantic import Field, PositiveFloat

from slidcli.search.base import Population
from slidcli.search.transfer import apply_v_transfer


class Dragonfly(Population):
    """Flips bits according to a step vector of separation, alignment, cohesion, food and enemy.

    The paper's food source is `best`, and its enemy is the worst mask evaluated so far.
    """

    class Settings(Population.Settings):
        top_speed: PositiveFloat = Field(
            6.0, description="Maximum absolute value of each component of the step vector."
        )

    is_reconstructed = True
    settings: Settings
    enemy_fitness = -np.inf

    def initialise_state(self) -> None:
        self.step_vectors = np.zeros(self.members.shape)
        self._update_enemy()

    def propose_candidates(self) -> np.ndarray:
        positions = self.positions
        neighbour_count = len(positions) - 1
        inertia = 0.9 - 0.5 * self.progress
        swarm_weight = max(0.0, 0.1 * (1 - 2 * self.progress))
        separation_weight, alignment_weight, cohesion_weight = 2 * swarm_weight * self.rng.random(3)
        food_weight = 2 * self.rng.random()
        neighbour_offset_sums = positions.sum(axis=0) - len(positions) * positions
        neighbour_step_sums = self.step_vectors.sum(axis=0) - self.step_vectors
        step_vectors = (
            inertia * self.step_vectors
            + (separation_weight + cohesion_weight / neighbour_count) * neighbour_offset_sums
            + alignment_weight * neighbour_step_sums / neighbour_count
            + food_weight * (self.best - positions)
            # The original algorithm specifies a sum here, not a difference.
            + swarm_weight * (self.enemy + positions)
        )
        self.step_vectors = np.clip(step_vectors, -self.settings.top_speed, self.settings.top_speed)
        return self.members ^ (self.sample_uniform() < apply_v_transfer(self.step_vectors))

    def accept_candidates(self, fitness: np.ndarray) -> None:
        super().accept_candidates(fitness)
        self._update_enemy()

    def _update_enemy(self) -> None:
        worst_index = self.fitness.argmax()
        if self.fitness[worst_index] > self.enemy_fitness:
            self.enemy = self.positions[worst_index]
            self.enemy_fitness = self.fitness[worst_index]
