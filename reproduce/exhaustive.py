"""An optimiser plugin that evaluates every feature mask, to find the optimum of a small table."""

import numpy as np

from slidcli.search.base import Optimiser

BATCH_SIZE = 256


class ExhaustiveSearch(Optimiser):
    """Evaluates all non-empty masks, which needs a budget of 2 ** size - 1."""

    next_number = 1  # the bits of this integer are the next mask

    def ask(self) -> np.ndarray:
        numbers = np.arange(self.next_number, min(self.next_number + BATCH_SIZE, 2**self.size))
        self.next_number += len(numbers)
        self.finished = self.next_number == 2**self.size
        return (numbers[:, None] >> np.arange(self.size) & 1).astype(bool)
