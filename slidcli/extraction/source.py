"""The base class of dataset sources, which hold all inputs that determine one features file."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from slidcli.audio.augmentation import AugmentationSpec
from slidcli.audio.vad import detector
from slidcli.config.schema import AudioOptions
from slidcli.extraction import feature_cache
from slidcli.extraction.bandwidth_selection import FrequencyBand
from slidcli.extraction.dataset import Dataset
from slidcli.extraction.manifest import Manifest
from slidcli.features.base import FeatureSet
from slidcli.store.cache import Cache
from slidcli.store.files import verify_cached_archive
from slidcli.store.keys import compute_key
from slidcli.workers import WorkerPool

# Increment this when the content of a features file changes for the same cached features.
EXTRACTION_VERSION = 5


@dataclass(frozen=True)
class DatasetSource(ABC):
    """A listed corpus and the options that turn it into a features file.

    Attributes:
        manifest: The selected clips of the corpus.
        audio_options: The `audio` section of the config.
        feature_sets: The feature sets, with their defaults resolved.
        augmentations: The augmentations of each clip, for training and for test conditions.
        fixed_band: For a test corpus, the frequency band of the training corpus.
        supersets: For a sharing key, the feature set to extract on a cache miss, which includes the
            features that other sources will read. It does not affect the features file.
        cascade_feature_sets: The feature sets that only the early stages of a cascade read.
    """

    manifest: Manifest
    audio_options: AudioOptions
    feature_sets: list[FeatureSet]
    augmentations: tuple[AugmentationSpec, ...] = ()
    fixed_band: FrequencyBand | None = None
    supersets: Mapping[str | None, FeatureSet] = field(default_factory=dict)
    cascade_feature_sets: Sequence[FeatureSet] = ()

    @property
    def all_feature_sets(self) -> list[FeatureSet]:
        return [*self.feature_sets, *self.cascade_feature_sets]

    @abstractmethod
    def get_options_identity(self) -> Any:
        """Return the options that determine the features, as JSON values.

        Called once, when `cache_key` is first read.
        """

    @abstractmethod
    def write_features_file(self, path: Path, cache: Cache, workers: WorkerPool) -> int:
        """Write the features file to `path`, and return the number of rows that were computed.

        Called by `extract_dataset` under the lock of `cache_key`, if no valid file is at `path`.

        Args:
            path: The output `.npz` file.
            cache: The cache of per-clip features.
            workers: The pool that extracts the features that are not cached.
        """

    @cached_property
    def cache_key(self) -> str:
        versions = EXTRACTION_VERSION, feature_cache.FEATURE_CACHE_VERSION, detector.VAD_VERSION
        return compute_key(
            versions, self.manifest.cache_key, self.get_options_identity(), self.fixed_band
        )

    def get_dataset_path(self, cache: Cache) -> Path:
        return cache.get_path("features", self.cache_key)

    def extract_dataset(self, cache: Cache, workers: WorkerPool) -> tuple[Dataset, int]:
        """Load the dataset from `cache` or extract it. Return it and the computed row count."""
        path = self.get_dataset_path(cache)
        with cache.hold_lock(self.cache_key, "extracting the same features"):
            if verify_cached_archive(path):
                return Dataset(path), 0
            computed_count = self.write_features_file(path, cache, workers)
            return Dataset(path), computed_count
