"""The dataset source of an audio corpus."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slidcli.audio.augmentation import AugmentationSpec
from slidcli.audio.fingerprint import find_near_duplicates
from slidcli.audio.front_end import FrontEnd
from slidcli.extraction import bandwidth_selection, feature_cache
from slidcli.extraction.assembly import (
    FeatureBlocksByDuration,
    SegmentAssembly,
    assemble_segments,
    concatenate_feature_arrays,
)
from slidcli.extraction.bandwidth_selection import FrequencyBand
from slidcli.extraction.clip_set import CLIP_HASH, FILE_HASH, WAVEFORM_HASH
from slidcli.extraction.dataset import (
    AUGMENTED_PREFIX,
    CASCADE_MATRIX_NAME,
    AugmentationInfo,
    DatasetInfo,
    format_segment_id,
    write_dataset,
)
from slidcli.extraction.feature_cache import FeatureBlock, FeatureCache
from slidcli.extraction.scheduler import load_or_extract_features
from slidcli.extraction.source import DatasetSource
from slidcli.features.base import FeatureInfo, FeatureSet
from slidcli.features.combination import count_features, merge_shared_feature_sets
from slidcli.store.cache import Cache
from slidcli.store.files import Arrays
from slidcli.store.keys import compute_key
from slidcli.workers import WorkerPool

# A clip's `end` in the manifest is kept if the decoded audio ends within this tolerance of it.
END_TOLERANCE_SECONDS = 1e-3


class AudioDatasetSource(DatasetSource):
    """Extracts features from the audio of a corpus."""

    def get_options_identity(self) -> Any:
        return (
            # `train_on` affects only training.
            self.audio_options.to_dict() | {"train_on": None},
            [feature_set.get_cache_identity() for feature_set in self.feature_sets],
            [augmentation.to_dict() for augmentation in self.augmentations],
            *(feature_set.get_cache_identity() for feature_set in self.cascade_feature_sets),
        )

    def write_features_file(self, path: Path, cache: Cache, workers: WorkerPool) -> int:
        if self._is_band_automatic:
            band, assembly = self._select_band_and_extract(cache, workers)
        else:
            band = self.fixed_band or FrequencyBand(int(self.audio_options.sample_rate))
            assembly = self._extract_segments(band, cache, workers)
        # Band selection may have skipped more clips since `_extract_segments` ran this check.
        self._check_unusable_fraction(assembly)
        info = self._build_dataset_info(band, assembly)
        arrays = self._build_arrays(assembly)
        clips = self._build_clip_table(assembly)
        write_dataset(path, clips, _describe_features(self.feature_sets), arrays, info)
        return int(assembly.segments["is_computed"].sum())

    @property
    def _is_band_automatic(self) -> bool:
        return self.fixed_band is None and self.audio_options.sample_rate == "auto"

    def _select_band_and_extract(
        self, cache: Cache, workers: WorkerPool
    ) -> tuple[FrequencyBand, SegmentAssembly]:
        """Resolve `audio.sample_rate: auto`, and return the band and the segments extracted in it.

        Extraction starts in an estimated band and measures the bandwidth of every clip. If those
        measurements select another band, extraction is repeated in that band.
        """
        # The first neural feature set, if there is one, dominates the cost of extraction.
        costliest_index = int(
            np.argmax([feature_set.is_neural for feature_set in self.feature_sets])
        )
        caches_by_band = {
            band: self._make_feature_caches(band, cache)[costliest_index]
            for band in bandwidth_selection.CANDIDATE_BANDS
        }
        estimated_band = bandwidth_selection.estimate_band(
            self.manifest.clips, caches_by_band, self.audio_options.channel, workers
        )
        assembly = self._extract_segments(estimated_band, cache, workers)
        bandwidths = self._build_bandwidth_table(assembly)
        selected_band = bandwidth_selection.select_band(bandwidths)
        if selected_band != estimated_band:
            assembly = self._extract_segments(selected_band, cache, workers)
            bandwidths = self._build_bandwidth_table(assembly)
        if selected_band == bandwidth_selection.WIDEBAND:
            assembly = assembly.filter_segments(
                ~bandwidths["is_narrowband"].to_numpy(), bandwidth_selection.NARROWBAND_SKIP_REASON
            )
        return selected_band, assembly

    def _make_front_end(
        self,
        band: FrequencyBand,
        duration_seconds: float | None = None,
        augmentation: AugmentationSpec | None = None,
    ) -> FrontEnd:
        return FrontEnd(
            sample_rate=band.sample_rate,
            is_telephone_band=band.is_telephone_band,
            channel=self.audio_options.channel,
            segment_seconds=self.audio_options.segment,
            duration_seconds=duration_seconds,
            max_segments=self.audio_options.pieces,
            speech_only=self.audio_options.speech_only,
            augmentation=augmentation,
        )

    def _make_feature_caches(
        self, band: FrequencyBand, cache: Cache, augmentation: AugmentationSpec | None = None
    ) -> list[FeatureCache]:
        """Return a cache for each duration and feature set, ordered by duration first."""
        durations: list[Any] = self.audio_options.durations or [None]
        front_ends = [self._make_front_end(band, seconds, augmentation) for seconds in durations]
        supersets = merge_shared_feature_sets(self.all_feature_sets) | dict(self.supersets)
        return [
            FeatureCache(
                cache.root, front_end, feature_set, supersets.get(feature_set.get_sharing_key())
            )
            for front_end in front_ends
            for feature_set in self.all_feature_sets
        ]

    def _extract_segments(
        self, band: FrequencyBand, cache: Cache, workers: WorkerPool
    ) -> SegmentAssembly:
        """Load or compute the features of every clip and augmentation in `band`."""
        blocks_by_augmentation: dict[AugmentationSpec | None, FeatureBlocksByDuration] = {
            augmentation: {} for augmentation in (None, *self.augmentations)
        }
        feature_caches = []
        for augmentation in blocks_by_augmentation:
            feature_caches += self._make_feature_caches(band, cache, augmentation)
        blocks_by_cache = load_or_extract_features(feature_caches, self.manifest, cache, workers)
        for block_cache, block in blocks_by_cache.items():
            front_end = block_cache.front_end
            blocks_by_duration = blocks_by_augmentation[front_end.augmentation]
            blocks_by_duration.setdefault(front_end.duration_seconds or 0.0, []).append(block)
        assembly = assemble_segments(self.manifest, *blocks_by_augmentation.values())
        self._check_unusable_fraction(assembly)
        return assembly

    def _check_unusable_fraction(self, assembly: SegmentAssembly) -> None:
        """Raise `InputError` if `assembly` skips too many clips of a label.

        In a test corpus, clips that are too short or contain no speech do not count, since
        `predict` handles both cases.
        """
        skip_reasons = assembly.skip_reasons
        if self.fixed_band and len(assembly.segments):
            skip_reasons = {
                row: reason
                for row, reason in skip_reasons.items()
                if row not in assembly.unsegmented_rows
            }
        self.manifest.check_unusable_fraction(skip_reasons)

    def _build_bandwidth_table(self, assembly: SegmentAssembly) -> pd.DataFrame:
        """Return the `label`, `speaker`, `sample_rate` and `is_narrowband` of each segment."""
        clips = self.manifest.clips[["label", "speaker"]].iloc[assembly.segments["manifest_row"]]
        quality = assembly.segment_metadata["quality"]
        return bandwidth_selection.add_bandwidth_columns(
            clips, quality["native_rate"], quality["band_edges"]
        )

    def _build_arrays(self, assembly: SegmentAssembly) -> Arrays:
        """Return the feature arrays, the fingerprints and the arrays with `AUGMENTED_PREFIX`."""
        feature_counts = count_features(self.feature_sets)
        augmented_assemblies = assembly.assemble_augmentations()
        arrays = assembly.build_arrays(feature_counts)

        augmented_arrays: Arrays = {}
        if augmented_assemblies:
            augmented_arrays = concatenate_feature_arrays(
                [
                    arrays,
                    *(augmented.build_arrays(feature_counts) for augmented in augmented_assemblies),
                ]
            )
        if cascade_counts := count_features(self.cascade_feature_sets):
            augmented_arrays[CASCADE_MATRIX_NAME] = np.concatenate(
                [
                    each_assembly.build_arrays(cascade_counts, len(feature_counts))["X"]
                    for each_assembly in (assembly, *augmented_assemblies)
                ]
            )
        parent_indices = [augmented.segments["parent_index"] for augmented in augmented_assemblies]
        augmented_arrays["parent"] = np.concatenate([assembly.segments.index, *parent_indices])
        metadata_arrays = [assembly.segment_metadata]
        metadata_arrays += [augmented.segment_metadata for augmented in augmented_assemblies]
        # The original segments have the augmentation index -1.
        augmentation_indices = np.arange(len(metadata_arrays)) - 1
        segment_counts = [len(metadata) for metadata in metadata_arrays]
        augmented_arrays["copy"] = np.repeat(augmentation_indices, segment_counts)
        for field_name in ("quality", "sound"):
            augmented_arrays[field_name] = np.concatenate(
                [metadata[field_name] for metadata in metadata_arrays]
            )

        arrays["signature"] = assembly.segment_metadata["signature"]
        return arrays | {AUGMENTED_PREFIX + name: array for name, array in augmented_arrays.items()}

    def _build_dataset_info(self, band: FrequencyBand, assembly: SegmentAssembly) -> DatasetInfo:
        front_end = self._make_front_end(band)
        feature_identities = [feature_set.get_cache_identity() for feature_set in self.feature_sets]
        extraction_key = compute_key(
            feature_cache.FEATURE_CACHE_VERSION, front_end.get_cache_identity(), feature_identities
        )
        narrowband_labels = []
        # An automatically selected band suits every remaining segment.
        if not self._is_band_automatic:
            bandwidths = self._build_bandwidth_table(assembly)
            narrowband_labels = bandwidths["label"][bandwidths["is_narrowband"]].tolist()
        return DatasetInfo(
            extraction_key=extraction_key,
            front_end=front_end,
            feature_identities=feature_identities,
            skipped_clips=self.manifest.list_skipped_clips(assembly.skip_reasons),
            incomplete_clips=self._list_incomplete_clips(assembly),
            is_pretrained=all(feature_set.is_neural for feature_set in self.feature_sets),
            augmentations=[
                AugmentationInfo(spec.kind, spec.is_condition, compute_key(spec.to_dict()))
                for spec in self.augmentations
            ],
            cascade_identities=[
                feature_set.get_cache_identity() for feature_set in self.cascade_feature_sets
            ],
            narrowband_counts=dict(Counter(narrowband_labels)),
            extraction_seconds=[
                [duration, _compute_seconds_per_segment(blocks[: len(self.feature_sets)])]
                for duration, blocks in assembly.feature_blocks.items()
            ],
        )

    def _list_incomplete_clips(self, assembly: SegmentAssembly) -> list[dict[str, Any]]:
        """Return a record for each clip in `assembly` that was only partly decoded."""
        decode_losses = assembly.get_decode_losses()
        clips = self.manifest.clips.iloc[assembly.segments["manifest_row"].unique()]
        clips = clips[clips[CLIP_HASH].isin(np.array(list(decode_losses), np.uint64))]
        records = clips[["id", "path", "label"]].to_dict("records")
        for record, clip_hash in zip(records, clips[CLIP_HASH]):
            record["lost_seconds"], record["note"] = decode_losses[clip_hash]
        return records

    def _build_clip_table(self, assembly: SegmentAssembly) -> pd.DataFrame:
        """Return the manifest row of each segment, with the segment's time span and hashes."""
        segments = assembly.segments
        metadata = assembly.segment_metadata
        clips = self.manifest.clips.iloc[segments["manifest_row"]].reset_index(drop=True)
        start_seconds = (clips["start"] + metadata["offset"]).to_numpy()
        end_seconds = start_seconds + metadata["length"]
        if self.audio_options.segment or self.audio_options.durations:
            clips["id"] = list(map(format_segment_id, clips["id"], start_seconds, end_seconds))
            segment_ids = segments[["clip_hash", "segment_index", "duration"]]
            clips[CLIP_HASH] = pd.util.hash_pandas_object(segment_ids, index=False).to_numpy()
        else:
            has_manifest_end = np.abs(clips["end"] - end_seconds) < END_TOLERANCE_SECONDS
            end_seconds = np.where(has_manifest_end, clips["end"], end_seconds)
        original_indices = find_near_duplicates(metadata["signature"], clips[FILE_HASH].to_numpy())
        clips[WAVEFORM_HASH] = metadata["sound"][original_indices]
        return clips.assign(
            start=start_seconds, end=end_seconds, duration=segments["duration"].to_numpy()
        )


def _compute_seconds_per_segment(blocks: list[FeatureBlock]) -> float:
    return sum(block.cpu_seconds / max(1, len(block.vectors)) for block in blocks)


def _describe_features(feature_sets: list[FeatureSet]) -> list[FeatureInfo]:
    """Describe the features of all `feature_sets`, prefixing `set<N>_` where a kind is repeated."""
    if len(feature_sets) == 1:
        return feature_sets[0].describe_features()
    kind_counts = Counter(feature_set.kind for feature_set in feature_sets)
    features = []
    for set_number, feature_set in enumerate(feature_sets, 1):
        prefix = f"set{set_number}_" if kind_counts[feature_set.kind] > 1 else ""
        features += [
            feature._replace(
                name=prefix + feature.name,
                family=prefix + feature.family,
                group=f"{set_number}:{feature.group}",
            )
            for feature in feature_set.describe_features()
        ]
    return features
