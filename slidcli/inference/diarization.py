"""Language diarization: conversion of scored speech windows to labelled time intervals."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from slidcli.audio.vad.streaming import SpeechMap
from slidcli.corpora import UNKNOWN_LABEL
from slidcli.inference.smoothing import OUT_OF_SET_STATE, EmissionScores, ScoredWindow

WINDOW_SECONDS = 3.0
WINDOW_OVERLAP_FRACTION = 0.5
MAX_SILENCE_SECONDS = 1.5  # a longer silence ends a stretch
MIN_STRETCH_SECONDS = 0.5

# The maximum shift of a change point during refinement, as a fraction of the window length.
_SEARCH_RADIUS_FRACTION = 0.6
# The standard deviation of a window's language fractions when estimated from its scores.
_FRACTION_STANDARD_DEVIATION = 0.3
# The number of windows on each side of a change point that give the reference log odds,
# and the number that are used to locate it.
_REFERENCE_WINDOW_COUNT = 5
_BOUNDARY_WINDOW_COUNT = 2
# Parameters of the bonus for placing a change point in a silence.
_SATURATION_ENERGY_DROP_DB = 40
_ENERGY_SMOOTHING_FRAMES = 7
_SILENCE_SCALE_SECONDS = 0.1


@dataclass(frozen=True)
class Stretch:
    """A time interval of speech in one language.

    Attributes:
        start: The start time in seconds from the beginning of the recording.
        end: The end time in seconds.
        label: The predicted label, or None if the speech is rejected as out-of-set.
        probability: The probability of `label`, averaged over the windows that overlap the
            interval and weighted by their overlap. None if `label` is None.
    """

    start: float
    end: float
    label: str | None
    probability: float | None


@dataclass(frozen=True)
class Diarization(Sequence[Stretch]):
    """The result of `Identifier.diarize`: a sequence of `Stretch` objects in time order.

    Attributes:
        stretches: The same objects as a list.
        seconds: The duration of the recording, including non-speech.
        note: A warning about undecodable audio, differing channels or insufficient bandwidth,
            or None.
    """

    stretches: list[Stretch]
    seconds: float
    note: str | None = None

    def __getitem__(self, index: Any) -> Any:
        return self.stretches[index]

    def __len__(self) -> int:
        return len(self.stretches)

    @property
    def shares(self) -> dict[str, float]:
        """Each label's fraction of the speech duration, in descending order.

        Out-of-set speech has the key "unknown".
        """
        return _compute_label_fractions(
            (stretch.label, stretch.end - stretch.start) for stretch in self.stretches
        )


def compute_stretches(
    windows: Sequence[ScoredWindow], speech_map: SpeechMap, labels: list[str], rejection_rate: float
) -> list[Stretch]:
    """Smooth the scores of `windows` and return the labelled intervals in time order.

    Args:
        windows: Overlapping windows whose `start` and `end` are frame indices of `speech_map`.
        speech_map: The position of each speech frame in the recording.
        labels: The labels, in the order of each window's probabilities.
        rejection_rate: The in-set p-value below which a window is evidence of out-of-set speech.
    """
    if not windows:
        return []
    emissions = EmissionScores.from_windows(windows, rejection_rate)
    state_path = emissions.decode_state_path(np.full(len(windows), 1 - WINDOW_OVERLAP_FRACTION))
    window_bounds = np.array([(window.start, window.end) for window in windows], int)
    window_starts, window_ends = window_bounds.T
    # A run is a maximal sequence of consecutive windows with the same state.
    run_bounds = [0, *(np.flatnonzero(np.diff(state_path)) + 1), len(state_path)]
    change_points = _iter_change_points(
        run_bounds, state_path, emissions, window_bounds, speech_map
    )
    run_frame_ranges = pairwise([0, *change_points, len(speech_map.start_times)])

    stretches = []
    for state, (run_start, run_end) in zip(state_path[run_bounds[:-1]], run_frame_ranges):
        for start_frame, end_frame in _split_at_silences(speech_map, run_start, run_end):
            window_slice = slice(
                bisect_right(window_ends, start_frame), bisect_left(window_starts, end_frame)
            )
            overlap_starts = np.maximum(window_starts[window_slice], start_frame)
            overlap_ends = np.minimum(window_ends[window_slice], end_frame)
            overlap_lengths = overlap_ends - overlap_starts
            start_seconds = speech_map.start_times[start_frame]
            end_seconds = speech_map.start_times[end_frame - 1] + speech_map.frame_seconds
            if end_seconds - start_seconds < MIN_STRETCH_SECONDS or not overlap_lengths.any():
                continue
            label = probability = None
            if state != OUT_OF_SET_STATE:
                label = labels[state]
                probabilities = np.exp(emissions.label_log_probabilities[window_slice, state])
                probability = float(np.average(probabilities, weights=overlap_lengths))
            stretch = Stretch(
                start=round(float(start_seconds), 3),
                end=round(float(end_seconds), 3),
                label=label,
                probability=probability,
            )
            stretches.append(stretch)
    return stretches


def estimate_label_fractions(
    windows: Sequence[ScoredWindow], labels: list[str], rejection_rate: float
) -> dict[str, float]:
    """Estimate each label's fraction of the speech duration, at the resolution of `windows`.

    Args:
        windows: Non-overlapping windows whose `start` and `end` are in seconds.
        labels: The labels, in the order of each window's probabilities.
        rejection_rate: The in-set p-value below which a window is evidence of out-of-set speech.
    """
    if not windows:
        return {}
    durations = np.array([window.end - window.start for window in windows])
    # A longer window already has sharper scores, so its weight is sublinear in its duration.
    weights = np.sqrt(durations / WINDOW_SECONDS)
    state_path = EmissionScores.from_windows(windows, rejection_rate).decode_state_path(weights)
    window_labels = [None if state == OUT_OF_SET_STATE else labels[state] for state in state_path]
    return _compute_label_fractions(zip(window_labels, durations.tolist()))


def format_label_fractions(fractions: dict[str, float]) -> str:
    """Format `fractions` as labels with percentages, such as "fr 65%, it 35%"."""
    return ", ".join(f"{label} {fraction:.0%}" for label, fraction in fractions.items())


def _compute_label_fractions(durations: Iterable[tuple[str | None, float]]) -> dict[str, float]:
    """Sum (label, seconds) pairs by label, and return the fractions in descending order."""
    seconds_by_label: dict[str, float] = defaultdict(float)
    for label, seconds in durations:
        seconds_by_label[UNKNOWN_LABEL if label is None else label] += seconds
    total_seconds = sum(seconds_by_label.values())
    sorted_items = sorted(seconds_by_label.items(), key=lambda item: -item[1])
    return {label: seconds / total_seconds for label, seconds in sorted_items}


def _iter_change_points(
    run_bounds: list[int],
    state_path: np.ndarray,
    emissions: EmissionScores,
    window_bounds: np.ndarray,
    speech_map: SpeechMap,
) -> Iterator[int]:
    """Yield the speech frame index of the boundary between each pair of consecutive runs.

    The log odds of a window that contains a change point interpolate between those of the two
    runs, according to the fraction of the window in each. The change point is the frame that fits
    these fractions with the least squared error, after a bonus for silence.

    Args:
        run_bounds: The index of each run's first window, followed by the number of windows.
        state_path: The decoded state of each window.
        emissions: The scores of each window.
        window_bounds: The start and end frame of each window, with shape (windows, 2).
        speech_map: The energy drop and preceding silence of each speech frame.
    """
    silence_bonus = _compute_silence_bonus(speech_map)
    change_point = 0
    for previous_start, boundary, next_end in zip(run_bounds, run_bounds[1:], run_bounds[2:]):
        log_odds = emissions.compute_log_odds(state_path[boundary - 1], state_path[boundary])
        previous_log_odds = log_odds[previous_start:boundary][-_REFERENCE_WINDOW_COUNT:]
        next_log_odds = log_odds[boundary:next_end][:_REFERENCE_WINDOW_COUNT]
        previous_level = max(np.median(previous_log_odds), 1)
        next_level = min(np.median(next_log_odds), -1)
        window_slice = slice(
            max(previous_start, boundary - _BOUNDARY_WINDOW_COUNT),
            min(next_end, boundary + _BOUNDARY_WINDOW_COUNT),
        )
        observed_fractions = np.clip(
            (log_odds[window_slice] - next_level) / (previous_level - next_level), 0, 1
        )

        window_starts = window_bounds[window_slice, 0]
        window_length = window_bounds[boundary, 1] - window_bounds[boundary, 0]
        centre_frame = int(window_bounds[boundary - 1 : boundary + 1].mean())
        search_radius = int(_SEARCH_RADIUS_FRACTION * window_length)
        candidate_frames = np.arange(
            max(change_point, centre_frame - search_radius),
            min(len(silence_bonus), centre_frame + search_radius + 1),
        )
        expected_fractions = np.clip(
            (candidate_frames[:, None] - window_starts) / window_length, 0, 1
        )
        squared_errors = ((expected_fractions - observed_fractions) ** 2).sum(axis=1)
        penalties = squared_errors / (2 * _FRACTION_STANDARD_DEVIATION**2)
        change_point = int(candidate_frames[np.argmax(silence_bonus[candidate_frames] - penalties)])
        yield change_point


def _compute_silence_bonus(speech_map: SpeechMap) -> np.ndarray:
    """Score each speech frame by its energy drop and the duration of the preceding silence."""
    relative_drops = np.clip(speech_map.energy_drops_db / _SATURATION_ENERGY_DROP_DB, 0, 1)
    kernel = np.ones(_ENERGY_SMOOTHING_FRAMES) / _ENERGY_SMOOTHING_FRAMES
    smoothed_drops = np.convolve(relative_drops, kernel, "same")
    relative_silences = speech_map.preceding_silence_seconds / _SILENCE_SCALE_SECONDS
    return smoothed_drops / 2 + np.log1p(relative_silences)


def _split_at_silences(
    speech_map: SpeechMap, start_frame: int, end_frame: int
) -> Iterator[tuple[int, int]]:
    """Split a half-open frame range at each silence longer than `MAX_SILENCE_SECONDS`."""
    silence_seconds = speech_map.preceding_silence_seconds[start_frame + 1 : end_frame]
    split_frames = start_frame + 1 + np.flatnonzero(silence_seconds > MAX_SILENCE_SECONDS)
    return pairwise([start_frame, *split_frames, end_frame] if start_frame < end_frame else [])
