"""Calibration of every stage of a model, and selection of its exit rules, on held-out scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from slidcli.crossval.exit_selection import CascadePlan, HeldOutTrials, select_exit_rules
from slidcli.extraction.dataset import Dataset
from slidcli.models.calibration import Calibration
from slidcli.models.model import EarlyStage, Model, ModelOutput
from slidcli.models.open_set import OpenSetDetector

MIN_CALIBRATION_CLIPS = 10


class CalibrationScores(NamedTuple):
    """A model's scores on clips of unseen speakers and on their augmentations.

    Attributes:
        uncalibrated_scores: The last stage's scores, of shape (samples, systems, labels).
        early_stage_scores: Those of the early stages, of shape (samples, early stages, labels).
        cosine_similarities: For open-set detection, of shape (samples, stages, labels).
        out_of_set_similarities: The same as if the model lacked each sample's true label. They are
            NaN if that cannot be computed.
        quality_measures: The audio quality measures of each sample.
        y: The true label index of each sample.
        is_augmented: Whether each sample is an augmentation instead of an original clip.
    """

    uncalibrated_scores: np.ndarray
    early_stage_scores: np.ndarray
    cosine_similarities: np.ndarray
    out_of_set_similarities: np.ndarray
    quality_measures: np.ndarray
    y: np.ndarray
    is_augmented: np.ndarray


def compute_calibration_scores(
    model: Model, dataset: Dataset, row_indices: np.ndarray
) -> CalibrationScores:
    """Score `row_indices` and their augmentations with every stage of `model`.

    The augmentations show how audio quality shifts the scores. They never count towards a metric.
    """
    samples = dataset.get_training_samples(row_indices)
    y = dataset.y[samples.parent_indices]
    stages = list(model.iter_stages(samples.inputs))
    *early_scores, last_scores = (
        stage.compute_uncalibrated_scores(stage.compute_member_scores(inputs))
        for stage, inputs in stages
    )
    similarities = [stage.compute_cosine_similarities(inputs) for stage, inputs in stages]
    out_of_set_similarities = [
        stage.compute_cosine_similarities(inputs, excluded_labels=y) for stage, inputs in stages
    ]
    return CalibrationScores(
        uncalibrated_scores=last_scores,
        early_stage_scores=np.hstack([last_scores[:, :0], *early_scores]),
        cosine_similarities=np.stack(similarities, axis=1),
        out_of_set_similarities=np.stack(out_of_set_similarities, axis=1),
        quality_measures=samples.quality["flaws"],
        y=y,
        is_augmented=samples.is_augmented,
    )


def calibrate_model(
    model: Model, fold_scores: Sequence[CalibrationScores], cascade_plan: CascadePlan | None
) -> Model:
    """Return `model` with calibrations, open-set detectors and exit rules fitted on `fold_scores`.

    `fold_scores` come from models with the same configuration as `model`. With fewer than
    `MIN_CALIBRATION_CLIPS` samples in total, `model` is returned unchanged.
    """
    if sum(len(scores.y) for scores in fold_scores) < MIN_CALIBRATION_CLIPS:
        return model
    scores = CalibrationScores(*map(np.concatenate, zip(*fold_scores)))
    stage_models = [*(stage.model for stage in model.early_stages), model]
    calibrated_models, outputs, out_of_set_outputs = zip(
        *(_calibrate_stage(stage, scores, index) for index, stage in enumerate(stage_models))
    )
    trials = HeldOutTrials(outputs, out_of_set_outputs, scores.is_augmented)
    exit_rules = select_exit_rules(trials, cascade_plan) if cascade_plan else []
    has_estimate = not np.isnan(scores.out_of_set_similarities).any()
    return replace(
        calibrated_models[-1],
        early_stages=list(map(EarlyStage, calibrated_models, exit_rules)),
        out_of_set_acceptance=trials.estimate_acceptance(exit_rules) if has_estimate else None,
    )


def _calibrate_stage(
    model: Model, scores: CalibrationScores, stage_index: int
) -> tuple[Model, ModelOutput, ModelOutput]:
    """Return the calibrated `model`, and its outputs with and without each sample's true label."""
    y = scores.y
    quality_measures = scores.quality_measures
    uncalibrated_scores = scores.uncalibrated_scores
    if stage_index < scores.early_stage_scores.shape[1]:
        uncalibrated_scores = scores.early_stage_scores[:, [stage_index]]
    calibration = Calibration.fit(uncalibrated_scores, y)
    if quality_measures.any():
        calibration = calibration.fit_quality_slopes(uncalibrated_scores, y, quality_measures)
    similarities = scores.cosine_similarities[:, stage_index]
    detector = OpenSetDetector.fit(similarities, quality_measures, scores.is_augmented)

    log_probabilities = calibration.compute_log_probabilities(uncalibrated_scores, quality_measures)
    p_values = detector.compute_in_set_p_values(similarities, quality_measures)
    is_true_label = np.eye(len(model.labels), dtype=bool)[y]
    out_of_set_output = ModelOutput(
        scipy.special.log_softmax(np.where(is_true_label, -np.inf, log_probabilities), axis=1),
        detector.compute_in_set_p_values(
            scores.out_of_set_similarities[:, stage_index], quality_measures
        ),
    )
    calibrated_model = replace(model, calibration=calibration, open_set_detector=detector)
    return calibrated_model, ModelOutput(log_probabilities, p_values), out_of_set_output
