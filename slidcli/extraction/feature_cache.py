"""The feature cache: append-only shards for each combination of front end and feature set."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slidcli.audio.decode import DECODER_VERSION
from slidcli.audio.fingerprint import FINGERPRINT_BYTES
from slidcli.audio.front_end import FrontEnd
from slidcli.audio.quality import QUALITY_DTYPE
from slidcli.features.base import FeatureSet, SegmentFeatures
from slidcli.store.files import Arrays, load_cached_arrays, save_arrays
from slidcli.store.keys import compute_key

FEATURE_CACHE_VERSION = 4, DECODER_VERSION

# The stored form of the `clip_hash`, `cpu_seconds` and `lost_seconds` of `ClipFeatures`.
_CLIP_DTYPE = np.dtype([("audio", "u8"), ("seconds", "f4"), ("lost", "f8")])
# The stored form of `SegmentMetadata`, with the fields in the same order.
SEGMENT_DTYPE = np.dtype(
    [
        ("clip", "u8"),
        ("number", "i8"),
        ("offset", "f8"),
        ("length", "f8"),
        ("sound", "u8"),
        ("frames", "i8"),
        ("quality", QUALITY_DTYPE),
        ("signature", "u1", FINGERPRINT_BYTES),
    ]
)


class SegmentMetadata(NamedTuple):
    """The metadata of one segment, which is stored as a `SEGMENT_DTYPE` record."""

    clip_hash: int
    segment_index: int
    offset_seconds: float
    duration_seconds: float
    waveform_hash: int
    frame_count: int
    quality: np.ndarray
    fingerprint: np.ndarray


@dataclass
class ClipFeatures:
    """The output of one feature set for one clip.

    Attributes:
        clip_hash: The `CLIP_HASH` of the clip.
        segments: The metadata and features of each extracted segment.
        pending_segments: The metadata and prepared input of each segment awaiting batch inference.
        skip_reason: The error of the clip, or of its last failed segment.
        cpu_seconds: The CPU time of decoding and extraction.
        lost_seconds: The duration of the audio that could not be decoded.
        decode_warning: A description of the data that the decoder skipped.
    """

    clip_hash: int
    segments: list[tuple[SegmentMetadata, SegmentFeatures]] = field(default_factory=list)
    pending_segments: list[tuple[SegmentMetadata, Any]] = field(default_factory=list)
    skip_reason: str = ""
    cpu_seconds: float = 0.0
    lost_seconds: float = 0.0
    decode_warning: str = ""

    def add_segment(self, metadata: SegmentMetadata, features: SegmentFeatures) -> None:
        """Append a segment, setting the `frame_count` of `metadata` from `features`."""
        frame_count = 0 if features.frames is None else len(features.frames)
        self.segments.append((metadata._replace(frame_count=frame_count), features))


@dataclass
class FeatureBlock:
    """The features of the requested clips, loaded from the shards of one cache.

    Attributes:
        missing_hashes: The hashes of the requested clips that are not loaded yet.
        computed_hashes: The hashes of the requested clips that were cache misses.
        skip_reasons: The error of each loaded clip by hash, or "" if it has none.
        decode_losses: The lost seconds and the warning of each partly decoded clip, by hash.
        cpu_seconds: The total CPU time that extracting the loaded clips took.
        vectors: The feature vector of each segment, aligned with `get_segment_metadata()`.
        frames: The frame-level features of each segment, or empty if the feature set has none.
    """

    missing_hashes: set[int]
    computed_hashes: set[int] = field(default_factory=set)
    skip_reasons: dict[int, str] = field(default_factory=dict)
    decode_losses: dict[int, tuple[float, str]] = field(default_factory=dict)
    cpu_seconds: float = 0.0
    vectors: list[np.ndarray] = field(default_factory=list)
    frames: list[np.ndarray] = field(default_factory=list)
    _metadata_arrays: list[np.ndarray] = field(default_factory=list)

    def merge_shard(self, shard: Arrays, feature_indices: np.ndarray | None = None) -> None:
        """Load the clips of `shard` that are in `missing_hashes`.

        Args:
            shard: The arrays that `FeatureCache.write_shard` wrote.
            feature_indices: For the shard of a superset, the features to load. A clip with
                non-finite features then stays missing, because these features may be finite.
        """
        shard_hashes = shard["clips"]["audio"].tolist()
        is_new_clip = np.array([clip_hash in self.missing_hashes for clip_hash in shard_hashes])
        vectors = shard["X"]
        if feature_indices is not None:
            is_new_clip[shard.get("non_finite", [])] = False
            vectors = vectors[:, feature_indices] if len(vectors) else vectors
        clips = shard["clips"][is_new_clip]
        clip_hashes = clips["audio"].tolist()
        self.missing_hashes.difference_update(clip_hashes)
        self.skip_reasons.update(zip(clip_hashes, shard["reasons"][is_new_clip].tolist()))
        decode_warnings = shard["notes"][is_new_clip]
        for index in np.flatnonzero(decode_warnings != ""):
            lost_seconds = float(clips["lost"][index])
            self.decode_losses[clip_hashes[index]] = lost_seconds, str(decode_warnings[index])
        self.cpu_seconds += float(clips["seconds"].sum())

        metadata = shard["pieces"]
        is_new_segment = np.isin(metadata["clip"], clips["audio"])
        self._metadata_arrays.append(metadata[is_new_segment])
        self.vectors.extend(vectors[is_new_segment])
        if "frames" in shard:
            segment_frames = np.split(shard["frames"], np.cumsum(metadata["frames"])[:-1])
            self.frames += [segment_frames[index] for index in np.flatnonzero(is_new_segment)]

    def get_segment_metadata(self) -> np.ndarray:
        """Return the `SEGMENT_DTYPE` record of each loaded segment."""
        if len(self._metadata_arrays) != 1:
            metadata = np.concatenate([np.empty(0, SEGMENT_DTYPE), *self._metadata_arrays])
            self._metadata_arrays = [metadata]
        return self._metadata_arrays[0]


@dataclass(frozen=True, eq=False)
class FeatureCache:
    """The shard files of one front end and one feature set.

    It also reads the shards of each superset: a cache of the same front end whose feature set has
    the same sharing key and includes all its features. To be found, a cache whose feature set has a
    sharing key stores its feature names in `names_directory`.

    Attributes:
        cache_directory: The root directory of the cache.
        front_end: The preprocessing and segmentation of the audio.
        feature_set: The feature set that is applied to each segment.
        superset: A feature set that includes `feature_set`, and is extracted instead of it on a
            cache miss.
    """

    cache_directory: Path
    front_end: FrontEnd
    feature_set: FeatureSet
    superset: FeatureSet | None = None

    @property
    def cache_key(self) -> str:
        return compute_key(
            FEATURE_CACHE_VERSION,
            self.front_end.get_cache_identity(),
            self.feature_set.get_cache_identity(),
        )

    @property
    def shard_directory(self) -> Path:
        return self.cache_directory / "shards" / self.cache_key

    @cached_property
    def names_directory(self) -> Path | None:
        """The directory of the caches that share features with this one, or None if none can."""
        sharing_key = self.feature_set.get_sharing_key()
        if sharing_key is None:
            return None
        key = compute_key(FEATURE_CACHE_VERSION, self.front_end.get_cache_identity(), sharing_key)
        return self.cache_directory / "feature_names" / key

    @cached_property
    def _feature_names(self) -> np.ndarray:
        return np.array([feature.name.encode() for feature in self.feature_set.describe_features()])

    def list_shards(self) -> set[Path]:
        """Return the shards of this cache and of its supersets."""
        directories = [self.shard_directory, *self._find_supersets()]
        return {path for directory in directories for path in directory.glob("*.npz")}

    def _find_supersets(self) -> dict[Path, np.ndarray]:
        """Return the indices of this cache's features in each superset, by shard directory."""
        if self.names_directory is None:
            return {}
        indices_by_directory = {}
        for path in self.names_directory.glob("*.npz"):
            if path.stem != self.cache_key and (arrays := load_cached_arrays(path)):
                index_by_name = {name: index for index, name in enumerate(arrays["names"].tolist())}
                feature_indices = np.array(
                    [index_by_name.get(name, -1) for name in self._feature_names]
                )
                if (feature_indices >= 0).all():
                    directory = self.shard_directory.with_name(path.stem)
                    indices_by_directory[directory] = feature_indices
        return indices_by_directory

    def find_matching_shards(
        self, clip_hashes: set[int], shard_paths: set[Path]
    ) -> Iterator[tuple[Path, int]]:
        """Yield each of `shard_paths` that contains any of `clip_hashes`, with the match count."""
        for path in sorted(shard_paths):
            arrays = load_cached_arrays(path, ["clips"])
            if not arrays:
                continue
            match_count = len(clip_hashes.intersection(arrays["clips"]["audio"].tolist()))
            if match_count:
                yield path, match_count

    def read_shards_into(self, block: FeatureBlock, shard_paths: set[Path]) -> None:
        """Load the clips in `block.missing_hashes` from `shard_paths` into `block`."""
        sources = {self.shard_directory: None, **self._find_supersets()}
        for directory, feature_indices in sources.items():
            paths = {path for path in shard_paths if path.parent == directory}
            for path, _ in self.find_matching_shards(block.missing_hashes, paths):
                if shard := load_cached_arrays(path):
                    block.merge_shard(shard, feature_indices)

    def write_shard(self, clips: list[ClipFeatures]) -> None:
        """Write `clips` to a new shard file with a random name."""
        segments = [segment for clip in clips for segment in clip.segments]
        vectors = [features.vector for _, features in segments]
        self._check_vector_shapes(vectors)
        clip_records = [(clip.clip_hash, clip.cpu_seconds, clip.lost_seconds) for clip in clips]
        shard = {
            "clips": np.array(clip_records, _CLIP_DTYPE),
            "reasons": np.array(["" if clip.segments else clip.skip_reason for clip in clips], str),
            "notes": np.array([clip.decode_warning for clip in clips], str),
            "pieces": np.array([metadata for metadata, _ in segments], SEGMENT_DTYPE),
            "X": np.array(vectors, np.float32),
        }
        frame_arrays = [features.frames for _, features in segments if features.frames is not None]
        if frame_arrays:
            shard["frames"] = np.concatenate(frame_arrays)
        is_non_finite = [clip.skip_reason == self.feature_set.non_finite_reason for clip in clips]
        if any(is_non_finite):
            shard["non_finite"] = np.array(is_non_finite)
        self._write_feature_names()
        save_arrays(self.shard_directory / f"{uuid.uuid4().hex}.npz", shard)

    def _write_feature_names(self) -> None:
        if self.names_directory is not None:
            path = self.names_directory / f"{self.cache_key}.npz"
            if not path.exists():
                save_arrays(path, {"names": self._feature_names})

    def _check_vector_shapes(self, vectors: list[np.ndarray]) -> None:
        """Raise `RuntimeError` on a wrong shape, before it is cached or broadcast into `X`."""
        expected_shape = self._feature_names.shape
        if invalid_shapes := {vector.shape for vector in vectors} - {expected_shape}:
            raise RuntimeError(
                f"Feature set '{self.feature_set.kind}' returned a vector of shape "
                f"{invalid_shapes.pop()}, but describe_features() implies shape {expected_shape}."
            )
