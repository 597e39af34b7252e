"""A fitted classifier: its estimators, calibration, open-set detector and early stages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import scipy
from pydantic import Field

from slidcli.models.base import Estimator
from slidcli.models.calibration import Calibration
from slidcli.models.inputs import ModelInputs, RowOrigins, Scaler
from slidcli.models.open_set import FixedThresholdDetector, OpenSetDetector, WhitenedSubspace
from slidcli.store.files import Arrays
from slidcli.store.stored_names import StoredOptions, store_as

MIN_FUSION_LOG_PROBABILITY = np.log(1e-6)
MAX_SCORED_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class ModelOutput:
    """The output of `Model.predict`, with a row for each clip.

    Attributes:
        log_probabilities: Calibrated log probabilities, of shape (clips, labels).
        in_set_p_values: The p-value of each clip under the hypothesis that it has one of the
            labels. It is 1 if the model has no open-set detector.
        attribute_probabilities: Of shape (clips, attributes), for a model with a codebook.
        exit_stages: The index of the stage that scored each clip, or None without a cascade.
    """

    log_probabilities: np.ndarray
    in_set_p_values: np.ndarray
    attribute_probabilities: np.ndarray | None = None
    exit_stages: np.ndarray | None = None

    @property
    def y_pred(self) -> np.ndarray:
        """The index of each clip's most probable label."""
        return self.log_probabilities.argmax(axis=1)

    @cached_property
    def confidences(self) -> np.ndarray:
        """The probability of each clip's most probable label."""
        return np.exp(self.log_probabilities.max(axis=1))


class ExitRule(StoredOptions):
    """The thresholds that a clip must reach to leave a cascade at an early stage."""

    min_confidence: Annotated[float, store_as("min_confidence")] = Field(ge=0, le=1)
    min_in_set_p_value: Annotated[float, store_as("min_in_set_p_value")] = Field(ge=0, le=1)

    def compute_exit_mask(self, output: ModelOutput) -> np.ndarray:
        """Return whether each clip leaves, given the `output` of the stage."""
        is_confident = output.confidences >= self.min_confidence
        return is_confident & (output.in_set_p_values >= self.min_in_set_p_value)


class EarlyStage(NamedTuple):
    """A stage of a cascade that precedes the last one.

    Attributes:
        model: Reads the leading features of `ModelInputs.cascade_X`, as many as its mask has.
        exit_rule: If None, no clip leaves here, and prediction skips the stage.
    """

    model: Model
    exit_rule: ExitRule | None = None


@dataclass(frozen=True)
class FittedEstimator:
    """An estimator with its fitted scaler and the arrays that its `fit` method returned."""

    estimator: Estimator
    scaler: Scaler
    arrays: Arrays

    @classmethod
    def fit(
        cls,
        estimator: Estimator,
        inputs: ModelInputs,
        y: np.ndarray,
        origins: RowOrigins,
        mask: np.ndarray,
        seed: int,
    ) -> Self:
        """Standardise the features of `inputs` in `mask`, and fit `estimator` on them.

        `y`, `origins` and `seed` are passed to `Estimator.fit`.
        """
        scaler, X = Scaler.fit_transform(inputs, mask, estimator.uses_frame_features)
        return cls(estimator, scaler, estimator.fit(X, y, origins, seed))

    def compute_scores(self, inputs: ModelInputs) -> np.ndarray:
        """Return float64 scores (clips, classes), as log posteriors if `is_probabilistic`."""
        X = self.scaler.transform(inputs)
        scores = self.estimator.compute_scores(self.arrays, X).astype(float)
        if self.estimator.is_probabilistic:
            return scipy.special.log_softmax(scores, axis=-1)
        return scores


@dataclass(frozen=True)
class Model:
    """A fitted classifier, which maps features to calibrated probabilities.

    Attributes:
        labels: The label names, in class index order.
        members: The fitted estimators.
        codebook: The attribute bits, of shape (labels, members), if the members predict attributes.
        uses_soft_decoding: Whether `codebook` is matched to probabilities instead of bits.
        calibration: If None, the scores of the systems are averaged.
        subspaces: The whitened subspaces in which cosine similarities are computed.
        open_set_detector: If None, no clip is detected as out-of-set.
        tuning_summaries: The result of each hyperparameter search.
        early_stages: The cheaper stages of a cascade, in order. The other attributes describe
            its last stage.
        out_of_set_acceptance: The estimated fraction of clips of another label that are not
            rejected, or None if there is no estimate.
    """

    labels: list[str]
    members: list[FittedEstimator]
    codebook: np.ndarray | None = None
    uses_soft_decoding: bool = False
    calibration: Calibration | None = None
    subspaces: list[WhitenedSubspace] = field(default_factory=list)
    open_set_detector: OpenSetDetector | FixedThresholdDetector | None = None
    tuning_summaries: list[dict[str, Any]] = field(default_factory=list)
    early_stages: list[EarlyStage] = field(default_factory=list)
    out_of_set_acceptance: float | None = None

    @property
    def mask(self) -> np.ndarray:
        """The union of the members' feature masks."""
        return np.any([member.scaler.mask for member in self.members], axis=0)

    @property
    def last_stage(self) -> Model:
        """This model without its early stages."""
        return replace(self, early_stages=[])

    def iter_stages(self, inputs: ModelInputs) -> Iterator[tuple[Model, ModelInputs]]:
        """Yield the model of each stage without earlier stages, and the features that it reads."""
        for stage in self.early_stages:
            yield stage.model, inputs.to_cascade_inputs(len(stage.model.mask))
        yield self.last_stage, inputs

    def compute_member_scores(self, inputs: ModelInputs) -> np.ndarray:
        """Return the scores of each member, of shape (clips, members, member classes)."""
        score_blocks = [
            np.stack([member.compute_scores(block) for member in self.members], axis=1)
            for block in map(inputs.select_rows, _iter_row_blocks(inputs))
        ]
        return np.concatenate(score_blocks)

    def compute_cosine_similarities(
        self, inputs: ModelInputs, excluded_labels: np.ndarray | None = None
    ) -> np.ndarray:
        """Average `WhitenedSubspace.compute_cosine_similarities` over the subspaces."""
        similarity_blocks = []
        for rows in _iter_row_blocks(inputs):
            block_labels = None if excluded_labels is None else excluded_labels[rows]
            similarities = [
                subspace.compute_cosine_similarities(inputs.select_rows(rows), block_labels)
                for subspace in self.subspaces
            ]
            similarity_blocks.append(np.mean(similarities, axis=0, dtype=float))
        return np.concatenate(similarity_blocks)

    def compute_uncalibrated_scores(self, member_scores: np.ndarray) -> np.ndarray:
        """Convert `member_scores` to the calibration input, of shape (clips, systems, labels)."""
        if self.codebook is not None:
            attribute_probabilities = compute_attribute_probabilities(member_scores)
            distances = compute_codebook_distances(
                attribute_probabilities, self.codebook, self.uses_soft_decoding
            )
            return -distances[:, None]
        if len(self.members) == 1:
            return member_scores
        min_scores = [
            MIN_FUSION_LOG_PROBABILITY if member.estimator.is_probabilistic else -np.inf
            for member in self.members
        ]
        return np.maximum(member_scores, np.array(min_scores)[:, None])

    def predict(
        self, inputs: ModelInputs, quality_measures: np.ndarray, *, detect_out_of_set: bool = True
    ) -> ModelOutput:
        """Score clips. Cross-validation and `slid predict` both use this method.

        Args:
            inputs: The features of the clips.
            quality_measures: Of shape (clips, measures). They adjust the calibration.
            detect_out_of_set: If false, a model of one stage skips its open-set detector, so that
                every p-value is 1.
        """
        if self.early_stages:
            exit_rules = [stage.exit_rule for stage in self.early_stages]
            return combine_stage_outputs(self.predict_stages(inputs, quality_measures), exit_rules)
        member_scores = self.compute_member_scores(inputs)
        scores = self.compute_uncalibrated_scores(member_scores)
        calibration = self.calibration or Calibration.create_neutral(*scores.shape[1:])
        log_probabilities = calibration.compute_log_probabilities(scores, quality_measures)
        p_values = np.ones(len(inputs))
        if detect_out_of_set and self.open_set_detector:
            similarities = self.compute_cosine_similarities(inputs)
            p_values = self.open_set_detector.compute_in_set_p_values(
                similarities, quality_measures
            )
        attribute_probabilities = None
        if self.codebook is not None:
            attribute_probabilities = compute_attribute_probabilities(member_scores)
        return ModelOutput(log_probabilities, p_values, attribute_probabilities)

    def predict_stages(
        self, inputs: ModelInputs, quality_measures: np.ndarray
    ) -> list[ModelOutput]:
        """Return the output of every stage for all clips, regardless of the exit rules."""
        return [
            stage_model.predict(stage_inputs, quality_measures)
            for stage_model, stage_inputs in self.iter_stages(inputs)
        ]


def find_exit_stages(
    outputs: Sequence[ModelOutput], exit_rules: Sequence[ExitRule | None]
) -> np.ndarray:
    """Return the index of the first stage that each clip leaves.

    Args:
        outputs: The output of every stage for all clips.
        exit_rules: The rule of each stage but the last.
    """
    exit_stages = np.full(len(outputs[-1].in_set_p_values), len(exit_rules))
    for index, exit_rule in reversed(list(enumerate(exit_rules))):
        if exit_rule:
            exit_stages[exit_rule.compute_exit_mask(outputs[index])] = index
    return exit_stages


def combine_stage_outputs(
    outputs: Sequence[ModelOutput], exit_rules: Sequence[ExitRule | None]
) -> ModelOutput:
    """Give each clip the output of its exit stage. `find_exit_stages` describes the arguments."""
    exit_stages = find_exit_stages(outputs, exit_rules)
    clip_indices = np.arange(len(exit_stages))
    log_probabilities = np.array([output.log_probabilities for output in outputs])
    p_values = np.array([output.in_set_p_values for output in outputs])
    return ModelOutput(
        log_probabilities[exit_stages, clip_indices],
        p_values[exit_stages, clip_indices],
        outputs[-1].attribute_probabilities,
        exit_stages,
    )


def _iter_row_blocks(inputs: ModelInputs) -> Iterator[slice]:
    """Yield consecutive ranges of rows, so that scoring takes bounded memory."""
    for start in range(0, len(inputs), MAX_SCORED_BLOCK_ROWS):
        yield slice(start, start + MAX_SCORED_BLOCK_ROWS)


def compute_attribute_probabilities(member_scores: np.ndarray) -> np.ndarray:
    """Return the probability that each attribute is 1, of shape (clips, attributes)."""
    return np.exp(scipy.special.log_softmax(member_scores, axis=-1))[:, :, 1]


def compute_codebook_distances(
    attribute_probabilities: np.ndarray, codebook: np.ndarray, uses_soft_decoding: bool
) -> np.ndarray:
    """Return the distance from each clip to each label's code, of shape (clips, labels).

    Args:
        attribute_probabilities: Of shape (clips, attributes).
        codebook: The attribute bits, of shape (labels, attributes).
        uses_soft_decoding: If true, use the squared Euclidean distance of the probabilities.
            Otherwise use the Hamming distance of the thresholded bits, and the former breaks ties.
    """

    def compute_squared_distances(vectors: np.ndarray) -> np.ndarray:
        squared_norms = (vectors**2).sum(axis=1, keepdims=True)
        return squared_norms - 2 * vectors @ codebook.T + codebook.sum(axis=1)

    soft_distances = compute_squared_distances(attribute_probabilities)
    if uses_soft_decoding:
        return soft_distances
    hamming_distances = compute_squared_distances((attribute_probabilities >= 0.5).astype(float))
    return hamming_distances + soft_distances / (codebook.shape[1] + 1)
