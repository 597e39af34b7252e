"""Benchmarks of zero-shot `slid predict` by checkpoint, with label subsets, and on short turns."""

import csv
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmarks.audio_files import SAMPLE_RATE, load_samples
from benchmarks.commands import run_predict
from benchmarks.harness import Row, format_percentage, print_table
from benchmarks.whisper import sample_clips
from reproduce.corpora import LANGUAGE_SETS, get_corpus_directory

CLIPS_PER_LANGUAGE = 30
CHECKPOINT_CLIP_COUNT = 50
CHECKPOINT_SEQUENCES = [
    ["tiny"],
    ["base"],
    ["small"],
    ["tiny", "small"],
    ["large-v3-turbo"],
    ["small", "large-v3-turbo"],
]
RECORDING_COUNT = 30
TURNS_PER_RECORDING = 8
UNSUPPORTED_LANGUAGE = "or"  # Whisper has no language token for Odia


def measure_checkpoints() -> None:
    """Measure the accuracy and the time on all cores of each checkpoint and cascade."""
    corpus_names = ("common_voice", "fleurs")
    clips = pd.concat(
        sample_clips(name, CHECKPOINT_CLIP_COUNT).assign(corpus=name) for name in corpus_names
    )

    def compute_row(sizes: list[str]) -> Row:
        options = [f"--checkpoint=openai/whisper-{size}" for size in sizes]
        run_predict(*options, clips["path"].iloc[0])  # downloads and converts the checkpoints
        start_time = time.perf_counter()
        predictions = run_predict(*options, *clips["path"])
        seconds = time.perf_counter() - start_time
        is_correct = clips["label"] == predictions["label"].to_numpy()
        accuracies = [is_correct[clips["corpus"] == name].mean() for name in corpus_names]
        early_fraction = (predictions["exit_stage"] == 1).mean()
        percentages = [format_percentage(value, 0) for value in (*accuracies, early_fraction)]
        return [", then ".join(sizes), *percentages, f"{seconds:.0f} s"]

    header = ["Checkpoints", *corpus_names, "Left at the first stage", "Time"]
    print_table(header, map(compute_row, CHECKPOINT_SEQUENCES))


def measure_label_subsets() -> None:
    """Measure the out-of-set rejection rate when `--labels` lists one language set."""
    rows = []
    for language_set, other_set in (("europe6", "indic5"), ("indic5", "europe6")):
        labels = ",".join(_list_test_languages(language_set))
        cells = [f"`{language_set}`"]
        for test_set in (language_set, other_set, "unseen6"):
            paths = [
                path
                for language in _list_test_languages(test_set)
                for path in _list_clips(language)[:CLIPS_PER_LANGUAGE]
            ]
            is_rejected = run_predict("--labels", labels, *paths)["reason_code"] == "unfamiliar"
            cells.append(format_percentage(is_rejected.mean()))
        rows.append(cells)
    print_table(["`--labels`", "In-set languages", "The other set", "`unseen6`"], rows)


def measure_short_turns() -> None:
    """Count the bilingual and monolingual recordings that `predict` reports as multilingual."""
    rows = []
    for language_set in ("europe6", "css10", "indic5"):
        cells = [f"`{language_set}`"]
        for language_count in (2, 1):
            with tempfile.TemporaryDirectory() as directory:
                _write_recordings(Path(directory), LANGUAGE_SETS[language_set], language_count)
                is_multilingual = run_predict(directory)["shares"].map(bool)
            cells.append(f"{is_multilingual.sum()} of {len(is_multilingual)}")
        rows.append(cells)
    print_table(["Reported as multilingual", "Two alternating languages", "One language"], rows)


def _list_test_languages(language_set: str) -> list[str]:
    return [code for code in LANGUAGE_SETS[language_set] if code != UNSUPPORTED_LANGUAGE]


def _write_recordings(directory: Path, languages: list[str], language_count: int) -> None:
    """Write recordings whose turns each alternate among `language_count` random `languages`."""
    rng = np.random.default_rng(0)
    for index in range(RECORDING_COUNT):
        recording_languages = rng.choice(languages, language_count, replace=False)
        turn_languages = np.resize(recording_languages, TURNS_PER_RECORDING)
        turns = [load_samples(rng.choice(_list_clips(language))) for language in turn_languages]
        soundfile.write(directory / f"{index}.wav", np.concatenate(turns), SAMPLE_RATE, "FLOAT")


def _list_clips(language: str) -> list[str]:
    """Return the paths of the Common Voice clips of `language`, excluding single-word clips."""
    directory = get_corpus_directory("common_voice") / language
    tsv_path = directory / "validated.tsv"
    clips = pd.read_csv(tsv_path, sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False)
    return [str(directory / "clips" / name) for name in clips["path"][clips["segment"] == ""]]
