"""Separation of speech from music and silence by the VAD and by the front end."""

import numpy as np
import pytest

from slidcli.audio.front_end import FrontEnd
from slidcli.audio.vad import detector
from tests.helpers import synthesise_melody
from tests.inference.support import BACKGROUND_NOISE, SAMPLE_RATE, SHORT_FRENCH_SPEECH

NON_SPEECH_PREFIXES = {
    "music": synthesise_melody(5),
    "long_loud_music": 30 * synthesise_melody(40),
    "background_noise": BACKGROUND_NOISE,
    "silence": 0 * BACKGROUND_NOISE,
}


@pytest.mark.network
@pytest.mark.parametrize("segment_seconds", [None, 5], ids=["unsegmented", "segmented"])
@pytest.mark.parametrize("prefix_name", NON_SPEECH_PREFIXES)
def test_front_end_retains_only_speech(prefix_name, segment_seconds):
    samples = np.concatenate([NON_SPEECH_PREFIXES[prefix_name], SHORT_FRENCH_SPEECH]).astype(float)
    front_end = FrontEnd(speech_only=True, segment_seconds=segment_seconds)
    segments = list(front_end.segment_audio([(samples, SAMPLE_RATE)]))
    retained_sample_count = sum(len(segment.samples) for segment in segments)
    assert retained_sample_count == pytest.approx(len(SHORT_FRENCH_SPEECH), abs=24_000)
    assert not any(segment.get_non_speech_reason(SAMPLE_RATE) for segment in segments)


@pytest.mark.network
def test_speech_is_detected_after_louder_music():
    samples = np.append(30 * synthesise_melody(5), SHORT_FRENCH_SPEECH[:48_000])
    [(start_index, end_index)] = detector.find_speech_spans(samples, SAMPLE_RATE)
    assert start_index > 4 * SAMPLE_RATE
    assert end_index - start_index > 40_000


@pytest.mark.parametrize(
    ("verification_probability", "expected_spans"),
    [(0.99, [(0, 48_000)]), (0.5, [])],
    ids=["verified", "unverified"],
)
def test_stationary_signal_requires_verification_at_reduced_speed(
    monkeypatch, verification_probability, expected_spans
):
    samples = np.tile(synthesise_melody(1)[:400], 120)
    probability_by_speed = {1: 0.99, 0.87: verification_probability}
    monkeypatch.setattr(
        detector,
        "_compute_speech_probability",
        lambda _, speed: np.full(len(samples), probability_by_speed[speed]),
    )
    assert detector.find_speech_spans(samples, SAMPLE_RATE) == expected_spans


def test_clean_speech_bypasses_vad_model(monkeypatch):
    monkeypatch.setattr(detector, "_run_vad_on_window", None)
    spans = detector.find_speech_spans(SHORT_FRENCH_SPEECH, SAMPLE_RATE)
    assert spans == [(0, len(SHORT_FRENCH_SPEECH))]
