"""Scoring of held-out clips, with the same rejection rules as `slid predict`."""

from dataclasses import dataclass, replace

import numpy as np

from slidcli.crossval.model_calibration import CalibrationScores
from slidcli.extraction.dataset import AugmentedSamples, Dataset
from slidcli.inference.rejection import AudioLimits
from slidcli.models.model import Model, ModelOutput
from slidcli.store.stored_names import StoredRecord


@dataclass(frozen=True)
class HeldOutScores(StoredRecord):
    """A model's outputs on the held-out clips of one fold.

    The fields from `in_set_p_values` to `condition_confidences` are set only for audio. Those from
    `uncalibrated_scores` on are the fields of `CalibrationScores`, for calibrating the final model;
    they have a row for each calibration clip and each of its augmentations.

    Attributes:
        probabilities: The label probabilities, of shape (clips, labels).
        is_calibrated: Whether `probabilities` are calibrated.
        fit_seconds: The CPU time to fit the model.
        predict_seconds: The CPU time to score the clips.
        attribute_probabilities: For an attribute model, an array of shape (clips, attributes).
        in_set_p_values: The open-set detector's p-value for each clip.
        rejection_codes: The `reason_code` of each clip, or "" if the clip is accepted.
        condition_predictions: The predicted label indices, of shape (clips, conditions); -1 where
            feature extraction failed.
        condition_rejections: Whether each clip is rejected, of shape (clips, conditions).
        condition_confidences: The probability of each of `condition_predictions`, or 0.
        exit_stages: For a cascade, the index of the stage that scored each clip.
        stage_predictions: The label index from every stage, of shape (clips, stages).
        has_exit_rule: Whether clips can leave at each early stage.
    """

    probabilities: np.ndarray
    is_calibrated: bool
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    attribute_probabilities: np.ndarray | None = None
    in_set_p_values: np.ndarray | None = None
    rejection_codes: np.ndarray | None = None
    condition_predictions: np.ndarray | None = None
    condition_rejections: np.ndarray | None = None
    condition_confidences: np.ndarray | None = None
    exit_stages: np.ndarray | None = None
    stage_predictions: np.ndarray | None = None
    has_exit_rule: np.ndarray | None = None
    uncalibrated_scores: np.ndarray | None = None
    early_stage_scores: np.ndarray | None = None
    cosine_similarities: np.ndarray | None = None
    out_of_set_similarities: np.ndarray | None = None
    quality_measures: np.ndarray | None = None
    y: np.ndarray | None = None
    is_augmented: np.ndarray | None = None

    STORED_NAMES = {
        "probabilities": "probabilities",
        "is_calibrated": "calibrated",
        "fit_seconds": "fit_seconds",
        "predict_seconds": "predict_seconds",
        "attribute_probabilities": "attributes",
        "in_set_p_values": "familiarity",
        "rejection_codes": "declined",
        "condition_predictions": "predicted_under",
        "condition_rejections": "declined_under",
        "condition_confidences": "condition_confidences",
        "exit_stages": "exit_stages",
        "stage_predictions": "stage_predictions",
        "has_exit_rule": "has_exit_rule",
        "uncalibrated_scores": "evidence",
        "early_stage_scores": "early_stage_scores",
        "out_of_set_similarities": "out_of_set_similarities",
        "is_augmented": "is_augmented",
        "cosine_similarities": "likeness",
        "quality_measures": "flaws",
        "y": "y",
    }

    @property
    def calibration_scores(self) -> CalibrationScores | None:
        if self.y is None:
            return None
        scores = CalibrationScores(*(getattr(self, name) for name in CalibrationScores._fields))
        if self.is_augmented is not None:
            return scores
        # A stored trial of a feature table can lack the stage axis and the fields added with it.
        similarities = scores.cosine_similarities[:, None]
        return scores._replace(
            early_stage_scores=similarities[:, :0],
            cosine_similarities=similarities,
            out_of_set_similarities=np.full_like(similarities, np.nan),
            is_augmented=np.zeros(len(self.y), bool),
        )


def score_held_out_rows(
    model: Model, audio_limits: AudioLimits | None, dataset: Dataset, row_indices: np.ndarray
) -> HeldOutScores:
    """Score the clips of `dataset` at `row_indices`, unmodified and under each test condition.

    If `audio_limits` is None, no clip is rejected and no test condition is scored.
    """
    clip_samples = dataset.get_training_samples(row_indices, include_augmentations=False)
    output = model.predict(
        clip_samples.inputs,
        clip_samples.quality["flaws"],
        detect_out_of_set=audio_limits is not None,
    )
    scores = HeldOutScores(
        np.exp(output.log_probabilities),
        is_calibrated=model.calibration is not None,
        attribute_probabilities=output.attribute_probabilities,
    )
    if model.early_stages:
        stage_outputs = model.predict_stages(clip_samples.inputs, clip_samples.quality["flaws"])
        scores = replace(
            scores,
            exit_stages=output.exit_stages,
            stage_predictions=np.column_stack([stage.y_pred for stage in stage_outputs]),
            has_exit_rule=np.array([bool(stage.exit_rule) for stage in model.early_stages]),
        )
    if audio_limits is None:
        return scores

    condition_samples = dataset.get_condition_samples(row_indices)
    # The initial values remain where feature extraction failed under a condition.
    predictions = np.full((len(dataset), len(condition_samples)), -1)
    is_rejected = np.ones(predictions.shape, bool)
    confidences = np.zeros(predictions.shape)
    for condition_index, samples in enumerate(condition_samples):
        if len(samples.parent_indices):
            condition_output = model.predict(samples.inputs, samples.quality["flaws"])
            rejection_codes = _get_rejection_codes(audio_limits, samples, condition_output)
            predictions[samples.parent_indices, condition_index] = condition_output.y_pred
            confidences[samples.parent_indices, condition_index] = condition_output.confidences
            is_rejected[samples.parent_indices, condition_index] = rejection_codes != ""
    return replace(
        scores,
        in_set_p_values=output.in_set_p_values,
        rejection_codes=_get_rejection_codes(audio_limits, clip_samples, output),
        condition_predictions=predictions[row_indices],
        condition_rejections=is_rejected[row_indices],
        condition_confidences=confidences[row_indices],
    )


def _get_rejection_codes(
    audio_limits: AudioLimits, samples: AugmentedSamples, output: ModelOutput
) -> np.ndarray:
    """Return the rejection code of each sample, or an empty string if it is accepted."""
    codes = map(audio_limits.get_rejection_code, samples.quality, output.in_set_p_values.tolist())
    return np.array([code or "" for code in codes], str)
