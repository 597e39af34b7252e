"""Reading and writing of a features file: a feature matrix with clip and feature metadata."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from slidcli.audio.front_end import FrontEnd
from slidcli.audio.quality import QUALITY_DTYPE
from slidcli.corpora.base import CLIP_COLUMNS
from slidcli.extraction.clip_set import CLIP_HASH, FILE_HASH, WAVEFORM_HASH, ClipSet
from slidcli.features.base import LANGUAGE_LOGITS_FAMILY, FeatureInfo
from slidcli.models.inputs import ModelInputs
from slidcli.store.files import Arrays, memory_map_array, read_arrays, save_arrays
from slidcli.store.keys import compute_key
from slidcli.store.stored_names import StoredRecord
from slidcli.store.text_columns import pack_strings, read_extra_columns

FORMAT_VERSION = 2

# The columns that extraction adds to `CLIP_COLUMNS`. `duration` is the segment duration in
# seconds, or 0 for a whole clip.
_DERIVED_COLUMNS = ["duration", CLIP_HASH, WAVEFORM_HASH, FILE_HASH]
# Arrays with this prefix have a row for each clip, followed by a row for each augmented sample.
AUGMENTED_PREFIX = "stack."
# After `AUGMENTED_PREFIX`, the features that only the early stages of a cascade read.
CASCADE_MATRIX_NAME = "cascade_X"

# The array that holds each field of `FeatureInfo`, with an element for each feature.
FEATURE_INFO_STORED_NAMES = {
    "name": "columns",
    "family": "column_family",
    "group": "column_group",
    "is_length_dependent": "column_grows",
    "frame_feature_index": "column_track",
}


class AugmentationInfo(NamedTuple):
    """The stored description of one augmentation.

    Attributes:
        kind: The type of augmentation.
        is_condition: Whether it is a test condition instead of a training augmentation.
        cache_key: The hash of its options.
    """

    kind: str
    is_condition: bool
    cache_key: str


class AugmentedSamples(NamedTuple):
    """A subset of the rows of the augmented feature matrix.

    Attributes:
        inputs: The features of each sample.
        parent_indices: The dataset row of each sample's original clip.
        is_augmented: Whether each sample is an augmentation instead of an original clip.
        quality: The `QUALITY_DTYPE` record of each sample.
    """

    inputs: ModelInputs
    parent_indices: np.ndarray
    is_augmented: np.ndarray
    quality: np.ndarray


@dataclass(frozen=True)
class DatasetInfo(StoredRecord):
    """The extraction settings of a features file, and the clips and columns that it omits.

    Attributes:
        extraction_key: The hash of all settings that determine a clip's features.
        front_end: The audio front end, or None for a feature table.
        feature_identities: The cache identity of each feature set.
        skipped_clips: The `id`, `path`, `label` and `reason` of each skipped clip.
        incomplete_clips: The `id`, `path`, `label`, `lost_seconds` and `note` of each partly
            decoded clip.
        dropped_columns: For a feature table, the reason for each dropped column, by name.
        is_pretrained: Whether every feature set is a pretrained encoder.
        augmentations: The training augmentations and the test conditions.
        narrowband_counts: The number of telephone-band clips of each label.
        extraction_seconds: A pair for each segment duration: the duration, and the mean CPU
            seconds per segment.
        table_notes: For a feature table, sentences on how it was read.
        cascade_identities: The cache identity of each feature set in `CASCADE_MATRIX_NAME`.
    """

    extraction_key: str
    front_end: FrontEnd | None = None
    feature_identities: list[dict[str, Any]] = field(default_factory=list)
    skipped_clips: list[dict[str, str]] = field(default_factory=list)
    incomplete_clips: list[dict[str, Any]] = field(default_factory=list)
    dropped_columns: dict[str, str] = field(default_factory=dict)
    is_pretrained: bool = False
    augmentations: list[AugmentationInfo] = field(default_factory=list)
    narrowband_counts: dict[str, int] = field(default_factory=dict)
    extraction_seconds: list[list[float]] = field(default_factory=list)
    table_notes: list[str] = field(default_factory=list)
    cascade_identities: list[dict[str, Any]] = field(default_factory=list)

    STORED_NAMES = {
        "extraction_key": "recipe",
        "front_end": "front_end",
        "feature_identities": "features",
        "skipped_clips": "skipped",
        "incomplete_clips": "incomplete",
        "dropped_columns": "dropped_columns",
        "is_pretrained": "pretrained",
        "augmentations": "copies",
        "narrowband_counts": "narrowband",
        "extraction_seconds": "extraction_seconds",
        "table_notes": "table_notes",
        "cascade_identities": "cascade_features",
    }


def format_segment_id(clip_id: str, start_seconds: float, end_seconds: float) -> str:
    """Return the stored id of a segment. `Dataset.get_source_clip_ids` is the inverse."""
    return f"{clip_id}@{start_seconds:.3f}-{end_seconds:.3f}"


def write_dataset(
    path: Path,
    clips: pd.DataFrame,
    features: Sequence[FeatureInfo],
    arrays: Arrays,
    info: DatasetInfo,
) -> None:
    """Write a features file.

    Args:
        path: The output `.npz` file.
        clips: The metadata of each row of `X`. Non-standard columns are stored as text.
        features: The metadata of each column of `X`.
        arrays: The feature matrix `X` and any other arrays to store, by name.
        info: The extraction settings, which are stored as JSON.
    """
    standard_columns = (*CLIP_COLUMNS, *_DERIVED_COLUMNS)
    numeric_columns = ("start", "end", *_DERIVED_COLUMNS)
    extra_columns = [name for name in clips if name not in standard_columns]
    clip_arrays = {}
    for name in standard_columns:
        if name in numeric_columns:
            clip_arrays[name] = clips[name].to_numpy()
        else:
            clip_arrays[name] = np.array(clips[name].tolist(), str)
    for index, name in enumerate(extra_columns):
        clip_arrays[f"extra:{index}"] = pack_strings([str(cell) for cell in clips[name].tolist()])
    feature_arrays = {
        stored_name: [getattr(feature, field_name) for feature in features]
        for field_name, stored_name in FEATURE_INFO_STORED_NAMES.items()
    }
    info_fields = {**info.to_stored_fields(), "extras": extra_columns}
    if not info.cascade_identities:  # every reader of this format version then knows all fields
        del info_fields[DatasetInfo.STORED_NAMES["cascade_identities"]]
    header = {"version": FORMAT_VERSION, "about": json.dumps(info_fields, default=FrontEnd.to_dict)}
    save_arrays(path, {**arrays, **clip_arrays, **feature_arrays, **header})


class Dataset(ClipSet):
    """A features file whose arrays are loaded lazily.

    It is pickled as its path, and each worker process opens the file once.

    Args:
        path: The `.npz` file that `write_dataset` wrote.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._arrays: Arrays = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _open_dataset, (self.path,)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            self._arrays |= read_arrays(self.path, [name])
        return self._arrays[name]

    @cached_property
    def info(self) -> DatasetInfo:
        info_fields = json.loads(str(self["about"]))
        del info_fields["extras"]
        if info_fields["front_end"]:
            info_fields["front_end"] = FrontEnd(**info_fields["front_end"])
        info_fields["copies"] = [AugmentationInfo(*values) for values in info_fields["copies"]]
        return DatasetInfo.from_stored_fields(info_fields)

    @cached_property
    def clips(self) -> pd.DataFrame:
        columns = read_arrays(self.path, CLIP_COLUMNS) | read_extra_columns(self.__getitem__)
        durations = {"duration": self["duration"]} if self["duration"].any() else {}
        return pd.DataFrame(columns | durations)

    @property
    def has_audio(self) -> bool:
        """Whether the features were extracted from audio, and not read from a table."""
        return self.info.front_end is not None

    def get_source_clip_ids(self, row_ids: Iterable[str]) -> np.ndarray:
        """Return the id of the manifest clip from which each of `row_ids` was cut.

        The ids can be those of any dataset that is segmented like this one.
        """
        front_end = self.info.front_end
        if front_end and (front_end.segment_seconds or self["duration"].any()):
            return np.array([row_id.rpartition("@")[0] for row_id in row_ids], object)
        return np.array(list(row_ids), object)

    @cached_property
    def inputs(self) -> ModelInputs:
        """The features of the clips, without augmented samples."""
        return self._load_inputs("")

    @cached_property
    def augmented_inputs(self) -> ModelInputs:
        """The features of the clips, followed by those of all augmented samples."""
        return self._load_inputs(AUGMENTED_PREFIX) if self.info.augmentations else self.inputs

    @cached_property
    def feature_groups(self) -> np.ndarray:
        """The integer group id of each feature."""
        return pd.factorize(self["column_group"])[0]

    @property
    def waveform_hashes(self) -> np.ndarray:
        """Each clip's waveform hash. In `WAVEFORM_HASH`, a near-duplicate has its original's."""
        if self.has_audio:
            return self[AUGMENTED_PREFIX + "sound"][: len(self)]
        return self[WAVEFORM_HASH]

    @cached_property
    def language_logit_mask(self) -> np.ndarray:
        """A boolean mask of the features that are a pretrained encoder's language logits."""
        return np.char.endswith(self["column_family"], LANGUAGE_LOGITS_FAMILY)

    @property
    def conditions(self) -> list[str]:
        """The augmentation kind of each test condition."""
        augmentations = self.info.augmentations
        return [augmentation.kind for augmentation in augmentations if augmentation.is_condition]

    def get_training_samples(
        self, row_indices: np.ndarray, *, include_augmentations: bool = True
    ) -> AugmentedSamples:
        """Return the clips at `row_indices`, then optionally their training augmentations."""
        augmentation_indices = []
        if include_augmentations:
            augmentation_indices = self._get_augmentation_indices(is_condition=False)
        augmented_rows = self._find_augmented_rows(row_indices, augmentation_indices)
        return self._select_samples(np.concatenate([row_indices, augmented_rows]))

    def get_condition_samples(self, row_indices: np.ndarray) -> list[AugmentedSamples]:
        """Return the augmented samples of `row_indices` under each of `conditions`."""
        return [
            self._select_samples(self._find_augmented_rows(row_indices, [augmentation_index]))
            for augmentation_index in self._get_augmentation_indices(is_condition=True)
        ]

    def get_augmentation_keys(self, *, is_condition: bool) -> list[str]:
        """Return the keys of the test conditions if `is_condition`, else of the augmentations."""
        return [
            self.info.augmentations[index].cache_key
            for index in self._get_augmentation_indices(is_condition=is_condition)
        ]

    def compute_rows_key(self, row_indices: np.ndarray) -> str:
        """Hash the content and the labels of `row_indices`.

        Cached results thus stay valid if other rows change or the corpus is moved.
        """
        clip_hashes = self[CLIP_HASH][row_indices]
        y = self.y[row_indices]
        return compute_key(self.info.extraction_key, clip_hashes, y, len(self.labels))

    def _get_augmentation_indices(self, *, is_condition: bool) -> list[int]:
        return [
            index
            for index, augmentation in enumerate(self.info.augmentations)
            if augmentation.is_condition == is_condition
        ]

    def _find_augmented_rows(
        self, parent_indices: np.ndarray, augmentation_indices: list[int]
    ) -> np.ndarray:
        """Return the rows of `augmented_inputs` with these parent and augmentation indices."""
        if not augmentation_indices:
            return np.zeros(0, int)
        has_parent = np.isin(self[AUGMENTED_PREFIX + "parent"], parent_indices)
        has_augmentation = np.isin(self[AUGMENTED_PREFIX + "copy"], augmentation_indices)
        return np.flatnonzero(has_parent & has_augmentation)

    def _select_samples(self, sample_indices: np.ndarray) -> AugmentedSamples:
        """Return the rows of `augmented_inputs` at `sample_indices`, with their metadata."""
        inputs = self.augmented_inputs.select_rows(sample_indices)
        is_augmented = sample_indices >= len(self)
        if self.has_audio:
            parent_indices = self[AUGMENTED_PREFIX + "parent"][sample_indices]
            quality = self[AUGMENTED_PREFIX + "quality"][sample_indices]
        else:
            # A feature table has no augmentations and no quality measures.
            parent_indices = sample_indices
            quality = np.zeros(len(sample_indices), QUALITY_DTYPE)
        return AugmentedSamples(inputs, parent_indices, is_augmented, quality)

    def _load_inputs(self, prefix: str) -> ModelInputs:
        """Memory-map the feature arrays whose names start with `prefix`."""
        X = memory_map_array(self.path, prefix + "X")
        frame_feature_indices = self["column_track"]
        if self.info.cascade_identities:
            cascade_X = memory_map_array(self.path, AUGMENTED_PREFIX + CASCADE_MATRIX_NAME)
            return ModelInputs(X, np.arange(len(X)), cascade_X=cascade_X)
        if not (frame_feature_indices >= 0).any():
            return ModelInputs.from_matrix(X)
        frames = memory_map_array(self.path, prefix + "frames")
        offsets = self[prefix + "offsets"]
        return ModelInputs(X, np.arange(len(X)), frames, offsets, frame_feature_indices)


@lru_cache(maxsize=4)
def _open_dataset(path: Path) -> Dataset:
    return Dataset(path)
