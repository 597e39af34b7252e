"""Detection of telephone call-progress tones as non-speech."""

import numpy as np
import pytest

from slidcli.audio.effects import apply_telephone_codec
from slidcli.audio.vad import detector
from slidcli.audio.vad.tones import compute_tone_mask
from tests.inference.support import FRENCH_SPEECH, SAMPLE_RATE, SPANISH_SPEECH, load_zero_shot_model

TONE_SECONDS = 12


def synthesise_tone(frequencies_hz, cadence_seconds):
    """Return a periodic tone in noise. `cadence_seconds` alternates on and off durations."""
    times = np.arange(TONE_SECONDS * SAMPLE_RATE) / SAMPLE_RATE
    boundaries = np.cumsum(cadence_seconds)
    is_active = np.searchsorted(boundaries, times % boundaries[-1], "right") % 2 == 0
    tone = sum(0.1 * np.sin(2 * np.pi * frequency * times) for frequency in frequencies_hz)
    return is_active * tone + 0.002 * np.random.default_rng(0).standard_normal(len(times))


RINGBACK = synthesise_tone([400, 450], [0.4, 0.2, 0.4, 2])
TONES = {
    "ringback": RINGBACK,
    "gsm_ringback": apply_telephone_codec(RINGBACK, SAMPLE_RATE, "GSM610", limit_band=True),
    "single_frequency": synthesise_tone([425], [1, 4]),
    "busy": synthesise_tone([480, 620], [0.5, 0.5]),
    "congestion": synthesise_tone([425], [0.25, 0.25]),
}


@pytest.mark.network
@pytest.mark.parametrize("is_strict", [False, True], ids=["default", "strict"])
@pytest.mark.parametrize("tone_name", TONES)
def test_tone_is_classified_as_non_speech(tone_name, is_strict):
    assert not detector.compute_speech_mask(TONES[tone_name], is_strict=is_strict).any()


def test_tone_mask_is_empty_for_speech():
    assert not compute_tone_mask(np.concatenate([SPANISH_SPEECH, FRENCH_SPEECH])).any()


@pytest.mark.network
@pytest.mark.slow
def test_diarization_starts_after_ringback():
    model = load_zero_shot_model(backend="onnx")
    segments = model.diarize(np.concatenate([RINGBACK, FRENCH_SPEECH]), SAMPLE_RATE)
    assert segments[0].start == pytest.approx(TONE_SECONDS, abs=0.5)
