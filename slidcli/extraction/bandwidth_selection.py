"""Resolution of `sample_rate: auto` to a band in which bandwidth is not a confound of the label."""

import math
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from slidcli.audio.bandwidth import (
    NARROWBAND_CLIP_ROLLOFF_DB,
    NARROWBAND_SAMPLE_RATE,
    NARROWBAND_SOURCE_ROLLOFF_DB,
    ROLLOFF_FREQUENCIES_KHZ,
    TELEPHONE_ROLLOFF_INDEX,
    WIDEBAND_SAMPLE_RATE,
)
from slidcli.audio.decode import AudioSpan, Channel, decode_audio
from slidcli.audio.front_end import FrontEnd
from slidcli.corpora.base import get_audio_spans
from slidcli.errors import UnusableClipError
from slidcli.extraction.clip_set import CLIP_HASH
from slidcli.extraction.feature_cache import FeatureCache
from slidcli.workers import WorkerPool


class FrequencyBand(NamedTuple):
    """The frequency band in which features are extracted.

    Attributes:
        sample_rate: The sample rate in Hz.
        is_telephone_band: Whether the audio is also band-pass filtered to 300-3400 Hz.
    """

    sample_rate: int
    is_telephone_band: bool = False

    @classmethod
    def from_front_end(cls, front_end: FrontEnd | None) -> Self | None:
        """Return the band of `front_end`, or None for a feature table, which has no front end."""
        return cls(front_end.sample_rate, front_end.is_telephone_band) if front_end else None


TELEPHONE_BAND = FrequencyBand(NARROWBAND_SAMPLE_RATE, is_telephone_band=True)
NARROWBAND = FrequencyBand(NARROWBAND_SAMPLE_RATE)
WIDEBAND = FrequencyBand(WIDEBAND_SAMPLE_RATE)
CANDIDATE_BANDS = (TELEPHONE_BAND, NARROWBAND, WIDEBAND)

# Bandwidth is measured on this much audio from the start of each sampled clip.
PROBE_SECONDS = 10
# The sample that estimates the band when extraction is cheap.
PILOT_CLIP_COUNT = 12
MAX_PILOT_NARROWBAND_FRACTION = 0.2
# The sample that estimates the band before a pretrained encoder runs on the CPU.
SURVEY_CLIPS_PER_LABEL = 200

# A label has a narrowband source if it has enough clips and their median roll-off exceeds this.
NARROWBAND_LABEL_ROLLOFF_DB = NARROWBAND_SOURCE_ROLLOFF_DB + 5
MIN_NARROWBAND_LABEL_CLIPS = 5

# The fraction of narrowband clips in any label at which the telephone band is selected.
MAX_NARROWBAND_FRACTION = 0.02
MAX_SINGLE_SPEAKER_NARROWBAND_FRACTION = 0.1
NARROWBAND_SKIP_REASON = (
    "telephone-band audio in a wideband corpus; set audio.sample_rate: 8000 to keep it"
)


def detect_narrowband_clips(
    labels: np.ndarray, sample_rates: np.ndarray, rolloffs_db: np.ndarray
) -> np.ndarray:
    """Return a boolean mask of the narrowband clips.

    A clip is narrowband if its sample rate is below `WIDEBAND_SAMPLE_RATE`, if it has a steep
    spectral roll-off at 4 kHz, or if it has a moderate one in common with most clips of its label.

    Args:
        labels: The label of each clip.
        sample_rates: The native sample rate of each clip in Hz.
        rolloffs_db: The roll-offs, of shape (clips, len(ROLLOFF_FREQUENCIES_KHZ)).
    """
    rolloff_db = pd.Series(rolloffs_db[:, TELEPHONE_ROLLOFF_INDEX])
    rolloffs_by_label = rolloff_db.groupby(labels)
    has_high_median = rolloffs_by_label.transform("median") > NARROWBAND_LABEL_ROLLOFF_DB
    has_enough_clips = rolloffs_by_label.transform("size") >= MIN_NARROWBAND_LABEL_CLIPS
    has_moderate_rolloff = rolloff_db > NARROWBAND_SOURCE_ROLLOFF_DB
    has_steep_rolloff = rolloff_db > NARROWBAND_CLIP_ROLLOFF_DB
    is_band_limited = has_steep_rolloff | (
        has_high_median & has_enough_clips & has_moderate_rolloff
    )
    return (sample_rates < WIDEBAND_SAMPLE_RATE) | is_band_limited.to_numpy()


def add_bandwidth_columns(
    clips: pd.DataFrame, sample_rates: np.ndarray, rolloffs_db: np.ndarray
) -> pd.DataFrame:
    """Return `clips` with the columns `sample_rate` and `is_narrowband` for `select_band`."""
    is_narrowband = detect_narrowband_clips(clips["label"].to_numpy(), sample_rates, rolloffs_db)
    return clips.assign(sample_rate=sample_rates, is_narrowband=is_narrowband)


def select_band(bandwidths: pd.DataFrame) -> FrequencyBand:
    """Select the band from the columns `label`, `speaker`, `sample_rate` and `is_narrowband`."""
    if (bandwidths["sample_rate"] == NARROWBAND_SAMPLE_RATE).all():
        return NARROWBAND
    for _, label_clips in bandwidths.groupby("label"):
        narrowband_speakers = set(label_clips["speaker"][label_clips["is_narrowband"]])
        # One speaker's narrowband microphone should not limit the bandwidth of the whole corpus.
        is_single_microphone = (
            len(narrowband_speakers) == 1
            and narrowband_speakers != {""}
            and (label_clips["sample_rate"] >= WIDEBAND_SAMPLE_RATE).all()
        )
        max_fraction = MAX_NARROWBAND_FRACTION
        if is_single_microphone:
            max_fraction = MAX_SINGLE_SPEAKER_NARROWBAND_FRACTION
        if label_clips["is_narrowband"].mean() >= max_fraction:
            return TELEPHONE_BAND
    return WIDEBAND


def estimate_band(
    clips: pd.DataFrame,
    caches_by_band: dict[FrequencyBand, FeatureCache],
    channel: Channel,
    workers: WorkerPool,
) -> FrequencyBand:
    """Return the band in which most `clips` are cached, or else estimate it from a sample.

    Args:
        clips: The clips of the manifest.
        caches_by_band: The cache of the costliest feature set in each of `CANDIDATE_BANDS`.
        channel: The value of `audio.channel`.
        workers: The pool that decodes the sample when extraction is expensive.
    """
    # A wrong estimate forces a second extraction, and CPU inference costs about 20 times as much
    # as decoding.
    feature_set = caches_by_band[WIDEBAND].feature_set
    is_expensive = feature_set.is_neural and not feature_set.is_batched
    if (
        is_expensive
        or caches_by_band[TELEPHONE_BAND].list_shards()
        or caches_by_band[NARROWBAND].list_shards()
    ):
        clip_hashes = set(clips[CLIP_HASH].tolist())
        cached_counts = {
            band: _count_cached_clips(cache, clip_hashes) for band, cache in caches_by_band.items()
        }
        if max(cached_counts.values()) > len(clip_hashes) / 2:
            return max(cached_counts, key=cached_counts.__getitem__)

    if is_expensive:
        shuffled_clips = clips.sample(frac=1, random_state=0)
        survey_clips = shuffled_clips.groupby("label").head(SURVEY_CLIPS_PER_LABEL)
        bandwidths = _measure_bandwidths(survey_clips.sort_values("path"), channel, workers)
        return select_band(bandwidths) if len(bandwidths) else WIDEBAND

    pilot_clips = clips.iloc[:: math.ceil(len(clips) / PILOT_CLIP_COUNT)]
    # A distinct label for each clip disables the per-label rule of `detect_narrowband_clips`.
    pilot_clips = pilot_clips.assign(label=np.arange(len(pilot_clips)))
    bandwidths = _measure_bandwidths(pilot_clips, channel, WorkerPool())
    if len(bandwidths) and (bandwidths["sample_rate"] == NARROWBAND_SAMPLE_RATE).all():
        return NARROWBAND
    if bandwidths["is_narrowband"].mean() > MAX_PILOT_NARROWBAND_FRACTION:
        return TELEPHONE_BAND
    return WIDEBAND


def _count_cached_clips(cache: FeatureCache, clip_hashes: set[int]) -> int:
    matching_shards = cache.find_matching_shards(clip_hashes, cache.list_shards())
    return sum(clip_count for _, clip_count in matching_shards)


def _measure_bandwidths(clips: pd.DataFrame, channel: Channel, workers: WorkerPool) -> pd.DataFrame:
    """Return the input of `select_band`, from the first `PROBE_SECONDS` of the readable `clips`."""
    spans = get_audio_spans(clips, channel)
    results = workers.map(_probe_bandwidth, spans, "measuring bandwidth", use_threads=True)
    readable_clips = clips.loc[[result is not None for result in results], ["label", "speaker"]]
    measurements = [result for result in results if result is not None]
    sample_rates = np.array([sample_rate for sample_rate, _ in measurements])
    rolloffs_db = np.reshape(
        [clip_rolloffs_db for _, clip_rolloffs_db in measurements],
        (len(measurements), len(ROLLOFF_FREQUENCIES_KHZ)),
    )
    return add_bandwidth_columns(readable_clips, sample_rates, rolloffs_db)


def _probe_bandwidth(span: AudioSpan) -> tuple[int, np.ndarray] | None:
    """Return the native sample rate and the roll-offs in dB of `span`; None if it is unusable."""
    with suppress(UnusableClipError):
        [segment] = FrontEnd().segment_audio(decode_audio(*span.truncate_to(PROBE_SECONDS)))
        return segment.native_sample_rate, segment.rolloffs_db
    return None
