"""Coverage and selective accuracy of `slid predict`, by condition and by rejection rate."""

from functools import partial

import numpy as np
import pandas as pd

from slidcli.report import plots
from slidcli.report.column_formats import PERCENTAGE_FORMAT
from slidcli.report.page import Plot, Section
from slidcli.report.tables import Table
from slidcli.report.text_formatting import format_percentage
from slidcli.scoring.predictions import Predictions
from slidcli.scoring.selective_prediction import SelectivePredictions, compute_risk_coverage_curve

REJECTION_RATES = np.array([0, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5])
METRIC_DEFINITIONS_NOTE = (
    "Coverage is the percentage of clips that are accepted, and selective accuracy is the "
    "accuracy on those."
)


def describe_coverage(predictions: SelectivePredictions, is_upper_bound: bool) -> str:
    """State coverage and selective accuracy, the former after "at most" if `is_upper_bound`."""
    if predictions.selective_accuracy is None:
        return "Coverage: 0%. slid predict would reject every clip."
    qualifier = "at most " if is_upper_bound else ""
    return (
        f"Coverage: slid predict would accept {qualifier}{format_percentage(predictions.coverage)} "
        f"of the clips, with {format_percentage(predictions.selective_accuracy)} accuracy on those."
    )


def build_sections(
    system: Predictions, inference_predictions: SelectivePredictions | None
) -> list[Section]:
    """Build the section on rejection, or no section if `system` has no rejection decisions.

    Args:
        system: The held-out predictions of the first system.
        inference_predictions: The output of `slid predict` on the test corpus, if there is one.
    """
    if system.selective_predictions is None:
        return []
    predictions_by_condition = {"original": system.selective_predictions}
    predictions_by_condition |= system.predictions_by_condition
    note = f"Accuracy ignores rejection. {METRIC_DEFINITIONS_NOTE}"
    if inference_predictions:
        predictions_by_condition["all listed clips"] = inference_predictions
        note += (
            " The last row counts whole clips, including skipped ones. The other rows count the "
            "extracted clips or segments."
        )
    frame = pd.DataFrame(
        {
            "condition": condition,
            "accuracy %": 100 * predictions.accuracy,
            **_compute_coverage_metrics(predictions),
            "calibration error %": 100 * predictions.calibration_error,
        }
        for condition, predictions in predictions_by_condition.items()
    )
    title = f"Coverage of slid predict: {system.system_name}"
    items: list[Table | Plot] = [
        Table("answers", title, frame, note, default_format=PERCENTAGE_FORMAT)
    ]
    if len(np.unique(system.in_set_p_values)) > 2:
        items += _build_risk_coverage_items(system, system.selective_predictions)
    return [Section("Coverage and rejection", items)]


def _compute_coverage_metrics(predictions: SelectivePredictions) -> dict[str, float]:
    accuracy = predictions.selective_accuracy
    is_accepted_and_correct = predictions.is_correct & predictions.is_accepted
    return {
        "coverage %": 100 * predictions.coverage,
        "selective accuracy %": np.nan if accuracy is None else 100 * accuracy,
        "accepted and correct %": 100 * float(np.mean(is_accepted_and_correct)),
    }


def _build_risk_coverage_items(
    system: Predictions, default_predictions: SelectivePredictions
) -> list[Table | Plot]:
    # Only the out-of-set rejections depend on the rejection rate.
    is_eligible = system.clips["declined"].isin(["", "unfamiliar"]).to_numpy()
    curve = compute_risk_coverage_curve(
        default_predictions, system.in_set_p_values, is_eligible, REJECTION_RATES
    )
    frame = pd.DataFrame(
        {"--decline": f"{rejection_rate:g}", **_compute_coverage_metrics(predictions)}
        for rejection_rate, predictions in zip(REJECTION_RATES, curve)
    )
    series = {system.classifier_name: (frame["coverage %"], 100 - frame["selective accuracy %"])}
    draw_function = partial(
        plots.draw_curves, series, "coverage %", "error rate on accepted clips %", show_markers=True
    )
    title = "Error rate against coverage"
    note = "Each point is a value of --decline, from 0 to 0.5."
    return [
        Plot("error_by_share", title, draw_function, note),
        Table("error_by_share", title, frame, is_collapsed=True, default_format=PERCENTAGE_FORMAT),
    ]
