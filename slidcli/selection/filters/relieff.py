"""Multi-class ReliefF."""

import numpy as np
from pydantic import Field, PositiveInt

from slidcli.selection.filters.base import Filter, FilterInput

_PROBES_PER_BLOCK = 128


class ReliefF(Filter):
    """Scores each feature by its distance to the nearest misses minus that to the nearest hits."""

    neighbours: PositiveInt = Field(
        10, description="Number of nearest neighbours per class for each sampled row."
    )
    probes: PositiveInt = Field(
        1000, description="Maximum number of training rows sampled to estimate the feature scores."
    )

    version = 2
    lazy_imports = ("slidcli.selection.filters.relieff_kernels",)

    def score_features(self, filter_input: FilterInput) -> np.ndarray:
        from slidcli.selection.filters import relieff_kernels as kernels

        feature_ranges = np.ptp(filter_input.X, axis=0)
        X = filter_input.X / np.where(feature_ranges > 0, feature_ranges, 1)
        y = filter_input.y
        priors = np.bincount(y) / len(y)
        all_probes = np.random.default_rng(filter_input.seed).permutation(len(y))[: self.probes]
        scores = np.zeros(X.shape[1])
        for block_start in range(0, len(all_probes), _PROBES_PER_BLOCK):
            probes = all_probes[block_start : block_start + _PROBES_PER_BLOCK]
            distances = kernels.compute_manhattan_distances(X, np.ascontiguousarray(X[probes].T)).T
            # A probe is last among its own hits, where it adds a difference of zero.
            distances[np.arange(len(probes)), probes] = np.inf
            for label in np.flatnonzero(priors):
                class_rows = np.flatnonzero(y == label)
                nearest_order = distances[:, class_rows].argsort(axis=1, kind="stable")
                neighbour_rows = class_rows[nearest_order[:, : self.neighbours]]
                is_hit = y[probes] == label
                neighbour_counts = np.clip(len(class_rows) - is_hit, 1, self.neighbours)
                miss_weights = priors[label] / np.where(is_hit, 1, 1 - priors[y[probes]])
                weights = np.where(is_hit, -1, miss_weights) / neighbour_counts
                kernels.add_neighbour_differences(scores, X, probes, neighbour_rows, weights)
        return scores / len(all_probes)
