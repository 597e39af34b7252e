"""GPU extraction: workers decode and preprocess clips, and the main process runs the encoder."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched, chain

from slidcli.extraction.feature_cache import ClipFeatures, FeatureCache
from slidcli.extraction.worker import PendingClip, compute_chunk_features, extract_pending_segments
from slidcli.progress import Progress
from slidcli.workers import WorkerPool, map_in_background

# A batch is held in memory, sorted by duration, and stored as one shard.
MAX_BATCH_CLIPS = 512
MAX_BATCH_BYTES = 2**27


def extract_in_batches(
    caches: Sequence[FeatureCache], clips: list[PendingClip], workers: WorkerPool
) -> None:
    """Extract `clips` into `caches`. `workers` prepare the next batch while the encoder runs."""
    prepare_batch = partial(_prepare_batch, caches, workers)
    extract_batch = partial(_extract_batch, caches)
    batches = list(_iter_clip_batches(clips, workers.core_count))
    with Progress("extracting", len(clips), workers.show_progress) as progress:
        results = map_in_background(
            extract_batch, map(prepare_batch, batches), thread_count=1, max_pending=1
        )
        for _, batch in zip(results, batches):
            progress.completed_work += len(batch)


def _prepare_batch(
    caches: Sequence[FeatureCache], workers: WorkerPool, clips: list[PendingClip]
) -> list[list[ClipFeatures]]:
    """Decode `clips` on the workers, and return their prepared inputs for each of `caches`."""
    chunk_size = max(1, len(clips) // (4 * workers.core_count))
    chunks = [list(chunk) for chunk in batched(clips, chunk_size)]
    indexed_results = sorted(workers.map_unordered(partial(compute_chunk_features, caches), chunks))
    shards_by_cache = zip(*(shards for _, shards in indexed_results))
    return [list(chain.from_iterable(shards)) for shards in shards_by_cache]


def _extract_batch(
    caches: Sequence[FeatureCache], clips_by_cache: list[list[ClipFeatures]]
) -> None:
    """Run the encoder on a prepared batch, and store its features."""
    for cache, clips in zip(caches, clips_by_cache):
        extract_pending_segments(cache, clips)


def _iter_clip_batches(clips: list[PendingClip], core_count: int) -> Iterator[list[PendingClip]]:
    """Yield batches of `clips`. All but the last have at least `core_count` clips, of any size."""
    batch = []
    batch_bytes = 0.0
    for clip in clips:
        batch.append(clip)
        batch_bytes += clip.estimate_size_bytes()
        is_full = len(batch) >= MAX_BATCH_CLIPS or batch_bytes >= MAX_BATCH_BYTES
        if is_full and len(batch) >= core_count:
            yield batch
            batch = []
            batch_bytes = 0.0
    if batch:
        yield batch
