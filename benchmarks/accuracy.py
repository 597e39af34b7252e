"""Accuracy benchmarks, which print the tables of docs/results.md."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import yaml
from scipy.special import softmax

from benchmarks.audit import measure_hum_detection, measure_label_error_detection
from benchmarks.cascade import measure_cascade_accuracy
from benchmarks.diarization import measure_diarization, measure_single_speaker_diarization
from benchmarks.experiments import (
    FAST_WHISPER_CONFIG,
    LAST_LAYER_OPTIONS,
    ONE_STAGE_CONFIG,
    UNPROCESSED_AUDIO_CONFIG,
    WHISPER_SMALL_FEATURES,
    WHISPER_TINY_FEATURES,
    create_experiment,
)
from benchmarks.harness import (
    Row,
    format_percentage,
    print_data_frame,
    print_table,
    select_benchmarks,
)
from benchmarks.open_set import measure_open_set_rejection
from benchmarks.robustness import (
    measure_cross_corpus_accuracy,
    measure_degraded_audio_accuracy,
    measure_rejection_rates,
)
from benchmarks.zero_shot import measure_checkpoints, measure_label_subsets, measure_short_turns
from reproduce.corpora import (
    LANGUAGE_SETS,
    REPOSITORY_ROOT,
    RUNS_DIRECTORY,
    Config,
    build_common_voice_config,
    build_manifest_config,
)
from slidcli import Experiment

SEEDS = (0, 1, 2)
WHISPER_SIZES = ("tiny", "base", "small", "medium", "large-v3-turbo")


def measure_whisper_tiny() -> None:
    _print_language_set_table("whisper-tiny", {"features": [WHISPER_TINY_FEATURES]})


def measure_whisper_small() -> None:
    _print_language_set_table("whisper-small", ONE_STAGE_CONFIG)


def measure_without_augmentation() -> None:
    title = "whisper-small without augmentation"
    _print_language_set_table(title, ONE_STAGE_CONFIG | {"augment": []})


def measure_float32_precision() -> None:
    """Measure float32 inference, for comparison with `measure_without_augmentation`."""
    features = WHISPER_SMALL_FEATURES | {"precision": "float32"}
    _print_language_set_table(
        "whisper-small in float32", ONE_STAGE_CONFIG | {"features": [features], "augment": []}
    )


def measure_fast_config() -> None:
    _print_language_set_table("whisper-small, fast", FAST_WHISPER_CONFIG)


def measure_accurate_config() -> None:
    """Measure the accurate recipe without augmentation, which would triple its long extraction."""
    recipe = yaml.safe_load((REPOSITORY_ROOT / "configs/accurate.yaml").read_text())
    config = {"features": recipe["features"], "cascade": recipe["cascade"], "augment": []}
    result = create_experiment("indic5", config, {"evaluate.importance": False}).evaluate()
    print_data_frame(result.tables["cascade"])


def measure_demo_accuracy() -> None:
    config_path = REPOSITORY_ROOT / "configs/demo_whisper.yaml"
    result = Experiment(config_path, {"runs": RUNS_DIRECTORY}).evaluate()
    print_table(["whisper-small", "Accuracy"], [["Demo", format_percentage(result.accuracy)]])


def measure_paper_features() -> None:
    """Measure the accuracy of `mel_rasta_plp` with and without HS-NMR feature selection."""
    search = {"select": {"method": "hs_nmr"}}
    words_config = search | {
        "name": "bench_words",
        "runs": RUNS_DIRECTORY,
        "corpus": build_manifest_config("arabic_words"),
    }
    results_by_corpus = {
        "css10": create_experiment("css10", search | {"evaluate": {}}).evaluate(),
        "arabic_words": Experiment(words_config).evaluate(),
    }
    field_names = ("accuracy_all_features", "accuracy", "accuracy_heard_voices", "chance")
    rows = (
        [corpus_name, *(format_percentage(getattr(result, name)) for name in field_names)]
        for corpus_name, result in results_by_corpus.items()
    )
    header = ["mel_rasta_plp", "All features", "HS-NMR", "HS-NMR, seen speakers", "Chance"]
    print_table(header, rows)


def measure_duration_mismatch() -> None:
    """Measure accuracy by training and test duration.

    It uses unseen6, the only language set on which spectral features are well above chance.
    """
    config = {"audio": {"durations": [3, 1, 0.5], "pieces": 2}, "select": {"method": "all"}}
    duration_tables = []
    for training_mode in ("each", "mixed"):
        experiment = create_experiment("unseen6", config, {"audio.train_on": training_mode})
        duration_tables.append(experiment.evaluate().tables["durations"])
    table = pd.concat(duration_tables).drop(columns=["classifier", "selection"])
    rows = (
        [training_duration, *(f"{accuracy:.1f}" for accuracy in accuracies)]
        for training_duration, *accuracies in table.to_numpy()
    )
    print_table(list(table), rows)


def measure_padding() -> None:
    """Measure zero-shot and LDA accuracy for each Whisper size, with and without padding."""
    cases: list[tuple[str, bool | int]] = [
        (model_size, padding) for model_size in WHISPER_SIZES for padding in (False, True)
    ]
    cases.append((WHISPER_SIZES[-1], 10))
    header = [
        "Checkpoint",
        "Input length",
        "Zero-shot accuracy",
        "Mean true-label probability",
        "LDA accuracy",
    ]
    print_table(header, (_compute_padding_row(*case) for case in cases))


def _compute_padding_row(model_size: str, padding: bool | int) -> Row:
    """Evaluate one checkpoint with `pad: <padding>`. Zero-shot scoring uses all its languages."""
    features = {
        **WHISPER_SMALL_FEATURES,
        **LAST_LAYER_OPTIONS,
        "checkpoint": f"openai/whisper-{model_size}",
        "pad": padding,
    }
    config = {
        "corpus": build_common_voice_config(LANGUAGE_SETS["css10"]) | {"per_label": 10},
        "features": [features],
        **UNPROCESSED_AUDIO_CONFIG,
        "classifiers": [{"kind": "lda", "shrinkage": 0.3, "scoring": "linear"}],
    }
    experiment = create_experiment("css10", config)
    with np.load(experiment.extract().features) as arrays:
        is_language_logit = np.char.startswith(arrays["columns"], "whisper_lang_")
        true_logit_names = [f"whisper_lang_{label.split('-')[0]}" for label in arrays["label"]]
        is_true_label = arrays["columns"][is_language_logit] == np.array(true_logit_names)[:, None]
        probabilities = softmax(arrays["X"][:, is_language_logit], axis=1)
    zero_shot_accuracy = np.mean(probabilities.argmax(axis=1) == is_true_label.argmax(axis=1))
    true_label_probability = probabilities[is_true_label].mean()
    scores = (zero_shot_accuracy, true_label_probability, experiment.evaluate().accuracy)
    length_names: dict[int, str] = {False: "unpadded", True: "30 s"}
    input_length = length_names.get(padding, f"{padding} s")
    return [model_size, input_length, *(format_percentage(score, 0) for score in scores)]


def _print_language_set_table(title: str, config: Config) -> None:
    """Print the scores of `config` on each language set, averaged over `SEEDS`."""

    def compute_row(language_set: str) -> Row:
        results = [
            create_experiment(language_set, config, {"seed": seed}).evaluate() for seed in SEEDS
        ]
        scores = np.array([[result.accuracy, result.answered, result.ece] for result in results])
        accuracy, coverage, calibration_error = scores.mean(axis=0)
        return [
            language_set,
            str(len(results[0].predictions)),
            format_percentage(accuracy),
            format_percentage(coverage),
            f"{calibration_error:.3f}",
        ]

    header = [title, "Clips", "Accuracy", "Coverage", "Calibration error"]
    print_table(header, map(compute_row, LANGUAGE_SETS))


BENCHMARKS: dict[str, Callable[[], None]] = {
    "paper_features": measure_paper_features,
    "durations": measure_duration_mismatch,
    "small": measure_whisper_small,
    "demo": measure_demo_accuracy,
    "unaugmented": measure_without_augmentation,
    "tiny": measure_whisper_tiny,
    "float32": measure_float32_precision,
    "fast": measure_fast_config,
    "padding": measure_padding,
    "conditions": measure_degraded_audio_accuracy,
    "other_corpus": measure_cross_corpus_accuracy,
    "rejection": measure_rejection_rates,
    "open_set": measure_open_set_rejection,
    "cascade": measure_cascade_accuracy,
    "accurate": measure_accurate_config,
    "checkpoints": measure_checkpoints,
    "label_subsets": measure_label_subsets,
    "short_turns": measure_short_turns,
    "diarization": measure_diarization,
    "single_speaker": measure_single_speaker_diarization,
    "swapped_labels": measure_label_error_detection,
    "hum": measure_hum_detection,
}

if __name__ == "__main__":
    for benchmark in select_benchmarks(BENCHMARKS):
        benchmark()
