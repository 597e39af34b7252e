"""Held-out predictions, and the metrics that are computed from them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from slidcli.scoring import classification_metrics, detection
from slidcli.scoring.intervals import (
    ConfidenceInterval,
    ScoreEstimate,
    compute_accuracy_interval,
    estimate_score,
)
from slidcli.scoring.protocol_title import ProtocolTitle
from slidcli.scoring.records import FoldRecord, SelectionRecord
from slidcli.scoring.selective_prediction import SelectivePredictions
from slidcli.store.keys import SeedName


class StagePredictions(NamedTuple):
    """The exit stage of each held-out clip, and the prediction of every stage.

    Attributes:
        exit_stages: The index of the stage that scored each clip.
        y_pred: The label index from every stage, of shape (clips, stages).
        has_exit_rule: Whether clips could leave at each early stage, of shape (folds, stages - 1).
    """

    exit_stages: np.ndarray
    y_pred: np.ndarray
    has_exit_rule: np.ndarray


@dataclass(frozen=True, kw_only=True)
class Predictions:
    """The held-out predictions of one system under one protocol, pooled over folds.

    Attributes:
        classifier_name: The display name of the classifier.
        selection_method: The feature selection method, or "all".
        selects_features: Whether the system uses feature selection.
        protocol_title: The title of the evaluation protocol.
        training_duration: The duration of the training segments, if durations are configured.
        labels: The label names, in class index order.
        clips: The test clips, with a `fold` column. Audio clips to which the rejection rules were
            applied also have `declined`, the rejection reason.
        y_true: The class index of each clip.
        probabilities: Posterior probabilities, of shape (clips, labels).
        speakers: The speaker of each clip, or its recording if speakers are unknown or are the
            labels.
        masks: Feature masks, of shape (folds, sub-estimators, features).
        fold_records: The search results and timings of each fold.
        attribute_predictions: The true bits and predicted probabilities of each attribute, for an
            `attributes` classifier.
        out_of_set_clips: The test clips whose labels are absent from the training set, with a
            `predicted` column.
        in_set_p_values: The p-value of each clip. Empty if the rejection rules were not applied.
        predictions_by_condition: The predictions under each degraded audio condition.
        stage_predictions: None unless the system is a cascade.
    """

    classifier_name: str = ""
    selection_method: str = ""
    selects_features: bool = False
    protocol_title: ProtocolTitle = field(default=ProtocolTitle(""))
    training_duration: str = ""
    labels: list[str]
    clips: pd.DataFrame
    y_true: np.ndarray
    probabilities: np.ndarray
    speakers: np.ndarray
    masks: np.ndarray = field(default_factory=lambda: np.empty(0))
    fold_records: list[FoldRecord] = field(default_factory=list)
    attribute_predictions: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    out_of_set_clips: pd.DataFrame = field(default_factory=pd.DataFrame)
    in_set_p_values: np.ndarray = field(default_factory=lambda: np.empty(0))
    predictions_by_condition: dict[str, SelectivePredictions] = field(default_factory=dict)
    stage_predictions: StagePredictions | None = None

    @property
    def system_name(self) -> str:
        suffix = f", trained on {self.training_duration}" if self.training_duration else ""
        return f"{self.classifier_name}, {self.selection_method}{suffix}"

    @cached_property
    def y_pred(self) -> np.ndarray:
        return self.probabilities.argmax(axis=1)

    @property
    def is_correct(self) -> np.ndarray:
        return self.y_pred == self.y_true

    @property
    def selective_predictions(self) -> SelectivePredictions | None:
        """The correctness and acceptance of each clip, or None if rejection was not applied."""
        if not len(self.in_set_p_values):
            return None
        is_accepted = (self.clips["declined"] == "").to_numpy()
        return SelectivePredictions(self.is_correct, is_accepted, self.probabilities.max(axis=1))

    def compute_confusion_matrix(self, row_mask: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the confusion matrix of the clips that `row_mask` selects (default: all)."""
        return classification_metrics.compute_confusion_matrix(
            self.y_true[row_mask], self.y_pred[row_mask], len(self.labels)
        )

    @property
    def accuracy(self) -> float:
        return classification_metrics.compute_accuracy(self.compute_confusion_matrix())

    @property
    def balanced_accuracy(self) -> float:
        return classification_metrics.compute_balanced_accuracy(self.compute_confusion_matrix())

    @property
    def balanced_accuracy_by_fold(self) -> np.ndarray:
        fold_indices = self.clips["fold"].to_numpy()
        fold_scores = []
        for fold_index in range(len(self.fold_records)):
            confusion_matrix = self.compute_confusion_matrix(fold_indices == fold_index)
            fold_scores.append(classification_metrics.compute_balanced_accuracy(confusion_matrix))
        return np.array(fold_scores)

    @property
    def mean_selected_feature_count(self) -> float:
        return float(self.masks.sum(axis=2).mean())

    @property
    def is_calibrated(self) -> bool:
        return all(fold.is_calibrated for fold in self.fold_records)

    @cached_property
    def accuracy_interval(self) -> ConfidenceInterval | None:
        """The 95% confidence interval of `accuracy`, or None if there are too few speakers."""
        clip_weights = np.ones(len(self.y_true))
        fold_indices = self.clips["fold"].to_numpy()
        estimate = estimate_score(self.is_correct[None], clip_weights, self.speakers, fold_indices)
        return compute_accuracy_interval(estimate)

    def estimate_balanced_score(self, is_correct: np.ndarray) -> ScoreEstimate:
        """Estimate the balanced accuracy of `is_correct`, of shape (repeats, these clips)."""
        clip_weights = 1 / np.bincount(self.y_true)[self.y_true]
        fold_indices = self.clips["fold"].to_numpy()
        return estimate_score(is_correct, clip_weights, self.speakers, fold_indices)

    @property
    def selections(self) -> list[SelectionRecord]:
        return [selection for fold in self.fold_records for selection in fold.selections]

    @cached_property
    def detection_metrics(self) -> dict[str, float]:
        """The detection and calibration metrics, under the keys cavg, eer, cllr and ece."""
        trial_scores = detection.compute_trial_scores(self.y_true, self.probabilities)
        return {
            "cavg": detection.compute_cavg(self.y_true, self.probabilities),
            "eer": detection.compute_equal_error_rate(*trial_scores),
            "cllr": detection.compute_cllr(*trial_scores),
            "ece": detection.compute_calibration_error(self.y_true, self.probabilities),
        }

    def to_dataframe(self) -> pd.DataFrame:
        """Return `clips` with a `predicted` column and a `p:<label>` column for each label."""
        column_names = [f"p:{label}" for label in self.labels]
        probability_table = pd.DataFrame(self.probabilities, columns=column_names)
        predicted_labels = np.array(self.labels, object)[self.y_pred]
        return pd.concat([self.clips.assign(predicted=predicted_labels), probability_table], axis=1)


class PredictionsByProtocol(dict[str, list[Predictions]]):
    """The predictions of each system by protocol name. Every list has the same system order."""

    @property
    def main(self) -> list[Predictions]:
        """The predictions under the main protocol, from which the primary scores are computed."""
        return self[SeedName.MAIN_PROTOCOL]

    @property
    def additional(self) -> dict[str, list[Predictions]]:
        """The predictions under every other protocol."""
        return {name: systems for name, systems in self.items() if name != SeedName.MAIN_PROTOCOL}

    def get_first_accuracy(self, protocol_name: str) -> float | None:
        """Return the accuracy of the first system, or None if the protocol was not run."""
        return self[protocol_name][0].accuracy if protocol_name in self else None
