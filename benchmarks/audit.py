"""Benchmarks of `slid audit` on corpora with injected label errors and mains hum."""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import soundfile

from benchmarks.audio_files import SAMPLE_RATE, load_samples
from benchmarks.commands import run_slid, write_config
from benchmarks.experiments import WHISPER_CONFIG, create_experiment
from benchmarks.harness import Row, print_table
from reproduce.corpora import Config
from slidcli.audio import effects


class Hum(NamedTuple):
    frequencies_hz: list[int]
    snr_db: int


AUDITED_LANGUAGE_SETS = ("europe6", "unseen6")
LABEL_ERROR_RATE = 0.03
REVIEWED_FRACTION = 0.06  # of the clips, from the top of the label error ranking
TRIAL_COUNT = 5
HUMS_BY_NAME = {
    "None": Hum([], 0),
    "50 Hz": Hum([50], 30),
    "60 Hz and harmonics": Hum([60, 120, 180], 40),
}


def measure_label_error_detection() -> None:
    """Measure the recall of random label errors among the top-ranked suspected errors."""
    header = [
        f"{LABEL_ERROR_RATE:.0%} label errors",
        "Clips",
        f"Recall in the top {REVIEWED_FRACTION:.0%}",
        "Minimum recall of a trial",
    ]
    print_table(header, map(_compute_label_error_row, AUDITED_LANGUAGE_SETS))


def measure_hum_detection() -> None:
    """Measure whether the audit reports mains hum that is added to the clips of one label."""
    rows = (
        _compute_hum_row(language_set, hum_name)
        for language_set in AUDITED_LANGUAGE_SETS
        for hum_name in HUMS_BY_NAME
    )
    print_table(["Language set", "Hum on one label", "Non-speech AUC", "Detected"], rows)


def _compute_label_error_row(language_set: str) -> Row:
    clips = _list_usable_clips(language_set)
    labels = set(clips["label"])
    reviewed_count = int(REVIEWED_FRACTION * len(clips))
    error_count = 0
    recall_percentages = []
    for seed in range(TRIAL_COUNT):
        rng = np.random.default_rng(seed)
        error_indices = clips.sample(frac=LABEL_ERROR_RATE, random_state=rng).index
        incorrect_labels = [
            rng.choice(sorted(labels - {label})) for label in clips["label"][error_indices]
        ]
        noisy_labels = pd.Series(incorrect_labels, error_indices).combine_first(clips["label"])
        result = _run_audit(clips.assign(label=noisy_labels), WHISPER_CONFIG)
        reviewed_clips = pd.read_csv(result["suspects"])[:reviewed_count]
        is_detected = clips["path"][error_indices].isin(reviewed_clips["path"])
        error_count += len(is_detected)
        recall_percentages.append(100 * is_detected.mean())
    return [
        f"`{language_set}`",
        str(error_count),
        f"{np.mean(recall_percentages):.0f}",
        f"{min(recall_percentages):.0f}",
    ]


def _compute_hum_row(language_set: str, hum_name: str) -> Row:
    clips = _list_usable_clips(language_set)
    frequencies_hz, snr_db = HUMS_BY_NAME[hum_name]
    with tempfile.TemporaryDirectory() as directory:
        output_paths = [f"{directory}/{index}.wav" for index in range(len(clips))]
        for output_path, source_path, label in zip(output_paths, clips["path"], clips["label"]):
            samples = load_samples(source_path)
            if frequencies_hz and label == clips["label"].iloc[0]:
                phases = np.outer(frequencies_hz, np.arange(len(samples))) * 2 * np.pi / SAMPLE_RATE
                samples = effects.add_noise(samples, np.sin(phases).sum(axis=0), snr_db)
            soundfile.write(output_path, samples, SAMPLE_RATE, "FLOAT")
        # The non-speech classifier does not use the config's features, so choose the fastest set.
        result = _run_audit(clips.assign(path=output_paths), {"features": ["mfcc_lpc"]})
    confounds = pd.read_csv(Path(result["report"]).parent / "tables/shortcuts.csv")
    finding_codes = [finding["code"] for finding in result["findings"]]
    return [
        f"`{language_set}`",
        f"{hum_name}, {snr_db} dB SNR" if frequencies_hz else hum_name,
        f"{confounds['AUC'][0]:.2f}",
        "yes" if "room" in finding_codes else "no",
    ]


def _list_usable_clips(language_set: str) -> pd.DataFrame:
    result = create_experiment(language_set, WHISPER_CONFIG).extract()
    clips = result.manifest[["path", "label", "speaker"]]
    return clips[~clips["path"].isin(result.skipped["path"])]


def _run_audit(clips: pd.DataFrame, config: Config) -> dict[str, Any]:
    """Write `clips` as a manifest, and return the JSON output of `slid audit` on it."""
    corpus_config = {"layout": "manifest", "path": "audit.csv"}
    config_path = write_config("bench_audit", {"corpus": corpus_config} | config)
    clips.to_csv(config_path.with_name("audit.csv"), index=False)
    return run_slid("audit", config_path, None, "--quiet")
