"""Segmentation of a recording by speech activity, and into a fixed duration."""

from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from slidcli.audio.front_end import FrontEnd, Segment
from tests.helpers import read_demo_clip

SAMPLE_RATE = 8000


class SegmentedRecording(NamedTuple):
    samples: np.ndarray
    is_speech: np.ndarray
    segments: list[Segment]
    coverage_counts: np.ndarray  # the number of segments that contain each sample


def get_sample_slice(segment):
    return slice(round(segment.start * SAMPLE_RATE), round(segment.end * SAMPLE_RATE))


def segment_by_duration(samples, duration_seconds):
    front_end = FrontEnd(sample_rate=SAMPLE_RATE, duration_seconds=duration_seconds)
    return list(front_end.segment_audio([(samples, SAMPLE_RATE)]))


@pytest.fixture(scope="module")
def speech_regions():
    return [
        np.concatenate([read_demo_clip(index + offset) for offset in range(3)])
        for index in range(0, 48, 3)
    ]


@pytest.fixture(scope="module", params=[1, 0.02], ids=["unit_gain", "low_gain"])
def recording(request, speech_regions):
    """Speech that alternates with 4 s of silence, and spans several segmentation batches."""
    padding = (0, 4 * SAMPLE_RATE)
    samples = np.concatenate([np.pad(region, padding) for region in speech_regions])
    is_speech = np.concatenate(
        [np.pad(np.ones(len(region), bool), padding) for region in speech_regions]
    )
    noise = 0.003 * np.random.default_rng(0).standard_normal(len(samples))
    samples = request.param * (samples + noise)
    blocks = [(block, SAMPLE_RATE) for block in np.array_split(samples, 7)]
    segments = list(FrontEnd(sample_rate=SAMPLE_RATE, segment_seconds=4).segment_audio(blocks))
    coverage_counts = np.zeros(len(samples), int)
    for segment in segments:
        coverage_counts[get_sample_slice(segment)] += 1
    return SegmentedRecording(samples, is_speech, segments, coverage_counts)


def test_segment_samples_match_timestamps(recording):
    for segment in recording.segments:
        assert_array_equal(segment.samples, recording.samples[get_sample_slice(segment)])


def test_segment_duration_is_bounded(recording):
    assert max(segment.end - segment.start for segment in recording.segments) < 6.5


def test_segments_do_not_overlap(recording):
    assert recording.coverage_counts.max() == 1


def test_segments_cover_speech(recording):
    assert recording.coverage_counts[recording.is_speech].mean() > 0.9


def test_segments_exclude_silence(recording):
    assert recording.coverage_counts[~recording.is_speech].mean() < 0.15


def test_fixed_duration_segments_have_exact_length():
    segments = segment_by_duration(np.pad(read_demo_clip(), SAMPLE_RATE), 0.5)
    assert {len(segment.samples) for segment in segments} == {4000}


def test_fixed_duration_segments_skip_leading_silence():
    segments = segment_by_duration(np.pad(read_demo_clip(), SAMPLE_RATE), 0.5)
    assert segments[0].start > 0.9


def test_clip_shorter_than_duration_yields_no_segments():
    assert segment_by_duration(read_demo_clip(), 30) == []
