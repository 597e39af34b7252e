"""The scorer for a trained model file."""

from collections.abc import Collection, Mapping
from copy import copy
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from slidcli.audio.front_end import Segment
from slidcli.audio.quality import QUALITY_MEASURES
from slidcli.audio.vad import detector
from slidcli.errors import InputError
from slidcli.features.base import FeatureSet, SegmentFeatures
from slidcli.features.combination import count_features, split_by_feature_set
from slidcli.inference.model_file import make_corrupt_model_error, read_model
from slidcli.inference.scorer import SegmentScores
from slidcli.inference.staged_extractor import StagedExtractor
from slidcli.models.inputs import ModelInputs
from slidcli.models.model import ExitRule, Model, ModelOutput
from slidcli.models.open_set import OpenSetDetector

_DUMMY_FRAME_COUNT = 9


class _Stage(NamedTuple):
    """A stage of a model, and its part of the concatenated vector of all stages' features.

    Attributes:
        model: The classifier of this stage alone.
        feature_slice: The range of the vector that `model` takes.
        required_mask: The features of the vector that must be computed.
        exit_rule: None for the last stage, which answers for every clip.
        number: The 1-based position in the cascade, or None if the model has one stage.
    """

    model: Model
    feature_slice: slice
    required_mask: np.ndarray
    exit_rule: ExitRule | None
    number: int | None


class TrainedScorer:
    """A `Scorer` that extracts a model's selected features and applies its classifier.

    Args:
        path: A model file written by `slid train`.
        backend: Overrides the inference backend of pretrained encoders, unless None.
        precision: Overrides their floating-point precision, unless None.
        cached_features: Precomputed feature vectors by waveform hash, each followed by the features
            of any early stages. Ignored if the model uses frame-level features.

    Raises:
        InputError: If the file is not a valid model, or was trained on a feature table.
    """

    def __init__(
        self,
        path: Path,
        backend: str | None,
        precision: str | None,
        cached_features: Mapping[int, np.ndarray] | None = None,
    ) -> None:
        artifact = read_model(path)
        audio_limits = artifact.audio_limits
        if audio_limits is None:
            raise InputError(f"{path} was trained on a feature table, so it cannot score audio.")
        model = artifact.model
        self.name = str(path)
        self.labels = model.labels
        self._exit_labels = set(self.labels)
        self.language_names: dict[str, str] = {}
        self.is_calibrated = model.calibration is not None
        self.has_adjustable_rejection_rate = isinstance(model.open_set_detector, OpenSetDetector)
        uses_frame_features = any(member.estimator.uses_frame_features for member in model.members)
        self._cached_features = None if uses_frame_features else cached_features
        if audio_limits.front_end.speech_only:
            detector.fetch_vad_model()  # so that a failed download is reported at load time
        try:
            feature_sets = artifact.resolve_feature_sets(backend, precision)
            self._frame_feature_indices = np.array(
                [
                    feature.frame_feature_index
                    for feature_set in feature_sets
                    for feature in feature_set.describe_features()
                ]
            )
            all_feature_sets = [
                *feature_sets,
                *artifact.resolve_cascade_feature_sets(backend, precision),
            ]
            self._stages = _list_active_stages(model, all_feature_sets, uses_frame_features)
            self._check_array_consistency()
            required_mask = np.any([stage.required_mask for stage in self._stages], axis=0)
            sample_rate = audio_limits.front_end.sample_rate
            self._extractor = StagedExtractor(all_feature_sets, sample_rate, required_mask)
        except InputError:
            raise
        except (ValueError, IndexError, KeyError, TypeError, RuntimeError, MemoryError) as error:
            raise make_corrupt_model_error(path, error) from None
        min_durations = [feature_set.min_seconds for feature_set in feature_sets]
        min_seconds = max(audio_limits.min_seconds, *min_durations)
        self.audio_limits = audio_limits.model_copy(update={"min_seconds": min_seconds})
        self.is_batched = any(feature_set.is_batched for feature_set in feature_sets)

    def restrict_early_exits(self, labels: Collection[str]) -> Self:
        scorer = copy(self)
        scorer._exit_labels = set(labels)
        return scorer

    def score_segment(self, segment: Segment, quality_measures: np.ndarray) -> SegmentScores:
        """Score `segment` with each stage until one answers, extracting only what it reads."""
        cached_vector = None
        if self._cached_features:
            cached_vector = self._cached_features.get(segment.compute_waveform_hash())
        extract_features = self._extractor.start_extraction(segment)
        for stage in self._stages:
            if cached_vector is None:
                features = extract_features(stage.required_mask)
            else:
                features = SegmentFeatures(cached_vector)
            output = self._score_features(stage, features, quality_measures)
            can_exit = stage.exit_rule and stage.exit_rule.compute_exit_mask(output)[0]
            if can_exit and self.labels[output.y_pred[0]] in self._exit_labels:
                break
        return SegmentScores(
            output.log_probabilities[0], output.in_set_p_values[0], exit_stage=stage.number
        )

    score_window = score_segment

    def _check_array_consistency(self) -> None:
        """Score an all-zero input, so that inconsistent model arrays raise at load time."""
        frames = np.zeros((_DUMMY_FRAME_COUNT, self._frame_feature_indices.max() + 1), np.float32)
        quality_measures = np.zeros(len(QUALITY_MEASURES))
        for stage in self._stages:
            features = SegmentFeatures(np.zeros(len(stage.required_mask), np.float32), frames)
            output = self._score_features(stage, features, quality_measures)
            has_p_value = stage.model.open_set_detector and np.isfinite(output.in_set_p_values[0])
            if stage.exit_rule and not has_p_value:
                raise ValueError(f"stage {stage.number} has an exit rule but no in-set p-value")
            scores = output.log_probabilities[0]
            if scores.shape != (len(self.labels),) or not np.isfinite(scores.max()):
                raise ValueError("the classifier does not return one finite score for each label")

    def _score_features(
        self, stage: _Stage, features: SegmentFeatures, quality_measures: np.ndarray
    ) -> ModelOutput:
        vector, frames = features
        frame_offsets = np.array([0, 0 if frames is None else len(frames)])
        inputs = ModelInputs(
            vector[None, stage.feature_slice],
            np.arange(1),
            frames,
            frame_offsets,
            self._frame_feature_indices,
        )
        return stage.model.predict(inputs, quality_measures[None])


def _list_active_stages(
    model: Model, feature_sets: list[FeatureSet], uses_frame_features: bool
) -> list[_Stage]:
    """Return the stages of `model` at which a clip can leave, in order.

    `feature_sets` are those of the last stage, followed by one for each early stage.
    """
    feature_counts = count_features(feature_sets)
    cascade_start = sum(feature_counts[: len(feature_sets) - len(model.early_stages)])

    def build_required_mask(stage_model: Model, feature_slice: slice) -> np.ndarray:
        required_mask = np.zeros(sum(feature_counts), bool)
        required_mask[feature_slice] = stage_model.mask
        if uses_frame_features:
            set_masks = split_by_feature_set(required_mask, feature_sets)
            for feature_set, set_mask in zip(feature_sets, set_masks):
                if feature_set.has_frames and not set_mask.any():
                    set_mask[:] = True
        return required_mask

    stages = []
    for number, (stage_model, exit_rule) in enumerate(model.early_stages, 1):
        if exit_rule:
            feature_slice = slice(cascade_start, cascade_start + len(stage_model.mask))
            required_mask = build_required_mask(stage_model, feature_slice)
            stages.append(_Stage(stage_model, feature_slice, required_mask, exit_rule, number))
    last_slice = slice(cascade_start)
    last_number = len(model.early_stages) + 1 if stages else None
    last_mask = build_required_mask(model, last_slice)
    return [*stages, _Stage(model.last_stage, last_slice, last_mask, None, last_number)]
