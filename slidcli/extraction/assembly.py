"""Assembly of cached feature blocks into one segment table and one feature matrix."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from slidcli.audio.front_end import NO_SPEECH_REASON
from slidcli.extraction.clip_set import CLIP_HASH
from slidcli.extraction.feature_cache import FeatureBlock
from slidcli.extraction.manifest import Manifest
from slidcli.store.files import Arrays

# For each duration in seconds (0 for whole clips), the block of each feature set.
FeatureBlocksByDuration = dict[float, list[FeatureBlock]]


@dataclass(frozen=True)
class SegmentAssembly:
    """The segments for which every feature set succeeded, ordered by duration and then by clip.

    Attributes:
        segments: A row for each segment, with the columns `manifest_row`, `clip_hash`,
            `segment_index` (within the clip), `duration` and `is_computed` (true on a cache miss).
        segment_metadata: The `SEGMENT_DTYPE` record of each segment.
        feature_blocks: The features of the segments.
        skip_reasons: The reason for each manifest row that has no segment.
        augmented_blocks: The equivalent of `feature_blocks` for each augmentation.
        unsegmented_rows: The manifest rows that were decoded, but are too short for a segment or
            contain no speech.
    """

    segments: pd.DataFrame
    segment_metadata: np.ndarray
    feature_blocks: FeatureBlocksByDuration
    skip_reasons: dict[int, str]
    augmented_blocks: list[FeatureBlocksByDuration]
    unsegmented_rows: frozenset[int] = frozenset()

    def filter_segments(self, is_kept: np.ndarray, skip_reason: str) -> "SegmentAssembly":
        """Keep the segments where `is_kept` is true. Clips left with none get `skip_reason`."""
        segments = self.segments[is_kept].reset_index(drop=True)
        removed_rows = np.setdiff1d(self.segments["manifest_row"], segments["manifest_row"])
        return replace(
            self,
            segments=segments,
            segment_metadata=self.segment_metadata[is_kept],
            skip_reasons=self.skip_reasons | dict.fromkeys(removed_rows.tolist(), skip_reason),
        )

    def assemble_augmentations(self) -> list["SegmentAssembly"]:
        """Return an assembly for each augmentation, of the segments for which it succeeded.

        Their additional column `parent_index` is the index of the original in `self.segments`.
        """
        parent_segments = self.segments.assign(parent_index=self.segments.index)
        assemblies = []
        for blocks_by_duration in self.augmented_blocks:
            segment_tables = []
            metadata_arrays = []
            for duration, duration_segments in parent_segments.groupby("duration", sort=False):
                blocks = blocks_by_duration[duration]
                segments = _drop_failed_segments(duration_segments, blocks)
                segment_tables.append(segments)
                metadata_arrays.append(_select_segment_metadata(segments, blocks[0]))
            assemblies.append(
                SegmentAssembly(
                    segments=pd.concat(segment_tables, ignore_index=True),
                    segment_metadata=np.concatenate(metadata_arrays),
                    feature_blocks=blocks_by_duration,
                    skip_reasons={},
                    augmented_blocks=[],
                )
            )
        return assemblies

    def get_decode_losses(self) -> dict[int, tuple[float, str]]:
        """Return the lost seconds and the warning of each partly decoded clip, by clip hash."""
        decode_losses: dict[int, tuple[float, str]] = {}
        for blocks in self.feature_blocks.values():
            decode_losses |= blocks[0].decode_losses
        return decode_losses

    def build_arrays(self, feature_counts: list[int], first_set_index: int = 0) -> Arrays:
        """Return the feature arrays of consecutive feature sets.

        Args:
            feature_counts: The number of features in each of these sets.
            first_set_index: The index of the first of them among all extracted sets.

        Returns:
            `X`, a float32 matrix of shape (segments, sum(feature_counts)). If a feature set has
            frame-level features, also the concatenated `frames` and each segment's `offsets`.
        """
        X = np.empty((len(self.segments), sum(feature_counts)), np.float32)
        feature_set_views = np.split(X, np.cumsum(feature_counts)[:-1], axis=1)
        frame_arrays = []
        for duration, segments in self.segments.groupby("duration", sort=False):
            blocks = self.feature_blocks[duration][first_set_index:]
            for block, feature_set_view in zip(blocks, feature_set_views):
                block_indices = _find_block_indices(segments, block).tolist()
                for row_index, block_index in zip(segments.index, block_indices):
                    feature_set_view[row_index] = block.vectors[block_index]
                if block.frames:
                    frame_arrays += [block.frames[block_index] for block_index in block_indices]
        if not frame_arrays:
            return {"X": X}
        offsets = np.cumsum([0] + [len(frames) for frames in frame_arrays])
        return {"X": X, "frames": np.concatenate(frame_arrays), "offsets": offsets}


def assemble_segments(
    manifest: Manifest,
    feature_blocks: FeatureBlocksByDuration,
    *augmented_blocks: FeatureBlocksByDuration,
) -> SegmentAssembly:
    """Match the readable clips of `manifest` with their segments in `feature_blocks`."""
    readable_clips = manifest.readable_clips
    clips = pd.DataFrame(
        {"manifest_row": readable_clips.index, "clip_hash": readable_clips[CLIP_HASH].to_numpy()}
    )
    segment_tables = []
    metadata_arrays = []
    for duration, blocks in feature_blocks.items():
        segments = _list_common_segments(clips, blocks)
        segment_tables.append(segments.assign(duration=duration))
        metadata_arrays.append(_select_segment_metadata(segments, blocks[0]))
    segments = pd.concat(segment_tables, ignore_index=True)

    computed_hashes: set[int] = set()
    for blocks_by_duration in (feature_blocks, *augmented_blocks):
        for block in _flatten_blocks(blocks_by_duration):
            computed_hashes |= block.computed_hashes
    segments["is_computed"] = segments["clip_hash"].isin(np.array(list(computed_hashes), np.uint64))

    unusable_clips = clips[~clips["manifest_row"].isin(segments["manifest_row"])]
    errors_by_row = _get_extraction_errors(unusable_clips, feature_blocks)
    too_short_reason = f"too short for a segment of {min(feature_blocks):g} s"
    skip_reasons = {row: error or too_short_reason for row, error in errors_by_row.items()}
    return SegmentAssembly(
        segments=segments,
        segment_metadata=np.concatenate(metadata_arrays),
        feature_blocks=feature_blocks,
        skip_reasons=manifest.skip_reasons | skip_reasons,
        augmented_blocks=list(augmented_blocks),
        unsegmented_rows=frozenset(
            row for row, error in errors_by_row.items() if error in (None, NO_SPEECH_REASON)
        ),
    )


def _flatten_blocks(blocks_by_duration: FeatureBlocksByDuration) -> list[FeatureBlock]:
    return [block for blocks in blocks_by_duration.values() for block in blocks]


def _list_common_segments(clips: pd.DataFrame, blocks: list[FeatureBlock]) -> pd.DataFrame:
    """Return the segments of `clips` that are in all `blocks`, in manifest order."""
    first_block, *other_blocks = blocks
    metadata = first_block.get_segment_metadata()
    segment_ids = pd.DataFrame({"clip_hash": metadata["clip"], "segment_index": metadata["number"]})
    segments = clips.merge(segment_ids, on="clip_hash")
    segments = segments.sort_values(["manifest_row", "segment_index"])
    return _drop_failed_segments(segments, other_blocks)


def _drop_failed_segments(segments: pd.DataFrame, blocks: list[FeatureBlock]) -> pd.DataFrame:
    """Return `segments` without those that are missing from any of `blocks`."""
    for block in blocks:
        segments = segments[_find_block_indices(segments, block) >= 0]
    return segments


def _select_segment_metadata(segments: pd.DataFrame, block: FeatureBlock) -> np.ndarray:
    return block.get_segment_metadata()[_find_block_indices(segments, block)]


def _find_block_indices(segments: pd.DataFrame, block: FeatureBlock) -> np.ndarray:
    """Return the index in `block` of each of `segments`, or -1 where extraction failed."""
    metadata = block.get_segment_metadata()
    block_ids = pd.MultiIndex.from_arrays([metadata["clip"], metadata["number"]])
    return block_ids.get_indexer(pd.MultiIndex.from_frame(segments[["clip_hash", "segment_index"]]))


def _get_extraction_errors(
    clips: pd.DataFrame, blocks_by_duration: FeatureBlocksByDuration
) -> dict[int, str | None]:
    """Return the first stored error of each of `clips` by manifest row, or None if it has none."""
    blocks = _flatten_blocks(blocks_by_duration)
    errors_by_row = {}
    for row, clip_hash in zip(clips["manifest_row"].tolist(), clips["clip_hash"].tolist()):
        skip_reasons = (block.skip_reasons[clip_hash] for block in blocks)
        errors_by_row[row] = next(filter(None, skip_reasons), None)
    return errors_by_row


def concatenate_feature_arrays(array_sets: list[Arrays]) -> Arrays:
    """Concatenate several results of `SegmentAssembly.build_arrays` along the segment axis."""
    X = np.concatenate([arrays["X"] for arrays in array_sets])
    sets_with_frames = [arrays for arrays in array_sets if "frames" in arrays]
    if not sets_with_frames:
        return {"X": X}
    frame_counts = [np.diff(arrays["offsets"]) for arrays in sets_with_frames]
    offsets = np.cumsum(np.concatenate([[0], *frame_counts]))
    frames = np.concatenate([arrays["frames"] for arrays in sets_with_frames])
    return {"X": X, "frames": frames, "offsets": offsets}
