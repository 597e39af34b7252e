"""Overlapping windows over the concatenated speech of a recording, in bounded memory.

Stored models depend on the values of these constants; see `slidcli.audio.vad`.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from slidcli.audio.bandwidth import WIDEBAND_SAMPLE_RATE
from slidcli.audio.front_end import FrontEnd, Segment
from slidcli.audio.preprocessing import (
    AudioBlock,
    convert_power_to_db,
    resample_audio,
    resample_blocks,
    split_into_frames,
)
from slidcli.audio.vad import detector
from slidcli.workers import map_with_prefetch

FRAME_SECONDS = 0.02
MIN_INPUT_FRAMES = 25  # a shorter recording cannot be classified, and has no speech
MARGIN_FRAMES = 7  # retained on each side of speech
SILENCE_DROP_DB = 30  # below the peak levels on both sides
CONTEXT_RADIUS_FRAMES = 75  # the search radius for those peaks
POWER_EPSILON = 1e-12
MIN_TAIL_HOP_FRACTION = 0.25  # a shorter remainder after the last full hop gets no window

BATCH_FRAMES = 1500
MIN_BUFFERED_BATCHES = 2  # so that the last batch is never short
SCORING_THREADS_PER_VAD_THREAD = 3
MAX_VAD_THREADS = 6  # each buffers two batches


@dataclass(frozen=True)
class SpeechMap:
    """The position of each speech frame in the recording. Arrays have shape (speech frames,).

    Attributes:
        start_times: The start of each frame in the recording, in seconds.
        preceding_silence_seconds: The duration of the audio removed directly before each frame.
        energy_drops_db: The level of each frame below the peak levels on both sides.
        frame_seconds: The duration of a frame.
    """

    start_times: np.ndarray
    preceding_silence_seconds: np.ndarray
    energy_drops_db: np.ndarray
    frame_seconds: float


class SpeechStream:
    """Removes non-speech frames from a recording, and cuts the rest into overlapping windows.

    Args:
        front_end: Resamples and filters each window.
        window_seconds: The duration of speech in a window.
        hop_seconds: The duration of speech between the starts of consecutive windows.
        scoring_thread_count: The number of threads that score the windows. It sets the number of
            VAD threads, so that they match the scoring throughput.
    """

    def __init__(
        self,
        front_end: FrontEnd,
        window_seconds: float,
        hop_seconds: float,
        scoring_thread_count: int = 1,
    ) -> None:
        self._front_end = front_end
        required_thread_count = math.ceil(scoring_thread_count / SCORING_THREADS_PER_VAD_THREAD)
        self._vad_thread_count = min(required_thread_count, MAX_VAD_THREADS)
        self._window_frames = round(window_seconds / FRAME_SECONDS)
        self._hop_frames = round(hop_seconds / FRAME_SECONDS)
        self._speech_masks: list[np.ndarray] = []
        self._energy_drops_db: list[np.ndarray] = []
        self._processed_sample_count = 0
        # Placeholders until the first block is read.
        self._sample_rate = 1
        self._frame_size = 1

    @property
    def processed_seconds(self) -> float:
        """The duration of the audio that has been read so far."""
        return self._processed_sample_count / self._sample_rate

    def iter_windows(
        self, blocks: Iterator[AudioBlock], report_progress: Callable[[float], object]
    ) -> Iterator[Segment]:
        """Yield the speech windows of a recording.

        The `start` and `end` of a window are indices of speech frames. `build_speech_map` converts
        them to times.

        Args:
            blocks: The decoded recording.
            report_progress: Called with `processed_seconds` after each batch.
        """
        first_block = next(blocks)
        _, native_sample_rate = first_block
        self._sample_rate = self._front_end.get_analysis_sample_rate(native_sample_rate)
        self._frame_size = round(FRAME_SECONDS * self._sample_rate)
        speech_frames = self._iter_speech_frames(chain([first_block], blocks), report_progress)
        windows = _iter_overlapping_windows(speech_frames, self._window_frames, self._hop_frames)
        for start_frame, frames in windows:
            span = (start_frame, start_frame + len(frames))
            segment = self._front_end.build_segment(
                frames.ravel(), self._sample_rate, span, native_sample_rate
            )
            yield replace(segment, is_trimmed=self._front_end.duration_seconds is not None)

    def build_speech_map(self) -> SpeechMap:
        """Return the positions of the speech frames. Call it after `iter_windows` is exhausted."""
        frame_seconds = self._frame_size / self._sample_rate
        speech_indices = np.flatnonzero(np.concatenate([[], *self._speech_masks]))
        silence_frame_counts = np.diff(speech_indices, prepend=-1) - 1
        return SpeechMap(
            start_times=speech_indices * frame_seconds,
            preceding_silence_seconds=silence_frame_counts * frame_seconds,
            energy_drops_db=np.concatenate([[], *self._energy_drops_db]),
            frame_seconds=frame_seconds,
        )

    def _iter_speech_frames(
        self, blocks: Iterable[AudioBlock], report_progress: Callable[[float], object]
    ) -> Iterator[np.ndarray]:
        """Yield the speech frames of each batch, shape (frames, frame size)."""
        resampled_blocks = resample_blocks(blocks, self._sample_rate)
        batches = _iter_batches(resampled_blocks, BATCH_FRAMES * self._frame_size)
        detections = map_with_prefetch(self._detect_speech, batches, self._vad_thread_count)
        for samples, speech_mask, energy_drops_db in detections:
            self._processed_sample_count += len(samples)
            self._speech_masks.append(speech_mask)
            self._energy_drops_db.append(energy_drops_db[speech_mask])
            yield split_into_frames(samples, self._frame_size, self._frame_size)[speech_mask]
            report_progress(self.processed_seconds)

    def _detect_speech(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return `samples`, the speech mask of its frames, and their energy drops in dB."""
        frames = split_into_frames(samples, self._frame_size, self._frame_size)
        if len(frames) < MIN_INPUT_FRAMES:
            return samples, np.zeros(len(frames), bool), np.zeros(len(frames))
        wideband = resample_audio(samples, self._sample_rate, WIDEBAND_SAMPLE_RATE)
        sample_mask = detector.compute_speech_mask(wideband, is_strict=True)
        frame_starts = np.linspace(0, len(sample_mask), len(frames), endpoint=False, dtype=int)
        energy_drops_db = _compute_energy_drops_db(frames)
        is_speech = sample_mask[frame_starts] & (energy_drops_db < SILENCE_DROP_DB)
        speech_mask = _build_context_windows(is_speech, MARGIN_FRAMES).sum(axis=1) > 0
        return samples, speech_mask, energy_drops_db


def _iter_batches(blocks: Iterable[np.ndarray], batch_size: int) -> Iterator[np.ndarray]:
    """Regroup `blocks` into batches of `batch_size` samples. The last includes the remainder."""
    buffer = np.zeros(0)
    for block in blocks:
        buffer = np.concatenate([buffer, block])
        while len(buffer) >= MIN_BUFFERED_BATCHES * batch_size:
            yield buffer[:batch_size]
            buffer = buffer[batch_size:]
    yield buffer


def _iter_overlapping_windows(
    batches: Iterable[np.ndarray], window_frames: int, hop_frames: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the index of the first frame of each window, and its frames.

    A remainder of more than `MIN_TAIL_HOP_FRACTION` of a hop gets a window aligned to the end.
    """
    buffer = None
    buffer_offset = 0
    window_start = 0
    for batch in batches:
        buffer = batch if buffer is None else np.concatenate([buffer, batch])
        while window_start + window_frames <= buffer_offset + len(buffer):
            buffer = buffer[window_start - buffer_offset :]
            buffer_offset = window_start
            yield window_start, buffer[:window_frames]
            window_start += hop_frames
    if buffer is None or not len(buffer):
        return
    tail_frames = len(buffer) - window_frames
    if window_start == 0 or tail_frames > hop_frames * MIN_TAIL_HOP_FRACTION:
        yield buffer_offset + max(0, tail_frames), buffer[-window_frames:]


def _compute_energy_drops_db(frames: np.ndarray) -> np.ndarray:
    """Return each frame's level below the lower of the preceding and following peaks, in dB.

    Using the lower peak prevents a quiet speaker next to a loud one from counting as silence.
    """
    levels_db = convert_power_to_db(frames.var(axis=1) + POWER_EPSILON)
    context_db = _build_context_windows(levels_db, CONTEXT_RADIUS_FRAMES)
    preceding_peak_db = context_db[:, : CONTEXT_RADIUS_FRAMES + 1].max(axis=1)
    following_peak_db = context_db[:, CONTEXT_RADIUS_FRAMES:].max(axis=1)
    return (np.minimum(preceding_peak_db, following_peak_db) - levels_db).astype(np.float32)


def _build_context_windows(frame_values: np.ndarray, radius_frames: int) -> np.ndarray:
    """Return the values within `radius_frames` of each frame, with reflection at the edges."""
    padded = np.pad(frame_values, radius_frames, "reflect")
    return sliding_window_view(padded, 2 * radius_frames + 1)
