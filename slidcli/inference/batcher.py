"""Dynamic batching of concurrent feature extraction requests for a GPU."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

import numpy as np

from slidcli.audio.front_end import Segment
from slidcli.features.base import FeatureSet, SegmentFeatures

# Each thread contributes one clip to the batch and is blocked most of the time.
THREADS_PER_CORE = 4


class Batcher:
    """Combines concurrent single-item calls into batched calls.

    The thread that acquires the lock processes the pending requests of all threads.

    Args:
        process_batch: Maps a list of items to their results, in the same order.
    """

    def __init__(self, process_batch: Callable[[list[Any]], Sequence[Any]]) -> None:
        self._process_batch = process_batch
        self._batch_lock = threading.Lock()
        self._pending_requests: SimpleQueue[tuple[Any, Future[Any]]] = SimpleQueue()

    def __call__(self, item: Any) -> Any:
        """Block until a batch that contains `item` is processed, and return its result."""
        future: Future[Any] = Future()
        self._pending_requests.put((item, future))
        with self._batch_lock:
            if not future.done():
                self._process_pending_requests()
        return future.result()

    def _process_pending_requests(self) -> None:
        requests = [self._pending_requests.get() for _ in range(self._pending_requests.qsize())]
        try:
            results = self._process_batch([item for item, _ in requests])
        except BaseException as error:  # propagated to every thread in the batch
            for _, future in requests:
                future.set_exception(error)
        else:
            for (_, future), result in zip(requests, results):
                future.set_result(result)


def create_extractor(
    feature_set: FeatureSet, sample_rate: int, required_mask: np.ndarray | None
) -> Callable[[Segment], SegmentFeatures]:
    """Return a thread-safe function that extracts the features of one segment.

    Args:
        feature_set: The features to extract. Concurrent calls are batched if it supports batching.
        sample_rate: The sample rate of the segments in Hz.
        required_mask: A boolean mask of the features that must be computed, or None for all.
    """
    if not feature_set.is_batched:
        return lambda segment: feature_set.extract_features(segment, sample_rate, required_mask)
    batcher = Batcher(lambda inputs: feature_set.extract_batch(inputs, sample_rate, required_mask))

    def extract_in_batch(segment: Segment) -> SegmentFeatures:
        prepared_input = feature_set.prepare_input(segment, sample_rate)
        return feature_set.validate_features(batcher(prepared_input))

    return extract_in_batch
