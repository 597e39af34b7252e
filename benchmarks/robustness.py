"""Benchmarks of default Whisper models in `slid predict`. A rejected clip counts as an error."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from benchmarks.audio_files import SAMPLE_RATE, list_acoustics_files, load_samples
from benchmarks.commands import run_predict
from benchmarks.experiments import WHISPER_CONFIG, create_experiment, train_fold_models
from benchmarks.harness import Row, format_percentage, print_table
from reproduce.corpora import (
    REPOSITORY_ROOT,
    RUNS_DIRECTORY,
    build_common_voice_config,
    build_manifest_config,
    get_corpus_directory,
)
from slidcli import Experiment
from slidcli.audio import effects
from slidcli.scoring.detection import compute_calibration_error

METRIC_HEADERS = ["Accuracy", "Rejected", "Accuracy on accepted clips", "Calibration error"]
SYNTHETIC_SIGNAL_COUNT = 60

# Maps a clip's samples and its index to degraded samples.
Degradation = Callable[[np.ndarray, int], np.ndarray]


def measure_degraded_audio_accuracy() -> None:
    """Score each fold of unseen6 under each degradation, with a model of the other folds."""
    noises = [load_samples(path) for path in list_acoustics_files("noise")]
    rirs = [load_samples(path) for path in list_acoustics_files("rooms")]

    def add_reverberation_and_noise(samples: np.ndarray, clip_index: int) -> np.ndarray:
        noise = noises[clip_index % len(noises)]
        rir = rirs[clip_index // len(noises) % len(rirs)]
        noise = np.roll(noise, np.random.default_rng(clip_index).integers(len(noise)))
        samples = effects.add_reverberation(samples, rir)
        return effects.add_noise(samples, np.resize(noise, len(samples)), snr_db=10)

    degradations: dict[str, Degradation] = {
        "Unmodified": lambda samples, _: samples,
        "GSM codec": lambda samples, _: effects.apply_telephone_codec(
            samples, SAMPLE_RATE, "GSM610", limit_band=False
        ),
        "Loudest 1.5 s": lambda samples, _: effects.crop_loudest_window(
            samples, round(1.5 * SAMPLE_RATE)
        ),
        "Recorded RIR and noise, 10 dB SNR": add_reverberation_and_noise,
    }
    folds = list(train_fold_models("unseen6"))
    all_clips = pd.concat(test_clips for _, test_clips in folds)

    def compute_row(name: str, degrade_samples: Degradation) -> Row:
        fold_predictions = []
        for model_path, test_clips in folds:
            waveforms = (
                degrade_samples(load_samples(path), clip_index)
                for clip_index, path in test_clips["path"].items()
            )
            fold_predictions.append(_predict_waveforms(model_path, waveforms))
        return [name, *_compute_metric_cells(pd.concat(fold_predictions), all_clips)]

    rows = (compute_row(name, degradation) for name, degradation in degradations.items())
    print_table(["`unseen6`", *METRIC_HEADERS], rows)


def measure_cross_corpus_accuracy() -> None:
    """Train on Common Voice and test on FLEURS. `evaluate` and `predict` must give equal rows."""
    fleurs_directory = get_corpus_directory("fleurs")
    common_voice_directory = get_corpus_directory("common_voice")
    clips = pd.read_csv(fleurs_directory / "manifest.csv")
    clips = clips[[(common_voice_directory / label).is_dir() for label in clips["label"]]]
    labels = sorted(set(clips["label"]))
    config = {
        "name": "bench_fleurs",
        "runs": RUNS_DIRECTORY,
        "corpus": build_common_voice_config(labels),
        "test": build_manifest_config("fleurs") | {"labels": labels},
        **WHISPER_CONFIG,
    }
    experiment = Experiment(config)
    result = experiment.evaluate()
    paths = [fleurs_directory / path for path in clips["path"]]
    predictions = _predict_files(experiment.train().models["lda"], paths)
    coverage = result.answered
    accepted_accuracy = result.accuracy_answered
    assert coverage is not None
    assert accepted_accuracy is not None
    rates = (coverage * accepted_accuracy, 1 - coverage, accepted_accuracy)
    rows = [
        ["`predict`", *_compute_metric_cells(predictions, clips)],
        ["`evaluate`", *map(format_percentage, rates), f"{result.ece:.3f}"],
    ]
    print_table([f"`common_voice` to `fleurs`, {len(labels)} languages", *METRIC_HEADERS], rows)


def measure_rejection_rates() -> None:
    """Measure how often a europe6 model rejects out-of-set, non-speech and in-set audio."""
    model_path = create_experiment("europe6", WHISPER_CONFIG).train().models["lda"]
    out_of_set_paths = create_experiment("unseen6", WHISPER_CONFIG).extract().manifest["path"]
    non_speech_paths = [*list_acoustics_files("noise"), *list_acoustics_files("music")]
    segment_size = 3 * SAMPLE_RATE
    non_speech_segments = [
        samples[start : start + segment_size]
        for samples in map(load_samples, non_speech_paths)
        for start in range(0, len(samples) - segment_size, segment_size)
    ]
    demo_directory = REPOSITORY_ROOT / "data/demo"
    predictions_by_input = {
        "`unseen6`": _predict_files(model_path, out_of_set_paths),
        "Recorded noise and music": _predict_files(model_path, non_speech_paths),
        "The same in 3 s segments": _predict_waveforms(model_path, non_speech_segments),
        "Silence, white noise and tones": _predict_waveforms(model_path, _generate_test_signals()),
        "Demo: in-set languages, telephone band": _predict_files(model_path, [demo_directory]),
    }
    rows = (
        [name, str(len(predictions)), format_percentage(predictions["label"].isna().mean())]
        for name, predictions in predictions_by_input.items()
    )
    print_table(["Input to a `europe6` model", "Clips", "Rejected"], rows)


def _compute_metric_cells(predictions: pd.DataFrame, clips: pd.DataFrame) -> Row:
    """Compute the cells under `METRIC_HEADERS`. `predictions` is in the order of `clips`."""
    true_labels = clips["label"].to_numpy()
    is_accepted = predictions["label"].notna().to_numpy()
    is_correct = predictions["label"].to_numpy() == true_labels
    is_scored = predictions["probabilities"].map(bool)
    probabilities = pd.DataFrame(predictions["probabilities"][is_scored].tolist())
    y_true = probabilities.columns.get_indexer(true_labels[is_scored])
    calibration_error = compute_calibration_error(y_true, probabilities.to_numpy())
    rates = (is_correct.mean(), 1 - is_accepted.mean(), is_correct[is_accepted].mean())
    return [*map(format_percentage, rates), f"{calibration_error:.3f}"]


def _predict_files(model_path: Path, paths: Iterable[Path | str]) -> pd.DataFrame:
    return run_predict("-m", model_path, *paths)


def _predict_waveforms(model_path: Path, waveforms: Iterable[np.ndarray]) -> pd.DataFrame:
    """Write `waveforms` to temporary files, and return their predictions in the same order."""
    with tempfile.TemporaryDirectory() as directory:
        for index, samples in enumerate(waveforms):
            soundfile.write(f"{directory}/{index:05d}.wav", samples, SAMPLE_RATE, "FLOAT")
        return _predict_files(model_path, [directory])


def _generate_test_signals() -> Iterator[np.ndarray]:
    """Yield silence, white noise and a sine tone in turn, with random duration and amplitude."""
    rng = np.random.default_rng(0)
    for index in range(SYNTHETIC_SIGNAL_COUNT):
        times = np.arange(int(SAMPLE_RATE * rng.uniform(1, 10))) / SAMPLE_RATE
        tone = np.sin(2 * np.pi * 100 * 2 ** rng.uniform(0, 6) * times)
        amplitude = 10 ** rng.uniform(-2.5, -0.5)
        signals = [np.zeros_like(times), rng.standard_normal(len(times)), tone]
        yield amplitude * signals[index % len(signals)]
