"""The sailfish optimiser with adaptive beta-hill climbing (Ghosh et al. 2020).

The numbers of sardines and of hill climbers are reduced to fit the evaluation budget.
"""

import numpy as np
from pydantic import Field, NonNegativeFloat

from slidcli.search.base import Population, select_fittest
from slidcli.search.transfer import TransferSettings, apply_s_transfer

_HILL_CLIMBING_STEP_COUNT = 10
# The maximum fraction of bits that one hill-climbing step may flip.
_MAX_FLIP_FRACTION = 0.3
# With a lower attack power, only a random subset of the sardines and of their bits is updated.
_MIN_FULL_UPDATE_ATTACK_POWER = 0.5


class Sailfish(Population):
    """Updates two populations, sailfish (`members`) and `sardines`, then runs hill climbing.

    A generation is one batch for both populations (`phase_index` 0), followed by one batch for
    each hill-climbing step on the fittest sailfish.
    """

    class Settings(TransferSettings):
        attack: NonNegativeFloat = Field(
            4.0,
            description="Initial attack power A, the offset in the position update of the sardine "
            "population.",
        )
        attack_decay: NonNegativeFloat = Field(
            0.001,
            description="Decay coefficient of the attack power, which is attack * (1 - 2 * "
            "generation * attack_decay).",
        )
        climbers: int = Field(
            4,
            ge=1,
            le=5,
            description="Number of best members refined by hill climbing in each generation.",
        )

    is_reconstructed = True
    settings: Settings

    def create_initial_population(self) -> np.ndarray:
        return self.space.initial(2 * self.settings.population, self.rng)

    def initialise_state(self) -> None:
        self.members, self.sardines = np.split(self.members, 2)
        self.fitness, self.sardine_fitness = np.split(self.fitness, 2)

    def propose_candidates(self) -> np.ndarray:
        generation, self.phase_index = divmod(self.batch_count - 1, 1 + _HILL_CLIMBING_STEP_COUNT)
        if self.phase_index:
            return self._propose_neighbours(self.phase_index - 1)
        return self._propose_population_moves(generation)

    def accept_candidates(self, fitness: np.ndarray) -> None:
        if self.phase_index:
            self.replace_members(fitness <= self.fitness[: len(fitness)], fitness)
        else:
            member_count = len(self.members)
            self.sardines = self.candidates[member_count:]
            self.sardine_fitness = fitness[member_count:]
            self.members, self.fitness = select_fittest(member_count, self.candidates, fitness)

    def _propose_population_moves(self, generation: int) -> np.ndarray:
        """Return the updated sailfish followed by the updated sardines. `generation` is 0-based."""
        settings = self.settings
        member_count = len(self.members)
        best_position = self.best.astype(float)
        best_sardine = self.sardines[self.sardine_fitness.argmin()]
        step_draws, target_weights = self.rng.random((2, member_count, 1))
        targets = target_weights * (best_position + best_sardine) / 2
        sailfish_trial = best_position - (step_draws - 0.5) * (targets - self.positions)

        attack_power = max(0.0, settings.attack * (1 - 2 * generation * settings.attack_decay))
        bit_draws = self.sample_uniform()
        sardine_trial = self.sample_uniform() * (best_position - self.sardines + attack_power)
        sardine_masks = bit_draws < apply_s_transfer(sardine_trial)
        if attack_power < _MIN_FULL_UPDATE_ATTACK_POWER:
            updated_sardine_count = np.array([int(member_count * attack_power)])
            is_sardine_updated = self._sample_masks(updated_sardine_count, member_count).T
            updated_bit_counts = np.full(member_count, int(self.size * attack_power))
            is_bit_updated = self._sample_masks(updated_bit_counts, self.size)
            is_updated = is_sardine_updated & is_bit_updated
            sardine_masks = np.where(is_updated, sardine_masks, self.sardines)

        sailfish_masks = settings.sample_bits(sailfish_trial, self.members, self.rng)
        return np.vstack([sailfish_masks, sardine_masks])

    def _propose_neighbours(self, step_index: int) -> np.ndarray:
        """Return one neighbour of each hill climber. The flip rate decreases with `step_index`."""
        climbers = self.members[: self.settings.climbers]
        max_flip_count = max(1, int(_MAX_FLIP_FRACTION * self.size))
        eligible_bit_counts = self.rng.integers(1, max_flip_count + 1, len(climbers))
        beta = 0.1 + 0.09 * step_index
        is_flipped = self.rng.random(climbers.shape) < 1 - beta
        is_eligible = self._sample_masks(eligible_bit_counts, self.size)
        return climbers ^ (is_eligible & is_flipped)

    def _sample_masks(self, set_bit_counts: np.ndarray, mask_length: int) -> np.ndarray:
        """Draw masks of `mask_length` bits, with `set_bit_counts[i]` random bits set in row i."""
        return self.rng.permuted(np.arange(mask_length) < set_bit_counts[:, None], axis=1)
