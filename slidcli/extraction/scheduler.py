"""Loading of a manifest's features from the feature caches, and extraction of cache misses."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np

from slidcli.audio.decode import Channel
from slidcli.corpora.base import get_audio_spans
from slidcli.errors import InputError, format_count, format_names
from slidcli.extraction.clip_set import CLIP_HASH
from slidcli.extraction.feature_cache import FeatureBlock, FeatureCache
from slidcli.extraction.gpu_batching import extract_in_batches
from slidcli.extraction.manifest import Manifest
from slidcli.extraction.worker import PendingClip, extract_chunk
from slidcli.store.cache import Cache
from slidcli.workers import WorkerPool

MAX_CHUNK_CLIPS = 256
# The limit for a pretrained encoder, and for long recordings that are segmented.
MAX_SLOW_CHUNK_CLIPS = 8


def load_or_extract_features(
    caches: Sequence[FeatureCache], manifest: Manifest, lock_cache: Cache, workers: WorkerPool
) -> dict[FeatureCache, FeatureBlock]:
    """Return the features of the readable clips of `manifest` from each of `caches`.

    Cache misses are extracted on `workers`, under a lock in `lock_cache` for each feature cache.

    Raises:
        InputError: If a file changed or became unreadable after it was hashed.
    """
    clip_hashes = manifest.readable_clips[CLIP_HASH].tolist()
    blocks = {cache: FeatureBlock(set(clip_hashes)) for cache in caches}
    superset_caches = _make_superset_caches(caches)
    with ExitStack() as lock_stack:
        # Acquire the locks in sorted order to prevent deadlock.
        for cache_key in sorted(
            {cache.cache_key for cache in (*caches, *superset_caches.values())}
        ):
            lock_stack.enter_context(
                lock_cache.hold_lock(cache_key, "extracting the same features")
            )
        existing_shards = {cache: cache.list_shards() for cache in caches}
        for cache, block in blocks.items():
            cache.read_shards_into(block, existing_shards[cache])
            block.computed_hashes = set(block.missing_hashes)

        channel = caches[0].front_end.channel
        pending_clips = _list_pending_clips(manifest, _collect_missing_hashes(blocks), channel)
        # The second pass extracts the clips that the supersets of the first did not provide.
        first_targets = {cache: superset_caches.get(cache, cache) for cache in caches}
        for target_by_cache in (first_targets, {cache: cache for cache in superset_caches}):
            _extract_cache_misses(target_by_cache, blocks, pending_clips, workers)
            for cache in target_by_cache:
                shard_paths = cache.list_shards()
                cache.read_shards_into(blocks[cache], shard_paths - existing_shards[cache])
                existing_shards[cache] = shard_paths

    missing_hashes = _collect_missing_hashes(blocks)
    failed_paths = list(
        dict.fromkeys(clip.path for clip in pending_clips if clip.clip_hash in missing_hashes)
    )
    if failed_paths:
        # Otherwise an incomplete features file would be cached under the key of the full manifest.
        raise InputError(
            f"{format_count(len(failed_paths), 'file')} changed or became unreadable during "
            f"extraction: {format_names(failed_paths, 3)}. Run the same command again; the "
            "features of the other clips are cached."
        )
    return blocks


def _make_superset_caches(caches: Sequence[FeatureCache]) -> dict[FeatureCache, FeatureCache]:
    """Map each of `caches` that has a `superset` to its cache. Equal keys share an instance."""
    caches_by_key: dict[str, FeatureCache] = {}
    superset_caches = {}
    for cache in caches:
        if cache.superset is not None:
            target = FeatureCache(cache.cache_directory, cache.front_end, cache.superset)
            superset_caches[cache] = caches_by_key.setdefault(target.cache_key, target)
    return superset_caches


def _extract_cache_misses(
    target_by_cache: dict[FeatureCache, FeatureCache],
    blocks: dict[FeatureCache, FeatureBlock],
    clips: list[PendingClip],
    workers: WorkerPool,
) -> None:
    """Extract those of `clips` that are missing from the block of a cache into its target."""
    for mode in dict.fromkeys(map(_get_extraction_mode, target_by_cache)):
        mode_blocks = {
            cache: blocks[cache] for cache in target_by_cache if _get_extraction_mode(cache) == mode
        }
        for caches, missing_clips in _group_by_cache_misses(clips, mode_blocks).items():
            targets = list(dict.fromkeys(target_by_cache[cache] for cache in caches))
            _extract_clips(targets, missing_clips, workers)


def _get_extraction_mode(cache: FeatureCache) -> tuple[bool, bool]:
    """Return `is_batched` and `is_neural`. Caches with equal modes share one decoding pass."""
    return cache.feature_set.is_batched, cache.feature_set.is_neural


def _extract_clips(
    caches: Sequence[FeatureCache], clips: list[PendingClip], workers: WorkerPool
) -> None:
    """Extract `clips` into `caches`, which must all have the same extraction mode."""
    is_batched, is_neural = _get_extraction_mode(caches[0])
    if is_batched:
        extract_in_batches(caches, clips, workers)
    else:
        chunks = _split_into_chunks(clips, caches[0], workers.core_count)
        # Threads share one instance of a pretrained encoder.
        workers.map(partial(extract_chunk, caches), chunks, "extracting", use_threads=is_neural)


def _collect_missing_hashes(blocks: dict[FeatureCache, FeatureBlock]) -> set[int]:
    return set().union(*(block.missing_hashes for block in blocks.values()))


def _list_pending_clips(
    manifest: Manifest, clip_hashes: set[int], channel: Channel
) -> list[PendingClip]:
    """Return one clip of `manifest` for each of `clip_hashes`, sorted by path."""
    clips = manifest.readable_clips
    clips = clips[clips[CLIP_HASH].isin(np.array(list(clip_hashes), np.uint64))]
    # Sorting keeps the spans of a file adjacent, so that few workers have to index that file.
    clips = clips.drop_duplicates(CLIP_HASH).sort_values("path", kind="stable")
    return [
        PendingClip(clip_hash, *span, manifest.stat_signatures[span.path])
        for clip_hash, span in zip(clips[CLIP_HASH].tolist(), get_audio_spans(clips, channel))
    ]


def _group_by_cache_misses(
    clips: list[PendingClip], blocks: dict[FeatureCache, FeatureBlock]
) -> dict[tuple[FeatureCache, ...], list[PendingClip]]:
    """Group `clips` by the caches in `blocks` from which they are missing."""
    clips_by_caches: dict[tuple[FeatureCache, ...], list[PendingClip]] = {}
    for clip in clips:
        target_caches = tuple(
            cache for cache, block in blocks.items() if clip.clip_hash in block.missing_hashes
        )
        if target_caches:
            clips_by_caches.setdefault(target_caches, []).append(clip)
    return clips_by_caches


def _split_into_chunks(
    clips: list[PendingClip], cache: FeatureCache, core_count: int
) -> list[list[PendingClip]]:
    """Split `clips` into chunks of decreasing size, so that all workers finish together."""
    is_slow = (
        cache.feature_set.is_neural
        or cache.front_end.segment_seconds
        or cache.front_end.duration_seconds
    )
    max_chunk_size = MAX_SLOW_CHUNK_CLIPS if is_slow else MAX_CHUNK_CLIPS
    min_chunk_size = max_chunk_size // 8
    chunks = []
    offset = 0
    while offset < len(clips):
        remaining_count = len(clips) - offset
        chunk_size = min(max_chunk_size, max(min_chunk_size, remaining_count // (2 * core_count)))
        chunks.append(clips[offset : offset + chunk_size])
        offset += chunk_size
    return chunks
