"""The base class of feature sets, and the records that it returns."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from slidcli.audio import preprocessing
from slidcli.audio.front_end import Segment
from slidcli.errors import UnusableClipError
from slidcli.options import Component

LANGUAGE_LOGITS_FAMILY = "whisper_lang"  # the feature family of Whisper's language logits


class FeatureInfo(NamedTuple):
    """The metadata of one feature.

    Attributes:
        name: A name that is unique within the feature set.
        family: The category by which reports count selected features.
        group: The unit of selection with `select.over: groups`.
        is_length_dependent: Whether the value grows with the duration of the clip.
        frame_feature_index: The column of `SegmentFeatures.frames` that it pools, or -1.
    """

    name: str
    family: str
    group: str
    is_length_dependent: bool = False
    frame_feature_index: int = -1


class SegmentFeatures(NamedTuple):
    """The features of one segment.

    Attributes:
        vector: The feature vector, with one value for each `FeatureInfo`.
        frames: Frame-level features of shape (frames, features), if the set `has_frames`.
    """

    vector: np.ndarray
    frames: np.ndarray | None = None


# Maps a boolean mask of required features to the features of one segment.
IncrementalExtractor = Callable[[np.ndarray], SegmentFeatures]


class FeatureSet(Component):
    """Maps an audio segment to a feature vector of fixed length.

    A subclass implements `describe_features` and `compute_features`. The result must depend only
    on the samples, the sample rate and the fields: it is cached under these and `version`, and a
    stored model recomputes it. A feature set must not fit parameters, because it processes both
    training and test clips. Instances are immutable, and are pickled for worker processes.

    Attributes:
        required_sample_rate: The sample rate in Hz that `compute_features` needs. None accepts
            the sample rate of the corpus, which is at least 8 kHz.
        trims_silence: Whether leading and trailing silence is removed.
        min_seconds: The minimum duration. A shorter clip is skipped.
        has_frames: Whether the results include frame-level features.
        is_neural: Whether it runs a pretrained encoder, which is slow and is shared by threads.
    """

    required_sample_rate: ClassVar[int | None] = None
    trims_silence: ClassVar[bool] = True
    min_seconds: ClassVar[float] = preprocessing.MIN_CLIP_SECONDS
    has_frames: ClassVar[bool] = False
    is_neural: ClassVar[bool] = False

    def resolve_defaults(self) -> Self:
        """Return a copy with explicit values for all defaults that depend on the environment.

        Called before extraction and before cache keys are computed.

        Raises:
            InputError: If a required extra is not installed.
        """
        return self

    def select_backend(self, backend: str | None, precision: str | None) -> Self:
        """Apply `backend` and `precision` to a neural feature set. Called on loading a model."""
        return self

    @property
    def is_batched(self) -> bool:
        """Whether workers run only `prepare_input`, and one process runs `extract_batch`."""
        return False

    @property
    def is_cascade_default(self) -> bool:
        """Whether `cascade: auto` adds early stages to a model of these features."""
        return False

    @property
    def non_finite_reason(self) -> str:
        """The message with which `validate_features` rejects a vector."""
        return f"its {self.kind} features are not finite"

    def get_sharing_key(self) -> str | None:
        """Return a key that is equal for sets whose features of equal name have equal values.

        Such a set reads the cached features of any other that includes all its features. None,
        the default, disables this.
        """
        return None

    def merge_features(self, other: Self) -> Self:
        """Return a set with the features of both. Called only if their sharing keys are equal."""
        raise NotImplementedError

    def can_skip_computation(self, required_mask: np.ndarray) -> bool:
        """Return whether `compute_features` omits any costly stage when given `required_mask`."""
        return False

    def describe_features(self) -> list[FeatureInfo]:
        """Return the metadata of each feature in vector order, the same at every sample rate."""
        raise NotImplementedError

    def compute_features(
        self, samples: np.ndarray, sample_rate: int, required_mask: np.ndarray | None
    ) -> SegmentFeatures:
        """Compute the features of one segment. Called by `extract_batch` for each input.

        The clip is skipped if this raises `UnusableClipError` or returns a non-finite value.

        Args:
            samples: Mono samples without DC offset, trimmed, and normalised to an RMS of 0.05.
            sample_rate: The sample rate of `samples` in Hz.
            required_mask: A boolean mask of the features that a model reads, or None for all.
                The other features may be left at zero.
        """
        raise NotImplementedError

    def filter_samples(self, samples: np.ndarray) -> np.ndarray:
        """Return the filtered `samples`. Called after trimming and before RMS normalisation."""
        return samples

    def extract_features(
        self, segment: Segment, sample_rate: int, required_mask: np.ndarray | None = None
    ) -> SegmentFeatures:
        """Prepare, extract and validate `segment`: the steps of both training and prediction."""
        prepared_input = self.prepare_input(segment, sample_rate)
        features = self.extract_batch([prepared_input], sample_rate, required_mask)[0]
        return self.validate_features(features)

    def start_extraction(
        self, segment: Segment, sample_rate: int, required_mask: np.ndarray
    ) -> IncrementalExtractor:
        """Return a function that extracts any subset of `required_mask` from `segment`.

        Each stage of a cascade calls that function once. By default, all of `required_mask` is
        computed at once.
        """
        features = self.extract_features(segment, sample_rate, required_mask)
        return lambda mask: features

    def prepare_input(self, segment: Segment, sample_rate: int) -> Any:
        """Convert `segment` to an input of `extract_batch`: by default, preprocessed samples."""
        target_sample_rate = self.required_sample_rate or sample_rate
        samples = preprocessing.remove_dc_offset(segment.samples, sample_rate, self.min_seconds)
        samples = preprocessing.resample_audio(samples, sample_rate, target_sample_rate)
        if self.trims_silence and not segment.is_trimmed:
            samples = samples[preprocessing.find_trim_bounds(samples, target_sample_rate)]
        return preprocessing.normalise_rms(self.filter_samples(samples))

    def extract_batch(
        self, inputs: Sequence[Any], sample_rate: int, required_mask: np.ndarray | None = None
    ) -> list[SegmentFeatures]:
        """Compute the features of each of `inputs`, which are results of `prepare_input`."""
        input_sample_rate = self.required_sample_rate or sample_rate
        return [
            self.compute_features(samples, input_sample_rate, required_mask) for samples in inputs
        ]

    def validate_features(self, features: SegmentFeatures) -> SegmentFeatures:
        """Return `features` in float32, or raise `UnusableClipError` for a non-finite vector."""
        vector, frames = features
        if not np.isfinite(vector).all():
            raise UnusableClipError(self.non_finite_reason)
        if frames is not None:
            frames = frames.astype(np.float32)
        return SegmentFeatures(vector.astype(np.float32), frames)
