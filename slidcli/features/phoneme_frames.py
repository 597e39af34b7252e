"""Features of 15 frames of a single phoneme (Ibrahim et al. 2020)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from slidcli.audio.preprocessing import apply_pre_emphasis
from slidcli.features.base import FeatureInfo, FeatureSet, SegmentFeatures
from slidcli.features.spectra import compute_mfcc, get_hamming_window

SAMPLE_RATE = 16_000
FRAME_COUNT = 15
FRAME_SAMPLES = 320
SPECTRUM_BIN_COUNT = 256
MFCC_COUNT = 15
PITCH_LAGS = np.arange(40, 201)  # in samples: 400 Hz to 80 Hz
_VOICING_THRESHOLD = 0.5
_MIN_STANDARD_DEVIATION = 1e-8


class PhonemeFrames(FeatureSet):
    """4096 features in 61 groups: spectrum, MFCCs, zero-crossing rate, energy and voicing."""

    required_sample_rate = SAMPLE_RATE
    trims_silence = False
    min_seconds = 0.0

    def describe_features(self) -> list[FeatureInfo]:
        suffixes_by_family = {
            "spec": [f"_{index:03d}" for index in range(SPECTRUM_BIN_COUNT)],
            "mfcc": [f"_{index:02d}" for index in range(MFCC_COUNT)],
            "zcr": [""],
            "energy": [""],
        }
        features = []
        for family, suffixes in suffixes_by_family.items():
            for frame_index in range(FRAME_COUNT):
                group = f"{family}_f{frame_index:02d}"
                features += [FeatureInfo(group + suffix, family, group) for suffix in suffixes]
        features.append(FeatureInfo("voiced", "voiced", "voiced"))
        return features

    def compute_features(
        self, samples: np.ndarray, sample_rate: int, required_mask: np.ndarray | None
    ) -> SegmentFeatures:
        values_by_family = {
            family: _standardise_values(values)
            for family, values in compute_unscaled_features(samples).items()
        }
        for family in ("spec", "mfcc"):
            values_by_family[family] /= 1 + np.abs(values_by_family[family])
        voiced_fraction = _detect_voiced_frames(_extract_frames(samples)).mean()
        return SegmentFeatures(np.concatenate([*values_by_family.values(), [voiced_fraction]]))


def compute_unscaled_features(samples: np.ndarray) -> dict[str, np.ndarray]:
    """Return the features of 16 kHz `samples` by family, each with `FRAME_COUNT` rows."""
    emphasised_frames = _extract_frames(samples, pre_emphasis=True)
    windowed_frames = emphasised_frames * get_hamming_window(FRAME_SAMPLES)
    magnitude = np.abs(np.fft.rfft(windowed_frames, 2 * SPECTRUM_BIN_COUNT))
    return {
        "spec": magnitude[:, :SPECTRUM_BIN_COUNT],
        "mfcc": compute_mfcc(emphasised_frames, SAMPLE_RATE, band_count=26)[:, :MFCC_COUNT],
        "zcr": np.diff(_extract_frames(samples) >= 0, axis=1).mean(axis=1),
        "energy": (windowed_frames**2).sum(axis=1),
    }


def _extract_frames(samples: np.ndarray, pre_emphasis: bool = False) -> np.ndarray:
    """Return `FRAME_COUNT` evenly spaced frames of `samples`, zero-padded to at least one frame."""
    samples = np.pad(samples, (0, max(0, FRAME_SAMPLES - len(samples))))
    if pre_emphasis:
        samples = apply_pre_emphasis(samples)
    start_indices = np.rint(np.linspace(0, len(samples) - FRAME_SAMPLES, FRAME_COUNT)).astype(int)
    return sliding_window_view(samples, FRAME_SAMPLES)[start_indices]


def _standardise_values(values: np.ndarray) -> np.ndarray:
    """Return the flattened z-scores of `values`, or zeros if they are constant."""
    standard_deviation = values.std()
    if standard_deviation >= _MIN_STANDARD_DEVIATION:
        return (values.ravel() - values.mean()) / standard_deviation
    return np.zeros(values.size)


def _detect_voiced_frames(frames: np.ndarray) -> np.ndarray:
    """Mark `frames` whose normalised autocorrelation reaches the threshold at a pitch lag."""
    power = np.abs(np.fft.rfft(frames, 2 * FRAME_SAMPLES)) ** 2
    autocorrelation = np.fft.irfft(power)[:, PITCH_LAGS]
    overlap_end_indices = FRAME_SAMPLES - 1 - PITCH_LAGS
    prefix_energy = np.cumsum(frames**2, axis=1)[:, overlap_end_indices]
    suffix_energy = np.cumsum(frames[:, ::-1] ** 2, axis=1)[:, overlap_end_indices]
    norms = np.sqrt(prefix_energy * suffix_energy)
    return ((autocorrelation >= _VOICING_THRESHOLD * norms) & (norms > 0)).any(axis=1)
