"""Frame-level MFCCs and spectral shape features (Bachate et al. 2022)."""

from functools import cache

import numpy as np
from pydantic import Field, field_validator

from slidcli.features.base import FeatureInfo, FeatureSet, SegmentFeatures
from slidcli.features.spectra import (
    compute_emphasised_frames,
    compute_fft_size,
    convert_energy_to_db,
    get_hamming_window,
    iter_power_spectra,
)

MEL_BAND_COUNT = 24
MFCC_COUNT = 12  # coefficient 0 is omitted
FRAME_FEATURE_NAMES = [
    *(f"mfcc{index:02d}" for index in range(1, MFCC_COUNT + 1)),
    "centroid",
    "rolloff",
    "flux",
]


class MfccSpectral(FeatureSet):
    """12 MFCCs, spectral centroid, roll-off and flux, with their means and standard deviations."""

    has_frames = True

    smoothing: int = Field(
        3, ge=1, le=99, description="The moving average's length in samples; 1 disables it."
    )
    median: int = Field(
        3, ge=1, le=99, description="The median filter's odd length in samples; 1 disables it."
    )

    @field_validator("median")
    @classmethod
    def _validate_median_length(cls, length: int) -> int:
        if length % 2 == 0:
            raise ValueError(f"must be odd, not {length}")
        return length

    def describe_features(self) -> list[FeatureInfo]:
        # The prefix "frame_" avoids collisions with the feature names of mfcc_lpc.
        return [
            FeatureInfo(
                f"frame_{name}_{statistic}",
                family=name.rstrip("0123456789"),
                group=name,
                frame_feature_index=index,
            )
            for statistic in ("mean", "std")
            for index, name in enumerate(FRAME_FEATURE_NAMES)
        ]

    def filter_samples(self, samples: np.ndarray) -> np.ndarray:
        from scipy.ndimage import median_filter, uniform_filter1d

        smoothed_samples = uniform_filter1d(samples, self.smoothing, mode="nearest")
        return median_filter(smoothed_samples, size=self.median, mode="nearest")

    def compute_features(
        self, samples: np.ndarray, sample_rate: int, required_mask: np.ndarray | None
    ) -> SegmentFeatures:
        import librosa

        frames = compute_emphasised_frames(samples, sample_rate)
        frame_length = frames.shape[1]
        power = np.concatenate(list(iter_power_spectra(frames, get_hamming_window(frame_length))))
        filter_bank = _get_mel_filter_bank(sample_rate, compute_fft_size(frame_length))
        log_mel = convert_energy_to_db(power @ filter_bank)
        mfcc = librosa.feature.mfcc(S=log_mel.T, n_mfcc=MFCC_COUNT + 1)[1:].T

        magnitude = np.sqrt(power, out=power)
        centroid = librosa.feature.spectral_centroid(S=magnitude.T, sr=sample_rate)
        rolloff = librosa.feature.spectral_rolloff(S=magnitude.T, sr=sample_rate, roll_percent=0.85)
        flux = (np.diff(magnitude, axis=0, prepend=magnitude[:1]) ** 2).sum(axis=1)

        # The memory order sets the order of summation, and so the rounding of the statistics.
        frame_features = np.ascontiguousarray(
            np.column_stack([mfcc, centroid[0], rolloff[0], flux])
        )
        vector = np.concatenate([frame_features.mean(axis=0), frame_features.std(axis=0)])
        return SegmentFeatures(vector, frame_features)


@cache
def _get_mel_filter_bank(sample_rate: int, fft_size: int) -> np.ndarray:
    """Return librosa's HTK mel filters with peak 1, in shape (bins, `MEL_BAND_COUNT`)."""
    import librosa

    filter_bank = librosa.filters.mel(
        sr=sample_rate, n_fft=fft_size, n_mels=MEL_BAND_COUNT, htk=True, norm=None, dtype=float
    )
    return np.ascontiguousarray(filter_bank.T)
