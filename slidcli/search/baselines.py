"""Baseline methods: no selection, random search and grid search."""

from itertools import product

import numpy as np
from pydantic import Field

from slidcli.search.base import Optimiser, Population
from slidcli.search.spaces import PointSpace

_GRID_BATCH_SIZE = 10


class AllFeatures(Optimiser):
    """A baseline that evaluates only the mask with every bit set."""

    def ask(self) -> np.ndarray:
        self.finished = True
        return np.ones((1, self.size), bool)


class RandomSearch(Population):
    """Random search: each batch is an independent uniform sample of the search space."""

    def propose_candidates(self) -> np.ndarray:
        return self.space.sample_candidates(self.settings.population, self.rng)


class RandomPointSearch(RandomSearch):
    """Random search over hyperparameters, with a smaller default batch size."""

    class Settings(Population.Settings):
        population: int = Field(10, ge=1, description="Number of random points per batch.")


class GridSearch(Optimiser):
    """Grid search: exhaustive if `budget` allows, else the finest uniform grid within `budget`."""

    space: PointSpace

    def ask(self) -> np.ndarray:
        if not self.progress:
            self.remaining_points = self._build_grid()
        batch = self.remaining_points[:_GRID_BATCH_SIZE]
        self.remaining_points = self.remaining_points[_GRID_BATCH_SIZE:]
        self.finished = not len(self.remaining_points)
        return batch

    def _build_grid(self) -> np.ndarray:
        """Return the centres of at most `budget` grid cells, with shape (point_count, size)."""
        cell_counts = [
            min(level_count or self.budget, self.budget) for level_count in self.space.level_counts
        ]
        while np.prod(cell_counts, dtype=float) > self.budget:
            cell_counts[int(np.argmax(cell_counts))] -= 1
        axes = [(np.arange(cell_count) + 0.5) / cell_count for cell_count in cell_counts]
        return np.array(list(product(*axes)))
