"""The duration and bandwidth limits of a model, derived from its training set."""

import numpy as np

from slidcli.audio.bandwidth import (
    NARROWBAND_CLIP_ROLLOFF_DB,
    NARROWBAND_SAMPLE_RATE,
    TELEPHONE_ROLLOFF_INDEX,
    WIDEBAND_SAMPLE_RATE,
    compute_rolloff_thresholds,
)
from slidcli.audio.front_end import MAX_CLIP_SECONDS
from slidcli.audio.preprocessing import MIN_CLIP_SECONDS
from slidcli.crossval.train_set import TrainSet
from slidcli.inference.rejection import AudioLimits

MIN_UNSEGMENTED_LIMIT_SECONDS = 30
MIN_WINDOW_SECONDS = 10 * MIN_CLIP_SECONDS
MAX_WINDOW_SECONDS = 120
# A clip of at least this duration is never rejected as too short.
SUFFICIENT_CLIP_SECONDS = 0.5
# The quantile that serves as an outlier-robust minimum of durations and sample rates.
LOWER_QUANTILE = 0.01
# A roll-off threshold above this implies that the training set contains telephone-band audio.
TELEPHONE_TRAINING_ROLLOFF_DB = NARROWBAND_CLIP_ROLLOFF_DB + 10


def compute_audio_limits(train_set: TrainSet) -> AudioLimits | None:
    """Return the limits of a model fitted on `train_set`, or None for a feature table."""
    dataset = train_set.dataset
    row_indices = train_set.fit_row_indices
    if dataset.info.front_end is None:
        return None
    clip_seconds = (dataset["end"] - dataset["start"])[row_indices]
    # Features can depend on duration, so a model that was trained on fixed-duration segments
    # receives segments of that duration at inference.
    training_seconds = float(dataset["duration"][row_indices].max()) or None
    front_end = dataset.info.front_end.model_copy(
        update={"duration_seconds": training_seconds, "max_segments": None}
    )
    min_clip_seconds = float(np.quantile(clip_seconds, LOWER_QUANTILE))
    max_unsegmented_seconds = np.clip(
        clip_seconds.max(), MIN_UNSEGMENTED_LIMIT_SECONDS, MAX_CLIP_SECONDS
    )
    median_seconds = np.clip(np.median(clip_seconds), MIN_WINDOW_SECONDS, MAX_WINDOW_SECONDS)
    limits = AudioLimits(
        front_end=front_end,
        min_seconds=min(SUFFICIENT_CLIP_SECONDS, min_clip_seconds / 4),
        max_unsegmented_seconds=float(max_unsegmented_seconds),
        window_seconds=front_end.segment_seconds or float(median_seconds),
    )
    if dataset.info.is_pretrained:
        # A pretrained encoder was trained on every bandwidth, so it needs no bandwidth limits.
        return limits

    quality = dataset.get_training_samples(row_indices).quality
    max_rolloffs_db = compute_rolloff_thresholds(quality["band_edges"], front_end.sample_rate)
    has_telephone_audio = (
        len(max_rolloffs_db) > TELEPHONE_ROLLOFF_INDEX
        and max_rolloffs_db[TELEPHONE_ROLLOFF_INDEX] > TELEPHONE_TRAINING_ROLLOFF_DB
    )
    min_sample_rate = min(
        int(np.quantile(quality["native_rate"], LOWER_QUANTILE, method="higher")),
        front_end.sample_rate,
        NARROWBAND_SAMPLE_RATE if has_telephone_audio else WIDEBAND_SAMPLE_RATE,
    )
    return limits.model_copy(
        update={"min_sample_rate": min_sample_rate, "max_rolloffs_db": max_rolloffs_db}
    )
