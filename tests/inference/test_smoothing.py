"""Smoothing of window scores into labelled segments."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slidcli.audio.vad.streaming import SpeechMap
from slidcli.inference.diarization import compute_stretches
from slidcli.inference.smoothing import ScoredWindow

FRAME_SECONDS = 0.02
HOP_FRAMES = 75
WINDOW_FRAMES = 150

WEAK_SWITCH_LOG_ODDS = [6] * 10 + [-3] * 3 + [6] * 10
# Label "a" occupies five sixths of the fifth window, and a third of the sixth.
GRADUAL_SWITCH_LOG_ODDS = [6] * 4 + [4, -2] + [-6] * 4
SUSTAINED_LOW_P_VALUES = [0.5] * 7 + [0.005] * 6 + [0.5] * 7
WINDOW_SCORES = st.lists(st.tuples(st.floats(-20, 20), st.floats(0, 1)), min_size=1, max_size=40)


def compute_segments(log_odds, p_values=None, silence_start_seconds=None, rejection_rate=0.04):
    """Return the smoothed (label, start, end) tuples for 3 s windows with a 1.5 s hop.

    Args:
        log_odds: The log odds of label "a" against "b" for each window.
        p_values: The in-set p-value of each window. The default is 0.5.
        silence_start_seconds: The position of 1 s of silence, if there is any.
        rejection_rate: The p-value threshold for out-of-set speech.
    """
    frame_count = HOP_FRAMES * (len(log_odds) + 1)
    silence_seconds = np.zeros(frame_count)
    if silence_start_seconds:
        silence_seconds[round(silence_start_seconds / FRAME_SECONDS)] = 1.0
    start_times = FRAME_SECONDS * np.arange(frame_count) + silence_seconds.cumsum()
    speech_map = SpeechMap(start_times, silence_seconds, np.zeros(frame_count), FRAME_SECONDS)
    windows = []
    for index, logit in enumerate(log_odds):
        start_frame = HOP_FRAMES * index
        probabilities = 1 / (1 + np.exp([-logit, logit]))
        p_value = p_values[index] if p_values else 0.5
        end_frame = start_frame + WINDOW_FRAMES
        windows.append(ScoredWindow(start_frame, end_frame, probabilities, p_value))
    segments = compute_stretches(windows, speech_map, ["a", "b"], rejection_rate)
    return [(segment.label, segment.start, segment.end) for segment in segments]


def get_labels(segments):
    return [label for label, _, _ in segments]


def test_single_outlier_window_causes_no_switch():
    assert compute_segments([6] * 5 + [-50] + [6] * 5) == [("a", 0, 18)]


def test_weak_scores_do_not_introduce_new_label():
    assert get_labels(compute_segments(WEAK_SWITCH_LOG_ODDS)) == ["a"]


def test_weak_scores_switch_to_label_present_elsewhere():
    assert get_labels(compute_segments(WEAK_SWITCH_LOG_ODDS + [-6] * 5)) == ["a", "b", "a", "b"]


def test_boundary_is_interpolated_from_overlapping_windows():
    _, _, boundary_seconds = compute_segments(GRADUAL_SWITCH_LOG_ODDS)[0]
    assert boundary_seconds == pytest.approx(8.5, abs=0.03)


def test_boundary_is_aligned_to_nearby_silence():
    segments = compute_segments(GRADUAL_SWITCH_LOG_ODDS, silence_start_seconds=8.9)
    assert segments == [("a", 0, 8.9), ("b", 9.9, 17.5)]


def test_single_out_of_set_window_is_ignored():
    p_values = [0.5] * 9 + [0.0] + [0.5] * 10
    assert get_labels(compute_segments([5] * 20, p_values)) == ["a"]


def test_consecutive_out_of_set_windows_form_unlabelled_segment():
    assert get_labels(compute_segments([5] * 20, SUSTAINED_LOW_P_VALUES)) == ["a", None, "a"]


def test_zero_rejection_rate_disables_out_of_set_segments():
    segments = compute_segments([5] * 20, SUSTAINED_LOW_P_VALUES, rejection_rate=0)
    assert get_labels(segments) == ["a"]


def compute_boundaries(window_scores):
    log_odds, p_values = zip(*window_scores)
    return [
        seconds for _, *interval in compute_segments(log_odds, p_values) for seconds in interval
    ]


@given(WINDOW_SCORES)
def test_segment_boundaries_are_monotonic(window_scores):
    boundaries = compute_boundaries(window_scores)
    assert boundaries == sorted(boundaries)


@given(WINDOW_SCORES)
def test_segments_are_within_recording_bounds(window_scores):
    boundaries = compute_boundaries(window_scores)
    assert 0 <= boundaries[0] < boundaries[-1] <= 1.5 * (len(window_scores) + 1)
