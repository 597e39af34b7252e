"""Selective prediction metrics, under the rejection rules of `slid predict`."""

from typing import NamedTuple

import numpy as np

from slidcli.scoring.detection import compute_confidence_error


class SelectivePredictions(NamedTuple):
    """The outcome of a classifier with a reject option.

    Attributes:
        is_correct: Whether the top label of each clip is correct.
        is_accepted: Whether each clip passes the rejection rules.
        confidences: The probability of each clip's top label, or 0 if the clip was not scored.
    """

    is_correct: np.ndarray
    is_accepted: np.ndarray
    confidences: np.ndarray

    @property
    def calibration_error(self) -> float:
        """The expected calibration error on all clips, including rejected clips."""
        return compute_confidence_error(self.is_correct, self.confidences)

    @property
    def accuracy(self) -> float:
        """The accuracy on all clips, including rejected clips."""
        return float(self.is_correct.mean())

    @property
    def coverage(self) -> float:
        """The fraction of clips that are accepted."""
        return float(self.is_accepted.mean())

    @property
    def selective_accuracy(self) -> float | None:
        """The accuracy on accepted clips, or None if every clip is rejected."""
        return float(self.is_correct[self.is_accepted].mean()) if self.is_accepted.any() else None


def compute_risk_coverage_curve(
    predictions: SelectivePredictions,
    in_set_p_values: np.ndarray,
    is_eligible: np.ndarray,
    rejection_thresholds: np.ndarray,
) -> list[SelectivePredictions]:
    """Return the selective predictions at each of `rejection_thresholds`.

    Args:
        predictions: The predictions at any threshold.
        in_set_p_values: The open-set detector's p-value of each clip.
        is_eligible: Whether each clip passes the rejection rules other than open-set detection.
        rejection_thresholds: Values of `--decline`. A clip with a lower p-value is rejected.
    """
    return [
        predictions._replace(is_accepted=is_eligible & (in_set_p_values >= threshold))
        for threshold in rejection_thresholds
    ]
