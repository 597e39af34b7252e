"""The report of `slid evaluate`."""

from pathlib import Path

import numpy as np

from slidcli.errors import format_count
from slidcli.extraction.dataset import Dataset
from slidcli.features.families import FeatureFamily
from slidcli.report import coverage, durations, scores, selection, tsne_plots
from slidcli.report.importance import build_importance_section
from slidcli.report.page import Report, Section, write_report
from slidcli.report.text_formatting import format_number, format_percentage
from slidcli.scoring.importance import FeatureImportance
from slidcli.scoring.intervals import MIN_INTERVAL_SPEAKERS
from slidcli.scoring.predictions import Predictions, PredictionsByProtocol
from slidcli.scoring.selective_prediction import SelectivePredictions
from slidcli.store.keys import SeedName

# The majority-class baseline is reported if it exceeds chance by more than this accuracy.
MAJORITY_BASELINE_MARGIN = 0.02
# A larger accuracy gain on seen speakers is attributed to speaker recognition.
SEEN_SPEAKER_GAIN_THRESHOLD = 0.1
DETECTION_METRIC_TITLES = {"cavg": "Cavg", "eer": "EER", "cllr": "Cllr", "ece": "calibration error"}


def write_evaluation_report(
    output_directory: Path,
    systems: PredictionsByProtocol,
    inference_predictions: SelectivePredictions | None,
    summary_paragraphs: list[str],
    extra_sections: list[Section],
    title: str,
    corpus_description: str,
) -> Report:
    """Build the sections on scores and coverage, and write the report.

    Args:
        output_directory: The directory of `report.html`.
        systems: The predictions of every system under every protocol.
        inference_predictions: The output of `slid predict` on the test corpus, if there is one.
        summary_paragraphs: The text above the first section.
        extra_sections: The sections that follow those built here.
        title: The page title.
        corpus_description: The result of `describe_corpus`.
    """
    accuracy_section, *detail_sections = scores.build_sections(systems)
    coverage_sections = coverage.build_sections(systems.main[0], inference_predictions)
    sections = [accuracy_section, *coverage_sections, *detail_sections, *extra_sections]
    return write_report(output_directory, title, [corpus_description], summary_paragraphs, sections)


def build_training_sections(
    dataset: Dataset,
    systems: PredictionsByProtocol,
    families: list[FeatureFamily],
    importance: FeatureImportance | None,
    tsne_label_sets: list[list[str]],
) -> list[Section]:
    """Build the sections that require the training `dataset`, which a saved model lacks."""
    return [
        *([build_importance_section(importance)] if importance else []),
        *selection.build_sections(systems.main, families, dataset["column_group"]),
        *durations.build_sections(systems, dataset.info.extraction_seconds),
        *tsne_plots.build_sections(dataset.inputs, dataset["label"], tsne_label_sets),
    ]


def build_remarks(
    systems: PredictionsByProtocol,
    inference_predictions: SelectivePredictions | None,
    seen_speaker_fraction: float | None,
) -> list[str]:
    """Return the lines that follow the headline table, which describe the first system.

    Args:
        systems: The predictions of every system under every protocol.
        inference_predictions: The output of `slid predict` on the test corpus, if there is one.
        seen_speaker_fraction: The fraction of the seen-speaker protocol's test clips whose
            speaker is in the training set, or None if that protocol was not run.
    """
    first_system = systems.main[0]
    lines = [_describe_accuracy(first_system)]
    if selective_predictions := inference_predictions or first_system.selective_predictions:
        # The final model may reject out-of-set speech even if some folds' models could not.
        is_upper_bound = not inference_predictions and not first_system.is_calibrated
        lines.append(coverage.describe_coverage(selective_predictions, is_upper_bound))
    if seen_speaker_fraction is not None:
        seen_system = systems[SeedName.SEEN_SPEAKERS_PROTOCOL][0]
        lines.append(_describe_seen_speakers(first_system, seen_system, seen_speaker_fraction))
    for protocol_name, predictions in systems.additional.items():
        if protocol_name != SeedName.SEEN_SPEAKERS_PROTOCOL:
            lines.append(f"Additional protocol: {predictions[0].protocol_title}.")
    if first_system.is_calibrated:
        metric_texts = [
            f"{title} {format_number(first_system.detection_metrics[name], 3)}"
            for name, title in DETECTION_METRIC_TITLES.items()
        ]
        lines.append(f"{', '.join(metric_texts)}.")
    if len(first_system.out_of_set_clips):
        clip_counts = first_system.out_of_set_clips["label"].value_counts()
        label_list = ", ".join(f"{label} ({count})" for label, count in clip_counts.items())
        lines.append(f"Not scored, because the training set lacks their labels: {label_list}.")
    return lines


def _describe_accuracy(system: Predictions) -> str:
    """State the accuracy of `system` with its confidence interval, chance level and protocol."""
    clip_count = len(system.y_true)
    if system.accuracy_interval is None:
        interval_text = "no confidence interval"
    else:
        lower_bound, upper_bound = map(format_percentage, system.accuracy_interval)
        interval_text = f"95% confidence interval {lower_bound} to {upper_bound}"
    chance_accuracy = 1 / len(system.labels)
    line = (
        f"Accuracy: {format_percentage(system.accuracy)} ({interval_text}) on "
        f"{format_count(clip_count, 'clip')}; chance is {format_percentage(chance_accuracy)}"
    )
    majority_accuracy = np.bincount(system.y_true).max() / clip_count
    if majority_accuracy > chance_accuracy + MAJORITY_BASELINE_MARGIN:
        line += f" (majority-class baseline: {format_percentage(majority_accuracy)})"
    line += f". Protocol: {system.protocol_title}."
    if system.training_duration:
        line += (
            f" The training duration is {system.training_duration}, and the test segments have "
            "all durations."
        )
    return line


def _describe_seen_speakers(
    unseen_system: Predictions, seen_system: Predictions, seen_speaker_fraction: float
) -> str:
    line = (
        f"Accuracy on seen speakers ({seen_system.protocol_title.short_name}): "
        f"{format_percentage(seen_system.accuracy)}; {format_percentage(seen_speaker_fraction, 0)} "
        "of those test clips have their speaker in the training set."
    )
    if seen_system.accuracy > unseen_system.accuracy + SEEN_SPEAKER_GAIN_THRESHOLD:
        line += " The gain over unseen speakers comes from recognising speakers, not labels."
    return line


def build_caveats(system: Predictions) -> list[str]:
    """Return notes on a missing confidence interval, missing calibration and undefined metrics."""
    notes = []
    unit = system.protocol_title.unit
    if system.accuracy_interval is None:
        notes.append(
            f"There is no confidence interval: it requires at least {MIN_INTERVAL_SPEAKERS} test "
            f"{unit}s, with the clips distributed among them. Accuracy on other {unit}s may "
            "differ widely."
        )
    if not system.is_calibrated:
        notes.append(
            f"Some models had too few training {unit}s for a calibration hold-out, so their "
            "probabilities are uncalibrated and they rejected no clip as out-of-set."
        )
    matrix = system.compute_confusion_matrix()
    if ((matrix.sum(axis=0) == 0) | (matrix.sum(axis=1) == 0)).any():
        notes.append(
            "Some labels were never tested or never predicted; their undefined (0/0) metrics "
            "count as 0."
        )
    return notes
