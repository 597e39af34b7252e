"""Bakshi and Kopparapu (2021): Tables 1 to 8, and Figs. 3 and 4."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

from reproduce.corpora import Config, build_common_voice_config
from reproduce.study import IS_SAMPLE_RUN, Study, get_runs_directory, load_published_results
from slidcli.audio.decode import decode_audio
from slidcli.audio.front_end import FrontEnd
from slidcli.audio.preprocessing import find_trim_bounds, normalise_rms
from slidcli.corpora import LAYOUTS
from slidcli.corpora.listing import list_clips
from slidcli.report import extraction_cost, plots
from slidcli.report.page import Plot
from slidcli.report.tables import Table

# The Indian languages in which at least three speakers have 30 s of audio each.
SAMPLE_LANGUAGES = ["as", "hi", "pa-IN", "ta"]
SAMPLE_RATE = 16_000
TARGET_RECORDING_SECONDS = 31
FUSED_CLASSIFIER = "mlp+svm+rf"
CLASSIFIER_BY_TABLE_NUMBER = {2: "mlp", 3: "rf", 4: "svm", 5: "mlp+svm", 6: FUSED_CLASSIFIER}
# The title and settings of each variant, by table name.
VARIANTS: dict[str, tuple[str, Config]] = {
    "table7": ("Table 7: mixed training", {"audio.train_on": "mixed"}),
    "table8": ("Table 8: ReliefF", {"select": {"method": "relieff", "keep": 180}}),
    "length_free": (
        "Baseline: without the length-dependent features",
        {"select": {"method": "length_free"}},
    ),
}
NO_SAVING_NOTE = (
    "CPU time for all features, with decoding. The final DNFS mask saves none of it: it selects "
    "from every group of low-level descriptors, and openSMILE computes a group as a whole."
)
SAMPLE_REDUCTIONS = [
    f"Common Voice ({', '.join(SAMPLE_LANGUAGES)}), with each speaker's clips concatenated into "
    "recordings of up to 30 s",
    "2 folds, split by speaker",
    "at most 3 segments per recording and duration",
    "50 trees and 60 epochs",
]


def concatenate_clips(paths: pd.Series) -> Iterator[np.ndarray]:
    """Trim, normalise and concatenate the clips at `paths` into recordings.

    Each recording except the last has a duration of at least `TARGET_RECORDING_SECONDS`.
    """
    buffered_clips = []
    for path in paths:
        samples = next(FrontEnd().segment_audio(decode_audio(path))).samples
        buffered_clips.append(normalise_rms(samples[find_trim_bounds(samples, SAMPLE_RATE)]))
        if sum(map(len, buffered_clips)) >= TARGET_RECORDING_SECONDS * SAMPLE_RATE:
            yield np.concatenate(buffered_clips)
            buffered_clips = []
    if buffered_clips:
        yield np.concatenate(buffered_clips)


def build_sample_corpus() -> Path:
    """Write the substitute corpus unless it exists, and return the path of its manifest."""
    output_directory = get_runs_directory() / "reproduce_bakshi_sample" / "recordings"
    manifest_path = output_directory / "manifest.csv"
    if manifest_path.exists():
        return manifest_path
    output_directory.mkdir(parents=True, exist_ok=True)
    clips = list_clips(LAYOUTS.parse_component(build_common_voice_config(SAMPLE_LANGUAGES)))
    sentence_clips = clips[clips["segment"] == ""]
    rows: list[dict[str, str]] = []
    for (label, speaker), speaker_clips in sentence_clips.groupby(["label", "speaker"]):
        for samples in concatenate_clips(speaker_clips["path"]):
            file_name = f"{len(rows)}.flac"
            soundfile.write(output_directory / file_name, samples.clip(-1, 1), SAMPLE_RATE)
            rows.append({"path": file_name, "label": label, "speaker": speaker})
    pd.DataFrame(rows).to_csv(manifest_path, index=False)
    return manifest_path


def build_base_settings() -> Config:
    """Return the settings that all steps share, which are empty except in a sample run."""
    if not IS_SAMPLE_RUN:
        return {}
    return {
        "corpus": {"layout": "manifest", "path": str(build_sample_corpus())},
        "split": {"by": "speaker", "folds": 2},
        "audio.pieces": 3,
        "select.method.trees": 50,
        "classifiers.rf.trees": 50,
        "classifiers.mlp.epochs": 60,
    }


def compare_feature_counts(study: Study) -> None:
    """Add Table 1 and Fig. 3: accuracy by the number of selected features."""
    result = study.run_comparison("feature counts", "bakshi", build_base_settings())
    accuracies = result.tables["durations"]
    feature_counts = accuracies["system"].str.removeprefix("keep=").astype(int)
    series = {
        duration: (feature_counts, accuracies[f"{duration} %"])
        for duration in ("15s", "0.2s")
        if f"{duration} %" in accuracies
    }
    draw_function = partial(
        plots.draw_curves, series, "selected features", "accuracy %", show_markers=True
    )
    study.add_section(
        "Number of selected features",
        Table("table1", "Table 1: MLP accuracy by feature count and test duration", accuracies),
        Plot("fig3", "Fig. 3", draw_function),
    )


def evaluate_duration_matrix(study: Study) -> None:
    """Add Tables 2 to 6 and Fig. 4: accuracy by training and test duration, and extraction time."""
    result = study.run_evaluation("duration matrix", "bakshi", build_base_settings())
    accuracies = result.tables["durations"]
    accuracies_by_source = {
        result.protocol.partition(" (")[0]: accuracies,
        "as published (leaky)": result.tables["durations_as_published"],
        "paper": load_published_results("bakshi"),
    }
    columns = ["source", *accuracies.columns.drop("classifier")]
    classifier_tables = []
    for table_number, classifier in CLASSIFIER_BY_TABLE_NUMBER.items():
        frame = pd.concat(
            table[table["classifier"] == classifier].assign(source=source)
            for source, table in accuracies_by_source.items()
        )
        classifier_tables.append(
            Table(
                f"table{table_number}",
                f"Table {table_number}: {classifier}",
                frame[columns],
                is_collapsed=classifier != FUSED_CLASSIFIER,
            )
        )
    # The evaluation times the mask only if it lets openSMILE omit a component.
    time_table_name = extraction_cost.TABLE_NAME
    time_note = "CPU time without decoding, for all features and for the final DNFS mask."
    if time_table_name not in result.tables:
        time_table_name = "extraction_time"
        time_note = NO_SAVING_NOTE
    family_table = result.tables["families"].query("grouping == 'type'")
    study.add_section(
        "Training by test duration",
        *classifier_tables,
        Table("families", "Feature families that DNFS selects", family_table),
        Table("fig4", "Fig. 4: extraction time", result.tables[time_table_name], time_note),
        text=" ".join(result.notes),
    )
    figure_names = {
        "durations_all": "matrix_all",
        "durations_dnfs": "matrix_dnfs",
        time_table_name: "fig4",
    }
    study.copy_figures(result, figure_names)


def evaluate_variants(study: Study) -> None:
    """Add a section for each of `VARIANTS`."""
    for table_name, (title, variant_settings) in VARIANTS.items():
        settings = build_base_settings() | {"evaluate.as_published": False}
        replaces_selection = "select" in variant_settings
        if replaces_selection:
            settings = {
                key: value for key, value in settings.items() if not key.startswith("select.")
            }
        result = study.run_evaluation(title, "bakshi", settings | variant_settings)
        accuracies = result.tables["durations"]
        if replaces_selection:
            accuracies = accuracies[accuracies["selection"] != "all"]
        study.add_section(
            title,
            Table(table_name, title, accuracies[accuracies["classifier"] == FUSED_CLASSIFIER]),
            Table(f"{table_name}_every", "All classifiers", accuracies, is_collapsed=True),
        )


def add_published_section(study: Study) -> None:
    accuracies = load_published_results("bakshi")
    table = Table("paper", "Accuracy as published", accuracies, is_collapsed=True)
    study.add_section("Published results", table)


def main() -> None:
    study = Study("bakshi", "Bakshi and Kopparapu (2021): duration mismatch", SAMPLE_REDUCTIONS)
    study.run_steps(
        compare_feature_counts, evaluate_duration_matrix, evaluate_variants, add_published_section
    )


if __name__ == "__main__":
    main()
