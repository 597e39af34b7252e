"""Pooling hidden states over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

LayerPooling = tuple[int, str]  # a 1-based layer number and a statistic, "mean" or "std"


def compute_pooling_weights(frame_counts: Sequence[int], padded_frame_count: int) -> np.ndarray:
    """Return weights that average the first `frame_counts[i]` frames of window i.

    The shape is (windows, 1, `padded_frame_count`).
    """
    frame_mask = np.arange(padded_frame_count) < np.array(frame_counts)[:, None, None]
    return frame_mask / frame_mask.sum(axis=2, keepdims=True)


def pool_hidden_states(hidden_states: Any, weights: Any, statistic: str) -> Any:
    """Return the weighted mean or standard deviation over frames, of shape (windows, hidden size).

    Args:
        hidden_states: A NumPy array or torch tensor of shape (windows, frames, hidden size).
        weights: The result of `compute_pooling_weights`, in the same tensor type.
        statistic: "mean" or "std".
    """
    mean = weights @ hidden_states
    if statistic == "mean":
        return mean[:, 0]
    variance = weights @ (hidden_states - mean) ** 2
    return (variance**0.5)[:, 0]
