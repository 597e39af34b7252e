"""The k-NN majority vote for one query, from approximate distances with a known error bound.

Exact distances are computed only if the approximation does not determine the result. An approximate
distance d is stored as the integer (d^2 - |query|^2) / 2.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

MAX_DISTANCE = 2**31 - 1
# Squared distances within this relative difference may be reordered by floating-point rounding.
_TIE_RELATIVE_TOLERANCE = 1e-9

jit_compile = numba.njit(nogil=True, cache=True)
# Inlining avoids the reference counting of each array argument.
jit_inline = numba.njit(inline="always")


class Query(NamedTuple):
    """One validation row.

    Attributes:
        values: The standardised features.
        half_squared_norm: Half the squared norm of the quantised features in the mask.
        distance_error_bound: The maximum absolute error of an approximate distance.
    """

    values: np.ndarray
    half_squared_norm: int
    distance_error_bound: float


class ScratchBuffers(NamedTuple):
    """Preallocated arrays that are reused for every query.

    Attributes:
        strided_minima: Element i is the minimum of `distances[i::stride]`, where the stride is the
            length of this array, which is at least k.
        candidate_indices: The indices of the points that may be among the k nearest.
        candidate_distances: The approximate distances of those points.
        vote_counts: The number of votes for each class.
    """

    strided_minima: np.ndarray
    candidate_indices: np.ndarray
    candidate_distances: np.ndarray
    vote_counts: np.ndarray


@jit_inline
def predict_majority_class(
    distances: np.ndarray,
    query: Query,
    mask: np.ndarray,
    X_train: np.ndarray,
    y_train: np.ndarray,
    k: int,
    scratch: ScratchBuffers,
) -> int:
    """Return the most frequent class among the `k` nearest points; the lowest index in a tie.

    Args:
        distances: The approximate distance from `query` to each point, as int32.
        query: The row to classify.
        mask: The boolean mask of the features that the distances cover.
        X_train: The standardised training features, for exact distances.
        y_train: The class index of each training row.
        k: The number of neighbours.
        scratch: Buffers that this function overwrites.
    """
    _, candidate_indices, candidate_distances, vote_counts = scratch
    candidate_count = _collect_candidates(distances, query, k, scratch)
    if candidate_count > k:
        kth_distance = _find_kth_smallest(candidate_distances, candidate_count, k)
    else:
        kth_distance = MAX_DISTANCE
    # A point below `lower_bound` is certainly a neighbour, and one above `upper_bound` is not.
    lower_bound = _offset_distance(kth_distance, query, -2) - 1
    upper_bound = _offset_distance(kth_distance, query, 2)

    for label in range(len(vote_counts)):
        vote_counts[label] = 0
    remaining_votes = k
    ambiguous_count = 0
    for i in range(candidate_count):
        if candidate_count == k or candidate_distances[i] < lower_bound:
            vote_counts[y_train[candidate_indices[i]]] += 1
            remaining_votes -= 1
        elif candidate_distances[i] <= upper_bound:
            candidate_indices[ambiguous_count] = candidate_indices[i]
            ambiguous_count += 1
    if ambiguous_count > remaining_votes:
        ambiguous_indices = candidate_indices[:ambiguous_count]
        if not _is_vote_decided(vote_counts, y_train, ambiguous_indices, remaining_votes):
            _sort_by_exact_distance(ambiguous_indices, remaining_votes, query.values, mask, X_train)
    for i in range(remaining_votes):
        vote_counts[y_train[candidate_indices[i]]] += 1
    return int(vote_counts.argmax())


@jit_inline
def _collect_candidates(
    distances: np.ndarray, query: Query, k: int, scratch: ScratchBuffers
) -> int:
    """Write the points that may be among the `k` nearest to `scratch`, and return their count."""
    strided_minima, candidate_indices, candidate_distances, _ = scratch
    stride = len(strided_minima)
    for i in range(stride):
        strided_minima[i] = distances[i]
    for offset in range(stride, len(distances), stride):
        for i in range(min(stride, len(distances) - offset)):
            # An unsigned index allows the loop to be vectorised.
            strided_minima[i] = min(strided_minima[i], distances[np.uint64(offset + i)])
    kth_minimum = _find_kth_smallest(strided_minima, stride, k)
    threshold = int(_offset_distance(kth_minimum, query, 2)) + 1
    candidate_count = 0
    for i in range(stride):
        if strided_minima[i] < threshold:
            for point_index in range(i, len(distances), stride):
                candidate_indices[candidate_count] = point_index
                candidate_distances[candidate_count] = distances[point_index]
                candidate_count += distances[point_index] < threshold
    return candidate_count


@jit_inline
def _offset_distance(stored_distance: int, query: Query, error_multiple: int) -> float:
    """Add `error_multiple` times the query's error bound to `stored_distance`, in stored form."""
    distance = math.sqrt(max(2.0 * (stored_distance + query.half_squared_norm), 0.0))
    offset_distance = distance + error_multiple * query.distance_error_bound
    return min(max(offset_distance, 0.0) ** 2 / 2 - query.half_squared_norm, MAX_DISTANCE - 1)


@jit_inline
def _find_kth_smallest(values: np.ndarray, value_count: int, k: int) -> int:
    """Return the `k`-th smallest of `values[:value_count]`, by bisection, which vectorises."""
    low = high = values[0]
    for i in range(value_count):
        low = min(low, values[i])
        high = max(high, values[i])
    while low < high:
        midpoint = np.int32((low + high) >> 1)
        below_count = np.int32(0)
        max_below = low
        min_above = high
        for i in range(value_count):
            is_below = values[i] <= midpoint
            below_count = np.int32(below_count + is_below)
            max_below = max(max_below, values[i] if is_below else low)
            min_above = min(min_above, high if is_below else values[i])
        if below_count == k:
            return max_below
        if below_count < k:
            low = min_above
        else:
            high = max_below
    return low


@jit_compile
def _is_vote_decided(
    vote_counts: np.ndarray,
    y_train: np.ndarray,
    ambiguous_indices: np.ndarray,
    remaining_votes: int,
) -> bool:
    """Return whether no choice of `remaining_votes` ambiguous points changes the top class."""
    top_label = vote_counts.argmax()
    ambiguous_counts = np.zeros(len(vote_counts), np.int64)
    for point_index in ambiguous_indices:
        ambiguous_counts[y_train[point_index]] += 1
    other_class_point_count = len(ambiguous_indices) - ambiguous_counts[top_label]
    min_top_votes = vote_counts[top_label] + max(0, remaining_votes - other_class_point_count)
    for label in range(len(vote_counts)):
        max_votes = vote_counts[label] + min(ambiguous_counts[label], remaining_votes)
        if label != top_label and max_votes >= min_top_votes:
            return False
    return True


@jit_compile
def _sort_by_exact_distance(
    point_indices: np.ndarray,
    nearest_count: int,
    query_values: np.ndarray,
    mask: np.ndarray,
    X_train: np.ndarray,
) -> None:
    """Move the `nearest_count` nearest points to the start of `point_indices`, in place."""
    squared_distances = np.empty(len(point_indices))
    for i, point_index in enumerate(point_indices):
        squared_distances[i] = _compute_squared_distance(X_train[point_index], query_values, mask)
    _sort_prefix(point_indices, squared_distances, nearest_count + 1)
    margin = squared_distances[nearest_count] - squared_distances[nearest_count - 1]
    if margin <= _TIE_RELATIVE_TOLERANCE * squared_distances[nearest_count]:
        # Sum in a fixed order, so that a tie is resolved identically on every CPU.
        for i, point_index in enumerate(point_indices):
            squared_distances[i] = 0.0
            for j in range(len(mask)):
                difference = np.float64(X_train[point_index, j]) - query_values[j]
                squared_distances[i] += mask[j] * difference**2
        _sort_prefix(point_indices, squared_distances, nearest_count)


@numba.njit(nogil=True, cache=True, fastmath=True)
def _compute_squared_distance(
    point_values: np.ndarray, query_values: np.ndarray, mask: np.ndarray
) -> float:
    """Return the squared distance over the features in `mask`, summed in an unspecified order."""
    squared_distance = 0.0
    for j in range(len(mask)):
        squared_distance += mask[j] * (np.float64(point_values[j]) - query_values[j]) ** 2
    return squared_distance


@jit_compile
def _sort_prefix(point_indices: np.ndarray, distances: np.ndarray, prefix_length: int) -> None:
    """Partially sort both arrays in place, so that they start with the `prefix_length` nearest.

    The lower point index takes precedence in a tie.
    """
    for i in range(prefix_length):
        for j in range(i + 1, len(point_indices)):
            if (distances[j], point_indices[j]) < (distances[i], point_indices[i]):
                distances[i], distances[j] = distances[j], distances[i]
                point_indices[i], point_indices[j] = point_indices[j], point_indices[i]
