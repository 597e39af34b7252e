"""Statistics of log-mel bands, RASTA-PLP cepstra and their deltas (Guha et al. 2020)."""

from itertools import product

import numpy as np

from slidcli.features.base import FeatureInfo, FeatureSet, SegmentFeatures
from slidcli.features.rasta_plp import FILTER_WARM_UP_FRAMES, PLP_ORDER, compute_rasta_plp
from slidcli.features.spectra import compute_emphasised_frames, compute_log_mel

MEL_BAND_COUNT = 40
STATISTICS = ("mean", "std", "skew", "kurt", "p10", "p50", "p90")
_DELTA_ORDERS = (0, 1, 2)
_MEL_FEATURE_COUNT = len(_DELTA_ORDERS) * MEL_BAND_COUNT * len(STATISTICS)
_PLP_FEATURE_COUNT = len(_DELTA_ORDERS) * (PLP_ORDER + 1) * len(STATISTICS)
_MIN_VARIANCE = 1e-16  # below this, skewness and kurtosis are set to 0


class MelRastaPlp(FeatureSet):
    """1113 statistics of 40 log-mel bands, 13 RASTA-PLP cepstra and their two orders of deltas."""

    def describe_features(self) -> list[FeatureInfo]:
        features = []
        for prefix, coefficient_count in (("mel", MEL_BAND_COUNT), ("plp", PLP_ORDER + 1)):
            combinations = product(_DELTA_ORDERS, range(coefficient_count), STATISTICS)
            for order, index, statistic in combinations:
                group = f"{prefix}{index:02d}_d{order}"
                suffix = "absmean" if order and statistic == "mean" else statistic
                features.append(FeatureInfo(f"{group}_{suffix}", f"{prefix}_d{order}", group))
        return features

    def can_skip_computation(self, required_mask: np.ndarray) -> bool:
        return not _find_required_contours(required_mask).all()

    def compute_features(
        self, samples: np.ndarray, sample_rate: int, required_mask: np.ndarray | None
    ) -> SegmentFeatures:
        vector = np.zeros(_MEL_FEATURE_COUNT + _PLP_FEATURE_COUNT)
        if required_mask is None:
            required_mask = np.ones(len(vector), bool)
        mel_mask, plp_mask = np.split(required_mask, [_MEL_FEATURE_COUNT])
        if mel_mask.any():
            log_mel = compute_log_mel(
                compute_emphasised_frames(samples, sample_rate), sample_rate, MEL_BAND_COUNT
            )
            vector[:_MEL_FEATURE_COUNT] = pool_statistics(log_mel, mel_mask)
        if plp_mask.any():
            cepstra = compute_rasta_plp(samples, sample_rate)[FILTER_WARM_UP_FRAMES:]
            vector[_MEL_FEATURE_COUNT:] = pool_statistics(cepstra, plp_mask)
        return SegmentFeatures(vector)


def compute_deltas(frame_features: np.ndarray) -> np.ndarray:
    """Return the five-frame deltas of `frame_features` (frames, features), with edge padding.

    `librosa.feature.delta` gives the same values, but slows extraction by over 20%.
    """
    first_frame = frame_features[:1]
    last_frame = frame_features[-1:]
    padded = np.concatenate([first_frame, first_frame, frame_features, last_frame, last_frame])
    deltas = padded[4:] - padded[:-4]
    deltas *= 2
    deltas += padded[3:-1]
    deltas -= padded[1:-3]
    deltas *= 0.1
    return deltas


def _find_required_contours(required_mask: np.ndarray) -> np.ndarray:
    """Return whether `required_mask` has any statistic of each coefficient at each delta order."""
    return required_mask.reshape(-1, len(STATISTICS)).any(axis=1)


def pool_statistics(frame_features: np.ndarray, required_mask: np.ndarray) -> np.ndarray:
    """Compute `STATISTICS` over time of `frame_features` (frames, features) and their deltas.

    Returns:
        The flattened array of shape (delta orders, features, statistics). It is zero for the
        contours of which `required_mask`, which has the same shape, selects no statistic.
    """
    frame_count, feature_count = frame_features.shape
    deltas = compute_deltas(frame_features)
    is_required = _find_required_contours(required_mask)
    values = np.empty((len(is_required), frame_count))
    np.concatenate([frame_features.T, deltas.T, compute_deltas(deltas).T], out=values)
    if not is_required.all():
        values = values[is_required]
    static_count = np.count_nonzero(is_required[:feature_count])
    values.sort(axis=1)

    ranks = np.array([0.1, 0.5, 0.9]) * (frame_count - 1)
    lower_ranks = ranks.astype(int)
    lower_values = values[:, lower_ranks]
    percentiles = lower_values + (values[:, lower_ranks + 1] - lower_values) * (ranks - lower_ranks)

    mean = values.mean(axis=1)
    # Deltas use the mean absolute value, because their mean depends only on the edge frames.
    delta_abs_mean = np.abs(values[static_count:]).mean(axis=1)
    mean_features = np.concatenate([mean[:static_count], delta_abs_mean])
    values -= mean[:, None]
    squares = values * values
    variance = squares.mean(axis=1)
    has_variance = variance >= _MIN_VARIANCE
    nonzero_variance = np.where(has_variance, variance, 1)
    skewness = np.vecdot(squares, values) / frame_count / nonzero_variance**1.5 * has_variance
    kurtosis = (np.vecdot(squares, squares) / frame_count / nonzero_variance**2 - 3) * has_variance
    statistics = np.zeros((len(is_required), len(STATISTICS)))
    statistics[is_required] = np.column_stack(
        [mean_features, np.sqrt(variance), skewness, kurtosis, percentiles]
    )
    return statistics.ravel()
