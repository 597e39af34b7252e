"""Trimming of leading and trailing silence."""

import librosa
import numpy as np
import pytest

from slidcli.audio.preprocessing import compute_frame_sizes, find_trim_bounds, resample_audio
from tests.helpers import read_demo_clip

pytestmark = pytest.mark.slow  # librosa compiles functions on import


@pytest.mark.parametrize("sample_rate", [8000, 16_000, 22_050])
def test_trim_bounds_match_librosa(sample_rate):
    samples = np.pad(resample_audio(read_demo_clip(3), 8000, sample_rate), (3000, 5000))
    frame_size, hop_size = compute_frame_sizes(sample_rate)
    _, expected = librosa.effects.trim(
        samples, top_db=40, frame_length=frame_size, hop_length=hop_size
    )
    bounds = find_trim_bounds(samples, sample_rate)
    assert [bounds.start, bounds.stop] == expected.tolist()
