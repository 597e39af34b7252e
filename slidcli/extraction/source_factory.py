"""The factory that selects the `DatasetSource` subclass for a corpus."""

from collections.abc import Sequence

from slidcli.audio.augmentation import AugmentationSpec
from slidcli.config.schema import AudioOptions
from slidcli.extraction.audio_source import AudioDatasetSource
from slidcli.extraction.bandwidth_selection import FrequencyBand
from slidcli.extraction.manifest import Manifest
from slidcli.extraction.source import DatasetSource
from slidcli.extraction.table_source import TableDatasetSource
from slidcli.features.base import FeatureSet


def create_dataset_source(
    manifest: Manifest,
    audio_options: AudioOptions,
    feature_sets: list[FeatureSet],
    augmentations: tuple[AugmentationSpec, ...] = (),
    fixed_band: FrequencyBand | None = None,
    cascade_feature_sets: Sequence[FeatureSet] = (),
) -> DatasetSource:
    """Return the source for the corpus of `manifest`. `DatasetSource` describes the arguments."""
    source_type = AudioDatasetSource if manifest.corpus.has_audio else TableDatasetSource
    return source_type(
        manifest,
        audio_options,
        feature_sets,
        augmentations,
        fixed_band,
        cascade_feature_sets=cascade_feature_sets,
    )
