"""Score tables: the headline, all metrics, confusion matrices, and accuracy by subgroup."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from slidcli.errors import format_names
from slidcli.report import plots
from slidcli.report.column_formats import PERCENTAGE_FORMAT, STATISTIC_FORMAT
from slidcli.report.page import Plot, Section
from slidcli.report.tables import Table
from slidcli.report.text_formatting import format_number, round_to_integer
from slidcli.scoring import classification_metrics, detection
from slidcli.scoring.predictions import Predictions, PredictionsByProtocol

MACRO_AVERAGED_METRICS = (
    "precision",
    "recall",
    "specificity",
    "fpr",
    "fnr",
    "fdr",
    "npv",
    "f1",
    "g_mean",
)
PER_LABEL_METRICS = ["precision", "recall", "f1", "specificity", "mcc"]
DURATION_BIN_EDGES_SECONDS = [0, 0.25, 0.5, 1, 2, 3, 5, 10, 20, 60, np.inf]
MAX_LABELS_PER_SPEAKER = 3


def describe_system(system: Predictions) -> dict[str, str]:
    """Return the table cells that identify `system`, by column header."""
    cells = {"classifier": system.classifier_name, "selection": system.selection_method}
    if system.training_duration:
        cells["trained on"] = system.training_duration
    return cells


def build_sections(systems: PredictionsByProtocol) -> list[Section]:
    """Build the sections on the scores of `systems`. The first has the headline table."""
    confusion_items: list[Table | Plot] = []
    per_label_tables = []
    for suffix, system in _select_detailed_systems(systems):
        title = f"{system.system_name}; {system.protocol_title.heading}"
        confusion_items += build_confusion_items(suffix, title, system)
        per_label_tables.append(build_per_label_table(suffix, title, system))
    sections = [
        Section("Accuracy", [_build_headline_table(systems), _build_metrics_table(systems)]),
        Section("Confusion matrices", confusion_items),
        Section("Per-label metrics", per_label_tables),
    ]
    if breakdown_tables := _build_breakdown_tables(systems.main):
        has_speakers = (systems.main[0].clips["speaker"] != "").any()
        title = "Clips and speakers" if has_speakers else "Clips"
        sections.append(Section(title, breakdown_tables))
    attribute_tables = [
        _build_attribute_table(index, system)
        for index, system in enumerate(systems.main)
        if system.attribute_predictions
    ]
    if attribute_tables:
        sections.append(Section("Attributes", attribute_tables))
    return sections


def _select_detailed_systems(systems: PredictionsByProtocol) -> list[tuple[str, Predictions]]:
    """Return the systems that get per-label tables, each after the suffix of its table names.

    They are the first classifier with and without feature selection, and the first system of
    each additional protocol.
    """
    first_system, *other_systems = systems.main
    detailed_systems = [("", first_system)]
    for system in other_systems:
        if (
            system.classifier_name == first_system.classifier_name
            and system.training_duration == first_system.training_duration
        ):
            detailed_systems.append((f"_{system.selection_method}", system))
    for protocol_name, predictions in systems.additional.items():
        detailed_systems.append((f"_{protocol_name}", predictions[0]))
    return detailed_systems


def _build_headline_table(systems: PredictionsByProtocol) -> Table:
    rows = []
    for index, system in enumerate(systems.main):
        bounds = [format_number(100 * bound, 1) for bound in system.accuracy_interval or []]
        row = {
            **describe_system(system),
            "columns": round_to_integer(system.mean_selected_feature_count),
            f"{system.protocol_title.heading} %": 100 * system.accuracy,
            "95% CI": "-".join(bounds) or "none",
            "balanced %": 100 * system.balanced_accuracy,
        }
        for predictions in systems.additional.values():
            header = f"{predictions[index].protocol_title.heading} %"
            row[header] = 100 * predictions[index].accuracy
        rows.append(row)
    title = "Accuracy on held-out clips"
    return Table("headline", title, pd.DataFrame(rows), default_format=PERCENTAGE_FORMAT)


def build_confusion_items(suffix: str, title: str, system: Predictions) -> list[Table | Plot]:
    """Build the confusion matrix of `system` as a plot, and as a table that is only exported."""
    matrix = system.compute_confusion_matrix()
    labels = system.labels
    row_fractions = classification_metrics.divide_or_zero(matrix, matrix.sum(axis=1, keepdims=True))
    frame = pd.DataFrame(matrix, columns=labels)
    frame.insert(0, "true \\ predicted", labels, allow_duplicates=True)
    draw_function = partial(
        plots.draw_heat_map, row_fractions, matrix, labels, labels, ("true", "predicted")
    )
    return [
        Plot(f"confusion{suffix}", title, draw_function),
        Table(f"confusion{suffix}", title, frame, is_hidden=True),
    ]


def build_per_label_table(suffix: str, title: str, system: Predictions) -> Table:
    """Build a row of `PER_LABEL_METRICS` for each label, then their macro and weighted means."""
    matrix = system.compute_confusion_matrix()
    metrics = classification_metrics.compute_per_class_metrics(matrix)
    clip_counts = matrix.sum(axis=1)
    frame = pd.DataFrame({"label": system.labels, "clips": clip_counts})
    for name in PER_LABEL_METRICS:
        frame[name] = metrics[name]
    metric_values = frame[PER_LABEL_METRICS].to_numpy()
    mean_rows = [
        [name, clip_counts.sum(), *np.average(metric_values, axis=0, weights=weights)]
        for name, weights in (("(macro mean)", clip_counts > 0), ("(weighted mean)", clip_counts))
    ]
    frame = pd.concat([frame, pd.DataFrame(mean_rows, columns=frame.columns)], ignore_index=True)
    return Table(
        f"per_label{suffix}",
        title,
        frame,
        is_collapsed=bool(suffix),
        default_format=STATISTIC_FORMAT,
    )


def _build_metrics_table(systems: PredictionsByProtocol) -> Table:
    rows = [_compute_metrics(system) for predictions in systems.values() for system in predictions]
    note = (
        "Per-label metrics are macro means. WER is for isolated words. One-vs-rest accuracy is "
        "high even for random predictions. Cavg, Cllr and ECE (expected calibration error) are "
        "unreliable for an uncalibrated system."
    )
    percentage_headers = ("accuracy %", "WER %", "one-vs-rest accuracy %")
    return Table(
        "metrics",
        "All metrics of all systems",
        pd.DataFrame(rows),
        note,
        is_collapsed=True,
        column_formats=dict.fromkeys(percentage_headers, PERCENTAGE_FORMAT),
    )


def _compute_metrics(system: Predictions) -> dict[str, Any]:
    """Return the row of `system` in the table of all metrics."""
    matrix = system.compute_confusion_matrix()
    is_tested_label = matrix.any(axis=1)
    macro_means = {
        name: values[is_tested_label].mean()
        for name, values in classification_metrics.compute_per_class_metrics(matrix).items()
    }
    return {
        "protocol": system.protocol_title.heading,
        **describe_system(system),
        "accuracy %": 100 * system.accuracy,
        "WER %": 100 - 100 * system.accuracy,
        "one-vs-rest accuracy %": 100 * macro_means["one_vs_rest_accuracy"],
        **{name: macro_means[name] for name in MACRO_AVERAGED_METRICS},
        "mcc": classification_metrics.compute_multiclass_mcc(matrix),
        "auc": detection.compute_macro_auc(system.y_true, system.probabilities),
        **system.detection_metrics,
        "calibrated": system.is_calibrated,
    }


def _build_breakdown_tables(systems: list[Predictions]) -> list[Table]:
    """Build the tables of accuracy by clip duration, recording and speaker, where they apply."""
    first_system = systems[0]
    clips = first_system.clips[["label", "speaker", "recording"]]
    clips = clips.assign(accuracy=100.0 * first_system.is_correct)
    clip_seconds = (first_system.clips["end"] - first_system.clips["start"]).round(6)
    build_table = partial(Table, default_format=PERCENTAGE_FORMAT)

    def compute_group_accuracy(group_key: Any) -> pd.DataFrame:
        groups = clips.groupby(group_key, observed=True)["accuracy"]
        return groups.agg(**{"clips": "size", "accuracy %": "mean"}).reset_index()

    tables = []
    if (clip_seconds > 0).all():
        bin_names = [f"{low:g} to {high:g}" for low, high in pairwise(DURATION_BIN_EDGES_SECONDS)]
        bins = pd.cut(clip_seconds, DURATION_BIN_EDGES_SECONDS, right=False, labels=bin_names)
        frame = compute_group_accuracy(bins.rename("seconds")).astype({"seconds": str})
        title = f"By clip duration: {first_system.system_name}"
        tables.append(build_table("by_length", title, frame))
    if clips.duplicated(["recording", "label"]).any():
        rows = [{**describe_system(system), **_score_recordings(system)} for system in systems]
        note = "Segment probabilities are averaged with duration weights, as in slid predict."
        tables.append(build_table("by_recording", "Pooled by recording", pd.DataFrame(rows), note))
    if (clips["speaker"] != "").all():
        frame = compute_group_accuracy("speaker").sort_values(["accuracy %", "speaker"])
        labels_by_speaker = clips.groupby("speaker")["label"].agg(
            lambda labels: format_names(sorted(set(labels)), MAX_LABELS_PER_SPEAKER)
        )
        frame.insert(1, "labels", frame["speaker"].map(labels_by_speaker))
        title = f"By speaker, lowest accuracy first: {first_system.system_name}"
        tables.append(build_table("by_speaker", title, frame, is_collapsed=True))
    return tables


def _score_recordings(system: Predictions) -> dict[str, Any]:
    """Return the count and accuracy of recordings, from duration-weighted segment probabilities."""
    seconds = np.maximum(system.clips["end"] - system.clips["start"], 1e-9).fillna(1).to_numpy()
    weighted_probabilities = pd.DataFrame(system.probabilities * seconds[:, None])
    pooled_scores = weighted_probabilities.groupby([system.clips["recording"], system.y_true]).sum()
    is_correct = pooled_scores.to_numpy().argmax(axis=1) == pooled_scores.index.get_level_values(1)
    return {"recordings": len(pooled_scores), "accuracy %": 100 * is_correct.mean()}


def _build_attribute_table(system_index: int, system: Predictions) -> Table:
    feature_counts = system.masks.sum(axis=2).mean(axis=0)
    rows = []
    for name, feature_count in zip(system.attribute_predictions, feature_counts):
        y_true, probabilities = system.attribute_predictions[name]
        y_pred = (probabilities >= 0.5).astype(int)
        matrix = classification_metrics.compute_confusion_matrix(y_true, y_pred, 2)
        metrics = classification_metrics.compute_per_class_metrics(matrix)
        positive_rate = y_true.mean()
        auc = np.nan
        if 0 < positive_rate < 1:
            auc = detection.compute_auc(probabilities[y_true == 1], probabilities[y_true == 0])
        rows.append(
            {
                "attribute": name,
                "columns": round_to_integer(feature_count),
                "accuracy %": 100 * classification_metrics.compute_accuracy(matrix),
                "majority baseline %": 100 * max(positive_rate, 1 - positive_rate),
                "auc": auc,
                **{metric: metrics[metric][1] for metric in ("hard_auc", "g_mean", "f1")},
            }
        )
    return Table(
        f"attributes{system_index or ''}",
        system.system_name,
        pd.DataFrame(rows),
        "The majority-class baseline has an AUC of 0.5 and a G-mean of 0.",
        column_formats=dict.fromkeys(("accuracy %", "majority baseline %"), PERCENTAGE_FORMAT),
    )
