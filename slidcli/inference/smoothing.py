"""Viterbi smoothing of a recording's window scores into label and out-of-set states."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

OUT_OF_SET_STATE = -1  # every other state is a label index

# This floor prevents a single window from excluding a label.
MIN_LOG_PROBABILITY = -8.0
SWITCH_PENALTY_NATS = 1.5
# The penalty for each distinct label in a path is this value times log(window count).
LABEL_PENALTY_NATS = 1.2
# A window's out-of-set log odds are clipped to this range and then multiplied by the weight.
_MIN_OUT_OF_SET_LOG_ODDS = -3
_MAX_OUT_OF_SET_LOG_ODDS = 2
_OUT_OF_SET_WEIGHT = 2


class ScoredWindow(NamedTuple):
    """The scores of one window of speech.

    Attributes:
        start: The start position: in speech frames for diarization, otherwise in seconds.
        end: The end position, in the same unit.
        probabilities: The probability of each label, with shape (labels,).
        in_set_p_value: The window is out-of-set if this is below the rejection rate.
    """

    start: float
    end: float
    probabilities: np.ndarray
    in_set_p_value: float


class EmissionScores(NamedTuple):
    """The inputs to Viterbi decoding, in nats.

    Attributes:
        label_log_probabilities: An array of shape (windows, labels).
        out_of_set_log_odds: The log odds of out-of-set against in-set, with shape (windows,).
    """

    label_log_probabilities: np.ndarray
    out_of_set_log_odds: np.ndarray

    @classmethod
    def from_windows(cls, windows: Sequence[ScoredWindow], rejection_rate: float) -> Self:
        """Compute the scores of `windows`. A p-value equal to `rejection_rate` has log odds 0."""
        probabilities = np.array([window.probabilities for window in windows], float)
        p_values = np.array([window.in_set_p_value for window in windows])
        odds = rejection_rate / (p_values + 1e-9)
        log_odds = np.clip(np.log(odds + 1e-9), _MIN_OUT_OF_SET_LOG_ODDS, _MAX_OUT_OF_SET_LOG_ODDS)
        return cls(np.log(probabilities + 1e-300), _OUT_OF_SET_WEIGHT * log_odds)

    def decode_state_path(self, weights: np.ndarray) -> np.ndarray:
        """Return each window's label index or `OUT_OF_SET_STATE`, given a weight for each window.

        Out-of-set detection is a separate Viterbi pass. As an additional label in a single pass,
        the out-of-set state would absorb short turns.
        """
        log_odds = weights * self.out_of_set_log_odds
        detection_scores = np.column_stack([np.zeros(len(log_odds)), log_odds])
        is_out_of_set = find_smoothed_path(detection_scores) == 1
        label_scores = np.maximum(self.label_log_probabilities, MIN_LOG_PROBABILITY)
        in_set_weights = weights * ~is_out_of_set
        label_indices = find_smoothed_path(label_scores * in_set_weights[:, None])
        return np.where(is_out_of_set, OUT_OF_SET_STATE, label_indices)

    def compute_log_odds(self, state: int, alternative_state: int) -> np.ndarray:
        """Return the log odds of `state` against `alternative_state` for each window."""
        if state == OUT_OF_SET_STATE:
            return self.out_of_set_log_odds
        if alternative_state == OUT_OF_SET_STATE:
            return -self.out_of_set_log_odds
        log_probabilities = self.label_log_probabilities
        return log_probabilities[:, state] - log_probabilities[:, alternative_state]


def find_smoothed_path(emission_scores: np.ndarray) -> np.ndarray:
    """Return the Viterbi path through `emission_scores`, which has shape (windows, states).

    States are pruned, least frequent first, if they add less than the label penalty to the score.
    """
    path, path_score = _run_viterbi(emission_scores)
    active_states, window_counts = np.unique(path, return_counts=True)
    for state in active_states[np.argsort(window_counts, kind="stable")][:-1]:
        remaining_states = active_states[active_states != state]
        pruned_path, pruned_score = _run_viterbi(emission_scores[:, remaining_states])
        if path_score - pruned_score < LABEL_PENALTY_NATS * np.log(len(emission_scores)):
            active_states = remaining_states
            path = remaining_states[pruned_path]
            path_score = pruned_score
    return path


def _run_viterbi(emission_scores: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the highest-scoring state path and its score.

    All transitions between different states have the same penalty, so each step is linear in the
    number of states. The implementation in librosa is quadratic.
    """
    path_scores = np.zeros(emission_scores.shape[1])
    is_self_transition = np.empty(emission_scores.shape, bool)
    best_previous_states = np.empty(len(emission_scores), int)
    for index, window_scores in enumerate(emission_scores):
        best_previous_states[index] = path_scores.argmax()
        switch_score = path_scores[best_previous_states[index]] - SWITCH_PENALTY_NATS
        is_self_transition[index] = path_scores >= switch_score
        path_scores = np.maximum(path_scores, switch_score) + window_scores
    path = np.full(len(emission_scores), path_scores.argmax())
    for index in range(len(path) - 1, 0, -1):
        state = path[index]
        path[index - 1] = state if is_self_transition[index, state] else best_previous_states[index]
    return path, float(path_scores.max())
