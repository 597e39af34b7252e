"""Harmony search with local moves, for masks that select few of many features."""

import numpy as np

from slidcli.search.base import Population, select_fittest
from slidcli.search.operators import recombine_members
from slidcli.search.spaces import MaskSpace

# Whether each move sets a bit, and whether it clears one: add, drop and swap.
_MOVES = ((True, False), (False, True), (True, True))


class SeededHarmonySearch(Population):
    """Recombines the population bitwise, and then adds, drops or swaps one feature.

    Plain harmony search flips random bits, which mostly sets them if the mask is sparse. These
    moves have no bias towards any size, so a search that starts from small masks stays near them.
    """

    space: MaskSpace

    def create_initial_population(self) -> np.ndarray:
        if self.space.initial_masks is None:
            return super().create_initial_population()
        return self.space.initial_masks[: self.settings.population].copy()

    def propose_candidates(self) -> np.ndarray:
        harmonies = recombine_members(self.members, self.settings.population, self.rng)
        for harmony in harmonies:
            # With a fixed feature count, the repair would undo any other move than a swap.
            move_index = -1 if self.space.feature_count else self.rng.integers(len(_MOVES))
            sets_bit, clears_bit = _MOVES[move_index]
            set_indices = np.flatnonzero(harmony)
            if sets_bit and len(set_indices) < self.size:
                harmony[self._draw_unset_bit(harmony)] = True
            if clears_bit and len(set_indices):
                harmony[self.rng.choice(set_indices)] = False
        return harmonies

    def accept_candidates(self, fitness: np.ndarray) -> None:
        """Keep the fittest distinct masks, since duplicates would end the recombination."""
        masks = np.vstack([self.members, self.candidates])
        index_by_encoding: dict[bytes, int] = {}
        for index, mask in enumerate(masks):
            index_by_encoding.setdefault(self.space.encode_candidate(mask), index)
        distinct_indices = list(index_by_encoding.values())
        self.members, self.fitness = select_fittest(
            self.settings.population,
            masks[distinct_indices],
            np.append(self.fitness, fitness)[distinct_indices],
        )

    def _draw_unset_bit(self, mask: np.ndarray) -> int:
        """Draw the index of an unset bit of `mask`, in proportion to `space.bit_priors`."""
        priors = self.space.bit_priors
        weights = ~mask * (1.0 if priors is None else priors)
        return int(self.rng.choice(self.size, p=weights / weights.sum()))
