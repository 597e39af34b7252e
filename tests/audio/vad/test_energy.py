"""Rejection of tones and stationary noise, and silence removal."""

import numpy as np
import pytest

from slidcli.audio.vad.energy import find_non_speech_reason, remove_silence
from tests.helpers import read_demo_clip, read_resampled_demo_clip

TIMES = np.arange(16_000) / 8000
WHITE_NOISE = np.random.default_rng(0).standard_normal(16_000)


def synthesise_tone(frequency_hz):
    return np.sin(2 * np.pi * frequency_hz * TIMES)


def count_retained_samples(speech_samples, tone_seconds):
    """Remove silence from a loud tone, speech and 2 s of silence; count what follows the tone."""
    tone = np.sin(0.4 * np.arange(tone_seconds * 16_000))
    samples = np.concatenate([tone, speech_samples, np.zeros(32_000)])
    return len(remove_silence(samples, 16_000)) - len(tone)


@pytest.fixture(scope="module")
def quiet_speech():
    return 0.01 * np.concatenate([read_resampled_demo_clip(index) for index in range(100, 103)])


@pytest.mark.parametrize(
    ("samples", "sample_rate"),
    [
        pytest.param(synthesise_tone(425) * (TIMES % 1 < 0.5), 8000, id="busy_signal"),
        pytest.param(synthesise_tone(697) + synthesise_tone(1209), 8000, id="dtmf"),
        pytest.param(np.sin(3000 * TIMES**1.2), 8000, id="chirp"),
        pytest.param(synthesise_tone(3001), 16_000, id="above_telephone_band"),
    ],
)
def test_tone_is_rejected(samples, sample_rate):
    assert "tone" in find_non_speech_reason(samples, sample_rate)


@pytest.mark.parametrize("samples", [WHITE_NOISE, np.cumsum(WHITE_NOISE)], ids=["white", "brown"])
def test_stationary_noise_is_rejected(samples):
    assert "noise" in find_non_speech_reason(samples, 8000)


def test_speech_is_accepted():
    reasons = {find_non_speech_reason(read_demo_clip(index), 8000) for index in range(0, 288, 6)}
    assert reasons == {None}


@pytest.mark.parametrize("tone_seconds", [1, 12])
def test_quiet_speech_after_loud_tone_is_retained(quiet_speech, tone_seconds):
    baseline_count = len(remove_silence(quiet_speech, 16_000))
    assert count_retained_samples(quiet_speech, tone_seconds) > 0.9 * baseline_count


def test_silence_is_removed_despite_short_tone(quiet_speech):
    assert count_retained_samples(quiet_speech, 1) < len(quiet_speech) + 16_000


def test_dominant_tone_disables_silence_removal(quiet_speech):
    assert count_retained_samples(quiet_speech, 12) == len(quiet_speech) + 32_000
