"""Measurement of the spectral roll-off at the edge of the telephone band."""

import soxr

from slidcli.audio.bandwidth import (
    NARROWBAND_CLIP_ROLLOFF_DB,
    TELEPHONE_ROLLOFF_INDEX,
    measure_rolloffs_db,
)
from tests.helpers import read_demo_clip, synthesise_wideband


def test_upsampled_audio_has_steep_rolloff():
    rolloffs_db = measure_rolloffs_db(soxr.resample(read_demo_clip(), 8000, 16_000), 16_000)
    assert rolloffs_db[TELEPHONE_ROLLOFF_INDEX] > NARROWBAND_CLIP_ROLLOFF_DB


def test_wideband_audio_has_shallow_rolloff():
    rolloffs_db = measure_rolloffs_db(synthesise_wideband(read_demo_clip()), 16_000)
    assert rolloffs_db[TELEPHONE_ROLLOFF_INDEX] < 20
