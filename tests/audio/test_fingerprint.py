"""Near-duplicate detection on distinct clips that share noise, a spectrum or a segment."""

import numpy as np
import pytest

from slidcli.audio.fingerprint import compute_fingerprint, find_near_duplicates
from tests.helpers import read_demo_clip

SAMPLE_RATE = 8000


def find_duplicate_indices(clips, file_ids=None):
    """Return the indices of the clips that match an earlier clip. By default, each is one file."""
    fingerprints = np.array([compute_fingerprint(samples, SAMPLE_RATE) for samples in clips])
    clip_indices = np.arange(len(clips))
    if file_ids is None:
        file_ids = clip_indices
    return np.flatnonzero(find_near_duplicates(fingerprints, file_ids) != clip_indices).tolist()


def concatenate_demo_clips(start_index):
    return np.concatenate([read_demo_clip(start_index + offset) for offset in range(8)])


@pytest.fixture(scope="module")
def distinct_clips():
    return [read_demo_clip(index)[: 2 * SAMPLE_RATE] for index in range(0, 288, 3)]


@pytest.fixture(scope="module")
def segments_with_repeat():
    """Ten segments, of which only those at indices 0 and 5 are equal."""
    return [read_demo_clip(index) for index in (0, 1, 2, 3, 4, 0, 5, 6, 7, 8)]


def test_distinct_clips_do_not_match(distinct_clips):
    assert find_duplicate_indices(distinct_clips) == []


def test_distinct_clips_with_identical_noise_do_not_match(distinct_clips):
    noise = np.random.default_rng(0).standard_normal(2 * SAMPLE_RATE)
    assert find_duplicate_indices([clip + clip.std() * noise for clip in distinct_clips]) == []


def test_pure_tones_do_not_match():
    times = np.arange(SAMPLE_RATE) / SAMPLE_RATE
    tones = [np.sin(2 * np.pi * frequency * times) for frequency in np.linspace(100.3, 3000.7, 60)]
    assert find_duplicate_indices(tones) == []


def test_files_that_share_one_of_five_segments_do_not_match(segments_with_repeat):
    assert find_duplicate_indices(segments_with_repeat, file_ids=np.arange(10) // 5) == []


def test_file_that_consists_of_a_shared_segment_matches(segments_with_repeat):
    assert find_duplicate_indices(segments_with_repeat[:6], file_ids=np.arange(6) // 5) == [5]


def test_clips_with_common_prefix_do_not_match():
    prefix = concatenate_demo_clips(0)[: 10 * SAMPLE_RATE]
    clips = [np.concatenate([prefix, concatenate_demo_clips(index)]) for index in (50, 100)]
    assert find_duplicate_indices(clips) == []
