"""The effect of each augmentation kind on a waveform."""

import numpy as np
import pytest

from slidcli.audio import effects
from slidcli.audio.augmentation import AugmentationSpec
from slidcli.audio.bandwidth import (
    NARROWBAND_CLIP_ROLLOFF_DB,
    TELEPHONE_ROLLOFF_INDEX,
    measure_rolloffs_db,
)
from slidcli.audio.preprocessing import compute_rms
from tests.helpers import read_resampled_demo_clip, synthesise_wideband

SAMPLE_RATE = 16_000
IMPULSE_INDEX = 100


def apply_augmentation(kind, samples, seed=0, *, keep_length=False, **options):
    spec = AugmentationSpec(kind=kind, **options)
    rng = np.random.default_rng(seed)
    return spec.augment_samples(samples, SAMPLE_RATE, rng, keep_length=keep_length)


@pytest.fixture(scope="module")
def speech_samples():
    clips = [read_resampled_demo_clip(index) for index in (100, 101, 102)]
    return np.concatenate(clips).astype(float)


@pytest.fixture(params=range(6), ids="seed_{}".format)
def seed(request):
    return request.param


@pytest.fixture
def impulse_response(seed):
    impulse = np.eye(1, SAMPLE_RATE, IMPULSE_INDEX)[0]
    return apply_augmentation("room", impulse, seed)


def test_speed_factor_is_within_range(speech_samples, seed):
    length_ratio = len(apply_augmentation("speed", speech_samples, seed)) / len(speech_samples)
    assert 1 / 1.18 <= length_ratio <= 1 / 0.85


def test_crop_duration_is_within_range(speech_samples, seed):
    assert SAMPLE_RATE <= len(apply_augmentation("short", speech_samples, seed)) <= 3 * SAMPLE_RATE


def test_noise_snr_is_within_range(speech_samples, seed):
    noise = apply_augmentation("noise", speech_samples, seed) - speech_samples
    snr_db = 20 * np.log10(compute_rms(speech_samples) / compute_rms(noise))
    assert 3 <= snr_db <= 20


def test_telephone_output_is_narrowband(speech_samples, seed):
    samples = apply_augmentation("telephone", synthesise_wideband(speech_samples[::2]), seed)
    rolloff_db = measure_rolloffs_db(samples, SAMPLE_RATE)[TELEPHONE_ROLLOFF_INDEX]
    assert rolloff_db > NARROWBAND_CLIP_ROLLOFF_DB


def test_reverberation_does_not_delay_direct_path(impulse_response):
    assert np.abs(impulse_response).argmax() == IMPULSE_INDEX


def test_reverberation_decays(impulse_response):
    assert compute_rms(impulse_response[1000:2000]) > 10 * compute_rms(impulse_response[12_000:])


def test_keep_length_preserves_sample_count(speech_samples, seed):
    samples = apply_augmentation("mixed", speech_samples[:SAMPLE_RATE], seed, keep_length=True)
    assert len(samples) == SAMPLE_RATE


@pytest.fixture
def samples_with_loud_window(speech_samples):
    """Attenuated speech before and after 1.5 s of samples with the value 1."""
    return np.concatenate([0.1 * speech_samples, np.ones(24_000), 0.1 * speech_samples])


def test_crop_selects_loudest_window(samples_with_loud_window):
    assert (effects.crop_loudest_window(samples_with_loud_window, 24_000) == 1).mean() > 0.999


def test_short_condition_has_fixed_duration(samples_with_loud_window):
    assert len(apply_augmentation("short", samples_with_loud_window, is_condition=True)) == 24_000
