"""Audio effects for augmentation: codecs, speed, cropping, reverberation and noise.

Every function takes mono samples and leaves its input unmodified.
"""

import io

import numpy as np
import soundfile

from slidcli.audio.bandwidth import NARROWBAND_SAMPLE_RATE
from slidcli.audio.preprocessing import (
    AMPLITUDE_EPSILON,
    apply_telephone_filter,
    compute_rms,
    convert_db_to_amplitude,
    resample_audio,
)

# libsndfile's names for GSM 06.10, G.711 and G.726.
TELEPHONE_CODECS = ("GSM610", "ULAW", "G721_32")
_CODEC_PEAK_AMPLITUDE = 0.5

_RT60_SECONDS_RANGE = (0.2, 0.9)
_DIRECT_TO_REVERBERANT_DB_RANGE = (-8, 6)
_REVERBERATION_DELAY_SECONDS = 0.003
# The slope in dB per octave of each component of the tail, and its fraction of the RT60.
_REVERBERATION_COMPONENTS = ((0, 0.6), (-4, 1))

_NOISE_SLOPE_DB_PER_OCTAVE_RANGE = (-6, 1)
_NOISE_BASE_FREQUENCY_HZ = 100
_NOISE_OCTAVE_COUNT = 8
_NOISE_RIPPLE_STD_DB = 3
_MODULATION_LOG_GAIN_STD = 0.7
_MODULATION_RATE_HZ_RANGE = (0.5, 8)
_CLICK_RATE_HZ_RANGE = (2, 20)
_BACKGROUND_TO_CLICK_DB_RANGE = (-10, 0)
_BABBLE_SPEAKER_COUNT = 5
_BABBLE_SPEED_FACTOR_RANGE = (0.75, 1.3)
_BABBLE_TO_BACKGROUND_DB = 6


def apply_telephone_codec(
    samples: np.ndarray, sample_rate: int, codec: str, *, limit_band: bool
) -> np.ndarray:
    """Encode and decode `samples` with `codec` at 8 kHz, and resample back to `sample_rate`.

    With `limit_band`, the audio is first band-passed to 300-3400 Hz.
    """
    narrowband = resample_audio(samples, sample_rate, NARROWBAND_SAMPLE_RATE)
    if limit_band:
        narrowband = apply_telephone_filter(narrowband, NARROWBAND_SAMPLE_RATE)
    gain = _CODEC_PEAK_AMPLITUDE / max(np.abs(narrowband).max(), AMPLITUDE_EPSILON)
    encoded_file = io.BytesIO()
    soundfile.write(encoded_file, gain * narrowband, NARROWBAND_SAMPLE_RATE, codec, format="WAV")
    decoded, _ = soundfile.read(io.BytesIO(encoded_file.getvalue()), len(narrowband))
    return resample_audio(decoded / gain, NARROWBAND_SAMPLE_RATE, sample_rate)


def change_speed(samples: np.ndarray, sample_rate: int, speed_factor: float) -> np.ndarray:
    """Resample by `speed_factor`. Pitch and formants shift too, which simulates another speaker."""
    return resample_audio(samples, round(sample_rate * speed_factor), sample_rate)


def crop_loudest_window(samples: np.ndarray, window_size: int) -> np.ndarray:
    """Return the `window_size` consecutive samples with the highest energy."""
    if len(samples) <= window_size:
        return samples
    cumulative_energy = np.cumsum(samples**2)
    start = int((cumulative_energy[window_size:] - cumulative_energy[:-window_size]).argmax())
    return samples[start : start + window_size]


def crop_random_window(
    samples: np.ndarray, window_size: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the loudest `window_size` samples of a random region 1.5 times as long.

    The result is therefore rarely a pause.
    """
    region_size = window_size * 3 // 2
    start = rng.integers(max(1, len(samples) - region_size))
    return crop_loudest_window(samples[start : start + region_size], window_size)


def add_noise(samples: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """Add `noise` of the same length to `samples`, at a signal-to-noise ratio of `snr_db`."""
    rms_ratio = compute_rms(samples) / max(compute_rms(noise), AMPLITUDE_EPSILON)
    return samples + noise * (rms_ratio * convert_db_to_amplitude(-snr_db))


def add_reverberation(samples: np.ndarray, rir: np.ndarray) -> np.ndarray:
    """Convolve `samples` with the impulse response `rir`, preserving RMS, length and alignment."""
    rir = rir[np.abs(rir).argmax() :]
    fft_size = 1 << (len(samples) + len(rir)).bit_length()
    spectrum = np.fft.rfft(samples, fft_size) * np.fft.rfft(rir, fft_size)
    reverberant = np.fft.irfft(spectrum)[: len(samples)]
    return reverberant * (compute_rms(samples) / max(compute_rms(reverberant), AMPLITUDE_EPSILON))


def generate_rir(sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """Generate a room impulse response: a direct path, then exponentially decaying noise.

    High frequencies decay faster than low frequencies.
    """
    rt60_seconds = rng.uniform(*_RT60_SECONDS_RANGE)
    direct_to_reverberant_db = rng.uniform(*_DIRECT_TO_REVERBERANT_DB_RANGE)
    times = np.arange(round(rt60_seconds * sample_rate)) / sample_rate
    tail = np.zeros(len(times))
    for slope_db_per_octave, rt60_fraction in _REVERBERATION_COMPONENTS:
        noise = _generate_coloured_noise(len(times), sample_rate, slope_db_per_octave, rng)
        tail += noise * 10 ** (-3 * times / (rt60_fraction * rt60_seconds))
    rir = tail * (times > _REVERBERATION_DELAY_SECONDS) / np.linalg.norm(tail)
    # The direct path must be the peak, because `add_reverberation` aligns on it.
    rir[0] = max(convert_db_to_amplitude(direct_to_reverberant_db), 1.01 * np.abs(rir).max())
    return rir


def generate_noise(samples: np.ndarray, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """Generate stationary, modulated, impulsive or babble noise with the length of `samples`.

    Babble is a mixture of time-reversed copies of `samples` at different speeds.
    """
    sample_count = len(samples)
    slope_db_per_octave = rng.uniform(*_NOISE_SLOPE_DB_PER_OCTAVE_RANGE)
    background = _generate_coloured_noise(sample_count, sample_rate, slope_db_per_octave, rng)
    match rng.integers(4):
        case 0:
            return background
        case 1:
            return background * _generate_gain_envelope(sample_count, sample_rate, rng)
        case 2:
            clicks = _generate_clicks(sample_count, sample_rate, rng)
            return add_noise(background, clicks, rng.uniform(*_BACKGROUND_TO_CLICK_DB_RANGE))
        case _:
            babble = _generate_babble(samples, sample_rate, rng)
            return add_noise(babble, background, _BABBLE_TO_BACKGROUND_DB)


def _generate_gain_envelope(
    sample_count: int, sample_rate: int, rng: np.random.Generator
) -> np.ndarray:
    """Generate a piecewise linear envelope through log-normally distributed gains."""
    knot_count = 2 + round(sample_count / sample_rate * rng.uniform(*_MODULATION_RATE_HZ_RANGE))
    gains = rng.lognormal(0, _MODULATION_LOG_GAIN_STD, knot_count)
    return np.interp(np.linspace(0, knot_count - 1, sample_count), range(knot_count), gains)


def _generate_clicks(sample_count: int, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """Generate 10 ms bursts of decaying noise at random onsets."""
    amplitudes = rng.standard_normal(sample_count)
    is_onset = rng.random(sample_count) < rng.uniform(*_CLICK_RATE_HZ_RANGE) / sample_rate
    click_size = sample_rate // 100
    click = rng.standard_normal(click_size) * np.geomspace(1, 0.01, click_size)
    return np.convolve(amplitudes * is_onset, click)[:sample_count]


def _generate_babble(samples: np.ndarray, sample_rate: int, rng: np.random.Generator) -> np.ndarray:
    """Sum time-reversed copies of `samples`, each with a random speed and circular shift."""
    sample_count = len(samples)
    babble = np.zeros(sample_count, samples.dtype)
    for speed_factor in rng.uniform(*_BABBLE_SPEED_FACTOR_RANGE, _BABBLE_SPEAKER_COUNT):
        reversed_speech = change_speed(samples[::-1], sample_rate, speed_factor)
        shift = rng.integers(sample_count)
        babble = babble + np.resize(np.roll(reversed_speech, shift), sample_count)
    return babble


def _generate_coloured_noise(
    sample_count: int, sample_rate: int, slope_db_per_octave: float, rng: np.random.Generator
) -> np.ndarray:
    """Generate unit-power noise with `slope_db_per_octave`, plus a random gain for each octave."""
    fft_size = 1 << sample_count.bit_length()
    frequencies_hz = np.fft.rfftfreq(fft_size, 1 / sample_rate)
    octaves = np.log2(
        np.maximum(frequencies_hz, _NOISE_BASE_FREQUENCY_HZ) / _NOISE_BASE_FREQUENCY_HZ
    )
    octave_gains_db = rng.normal(0, _NOISE_RIPPLE_STD_DB, _NOISE_OCTAVE_COUNT)
    ripple_db = np.interp(octaves, range(_NOISE_OCTAVE_COUNT), octave_gains_db)
    gains_db = slope_db_per_octave * octaves + ripple_db
    spectrum = np.fft.rfft(rng.standard_normal(fft_size)) * 10 ** (gains_db / 20)
    noise = np.fft.irfft(spectrum)[:sample_count]
    return noise / compute_rms(noise)
