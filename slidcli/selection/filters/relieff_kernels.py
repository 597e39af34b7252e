"""The compiled inner loops of ReliefF.

Every sum runs in the order of the features or neighbours, so the results are equal on every CPU.
"""

import numba
import numpy as np


@numba.njit(nogil=True, cache=True)
def compute_manhattan_distances(X: np.ndarray, transposed_probes: np.ndarray) -> np.ndarray:
    """Return the distance from each row of `X` to each column of `transposed_probes`."""
    feature_count, probe_count = transposed_probes.shape
    distances = np.zeros((len(X), probe_count), X.dtype)
    unrolled_count = feature_count - feature_count % 4
    for row_index in range(len(X)):
        row = X[row_index]
        sums = distances[row_index]
        # The loops over probes are vectorised. Four features share each load and store of a sum.
        for j in range(0, unrolled_count, 4):
            value0, value1, value2, value3 = row[j], row[j + 1], row[j + 2], row[j + 3]
            for i in range(probe_count):
                sums[i] += (
                    abs(value0 - transposed_probes[j, i])
                    + abs(value1 - transposed_probes[j + 1, i])
                    + abs(value2 - transposed_probes[j + 2, i])
                    + abs(value3 - transposed_probes[j + 3, i])
                )
        for j in range(unrolled_count, feature_count):
            for i in range(probe_count):
                sums[i] += abs(row[j] - transposed_probes[j, i])
    return distances


@numba.njit(nogil=True, cache=True)
def add_neighbour_differences(
    scores: np.ndarray,
    X: np.ndarray,
    probe_indices: np.ndarray,
    neighbour_indices: np.ndarray,
    probe_weights: np.ndarray,
) -> None:
    """Add each probe's weight times its absolute difference from each neighbour to `scores`.

    Args:
        scores: The score of each feature, which is updated in place.
        X: The features, of shape (row_count, feature_count).
        probe_indices: The row index of each probe.
        neighbour_indices: Row indices, of shape (probe_count, neighbour_count).
        probe_weights: The weight of each probe.
    """
    for i, probe_index in enumerate(probe_indices):
        probe = X[probe_index]
        weight = probe_weights[i]
        for neighbour_index in neighbour_indices[i]:
            neighbour = X[neighbour_index]
            for j in range(len(scores)):
                scores[j] += weight * abs(neighbour[j] - probe[j])
