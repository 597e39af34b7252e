"""Batching the windows of several clips for the forward passes of a pretrained encoder."""

from collections.abc import Callable, Iterator, Sequence, Sized
from itertools import islice

import numpy as np

from slidcli.errors import InputError


def embed_clips[Window: Sized](
    clip_windows: Sequence[Sequence[Window]],
    embed_windows: Callable[[list[Window]], np.ndarray],
    *,
    max_batch_samples: int,
    can_pad: bool,
) -> list[np.ndarray]:
    """Embed all windows in batches, and return the mean embedding of each clip.

    Args:
        clip_windows: The windows of each clip. The length of a window is its sample count.
        embed_windows: Runs one forward pass, and returns an array of shape (windows, features).
        max_batch_samples: The maximum sample count of a batch, including padding. A batch always
            has at least one window, so 0 disables batching.
        can_pad: Whether windows of different lengths may be in the same batch.

    Raises:
        InputError: If the GPU runs out of memory.
    """
    windows = [window for clip in clip_windows for window in clip]
    lengths = [len(window) for window in windows]
    embedding_by_index: dict[int, np.ndarray] = {}
    try:
        for indices in _iter_batch_indices(lengths, max_batch_samples, can_pad):
            batch = [windows[index] for index in indices]
            embedding_by_index.update(zip(indices, embed_windows(batch)))
    except RuntimeError as error:
        # Comparing the class name avoids importing torch.
        if type(error).__name__ != "OutOfMemoryError":
            raise
        raise InputError(
            "The GPU is out of memory. Select another GPU with CUDA_VISIBLE_DEVICES, or set that "
            "variable to -1 to use the CPU."
        ) from None
    embeddings = (embedding_by_index[index] for index in range(len(windows)))
    return [np.mean(list(islice(embeddings, len(clip))), axis=0) for clip in clip_windows]


def _iter_batch_indices(
    lengths: list[int], max_batch_samples: int, can_pad: bool
) -> Iterator[list[int]]:
    """Yield batches of indices into `lengths` by descending length, which minimises padding."""
    sorted_indices = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(sorted_indices):
        max_length = lengths[sorted_indices[start]]
        batch_size = max(1, max_batch_samples // max_length)
        indices = sorted_indices[start : start + batch_size]
        if not can_pad:
            indices = [index for index in indices if lengths[index] == max_length]
        yield indices
        start += len(indices)


def pad_and_stack(arrays: Sequence[np.ndarray], fill_value: float = 0) -> np.ndarray:
    """Stack `arrays` in float32, padding each first axis to the longest with `fill_value`."""
    shape = (len(arrays), max(map(len, arrays)), *arrays[0].shape[1:])
    batch = np.full(shape, fill_value, np.float32)
    for row, array in zip(batch, arrays):
        row[: len(array)] = array
    return batch
