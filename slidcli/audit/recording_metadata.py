"""Measurement of recording properties: duration, bandwidth, codec, clipping and noise."""

from contextlib import suppress
from itertools import batched

import numpy as np
import pandas as pd

from slidcli.audio.bandwidth import ROLLOFF_FREQUENCIES_KHZ, WIDEBAND_SAMPLE_RATE
from slidcli.audio.decode import (
    DECODER_VERSION,
    AudioSpan,
    Channel,
    decode_audio,
    probe_codec,
    probe_duration,
)
from slidcli.audio.fingerprint import FINGERPRINT_BYTES, compute_fingerprint
from slidcli.audio.front_end import FrontEnd
from slidcli.audio.preprocessing import split_into_frames
from slidcli.corpora.base import get_audio_spans
from slidcli.errors import InputError
from slidcli.extraction.clip_set import CLIP_HASH
from slidcli.store.cache import Cache
from slidcli.store.keys import compute_key
from slidcli.workers import WorkerPool

METADATA_VERSION = 1
MAX_MEASURED_SECONDS = 30
SILENCE_SPECTRUM_BINS = 512  # 15.6 Hz each, which resolves mains hum
METADATA_DTYPE = np.dtype(
    [
        ("seconds", "f8"),
        ("rate", "i8"),  # the native sample rate in Hz, or 0 if the clip is unreadable
        ("edges", "f4", len(ROLLOFF_FREQUENCIES_KHZ)),  # spectral roll-off in dB
        ("codec", "S16"),
        ("sound", "u8"),  # waveform hash
        ("signature", "u1", FINGERPRINT_BYTES),  # acoustic fingerprint
        ("is_clipped", "?"),
        ("silent_share", "f4"),  # the fraction of silent frames
        ("pauses", "f2", SILENCE_SPECTRUM_BINS),  # noise spectrum in dB; NaN without pauses
    ]
)

_CLIPS_PER_BATCH = 100
_FRAME_SAMPLES = 2 * SILENCE_SPECTRUM_BINS
_MAINS_HUM_BINS = 20  # excluded from frame levels, so that hum does not mask a pause
_MIN_PAUSE_FRAMES = 3  # longer than the closure of a stop consonant
_PAUSE_BELOW_SPEECH_DB = 10
_PAUSE_ABOVE_NOISE_FLOOR_DB = 6
_SILENCE_BELOW_SPEECH_DB = 30
_DIGITAL_SILENCE_BELOW_SPEECH_DB = 90
_MIN_CLIPPING_CHECK_SECONDS = 0.5  # a single vowel has uniform peaks, which resemble clipping


def measure_clips(clips: pd.DataFrame, channel: Channel, workers: WorkerPool) -> np.ndarray:
    """Decode `channel` of `clips` on `workers`, and return a `METADATA_DTYPE` record for each."""
    batches = list(batched(get_audio_spans(clips, channel), _CLIPS_PER_BATCH))
    batch_metadata = workers.map(_measure_batch, batches, "analysing audio")
    return np.concatenate([np.zeros(0, METADATA_DTYPE), *batch_metadata])


def load_or_measure_clips(
    clips: pd.DataFrame, channel: Channel, workers: WorkerPool, cache: Cache, corpus_directory: str
) -> np.ndarray:
    """Return the result of `measure_clips`, decoding only the clips that are not cached.

    Args:
        clips: Manifest clips, with a `CLIP_HASH` column.
        channel: The audio channel to decode.
        workers: The pool that decodes the audio.
        cache: Stores the records of readable clips.
        corpus_directory: Identifies the corpus in the cache key.
    """
    cache_key = compute_key(METADATA_VERSION, DECODER_VERSION, corpus_directory, channel)
    requested_hashes = clips[CLIP_HASH].to_numpy()
    empty_entry = {"clips": requested_hashes[:0], "facts": np.zeros(0, METADATA_DTYPE)}
    with cache.hold_lock(cache_key, "analysing the same corpus"):
        cache_entry = cache.get("facts", cache_key) or empty_entry
        is_cached = np.isin(requested_hashes, cache_entry["clips"])
        uncached_clips = clips[~is_cached].drop_duplicates(CLIP_HASH)
        clip_hashes = np.concatenate([cache_entry["clips"], uncached_clips[CLIP_HASH].to_numpy()])
        new_metadata = measure_clips(uncached_clips, channel, workers)
        metadata = np.concatenate([cache_entry["facts"], new_metadata])
        if len(uncached_clips):
            is_readable = metadata["rate"] > 0
            updated_entry = {"clips": clip_hashes[is_readable], "facts": metadata[is_readable]}
            cache.put("facts", cache_key, updated_entry)
    return metadata[pd.Index(clip_hashes).get_indexer(requested_hashes)]


def measure_clip(span: AudioSpan) -> tuple:
    """Decode up to `MAX_MEASURED_SECONDS` of `span`, and return the fields of `METADATA_DTYPE`.

    Raises:
        InputError: If the audio cannot be decoded.
        OSError: If the file cannot be read.
    """
    path, start_seconds, end_seconds, _ = span
    blocks = list(decode_audio(*span.truncate_to(MAX_MEASURED_SECONDS)))
    segment = next(FrontEnd().segment_audio(blocks))
    is_fully_decoded = segment.end < MAX_MEASURED_SECONDS - 0.1
    if end_seconds is None:
        end_seconds = start_seconds + segment.end if is_fully_decoded else probe_duration(path)
    samples = (segment.samples - segment.samples.mean()).astype(np.float32)
    silent_fraction, noise_spectrum_db = _measure_silence(samples)
    is_clipped = False
    if segment.end > _MIN_CLIPPING_CHECK_SECONDS:
        is_clipped = _is_clipped(np.concatenate([block_samples for block_samples, _ in blocks]))
    return (
        end_seconds - start_seconds,
        segment.native_sample_rate,
        segment.rolloffs_db,
        probe_codec(path),
        segment.compute_waveform_hash(),
        compute_fingerprint(segment.samples, WIDEBAND_SAMPLE_RATE),
        is_clipped,
        silent_fraction if is_fully_decoded else 0.0,
        noise_spectrum_db,
    )


def _measure_batch(spans: tuple[AudioSpan, ...]) -> np.ndarray:
    """Return a `METADATA_DTYPE` record for each of `spans`, filled with zeros if unreadable."""
    metadata = np.zeros(len(spans), METADATA_DTYPE)
    for index, span in enumerate(spans):
        with suppress(InputError, OSError):
            metadata[index] = measure_clip(span)
    return metadata


def _is_clipped(samples: np.ndarray) -> bool:
    """Return whether the upper amplitude percentiles of `samples` are nearly equal.

    The peaks of speech vary in amplitude. Clipping makes them equal, or nearly equal after a codec.
    """
    amplitudes = np.abs(samples, dtype=np.float32)
    peak, percentile_99_9, percentile_99, percentile_95 = np.quantile(
        amplitudes, [1, 0.999, 0.99, 0.95]
    )
    return bool(
        peak < 1.001 * percentile_99_9
        or percentile_99_9 < 1.08 * percentile_99
        or percentile_99 < 1.12 * percentile_95
    )


def _measure_silence(samples: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the fraction of silent frames in `samples`, and the mean spectrum of the pauses.

    The spectrum is in dB, has `SILENCE_SPECTRUM_BINS` bins, and is NaN if there are no pauses.
    """
    frames = split_into_frames(samples, _FRAME_SAMPLES, _FRAME_SAMPLES // 2)
    noise_spectrum_db = np.full(SILENCE_SPECTRUM_BINS, np.nan)
    if len(frames) < _MIN_PAUSE_FRAMES:
        return 0.0, noise_spectrum_db
    window = np.hanning(_FRAME_SAMPLES).astype(np.float32)
    power_spectra = np.abs(np.fft.rfft(frames * window)[:, 1:]) ** 2 + 1e-12
    levels_db = 10 * np.log10(power_spectra[:, _MAINS_HUM_BINS:].sum(axis=1))
    # Skip the few loudest frames, so that a click does not determine the speech level.
    speech_level_db = np.sort(levels_db)[-min(8, 1 + len(levels_db) // 10)]
    # Digital silence contains no background noise, so it is excluded from the noise floor.
    audible_levels_db = levels_db[levels_db > speech_level_db - _DIGITAL_SILENCE_BELOW_SPEECH_DB]
    noise_floor_db = np.quantile(audible_levels_db, 0.1)
    pause_threshold_db = min(
        noise_floor_db + _PAUSE_ABOVE_NOISE_FLOOR_DB, speech_level_db - _PAUSE_BELOW_SPEECH_DB
    )
    is_low_energy = levels_db < pause_threshold_db
    is_pause = np.convolve(is_low_energy, np.ones(_MIN_PAUSE_FRAMES), "same") == _MIN_PAUSE_FRAMES
    if is_pause.any():
        noise_spectrum_db = 10 * np.log10(power_spectra[is_pause].mean(axis=0))
    silent_fraction = float(np.mean(levels_db < speech_level_db - _SILENCE_BELOW_SPEECH_DB))
    return silent_fraction, noise_spectrum_db
