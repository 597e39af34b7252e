"""Statistics of MFCCs and linear prediction coefficients (Namburi and Satya Sai Ram 2022)."""

import numpy as np

from slidcli.features.base import FeatureInfo, FeatureSet, SegmentFeatures
from slidcli.features.spectra import (
    compute_emphasised_frames,
    compute_mfcc,
    get_hamming_window,
    solve_levinson_durbin,
)

COEFFICIENT_COUNT = 20


class MfccLpc(FeatureSet):
    """61 statistics of 20 MFCCs, 20 linear prediction coefficients and the log prediction error."""

    def describe_features(self) -> list[FeatureInfo]:
        mfcc_features = [
            FeatureInfo(f"mfcc{index:02d}_{statistic}", f"mfcc_{statistic}", f"mfcc{index:02d}")
            for statistic in ("mean", "std")
            for index in range(COEFFICIENT_COUNT)
        ]
        lpc_names = [f"lpc{index + 1:02d}_mean" for index in range(COEFFICIENT_COUNT)]
        lpc_names.append("lpc_logerr_mean")
        return mfcc_features + [FeatureInfo(name, "lpc", name) for name in lpc_names]

    def compute_features(
        self, samples: np.ndarray, sample_rate: int, required_mask: np.ndarray | None
    ) -> SegmentFeatures:
        frames = compute_emphasised_frames(samples, sample_rate)
        mfcc = compute_mfcc(frames, sample_rate, band_count=40)[:, :COEFFICIENT_COUNT]
        lpc, prediction_error = _compute_lpc(frames)
        mean_log_error = np.log(prediction_error).mean()
        statistics = [mfcc.mean(axis=0), mfcc.std(axis=0), lpc.mean(axis=0)]
        return SegmentFeatures(np.append(np.concatenate(statistics), mean_log_error))


def _compute_lpc(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the LPC coefficients and prediction error of `frames` by the autocorrelation method.

    `librosa.lpc` uses Burg's method, which gives different coefficients and no prediction error.
    """
    frame_length = frames.shape[1]
    windowed_frames = frames * get_hamming_window(frame_length)
    autocorrelation = np.column_stack(
        [
            np.vecdot(windowed_frames[:, : frame_length - lag], windowed_frames[:, lag:])
            for lag in range(COEFFICIENT_COUNT + 1)
        ]
    )
    # Regularise lag 0, so that a silent frame has zero coefficients.
    autocorrelation[:, 0] = autocorrelation[:, 0] * (1 + 1e-9) + 1e-10
    return solve_levinson_durbin(autocorrelation)
