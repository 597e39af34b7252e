"""Neural VAD, which separates speech from music, tones, environmental noise and silence.

The model is pyannote's segmentation model (MIT licence). Its inference costs a fifth of Whisper's,
so it is skipped for audio that `heuristics` classifies as clean speech throughout.

Stored models depend on the values of these constants; see `slidcli.audio.vad`.
"""

import math
import threading
from functools import cache, partial
from pathlib import Path

import numpy as np

from slidcli.audio.bandwidth import WIDEBAND_SAMPLE_RATE
from slidcli.audio.preprocessing import SILENCE_RMS, resample_audio, split_into_frames
from slidcli.audio.vad import heuristics
from slidcli.audio.vad.tones import compute_tone_mask
from slidcli.onnx_sessions import SessionRunner, create_session
from slidcli.store.file_metadata import compute_stat_signature
from slidcli.store.hub import fetch_hub_file, make_download_error
from slidcli.store.keys import compute_file_digest

MODEL_REPOSITORY = "onnx-community/pyannote-segmentation-3.0"
MODEL_REVISION = "733a93b6473d019a773298e08cefa686894b1854"
MODEL_FILE = "onnx/model.onnx"
MODEL_DIGEST = "057ee564753071c0b09b5b611648b50a"
DOWNLOAD_HINT = (
    "Run once with network access and copy the HF_HOME directory, or train with "
    "audio.speech_only: false. The model is always required by slid diarize, and by slid predict "
    "without --model."
)

VAD_VERSION = 2  # part of the feature cache keys

# The model's training input length. On shorter input, it classifies any sound as speech.
MODEL_WINDOW_SAMPLES = 10 * WIDEBAND_SAMPLE_RATE
MODEL_FRAME_SAMPLES = 991
MODEL_HOP_SAMPLES = 270
NON_SPEECH_CLASS_INDEX = 0

MIN_INPUT_SECONDS = 0.5  # shorter audio cannot be classified, and counts as speech
MIN_SILENCE_SECONDS = 2.0  # shorter non-speech intervals stay inside a speech span
MIN_SPAN_SECONDS = 0.01
SPEECH_MARGIN_SECONDS = 0.25

# A candidate region exceeds the first probability throughout, and the second for 100 ms in total.
MIN_SPEECH_PROBABILITY = 0.5
MIN_CONFIDENT_PROBABILITY = 0.85
MIN_CONFIDENT_SAMPLES = WIDEBAND_SAMPLE_RATE // 10

# A candidate with too little modulation may be music, and is verified at a lower playback speed.
MIN_SPEECH_MODULATION_DB = 11
MODULATION_CONTEXT_SAMPLES = WIDEBAND_SAMPLE_RATE  # on each side of the candidate
VERIFICATION_SPEED_FACTOR = 0.87
MIN_VERIFIED_PROBABILITY = 0.95  # at both speeds

# The strict threshold is a fraction of the window's peak probability, interpolated by clarity.
STRICT_CLARITY_RANGE_DB = (20, 30)
STRICT_THRESHOLD_FRACTION_RANGE = (0.6, 0.92)
PEAK_PROBABILITY_QUANTILE = 0.9

QUIET_FRAME_SAMPLES = WIDEBAND_SAMPLE_RATE // 4
MAX_QUIET_RMS_RATIO = 0.5  # 6 dB below the loudest frame
MIN_QUIET_REGION_FRAMES = 4  # 1 s

_SESSION_LOCK = threading.Lock()


def find_speech_spans(samples: np.ndarray, sample_rate: int) -> list[tuple[int, int]]:
    """Return the (start, end) sample indices of each speech region in mono `samples`.

    A region includes pauses shorter than `MIN_SILENCE_SECONDS`, and `SPEECH_MARGIN_SECONDS` on
    each side.
    """
    if len(samples) < MIN_INPUT_SECONDS * sample_rate:
        return [(0, len(samples))]
    speech_mask = compute_speech_mask(resample_audio(samples, sample_rate, WIDEBAND_SAMPLE_RATE))
    speech_intervals = _find_runs(speech_mask) / WIDEBAND_SAMPLE_RATE
    if not len(speech_intervals):
        return []
    duration_seconds = len(samples) / sample_rate
    silences = _invert_intervals(speech_intervals, duration_seconds)
    long_silences = silences[silences[:, 1] - silences[:, 0] >= MIN_SILENCE_SECONDS]
    regions = _invert_intervals(long_silences, duration_seconds)
    regions = regions[regions[:, 1] - regions[:, 0] > MIN_SPAN_SECONDS]
    padded_regions = regions + np.array([-SPEECH_MARGIN_SECONDS, SPEECH_MARGIN_SECONDS])
    spans = np.clip(padded_regions * sample_rate, 0, len(samples))
    return [(int(start), int(end)) for start, end in spans]


def join_speech_spans(samples: np.ndarray, spans: list[tuple[int, int]]) -> np.ndarray:
    """Concatenate the `spans` of `samples`. Return `samples` unchanged if `spans` is empty."""
    regions = [samples[start:end] for start, end in spans] or [samples]
    return regions[0] if len(regions) == 1 else np.concatenate(regions)


def compute_speech_mask(samples: np.ndarray, *, is_strict: bool = False) -> np.ndarray:
    """Return a boolean array that is true for each sample of speech.

    Args:
        samples: Mono audio at 16 kHz.
        is_strict: Run the model on clean speech too, and raise its threshold, so that the pauses
            between sentences are detected.
    """
    windows = _split_into_windows(samples)
    return np.concatenate([_compute_window_mask(window, is_strict) for window in windows])


def run_vad_model(samples: np.ndarray) -> np.ndarray:
    """Return the model's speech mask for 16 kHz `samples`, with no tone or silence detection."""
    return np.concatenate([_run_vad_on_window(window) for window in _split_into_windows(samples)])


def fetch_vad_model() -> Path:
    """Return the path of the VAD model, downloading it if it is missing or corrupt."""
    fetch_model_file = partial(fetch_hub_file, MODEL_REPOSITORY, MODEL_REVISION, MODEL_FILE)
    description = f"the VAD model {MODEL_REPOSITORY}"
    path = fetch_model_file(description, DOWNLOAD_HINT)
    if path and not _has_expected_digest(path):
        description += f" to replace the corrupt file {path}"
        path = fetch_model_file(description, DOWNLOAD_HINT, refresh=True)
        if path and not _has_expected_digest(path):
            cause = "the download has the wrong checksum"
            raise make_download_error(description, cause, DOWNLOAD_HINT)
    if path is None:
        cause = f"the repository has no file {MODEL_FILE}"
        raise make_download_error(description, cause, DOWNLOAD_HINT)
    return path


def _has_expected_digest(path: Path) -> bool:
    return _compute_digest(path, compute_stat_signature(str(path), str(path))) == MODEL_DIGEST


@cache
def _compute_digest(path: Path, stat_signature: int) -> str:
    """Hash `path` once per `stat_signature`, since `diarize` checks it for every recording."""
    return compute_file_digest(path)


@cache
def _load_session() -> SessionRunner:
    return create_session(fetch_vad_model().read_bytes())


def _split_into_windows(samples: np.ndarray) -> list[np.ndarray]:
    """Split `samples` evenly into float32 windows of at most `MODEL_WINDOW_SAMPLES`."""
    window_count = math.ceil(len(samples) / MODEL_WINDOW_SAMPLES)
    return np.array_split(samples.astype(np.float32), window_count)


def _compute_window_mask(window: np.ndarray, is_strict: bool) -> np.ndarray:
    """Return the speech mask of `window`, combining the model with tone detection."""
    if window.std() < SILENCE_RMS:
        return np.zeros(len(window), bool)
    is_tone = compute_tone_mask(window)
    requires_model = is_strict or is_tone.any()
    if not requires_model and heuristics.is_clean_speech(window, MIN_SILENCE_SECONDS):
        return np.ones(len(window), bool)
    is_speech = _compute_model_mask(window, is_strict) & ~is_tone
    if is_speech.any() and is_tone.any():
        # Tones also cause false positives in the gaps between them. Muting the notes of a melody
        # causes different errors, so both passes must agree.
        is_speech &= _compute_model_mask(np.where(is_tone, np.float32(0), window), is_strict)
    return is_speech


def _compute_model_mask(window: np.ndarray, is_strict: bool) -> np.ndarray:
    """Run the model on `window`, and again on each quiet region of clean speech that it missed."""
    if window.std() < SILENCE_RMS:
        return np.zeros(len(window), bool)
    is_speech = _run_vad_on_window(window, is_strict)
    # The model normalises its whole input, so it misses speech next to much louder music.
    for start, end in _find_quiet_regions(window):
        if is_speech[start:end].any():
            continue
        region_samples = window[start:end]
        if heuristics.is_clean_speech(region_samples, MIN_SILENCE_SECONDS):
            is_speech[start:end] = _run_vad_on_window(region_samples)
    return is_speech


def _run_vad_on_window(window: np.ndarray, is_strict: bool = False) -> np.ndarray:
    """Threshold the speech probability of `window`, and keep the regions that pass verification."""
    probability = _compute_speech_probability(window, 1)
    # Both are expensive, so they are computed on first use.
    get_features = cache(partial(heuristics.FrameFeatures, window))
    get_slow_probability = cache(
        partial(_compute_speech_probability, window, VERIFICATION_SPEED_FACTOR)
    )
    threshold = MIN_SPEECH_PROBABILITY
    if is_strict:
        threshold = _compute_strict_threshold(probability, get_features().compute_clarity_db())

    is_speech = np.zeros(len(window), bool)
    for start, end in _find_runs(probability > threshold):
        if (probability[start:end] > MIN_CONFIDENT_PROBABILITY).sum() < MIN_CONFIDENT_SAMPLES:
            continue
        context_frames = slice(
            max(0, start - MODULATION_CONTEXT_SAMPLES) // heuristics.HOP_SAMPLES,
            (end + MODULATION_CONTEXT_SAMPLES) // heuristics.HOP_SAMPLES,
        )
        if get_features().compute_modulation_db(context_frames) > MIN_SPEECH_MODULATION_DB:
            is_speech[start:end] = True
            continue
        # The model can assign a high probability to a melody, but rarely at two speeds.
        min_probability = np.minimum(probability, get_slow_probability())[start:end]
        verified_sample_count = (min_probability > MIN_VERIFIED_PROBABILITY).sum()
        is_speech[start:end] = verified_sample_count >= MIN_CONFIDENT_SAMPLES
    return is_speech


def _compute_strict_threshold(probability: np.ndarray, clarity_db: float) -> float:
    """Return a probability threshold that rises with `clarity_db`.

    During music between sentences, `probability` stays high, but lower than during clear speech.
    """
    fraction = np.interp(clarity_db, STRICT_CLARITY_RANGE_DB, STRICT_THRESHOLD_FRACTION_RANGE)
    peak_probability = np.quantile(probability, PEAK_PROBABILITY_QUANTILE)
    return max(MIN_SPEECH_PROBABILITY, fraction * peak_probability)


def _compute_speech_probability(window: np.ndarray, speed_factor: float) -> np.ndarray:
    """Return the speech probability of each sample of `window`, played at `speed_factor`."""
    with _SESSION_LOCK:
        run_session = _load_session()
    playback_rate = round(WIDEBAND_SAMPLE_RATE * speed_factor)
    resampled = resample_audio(window, playback_rate, WIDEBAND_SAMPLE_RATE)
    model_input = np.resize(resampled, (1, 1, max(MODEL_WINDOW_SAMPLES, len(resampled))))
    [log_probabilities] = run_session(model_input)
    non_speech_probability = np.exp(log_probabilities[0, :, NON_SPEECH_CLASS_INDEX])

    centre_offset = (MODEL_FRAME_SAMPLES - MODEL_HOP_SAMPLES) / 2
    frame_indices = (np.arange(len(window)) / speed_factor - centre_offset) // MODEL_HOP_SAMPLES
    return 1 - non_speech_probability.take(frame_indices.astype(int), mode="clip")


def _find_quiet_regions(window: np.ndarray) -> np.ndarray:
    """Return the (start, end) sample indices of regions that are quiet, but not silent."""
    frame_rms = split_into_frames(window, QUIET_FRAME_SAMPLES, QUIET_FRAME_SAMPLES).std(axis=1)
    regions = [
        (start, end)
        for start, end in _find_runs(frame_rms < frame_rms.max() * MAX_QUIET_RMS_RATIO)
        if end - start >= MIN_QUIET_REGION_FRAMES and frame_rms[start:end].max() > SILENCE_RMS
    ]
    return QUIET_FRAME_SAMPLES * np.array(regions)


def _find_runs(mask: np.ndarray) -> np.ndarray:
    """Return the (start, end) indices of each run of true values in `mask`, shape (runs, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def _invert_intervals(intervals: np.ndarray, duration_seconds: float) -> np.ndarray:
    """Return the complement of the sorted `intervals` between 0 and `duration_seconds`."""
    return np.concatenate([[0], intervals.ravel(), [duration_seconds]]).reshape(-1, 2)
