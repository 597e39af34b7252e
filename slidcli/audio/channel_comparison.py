"""Detection of channels with different content, such as the two sides of a telephone call."""

from collections import defaultdict

import numpy as np

FRAME_SECONDS = 0.1
MIN_FRAME_COUNT = 15
# The level envelopes of one source agree across microphones, even where the waveforms do not.
MAX_ENVELOPE_CORRELATION = 0.7
MIN_DEVIATION_RATIO = 0.02  # an active channel's envelope deviation over the largest: -34 dB
MIN_MODULATION_RATIO = 0.3  # envelope deviation over mean; stationary noise has less


class ChannelComparison:
    """Accumulates the moments of each channel's level envelope, in constant memory."""

    def __init__(self) -> None:
        # By channel count: the sum of outer products of [1, level of each channel].
        self._moments: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(()))

    def add_block(self, samples: np.ndarray, sample_rate: int) -> None:
        """Accumulate the level envelopes of `samples`, shape (samples, channels)."""
        channel_count = samples.shape[1]
        frame_size = round(FRAME_SECONDS * sample_rate)
        frame_count = len(samples) // frame_size
        channels = samples[: frame_count * frame_size].T
        frames = channels.reshape(channel_count, frame_count, frame_size)
        with np.errstate(all="ignore"):
            frame_rms = np.sqrt(np.vecdot(frames, frames) / frame_size)
            levels = np.vstack([np.ones(frame_count), frame_rms])
            self._moments[channel_count] = self._moments[channel_count] + levels @ levels.T

    def get_note(self) -> str | None:
        """Return a note for the user if two active channels differ, else None."""
        if not any(map(_has_distinct_channels, self._moments.values())):
            return None
        return "the channels differ and were mixed; select one with --channel 0, 1 and so on"


def _has_distinct_channels(moments: np.ndarray) -> bool:
    """Return whether `moments` shows two active channels with weakly correlated envelopes."""
    frame_count = moments[0, 0]
    if frame_count < MIN_FRAME_COUNT or not np.isfinite(moments).all():
        return False
    means = moments[0, 1:] / frame_count
    covariance = moments[1:, 1:] / frame_count - np.outer(means, means)
    deviations = np.sqrt(np.maximum(covariance.diagonal(), 0))
    thresholds = np.maximum(MIN_DEVIATION_RATIO * deviations.max(), MIN_MODULATION_RATIO * means)
    is_active = deviations > thresholds
    is_uncorrelated = covariance < MAX_ENVELOPE_CORRELATION * np.outer(deviations, deviations)
    return bool(is_uncorrelated[np.ix_(is_active, is_active)].any())
