"""Squared Euclidean distances by matrix product, in blocks that bound memory."""

from collections.abc import Iterator

import numpy as np

MAX_BLOCK_ELEMENTS = 2**23


def iter_squared_distance_blocks(queries: np.ndarray, points: np.ndarray) -> Iterator[np.ndarray]:
    """Yield squared distances of shape (block rows, points), in the row order of `queries`."""
    squared_norms = np.vecdot(points, points)
    block_row_count = max(1, MAX_BLOCK_ELEMENTS // len(points))
    for start in range(0, len(queries), block_row_count):
        query_block = queries[start : start + block_row_count]
        squared_distances = (-2 * query_block) @ points.T
        squared_distances += squared_norms
        squared_distances += np.vecdot(query_block, query_block)[:, None]
        yield np.maximum(squared_distances, 0, out=squared_distances)
