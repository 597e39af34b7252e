"""Worker-side extraction. A clip is decoded once for all durations, augmentations and features."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from slidcli.audio.decode import Channel, decode_audio
from slidcli.audio.decode_events import DecodeLosses
from slidcli.audio.fingerprint import FINGERPRINT_BYTES, compute_fingerprint
from slidcli.audio.front_end import FrontEnd, Segment
from slidcli.audio.quality import measure_quality
from slidcli.audio.sources import get_disk_path
from slidcli.errors import UnusableClipError
from slidcli.extraction.feature_cache import ClipFeatures, FeatureCache, SegmentMetadata
from slidcli.store.file_metadata import compute_stat_signature

# The data rate of 16-bit mono audio at 16 kHz.
PCM_BYTES_PER_SECOND = 32_000
_MALLOC_WARMUP_BYTES = 30 * 2**20
_EMPTY_FINGERPRINT = np.zeros(FINGERPRINT_BYTES, np.uint8)


class PendingClip(NamedTuple):
    """A clip whose features are missing from a cache.

    Attributes:
        clip_hash: The `CLIP_HASH` of the clip.
        path: The audio file or archive member.
        start: The start time in seconds.
        end: The end time in seconds, or None for the end of the file.
        channel: The channel to decode.
        stat_signature: The stat signature of the file at the time it was hashed.
    """

    clip_hash: int
    path: str
    start: float
    end: float | None
    channel: Channel
    stat_signature: int

    def is_unchanged(self) -> bool:
        """Return whether the file still exists and matches `stat_signature`."""
        try:
            current_signature = compute_stat_signature(self.path, get_disk_path(self.path))
        except OSError:
            return False
        return current_signature == self.stat_signature

    def estimate_size_bytes(self) -> float:
        """Estimate the clip's size from its time span or its file size, without opening it."""
        if self.end is not None:
            return (self.end - self.start) * PCM_BYTES_PER_SECOND
        with suppress(OSError):
            return os.path.getsize(get_disk_path(self.path))
        return 0


def extract_chunk(caches: Sequence[FeatureCache], clips: list[PendingClip]) -> None:
    """Extract the features of `clips`, and write one shard to each of `caches`."""
    for cache, shard in zip(caches, compute_chunk_features(caches, clips)):
        cache.write_shard(shard)


def compute_chunk_features(
    caches: Sequence[FeatureCache], clips: list[PendingClip]
) -> list[list[ClipFeatures]]:
    """Return the features of `clips` for each of `caches`, without writing them.

    The front ends of `caches` may differ only in duration and augmentation. A clip whose file has
    changed or raised `OSError` is omitted, so that the next run retries it. For a batched feature
    set, the segments remain in `pending_segments` until `extract_pending_segments` is called.
    """
    # Freeing a large block raises glibc's mmap threshold, after which smaller blocks reuse heap
    # memory. Otherwise each clip's arrays get new pages, and page faults take 10% of the time.
    np.empty(_MALLOC_WARMUP_BYTES, np.uint8)
    shards: dict[FeatureCache, list[ClipFeatures]] = {cache: [] for cache in caches}
    caches_by_front_end: dict[FrontEnd, list[FeatureCache]] = {}
    for cache in caches:
        caches_by_front_end.setdefault(cache.front_end, []).append(cache)
    for clip in clips:
        extractors = [
            _ClipExtractor(clip, front_end, front_end_caches)
            for front_end, front_end_caches in caches_by_front_end.items()
        ]
        if _run_extractors(clip, extractors) and clip.is_unchanged():
            for extractor in extractors:
                for cache, clip_features in extractor.features_by_cache.items():
                    shards[cache].append(clip_features)
    return list(shards.values())


def extract_pending_segments(cache: FeatureCache, shard: list[ClipFeatures]) -> None:
    """Extract all `pending_segments` of `shard` in one batch, and write `shard` to `cache`."""
    pending_segments = [
        (clip, metadata, prepared_input)
        for clip in shard
        for metadata, prepared_input in clip.pending_segments
    ]
    prepared_inputs = [prepared_input for _, _, prepared_input in pending_segments]
    start_time = time.thread_time()
    batch_features = cache.feature_set.extract_batch(prepared_inputs, cache.front_end.sample_rate)
    batch_seconds = time.thread_time() - start_time
    for (clip, metadata, _), features in zip(pending_segments, batch_features):
        clip.cpu_seconds += batch_seconds / len(pending_segments)
        try:
            clip.add_segment(metadata, cache.feature_set.validate_features(features))
        except UnusableClipError as error:
            clip.skip_reason = str(error)
    cache.write_shard(shard)


class _ClipExtractor:
    """Segments the speech regions of one clip with one front end, and extracts their features."""

    def __init__(self, clip: PendingClip, front_end: FrontEnd, caches: list[FeatureCache]) -> None:
        self.clip = clip
        self.front_end = front_end
        self.segment_count = 0
        self.features_by_cache = {cache: ClipFeatures(clip.clip_hash) for cache in caches}

    @property
    def has_max_segments(self) -> bool:
        return self.segment_count == self.front_end.max_segments

    def process_region(self, speech_region: Segment, decoding_seconds: float) -> None:
        """Extract the segments of `speech_region`, and add `decoding_seconds` to the CPU time."""
        for clip_features in self.features_by_cache.values():
            clip_features.cpu_seconds += decoding_seconds
        max_segments = self.front_end.max_segments
        remaining_count = None if max_segments is None else max_segments - self.segment_count
        for segment in islice(self.front_end.segment_region(speech_region), remaining_count):
            self._extract_segment(segment)
            self.segment_count += 1

    def record_decode_result(
        self, decode_losses: DecodeLosses, error: UnusableClipError | None = None
    ) -> None:
        """Record `decode_losses`. If `error` is set, discard all segments and skip the clip."""
        for clip_features in self.features_by_cache.values():
            clip_features.lost_seconds = decode_losses.lost_seconds
            clip_features.decode_warning = decode_losses.note or ""
            if error:
                clip_features.segments = []
                clip_features.pending_segments = []
                clip_features.skip_reason = str(error)

    def _extract_segment(self, segment: Segment) -> None:
        sample_rate = self.front_end.sample_rate
        metadata = SegmentMetadata(
            clip_hash=self.clip.clip_hash,
            segment_index=self.segment_count,
            offset_seconds=segment.start,
            duration_seconds=segment.end - segment.start,
            waveform_hash=segment.compute_waveform_hash(),
            frame_count=0,
            quality=measure_quality(segment, sample_rate),
            fingerprint=self._compute_fingerprint(segment),
        )
        for cache, clip_features in self.features_by_cache.items():
            feature_set = cache.feature_set
            start_time = time.thread_time()
            try:
                if feature_set.is_batched:
                    prepared_input = feature_set.prepare_input(segment, sample_rate)
                    clip_features.pending_segments.append((metadata, prepared_input))
                else:
                    features = feature_set.extract_features(segment, sample_rate)
                    clip_features.add_segment(metadata, features)
            except UnusableClipError as error:
                clip_features.skip_reason = str(error)
            clip_features.cpu_seconds += time.thread_time() - start_time

    def _compute_fingerprint(self, segment: Segment) -> np.ndarray:
        """Return the acoustic fingerprint of `segment`, or zeros if it is augmented."""
        if self.front_end.augmentation:
            return _EMPTY_FINGERPRINT
        return compute_fingerprint(segment.samples, self.front_end.sample_rate)


def _run_extractors(clip: PendingClip, extractors: list[_ClipExtractor]) -> bool:
    """Decode `clip` until it ends or all `extractors` have reached `max_segments`.

    An extractor that has reached `max_segments` records no later decode error, so its result is
    independent of the other extractors.

    Returns:
        False if reading the file raised `OSError`, and True otherwise.
    """
    decode_losses = DecodeLosses()
    decode_error = None
    start_time = time.thread_time()
    audio_blocks = decode_audio(clip.path, clip.start, clip.end, clip.channel, losses=decode_losses)
    try:
        for speech_region in extractors[0].front_end.find_speech_regions(audio_blocks):
            decoding_seconds = time.thread_time() - start_time
            for extractor in extractors:
                extractor.process_region(speech_region, decoding_seconds)
                if extractor.has_max_segments:
                    extractor.record_decode_result(decode_losses)
            extractors = [extractor for extractor in extractors if not extractor.has_max_segments]
            if not extractors:
                break
            start_time = time.thread_time()
    except UnusableClipError as error:
        if isinstance(error.__cause__, OSError):
            return False
        decode_error = error
    for extractor in extractors:
        if not extractor.has_max_segments:
            extractor.record_decode_result(decode_losses, decode_error)
    return True
