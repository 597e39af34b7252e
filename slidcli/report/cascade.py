"""The report section on a cascade: accuracy against cost, and each stage's share of the clips."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from slidcli.features.cascade_stages import CandidateStage, compute_exit_costs
from slidcli.report import plots
from slidcli.report.column_formats import PERCENTAGE_FORMAT
from slidcli.report.page import Plot, Section
from slidcli.report.tables import Table
from slidcli.report.text_formatting import format_percentage
from slidcli.scoring.predictions import Predictions, StagePredictions

TABLE_NAME = "cascade"
CASCADE_NAME = "whole cascade"


@dataclass(frozen=True)
class CascadeSummary:
    """The held-out results of a cascade, with the costs of its stages.

    Attributes:
        predictions: The predictions of the whole cascade.
        stage_predictions: Those of its stages.
        early_stages: The name and the costs of each candidate early stage.
        last_stage_name: The name of the last stage.
        last_stage_seconds: Its measured CPU time per clip, or None if the costs are estimates.
    """

    predictions: Predictions
    stage_predictions: StagePredictions
    early_stages: list[CandidateStage]
    last_stage_name: str
    last_stage_seconds: float | None

    @cached_property
    def relative_cost(self) -> float:
        """The mean cost of a held-out clip, as a fraction of that of the last stage alone."""
        costs_by_fold = np.array(
            [
                compute_exit_costs(self.early_stages, has_exit_rule)
                for has_exit_rule in self.stage_predictions.has_exit_rule
            ]
        )
        fold_indices = self.predictions.clips["fold"].to_numpy()
        return float(costs_by_fold[fold_indices, self.stage_predictions.exit_stages].mean())

    @cached_property
    def stage_accuracies(self) -> np.ndarray:
        """The accuracy of each stage if it answered for every clip."""
        return (self.stage_predictions.y_pred == self.predictions.y_true[:, None]).mean(axis=0)

    @cached_property
    def exit_fractions(self) -> np.ndarray:
        """The fraction of the clips that each stage answered for."""
        exit_stages = self.stage_predictions.exit_stages
        return np.bincount(exit_stages, minlength=len(self.early_stages) + 1) / len(exit_stages)


def describe_cascade(summary: CascadeSummary) -> str:
    """State the fraction of early exits and the cost, against the last stage alone."""
    early_fraction = summary.exit_fractions[:-1].sum()
    if not early_fraction:
        return f"Cascade: no clip left early, so the scores are those of {summary.last_stage_name}."
    cost_name = "estimated cost" if summary.last_stage_seconds is None else "extraction time"
    return (
        f"Cascade: {format_percentage(early_fraction, 0)} of the clips left early, for "
        f"{format_percentage(summary.relative_cost, 0)} of the {cost_name} of "
        f"{summary.last_stage_name} alone, whose accuracy is "
        f"{format_percentage(summary.stage_accuracies[-1])}."
    )


def build_cascade_section(summary: CascadeSummary) -> Section:
    """Build a plot and a table with a row for each stage alone, and one for the cascade."""
    stage_names = [*(stage.name for stage in summary.early_stages), summary.last_stage_name]
    stage_costs = [*(stage.exit_cost for stage in summary.early_stages), 1]
    frame = pd.DataFrame(
        {
            "stage": [
                *(f"{number}: {name}" for number, name in enumerate(stage_names, 1)),
                CASCADE_NAME,
            ],
            "share of clips %": 100 * np.append(summary.exit_fractions, 1),
            "accuracy %": 100 * np.append(summary.stage_accuracies, summary.predictions.accuracy),
            "cost %": 100 * np.append(stage_costs, summary.relative_cost),
        }
    )
    if summary.last_stage_seconds is None:
        cost_label = "estimated multiplications, % of the last stage"
        cost_note = "Cost is estimated from the number of multiplications, not measured."
    else:
        cost_label = "CPU time, % of the last stage"
        cost_note = (
            "Cost is the CPU time of feature extraction on a few clips of the corpus, without "
            f"decoding; 100% is {1000 * summary.last_stage_seconds:.0f} ms per clip."
        )
    note = (
        "A stage's share is the clips that it answered for. Its accuracy and cost are those if it "
        f"answered for every clip. {cost_note}"
    )
    series = {
        name if name == CASCADE_NAME else f"{name} ({share:.0f}%)": ([cost], [accuracy])
        for name, share, accuracy, cost in frame.itertuples(index=False)
    }
    styles = {**plots.assign_styles(series), CASCADE_NAME: plots.SeriesStyle("black", "", "D")}
    draw_function = partial(
        plots.draw_curves, series, cost_label, "accuracy %", show_markers=True, styles=styles
    )
    title = "Accuracy against cost"
    plot = Plot(TABLE_NAME, title, draw_function, "The legend gives each stage's share of clips.")
    table = Table(TABLE_NAME, title, frame, note, default_format=PERCENTAGE_FORMAT)
    return Section("Cascade", [plot, table])
