"""Windowing and memory use of the speech stream that diarization reads."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slidcli.audio.front_end import FrontEnd
from slidcli.audio.vad import detector
from slidcli.audio.vad.streaming import SpeechStream, _iter_overlapping_windows
from tests.helpers import read_resampled_demo_clip
from tests.inference.support import SAMPLE_RATE

WINDOW_FRAMES = 16
HOP_FRAMES = 8
BATCH_SIZES = st.lists(st.integers(0, 40), min_size=1, max_size=6)
BLOCK_COUNT = 120
BLOCK_SECONDS = 10


def split_into_windows(frames, batch_sizes):
    batches = np.split(frames, np.cumsum(batch_sizes)[:-1])
    return list(_iter_overlapping_windows(batches, WINDOW_FRAMES, HOP_FRAMES))


@given(BATCH_SIZES)
def test_windows_are_contiguous_slices_for_any_batching(batch_sizes):
    frames = np.arange(sum(batch_sizes))
    for start_index, window in split_into_windows(frames, batch_sizes):
        assert window.tolist() == frames[start_index : start_index + WINDOW_FRAMES].tolist()


@given(BATCH_SIZES)
def test_windows_omit_at_most_two_frames(batch_sizes):
    frames = np.arange(sum(batch_sizes))
    windows = split_into_windows(frames, batch_sizes)
    covered_frames = {frame for _, window in windows for frame in window}
    assert len(covered_frames) >= len(frames) - 2


@pytest.fixture(scope="module")
def stream_statistics():
    """Measurements from streaming 20 minutes of speech, with a stub in place of the VAD."""
    block = np.resize(read_resampled_demo_clip(), BLOCK_SECONDS * SAMPLE_RATE).astype(float)
    blocks = ((block, SAMPLE_RATE) for _ in range(BLOCK_COUNT))
    stream = SpeechStream(FrontEnd(), window_seconds=3, hop_seconds=30)
    progress_seconds = []
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(
            detector, "compute_speech_mask", lambda samples, **_: np.ones(len(samples), bool)
        )
        tracemalloc.start()
        try:
            window_count = sum(1 for _ in stream.iter_windows(blocks, progress_seconds.append))
            _, peak_bytes = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    return SimpleNamespace(
        window_count=window_count,
        progress_seconds=progress_seconds,
        peak_bytes=peak_bytes,
        recording_bytes=BLOCK_COUNT * block.nbytes,
    )


def test_stream_processes_entire_recording(stream_statistics):
    assert stream_statistics.window_count > 30
    assert stream_statistics.progress_seconds[-1] == BLOCK_COUNT * BLOCK_SECONDS


def test_stream_does_not_buffer_entire_recording(stream_statistics):
    assert stream_statistics.peak_bytes < stream_statistics.recording_bytes / 3
