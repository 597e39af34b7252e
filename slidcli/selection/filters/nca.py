"""Feature weighting by neighbourhood component analysis (NCA), with recursive elimination."""

import numpy as np
from pydantic import Field, PositiveInt

from slidcli.selection.filters.base import Filter, FilterInput

# Each iteration samples at most this many rows, so its cost does not grow with the row count.
_MAX_NEIGHBOUR_ROWS = 1536
_MAX_QUERY_ROWS = 512
# Standardised values are clipped to this magnitude, so that no outlier dominates a distance.
_MAX_ABSOLUTE_VALUE = 4
# The logits of a query's neighbours are scaled to this standard deviation.
_LOGIT_STD = 3
# Added to a query's probability of the correct class, to bound the gradient of its logarithm.
_PROBABILITY_OFFSET = 0.05
# The step of a log weight, for a gradient equal to the root mean square of all gradients.
_LEARNING_RATE = 0.2
_MAX_NORMALISED_GRADIENT = 3
_SURVIVING_FRACTION = 0.85
_MIN_SURVIVING_FEATURES = 30


class NeighbourhoodComponents(Filter):
    """Ranks features by their weights in the distance of a soft nearest-neighbour classifier.

    Each iteration takes one gradient step on the log weights, and eliminates the features with the
    lowest weights. The neighbours are found again with the new weights, so features that are
    informative only in combination reinforce each other. A row's neighbours exclude its own group,
    so a feature that identifies the speaker gains no weight.
    """

    iterations: PositiveInt = Field(
        20, description="Number of gradient steps, each of which eliminates 15% of the features."
    )

    def score_features(self, filter_input: FilterInput) -> np.ndarray:
        """Return the index of each feature in the order of elimination. `X` is not modified."""
        row_count, feature_count = filter_input.X.shape
        rng = np.random.default_rng(filter_input.seed)
        groups = np.arange(row_count) if filter_input.groups is None else filter_input.groups
        row_weights = filter_input.row_weights
        if row_weights is None:
            row_weights = np.ones(row_count)
        log_weights = np.zeros(feature_count, np.float32)
        remaining_indices = np.arange(feature_count)
        eliminated_batches = []
        for _ in range(self.iterations):
            rows = rng.permutation(row_count)[:_MAX_NEIGHBOUR_ROWS]
            X = filter_input.X.take(rows, axis=0).take(remaining_indices, axis=1)
            np.clip(X, -_MAX_ABSOLUTE_VALUE, _MAX_ABSOLUTE_VALUE, out=X)
            weights = np.exp(log_weights - log_weights.max())
            gradient = _compute_gradient(
                X, filter_input.y[rows], groups[rows], row_weights[rows], weights
            )
            # The scale of the weights has no effect, so only relative changes matter.
            gradient -= gradient @ weights / weights.sum()
            gradient /= np.sqrt(np.mean(gradient**2)) + 1e-12
            step = np.clip(gradient, -_MAX_NORMALISED_GRADIENT, _MAX_NORMALISED_GRADIENT)
            log_weights += _LEARNING_RATE * step

            order = np.argsort(-log_weights, kind="stable")
            survivor_count = max(int(_SURVIVING_FRACTION * len(order)), _MIN_SURVIVING_FEATURES)
            eliminated_batches.append(remaining_indices[order[survivor_count:]][::-1])
            remaining_indices = remaining_indices[order[:survivor_count]]
            log_weights = log_weights[order[:survivor_count]]
        return np.argsort(np.concatenate([*eliminated_batches, remaining_indices[::-1]]))


def _compute_gradient(
    X: np.ndarray, y: np.ndarray, groups: np.ndarray, row_weights: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the gradient of the class-balanced log likelihood in `weights`, up to a factor.

    Args:
        X: The neighbours, of shape (row_count, feature_count). The first rows are the queries.
        y: The class index of each row.
        groups: The group index of each row.
        row_weights: The relative weight of each row's likelihood within its class.
        weights: The weight of each feature in the squared Euclidean distance.
    """
    query_rows = slice(_MAX_QUERY_ROWS)
    queries = X[query_rows]
    query_labels = y[query_rows]
    squared_values = X * X
    # The negative squared distances, without the query's own norm, which the softmax cancels.
    logits = (2 * weights * queries) @ X.T - squared_values @ weights
    logits *= _LOGIT_STD / (logits.std(axis=1).mean() + 1e-9)
    logits[groups[query_rows, None] == groups] = -1e9
    logits -= logits.max(axis=1, keepdims=True)
    # The lower limit avoids subnormal numbers, which make the matrix product slow.
    probabilities = np.exp(np.maximum(logits, -30))
    probabilities /= probabilities.sum(axis=1, keepdims=True)

    same_class_probabilities = probabilities * (query_labels[:, None] == y)
    correct_probabilities = same_class_probabilities.sum(axis=1, keepdims=True)
    query_weights = row_weights[query_rows]
    query_weights = query_weights / np.bincount(query_labels, query_weights)[query_labels]
    # The derivative in each squared distance. Every row sums to zero.
    pair_weights = probabilities * correct_probabilities - same_class_probabilities
    pair_weights *= query_weights[:, None] / (correct_probabilities + _PROBABILITY_OFFSET)
    cross_terms = np.einsum("ij,ij->j", queries, pair_weights @ X)
    return pair_weights.sum(axis=0) @ squared_values - 2 * cross_terms
