"""Input signals and extraction for the tests of hand-crafted features."""

import numpy as np

from slidcli.audio.front_end import FrontEnd
from slidcli.features import FEATURE_SETS


def synthesise_reference_signal(sample_rate):
    """Return 0.5 s of two amplitude-modulated tones and a chirp: the reference values' input."""
    times = np.arange(sample_rate // 2) / sample_rate

    def compute_sine(cycles):
        return np.sin(2 * np.pi * cycles)

    low_tone = 0.3 * (1 + 0.8 * compute_sine(4 * times)) * compute_sine(440 * times)
    high_tone = 0.1 * (1 + 0.5 * compute_sine(7 * times)) * compute_sine(2500 * times)
    chirp = 0.2 * compute_sine(300 * times + 3000 * times**2)
    return low_tone + high_tone + chirp


def extract_features(options, samples, sample_rate=8000):
    segment = next(FrontEnd(sample_rate=sample_rate).segment_audio([(samples, sample_rate)]))
    return FEATURE_SETS.parse_component(options).extract_features(segment, sample_rate)


def describe_features(options):
    return FEATURE_SETS.parse_component(options).describe_features()
