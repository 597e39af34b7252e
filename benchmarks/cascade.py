"""The accuracy and the speed of the default cascade, against a model of its last stage alone."""

import json
from collections.abc import Iterator

import pandas as pd

from benchmarks.commands import SLID_COMMAND, build_command
from benchmarks.experiments import (
    ONE_STAGE_CONFIG,
    WHISPER_CONFIG,
    create_experiment,
    split_speakers,
)
from benchmarks.harness import Row, format_percentage, print_data_frame, print_table
from benchmarks.whisper import (
    format_speedup_row,
    prepare_cold_run,
    prepare_peer_command,
    time_cpu_command,
    write_file_list,
)
from reproduce.corpora import LANGUAGE_SETS, Config

CONDITIONS = ["telephone", "short", "noisy"]
PEER_LANGUAGE_SETS = ("europe6", "unseen6")
TRAINING_CLIPS_PER_LANGUAGE = 20


def measure_cascade_accuracy() -> None:
    """Cross-validate both models on each language set, under each condition."""
    metric_names = ["accuracy %", "accepted and correct %", "calibration error %"]
    rows = []
    for language_set in LANGUAGE_SETS:
        settings = {"evaluate.conditions": CONDITIONS, "evaluate.importance": False}
        cascade_tables, one_stage_tables = (
            create_experiment(language_set, config, settings).evaluate().tables
            for config in (WHISPER_CONFIG, ONE_STAGE_CONFIG)
        )
        print_data_frame(cascade_tables["cascade"].rename(columns={"stage": language_set}))
        cascade_table = cascade_tables["answers"]
        one_stage_table = one_stage_tables["answers"]
        for index, condition in cascade_table["condition"].items():
            cells = [
                f"{cascade_table[name][index]:.1f}; {one_stage_table[name][index]:.1f}"
                for name in metric_names
            ]
            rows.append([f"`{language_set}`", condition, *cells])
    print_table(["Cascade; one stage", "Condition", *metric_names], rows)


def measure_cascade_speed() -> Iterator[Row]:
    """Time `slid predict` on one core, on the clips of speakers that neither model has seen."""
    for language_set in LANGUAGE_SETS:
        training_clips, test_clips = split_speakers(LANGUAGE_SETS[language_set])
        settings = {"corpus.where.speaker": sorted(set(training_clips["speaker"]))}
        (seconds, predictions), (baseline_seconds, baseline_predictions) = (
            _time_prediction(language_set, config, settings, test_clips)
            for config in (WHISPER_CONFIG, ONE_STAGE_CONFIG)
        )
        accuracies = "; ".join(
            format_percentage((table["label"] == test_clips["label"].to_numpy()).mean())
            for table in (predictions, baseline_predictions)
        )
        first_stage_share = format_percentage((predictions["exit_stage"] == 1).mean(), 0)
        suffix = f". Accepted and correct: {accuracies}. First stage: {first_stage_share}%"
        title = f"`predict` of {len(test_clips)} `{language_set}` clips"
        yield format_speedup_row(f"{title}, against one stage", seconds, baseline_seconds, suffix)
        if language_set in PEER_LANGUAGE_SETS:
            peer_seconds, _ = time_cpu_command(prepare_peer_command("encode", test_clips["path"]))
            yield format_speedup_row(f"{title}, against CTranslate2", seconds, peer_seconds)


def _time_prediction(
    language_set: str, config: Config, settings: Config, clips: pd.DataFrame
) -> tuple[float, pd.DataFrame]:
    model_path = create_experiment(language_set, config, settings).train().models["lda"]
    command = [*SLID_COMMAND, "predict", "--json", "--jobs=1", "--model", model_path]
    seconds, lines = time_cpu_command([*command, "--files-from", write_file_list(clips["path"])])
    return seconds, pd.DataFrame(map(json.loads, lines))


def measure_cascade_training() -> Iterator[Row]:
    """Time `slid train` with an empty cache, on one core."""
    training_clips, _ = split_speakers(LANGUAGE_SETS["europe6"])
    clips = training_clips.groupby("label").sample(TRAINING_CLIPS_PER_LANGUAGE, random_state=0)
    seconds, baseline_seconds = (
        time_cpu_command([*build_command("train", prepare_cold_run(clips, config)), "--jobs=1"])[0]
        for config in (WHISPER_CONFIG, ONE_STAGE_CONFIG)
    )
    title = f"`train` on {len(clips)} `europe6` clips, against one stage"
    yield format_speedup_row(title, seconds, baseline_seconds)
