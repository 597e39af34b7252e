"""Arabic Speech Commands, expanded to any size by time shifts and additive noise."""

from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from reproduce.corpora import RUNS_DIRECTORY, get_corpus_directory

OUTPUT_DIRECTORY = RUNS_DIRECTORY / "bench_corpus"
MAX_SHIFT_SAMPLES = 800


def build_expanded_corpus(clip_count: int) -> Path:
    """Write a corpus of `clip_count` augmented clips, and return the path of its manifest.

    Each clip has the speaker of its source. A smaller corpus is a prefix of a larger one, so
    existing audio files are reused.
    """
    source_directory = get_corpus_directory("arabic_words")
    source_clips = pd.read_csv(source_directory / "manifest.csv").sample(frac=1, random_state=0)
    clips = source_clips.iloc[np.arange(clip_count) % len(source_clips)].reset_index(drop=True)
    file_names = [f"{index}.flac" for index in clips.index]
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for index, source_path in enumerate(clips["path"]):
        output_path = OUTPUT_DIRECTORY / file_names[index]
        if not output_path.exists():
            _write_augmented_clip(source_directory / source_path, output_path, seed=index)
    manifest_path = OUTPUT_DIRECTORY / f"{clip_count}.csv"
    clips.assign(path=file_names).to_csv(manifest_path, index=False)
    return manifest_path


def _write_augmented_clip(source_path: Path, output_path: Path, seed: int) -> None:
    """Apply a circular shift and white noise at 30 to 50 dB SNR, and write the file atomically."""
    samples, sample_rate = soundfile.read(source_path)
    rng = np.random.default_rng(seed)
    shifted_samples = np.roll(samples, rng.integers(-MAX_SHIFT_SAMPLES, MAX_SHIFT_SAMPLES))
    noise_amplitude = samples.std() * 10 ** rng.uniform(-2.5, -1.5)
    noise = noise_amplitude * rng.standard_normal(len(samples))
    temporary_path = output_path.with_name("temporary.flac")
    soundfile.write(temporary_path, np.clip(shifted_samples + noise, -1, 1), sample_rate)
    temporary_path.rename(output_path)
