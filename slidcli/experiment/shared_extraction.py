"""Joint extraction for the variants of a comparison that differ in an encoder's layers."""

from collections import defaultdict
from dataclasses import replace

from slidcli.experiment.comparison import Comparison
from slidcli.extraction.source import DatasetSource
from slidcli.features.base import FeatureSet
from slidcli.features.combination import merge_shared_feature_sets
from slidcli.store.keys import compute_key


def share_extraction(comparison: Comparison) -> Comparison:
    """Return `comparison` with runs that extract each other's features in one forward pass.

    The first run with a cache miss extracts the union of the feature sets that have the same
    sharing key and the same audio, and the others read their features from its shards. Runs whose
    features file exists add nothing to the union.
    """
    cache = comparison.base_run.workspace.cache
    pending_sources = {
        run.dataset_source.cache_key: run.dataset_source
        for _, _, run in comparison.entries
        if not run.dataset_source.get_dataset_path(cache).exists()
    }
    feature_sets_by_audio: dict[str, list[FeatureSet]] = defaultdict(list)
    for source in pending_sources.values():
        feature_sets_by_audio[_compute_audio_key(source)] += source.all_feature_sets
    supersets_by_audio = {
        audio_key: merge_shared_feature_sets(feature_sets)
        for audio_key, feature_sets in feature_sets_by_audio.items()
    }

    entries = []
    for entry in comparison.entries:
        source = entry.run.dataset_source
        if source.cache_key in pending_sources:
            source = replace(source, supersets=supersets_by_audio[_compute_audio_key(source)])
        entries.append(entry._replace(run=replace(entry.run, dataset_source=source)))
    return replace(comparison, entries=entries)


def _compute_audio_key(source: DatasetSource) -> str:
    """Return a key that is equal for sources with the same clips and `audio` options."""
    return compute_key(source.manifest.cache_key, source.audio_options.to_dict())
