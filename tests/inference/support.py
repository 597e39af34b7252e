"""Audio, models and projects that the tests of prediction and diarization share."""

import numpy as np

import slidcli
from tests.helpers import (
    DEMO_DIRECTORY,
    MANIFEST_CORPUS,
    WHISPER_TINY_OPTIONS,
    create_speech_project,
    read_demo_rows,
    read_resampled_demo_clip,
)

SAMPLE_RATE = 16_000
TINY_CHECKPOINT = WHISPER_TINY_OPTIONS["checkpoint"]
TINY_CHECKPOINT_ARGUMENTS = ("--checkpoint", TINY_CHECKPOINT)
FRENCH_CLIP_PATH = DEMO_DIRECTORY / "fr/june/agent-pass.flac"


def concatenate_demo_clips(first_index, clip_count):
    """Return `clip_count` consecutive demo clips as one waveform at `SAMPLE_RATE`."""
    clip_indices = range(first_index, first_index + clip_count)
    return np.concatenate([read_resampled_demo_clip(index) for index in clip_indices])


def stack_channels(*channels):
    """Return `channels` as an array of shape (samples, channels), truncated to the shortest."""
    sample_count = min(map(len, channels))
    return np.column_stack([channel[:sample_count] for channel in channels])


def load_zero_shot_model(**options):
    return slidcli.load_model(checkpoint=TINY_CHECKPOINT, **options)


def create_speaker_project(directory, rows=None, **config):
    """Return a speaker identification project, a task that spectral features can solve."""
    rows = read_demo_rows(20) if rows is None else rows
    corpus = MANIFEST_CORPUS | {"target": "speaker"}
    return create_speech_project(directory, rows, corpus=corpus, split={"folds": 3}, **config)


SPANISH_SPEECH = concatenate_demo_clips(48, 4)
FRENCH_SPEECH = concatenate_demo_clips(100, 4)
SHORT_FRENCH_SPEECH = concatenate_demo_clips(120, 3)
BACKGROUND_NOISE = np.random.default_rng(0).normal(0, 0.002, 15 * SAMPLE_RATE)
# Disjoint from the default training rows of `create_speaker_project`.
HELD_OUT_ROWS = read_demo_rows(6, offset=20)
