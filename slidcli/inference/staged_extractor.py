"""Extraction of one segment's features in stages, each of which reuses the earlier computation."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from slidcli.audio.front_end import Segment
from slidcli.features.base import FeatureSet, IncrementalExtractor, SegmentFeatures
from slidcli.features.combination import merge_shared_feature_sets
from slidcli.inference.batcher import create_extractor


class _FeatureSource(NamedTuple):
    """A feature set that provides part of the concatenated vector.

    Attributes:
        start_extraction: Returns the incremental extractor of a segment.
        feature_count: The length of the set's own vector.
        source_indices: The index in that vector of each provided feature.
        target_indices: The index of each provided feature in the concatenated vector.
    """

    start_extraction: Callable[[Segment], IncrementalExtractor]
    feature_count: int
    source_indices: np.ndarray
    target_indices: np.ndarray


class StagedExtractor:
    """Extracts the concatenated vector of `feature_sets`. It is thread-safe.

    Feature sets with the same sharing key use one forward pass.

    Args:
        feature_sets: The feature sets, with their defaults resolved.
        sample_rate: The sample rate of the segments in Hz.
        required_mask: A boolean mask of the concatenated features that any stage reads.
    """

    def __init__(
        self, feature_sets: Sequence[FeatureSet], sample_rate: int, required_mask: np.ndarray
    ) -> None:
        supersets = merge_shared_feature_sets(feature_sets)
        providers = [
            supersets.get(feature_set.get_sharing_key(), feature_set)
            for feature_set in feature_sets
        ]
        # The provider and the name of each feature in the concatenated vector.
        provider_indices, names = zip(
            *(
                (providers.index(provider), feature.name)
                for provider, feature_set in zip(providers, feature_sets)
                for feature in feature_set.describe_features()
            )
        )
        self._sources = []
        for provider_index in sorted(set(provider_indices)):
            provider = providers[provider_index]
            features = provider.describe_features()
            index_by_name = {feature.name: index for index, feature in enumerate(features)}
            target_indices = np.flatnonzero(np.equal(provider_indices, provider_index))
            source_indices = np.array([index_by_name[names[index]] for index in target_indices])
            provider_mask = _build_mask(
                len(features), source_indices[required_mask[target_indices]]
            )
            start_extraction = _create_starter(provider, sample_rate, provider_mask)
            self._sources.append(
                _FeatureSource(start_extraction, len(features), source_indices, target_indices)
            )

    def start_extraction(self, segment: Segment) -> IncrementalExtractor:
        """Return a function that extracts any subset of `required_mask` from `segment`.

        A feature set runs only when a mask selects one of its features. The features outside a
        mask may be zero.
        """
        get_extractors = [
            cache(partial(source.start_extraction, segment)) for source in self._sources
        ]

        def extract_masked_features(mask: np.ndarray) -> SegmentFeatures:
            vector = np.zeros(len(mask), np.float32)
            frames = None
            for source, get_extractor in zip(self._sources, get_extractors):
                required_indices = source.source_indices[mask[source.target_indices]]
                if len(required_indices):
                    features = get_extractor()(_build_mask(source.feature_count, required_indices))
                    vector[source.target_indices] = features.vector[source.source_indices]
                    frames = frames if features.frames is None else features.frames
            return SegmentFeatures(vector, frames)

        return extract_masked_features


def _build_mask(length: int, indices: np.ndarray) -> np.ndarray:
    mask = np.zeros(length, bool)
    mask[indices] = True
    return mask


def _create_starter(
    feature_set: FeatureSet, sample_rate: int, required_mask: np.ndarray
) -> Callable[[Segment], IncrementalExtractor]:
    if not feature_set.is_batched:
        return lambda segment: feature_set.start_extraction(segment, sample_rate, required_mask)
    # The clips of a GPU batch finish together, so an exit after an inner layer saves nothing.
    extract_in_batch = create_extractor(feature_set, sample_rate, required_mask)

    def start_extraction(segment: Segment) -> IncrementalExtractor:
        features = extract_in_batch(segment)
        return lambda mask: features

    return start_extraction
