"""Synthetic code-switched recordings, concatenated from clips, with reference annotations."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.audio_files import SAMPLE_RATE, list_acoustics_files, load_samples
from slidcli.audio.preprocessing import compute_rms
from slidcli.audio.vad import detector

MIN_TURN_SECONDS = 5
MAX_TURN_SECONDS = 20
# A turn ends with the clip that reaches its target duration, so it is usually longer than that.
MAX_TARGET_SECONDS = MAX_TURN_SECONDS - 4
MAX_TURNS_PER_RECORDING = 8
GAP_SECONDS_BY_KIND = {"none": (0, 0), "silence": (0.3, 1.5), "noise": (1, 5), "music": (1, 5)}


class LabelledSpan(NamedTuple):
    """A time span in seconds, and its language."""

    start: float
    end: float
    label: str


class Turn(NamedTuple):
    label: str
    samples: np.ndarray


class Recording(NamedTuple):
    samples: np.ndarray
    reference_spans: list[LabelledSpan]


def build_turns(clips: pd.DataFrame, rng: np.random.Generator) -> list[Turn]:
    """Concatenate each label's clips into turns of random duration, and shuffle the turns.

    Clips are used in speaker order, so that a turn contains as few speakers as possible.
    """
    turns = []
    for label, label_clips in clips.sort_values(["speaker", "path"]).groupby("label"):
        turn_samples = np.zeros(0)
        target_seconds = rng.uniform(MIN_TURN_SECONDS, MAX_TARGET_SECONDS)
        for path in label_clips["path"]:
            turn_samples = np.append(turn_samples, _trim_non_speech(load_samples(path)))
            if len(turn_samples) >= target_seconds * SAMPLE_RATE:
                turns.append(Turn(label, turn_samples[: MAX_TURN_SECONDS * SAMPLE_RATE]))
                turn_samples = np.zeros(0)
                target_seconds = rng.uniform(MIN_TURN_SECONDS, MAX_TARGET_SECONDS)
    return [turns[index] for index in rng.permutation(len(turns))]


def group_multilingual_turns(turns: list[Turn]) -> Iterator[list[Turn]]:
    """Yield disjoint sequences of `turns` in which consecutive turns have different labels."""
    remaining_turns = list(turns)
    while len({turn.label for turn in remaining_turns}) > 1:
        sequence = [remaining_turns.pop(0)]
        for _ in range(MAX_TURNS_PER_RECORDING - 1):
            for index, turn in enumerate(remaining_turns):
                if turn.label != sequence[-1].label:
                    sequence.append(remaining_turns.pop(index))
                    break
        yield sequence


def group_monolingual_turns(turns: list[Turn]) -> Iterator[list[Turn]]:
    """Yield disjoint sequences of at least three `turns` that have the same label."""
    for label in sorted({turn.label for turn in turns}):
        label_turns = [turn for turn in turns if turn.label == label]
        for start in range(0, len(label_turns) - 2, MAX_TURNS_PER_RECORDING):
            yield label_turns[start : start + MAX_TURNS_PER_RECORDING]


def concatenate_turns(turns: list[Turn], gap_kind: str, rng: np.random.Generator) -> Recording:
    """Concatenate `turns`, with a gap of `gap_kind` after each turn.

    `gap_kind` is a key of `GAP_SECONDS_BY_KIND`. Noise and music have the RMS of the previous turn.
    """
    blocks = []
    reference_spans = []
    offset = 0
    for label, samples in turns:
        end_offset = offset + len(samples)
        reference_spans.append(LabelledSpan(offset / SAMPLE_RATE, end_offset / SAMPLE_RATE, label))
        gap = np.zeros(round(rng.uniform(*GAP_SECONDS_BY_KIND[gap_kind]) * SAMPLE_RATE))
        if gap_kind in ("noise", "music"):
            background_paths = list_acoustics_files(gap_kind)
            background = load_samples(background_paths[rng.choice(len(background_paths))])
            gap = np.resize(np.roll(background, rng.integers(len(background))), len(gap))
            gap *= compute_rms(samples) / max(compute_rms(gap), 1e-9)
        blocks += [samples, gap]
        offset = end_offset + len(gap)
    return Recording(np.concatenate(blocks), reference_spans)


def _trim_non_speech(samples: np.ndarray) -> np.ndarray:
    """Trim leading and trailing non-speech by VAD. An energy threshold would keep mouse clicks."""
    speech_indices = np.flatnonzero(detector.run_vad_model(samples))
    if not len(speech_indices):
        return samples[:0]
    return samples[speech_indices[0] : speech_indices[-1]]
