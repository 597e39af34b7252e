"""Exact k-NN classification for many feature masks.

Distances between int16-quantised rows identify the neighbours. Cases within the quantisation
error are recomputed in float64, so the neighbours are always exact.

Several masks are evaluated in one pass over the features. The features are sorted by the Gray code
of their membership in those masks, so that each mask is a few contiguous runs of one running sum.

numba invalidates its cache only when this file changes. Modify it after any change to
knn_voting.py or tiled_products.py.
"""

import math

import numpy as np

from slidcli.models.inputs import ModelInputs, Scaler
from slidcli.selection.fitness.knn_voting import (
    MAX_DISTANCE,
    Query,
    ScratchBuffers,
    jit_compile,
    predict_majority_class,
)
from slidcli.selection.fitness.tiled_products import (
    POINTS_PER_TILE,
    QUERIES_PER_TILE,
    add_dot_products,
)

# The maximum Euclidean norm of a quantised row, so that half a squared distance fits in int32.
MAX_QUANTISED_NORM = 31_000

_MAX_MASKS_PER_PASS = 7
# The overhead of one run, measured as the equivalent number of additional features.
_RUN_COST_IN_FEATURES = 5
# Limits the quantisation range relative to the largest training norm, so that one outlier among
# the validation rows does not reduce the precision of all other rows.
_MAX_VALIDATION_NORM_RATIO = 4
_QUANTISATION_BLOCK_ROWS = 256


class KnnFoldEvaluator:
    """A `FoldEvaluator` that predicts by majority vote of the nearest training rows.

    In this module, a point is a training row and a query is a validation row.

    Args:
        train_inputs: The unscaled training features.
        y_train: The class index of each training row.
        validation_inputs: The unscaled validation features.
        neighbour_count: The number of neighbours k, capped at the number of training rows.
    """

    def __init__(
        self,
        train_inputs: ModelInputs,
        y_train: np.ndarray,
        validation_inputs: ModelInputs,
        neighbour_count: int,
    ) -> None:
        scaler, self.X_train = Scaler.fit_transform(train_inputs)
        self.X_validation = scaler.transform(validation_inputs)
        self.y_train = y_train.astype(np.int64)
        self.neighbour_count = min(neighbour_count, len(y_train))

        max_train_norm = _compute_row_norms(self.X_train).max(initial=1)
        max_validation_norm = _compute_row_norms(self.X_validation).max(initial=1)
        max_norm = np.clip(
            max_validation_norm, max_train_norm, _MAX_VALIDATION_NORM_RATIO * max_train_norm
        )
        self.quantised_points, point_errors = _quantise_rows(
            self.X_train, max_norm, POINTS_PER_TILE
        )
        self.quantised_queries, query_errors = _quantise_rows(
            -self.X_validation, max_norm, QUERIES_PER_TILE
        )
        # The triangle inequality, plus 2 for the integer halving of odd squared norms.
        self.distance_error_bounds = query_errors + point_errors.max() + 2
        self.masks_per_pass = min(
            range(1, _MAX_MASKS_PER_PASS + 1), key=self._estimate_cost_per_mask
        )

    def predict(self, masks: np.ndarray) -> np.ndarray:
        masks = np.ascontiguousarray(masks)
        predictions = np.empty((len(masks), len(self.X_validation)), np.int64)
        pass_count = math.ceil(len(masks) / self.masks_per_pass)
        batch_size = math.ceil(len(masks) / pass_count)
        for batch_start in range(0, len(masks), batch_size):
            batch_slice = slice(batch_start, batch_start + batch_size)
            _predict_mask_batch(
                masks[batch_slice],
                (self.quantised_points, self.quantised_queries, self.distance_error_bounds),
                (self.X_train, self.X_validation, self.y_train),
                self.neighbour_count,
                predictions[batch_slice],
            )
        return predictions

    def _estimate_cost_per_mask(self, mask_count: int) -> float:
        """Return the relative cost per mask of a pass over `mask_count` masks."""
        return (len(self.quantised_points) + _RUN_COST_IN_FEATURES * 2**mask_count) / mask_count


def compile_kernels() -> None:
    """Compile the numba kernels, or load them from the cache, by running a minimal prediction."""
    inputs = ModelInputs.from_matrix(np.eye(2, dtype=np.float32))
    KnnFoldEvaluator(inputs, np.arange(2), inputs, 1).predict(np.ones((1, 2), bool))


def _compute_row_norms(X: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", X, X, dtype=np.float64))


def _quantise_rows(X: np.ndarray, max_norm: float, tile_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Quantise the rows of `X` to int16, and transpose them.

    Args:
        X: The features, of shape (row_count, feature_count).
        max_norm: The norm that is scaled to `MAX_QUANTISED_NORM`. Larger norms are clipped.
        tile_size: The rows are zero-padded to a multiple of this number.

    Returns:
        The quantised values, of shape (feature_count + 1, padded_row_count), where the additional
        feature is all zeros; and the Euclidean norm of each row's quantisation error.
    """
    row_count, feature_count = X.shape
    padded_row_count = row_count + -row_count % tile_size
    quantised_values = np.zeros((feature_count + 1, padded_row_count), np.int16)
    error_norms = np.empty(row_count)
    for block_start in range(0, row_count, _QUANTISATION_BLOCK_ROWS):
        block_slice = slice(block_start, min(block_start + _QUANTISATION_BLOCK_ROWS, row_count))
        scaled_rows = X[block_slice] * np.float64(MAX_QUANTISED_NORM / max_norm)
        scaled_norms = _compute_row_norms(scaled_rows)
        clip_factors = MAX_QUANTISED_NORM / np.maximum(scaled_norms, MAX_QUANTISED_NORM)
        rounded_rows = np.rint(scaled_rows * clip_factors[:, None])
        quantised_values[:-1, block_slice] = rounded_rows.T
        error_norms[block_slice] = _compute_row_norms(scaled_rows - rounded_rows)
    return quantised_values, error_norms


@jit_compile
def _predict_mask_batch(
    masks: np.ndarray, quantised_arrays: tuple, exact_arrays: tuple, k: int, predictions: np.ndarray
) -> None:
    """Predict every validation row with each of `masks`, in one pass over the features.

    Args:
        masks: A boolean array of shape (mask_count, feature_count).
        quantised_arrays: The quantised points, the quantised negated queries, and the distance
            error bound of each query.
        exact_arrays: `X_train`, `X_validation` and `y_train`.
        k: The number of neighbours.
        predictions: The output array, of shape (mask_count, validation_row_count).
    """
    points, queries, error_bounds = quantised_arrays
    X_train, X_validation, y_train = exact_arrays
    feature_order, run_ends, toggled_masks = _compute_feature_runs(masks)
    point_tiles = _pack_tiles(points, feature_order, POINTS_PER_TILE)
    query_tiles = _pack_tiles(queries, feature_order, QUERIES_PER_TILE)
    point_norms = _compute_half_squared_norms(points, masks, len(y_train))
    query_norms = _compute_half_squared_norms(queries, masks, len(X_validation))

    point_count = points.shape[1]  # includes the padding
    distances = np.empty((len(masks), QUERIES_PER_TILE, point_count), np.int32)
    stride = POINTS_PER_TILE * math.ceil((k * point_count) ** 0.5 / POINTS_PER_TILE)
    scratch = ScratchBuffers(
        np.empty(min(point_count, stride), np.int32),
        np.empty(point_count, np.int32),
        np.empty(point_count, np.int32),
        np.empty(y_train.max() + 1, np.int64),
    )
    for query_tile_index, query_tile in enumerate(query_tiles):
        for mask_index in range(len(masks)):
            for i in range(QUERIES_PER_TILE):
                for j in range(point_count):
                    distances[mask_index, i, j] = point_norms[mask_index, j]
        for point_tile_index in range(len(point_tiles)):
            point_tile = point_tiles[point_tile_index]
            point_offset = point_tile_index * POINTS_PER_TILE
            add_dot_products(
                query_tile, point_tile, run_ends, toggled_masks, distances, point_offset
            )
        query_start = query_tile_index * QUERIES_PER_TILE
        query_stop = min(len(X_validation), query_start + QUERIES_PER_TILE)
        for query_index in range(query_start, query_stop):
            for mask_index in range(len(masks)):
                query = Query(
                    X_validation[query_index],
                    query_norms[mask_index, query_index],
                    error_bounds[query_index],
                )
                query_distances = distances[mask_index, query_index % QUERIES_PER_TILE]
                predictions[mask_index, query_index] = predict_majority_class(
                    query_distances, query, masks[mask_index], X_train, y_train, k, scratch
                )


@jit_compile
def _compute_feature_runs(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort the features into runs with equal membership in `masks`, in Gray code order.

    Returns:
        The feature indices in run order, omitting features that are in no mask; the end of each
        run, as an index of feature pairs; and the index of the mask whose membership changes at
        that end. The last two are arguments of `add_dot_products`.
    """
    mask_count, feature_count = masks.shape
    # For each feature, the index of its membership bits in the Gray code sequence.
    run_indices = np.zeros(feature_count, np.int64)
    for mask_index in range(mask_count):
        for j in range(feature_count):
            run_indices[j] = 2 * run_indices[j] + ((run_indices[j] & 1) ^ masks[mask_index, j])

    run_count = 2**mask_count
    run_sizes = np.zeros(run_count, np.int64)
    for j in range(feature_count):
        run_sizes[run_indices[j]] += 1
    run_ends = np.zeros(run_count, np.int64)
    for run_index in range(1, run_count):
        run_ends[run_index] = run_ends[run_index - 1] + (run_sizes[run_index] + 1) // 2

    # A run of odd size is padded with the all-zero feature, whose index is `feature_count`.
    feature_order = np.full(2 * run_ends[-1], feature_count)
    for j in range(feature_count):
        run_index = run_indices[j]
        if run_index:
            feature_order[2 * run_ends[run_index] - run_sizes[run_index]] = j
            run_sizes[run_index] -= 1

    toggled_masks = np.zeros(run_count, np.int64)
    for mask_index in range(1, mask_count):
        first_run_index = 2 ** (mask_count - 1 - mask_index) - 1
        for run_index in range(first_run_index, run_count, 2 ** (mask_count - mask_index)):
            toggled_masks[run_index] = mask_index
    return feature_order, run_ends, toggled_masks


@jit_compile
def _pack_tiles(values: np.ndarray, feature_order: np.ndarray, tile_size: int) -> np.ndarray:
    """Rearrange the quantised `values` to shape (tile_count, feature_pair_count, tile_size, 2)."""
    pair_count = len(feature_order) // 2
    tiles = np.empty((values.shape[1] // tile_size, pair_count, tile_size, 2), np.int16)
    for pair_index in range(pair_count):
        first_feature = values[feature_order[2 * pair_index]]
        second_feature = values[feature_order[2 * pair_index + 1]]
        for tile_index in range(len(tiles)):
            for i in range(tile_size):
                row_index = np.uint64(tile_index * tile_size + i)
                tiles[tile_index, pair_index, i, 0] = first_feature[row_index]
                tiles[tile_index, pair_index, i, 1] = second_feature[row_index]
    return tiles


@jit_compile
def _compute_half_squared_norms(
    values: np.ndarray, masks: np.ndarray, row_count: int
) -> np.ndarray:
    """Return half the squared norm of each quantised row under each of `masks`.

    The result has shape (mask_count, padded_row_count). Padding rows, from index `row_count`, have
    the value `MAX_DISTANCE`.
    """
    norms = np.zeros((len(masks), values.shape[1]), np.int32)
    for j in range(masks.shape[1]):
        for mask_index in range(len(masks)):
            if masks[mask_index, j]:
                for i in range(values.shape[1]):
                    norms[mask_index, i] += values[j, i] * values[j, i]
    for mask_index in range(len(masks)):
        for i in range(values.shape[1]):
            norms[mask_index, i] = norms[mask_index, i] // 2 if i < row_count else MAX_DISTANCE
    return norms
