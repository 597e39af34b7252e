"""The report section and the summary sentence on which features matter."""

from functools import partial

import pandas as pd

from slidcli.errors import format_names
from slidcli.report import family_plots
from slidcli.report.column_formats import P_VALUE_FORMAT, PERCENTAGE_FORMAT
from slidcli.report.page import Plot, Section
from slidcli.report.tables import Table
from slidcli.report.text_formatting import format_number
from slidcli.scoring.importance import ONE_SIDED_LEVEL, FeatureImportance
from slidcli.scoring.intervals import MIN_INTERVAL_SPEAKERS

IMPORTANCE_TABLE_NAME = "importance"
MAX_NAMED_FAMILIES = 20
MAX_ESSENTIAL_FAMILIES = 3
_NO_LOSS_TEXT = "removing any one does not lower accuracy significantly"


def describe_important_families(importance: FeatureImportance) -> str:
    """Return one sentence that names the families that matter, with the most accurate first."""
    if not importance.is_tested:
        return (
            "Feature families are not tested for significance, which requires at least "
            f"{MIN_INTERVAL_SPEAKERS} test {importance.protocol_title.unit}s."
        )
    families = importance.families.sort_values("alone %", ascending=False, kind="stable")
    if not families["significant"].any():
        if importance.is_label_predictable:
            return (
                "The analysis of feature families is inconclusive: the features predict the label "
                "better than chance, but no single family is significant with "
                f"{importance.classifier_description}."
            )
        return (
            "No feature family matters: none is significantly better than chance alone, and "
            f"{_NO_LOSS_TEXT}."
        )
    if importance.leading_grouping:
        families = families[families["grouping"] == importance.leading_grouping]
    important_families = families[families["significant"]]
    count_text = f"{len(important_families)} of {len(families)}"
    if families["grouping"].nunique() == 1:
        return (
            f"Feature families that matter ({count_text}, by {families['grouping'].iloc[0]}): "
            f"{format_names(important_families['family'], MAX_NAMED_FAMILIES)}."
        )
    best_families = important_families.drop_duplicates("grouping")
    significant_losses = pd.concat(
        families.loc[families[f"{name} p"] < ONE_SIDED_LEVEL, name]
        for name in importance.loss_columns
    )
    loss_text = _NO_LOSS_TEXT
    if len(significant_losses):
        largest_losses = significant_losses.groupby(level=0).max().nlargest(MAX_ESSENTIAL_FAMILIES)
        essential_families = families.loc[largest_losses.index]
        loss_text = f"accuracy falls most without {_format_families(essential_families)}"
    return (
        f"{count_text} feature families matter; the most accurate alone are "
        f"{_format_families(best_families)}; {loss_text}."
    )


def _format_families(families: pd.DataFrame) -> str:
    return format_names(families["family"] + " (" + families["grouping"] + ")", MAX_NAMED_FAMILIES)


def build_importance_section(importance: FeatureImportance) -> Section:
    """Build the plots and tables of the family scores and of the size curve."""
    unit = importance.protocol_title.unit
    text = (
        f"The scores in this section are balanced accuracies of {importance.classifier_description}"
        ", refitted on each subset without augmentation or tuning. With all features it scores "
        f"{format_number(importance.all_features_score, 1)}%. "
        f"Protocol: {importance.protocol_title}."
    )
    family_note = (
        "Bars are 95% confidence intervals. A family matters (filled marker) if it beats chance "
        "alone or its removal lowers accuracy, after Holm's correction for all tests. Families "
        "that are redundant with each other score well alone and cost nothing when removed."
    )
    if not importance.is_tested:
        family_note = (
            f"There are too few test {unit}s for confidence intervals and tests. A cross marks an "
            "untested family."
        )
    plotted_rows, omission_note = family_plots.select_plotted_rows(
        importance.families, ["significant", "alone %"]
    )
    family_title = "Accuracy with each feature family alone and without it"
    curve_title = "Accuracy against the number of features"
    curve_note = (
        "The ANOVA ranking and the selection use only each fold's training clips. The band and the "
        f"bar are 95% confidence intervals, if there are enough test {unit}s."
    )
    draw_families = partial(
        family_plots.draw_family_scores,
        plotted_rows,
        importance.loss_columns,
        importance.chance_score,
        importance.all_features_score,
    )
    draw_curve = partial(family_plots.draw_size_curve, importance.curve, importance.chance_score)
    items: list[Table | Plot] = [
        Plot(IMPORTANCE_TABLE_NAME, family_title, draw_families, family_note + omission_note),
        Plot("feature_curve", curve_title, draw_curve, curve_note),
        Table(
            IMPORTANCE_TABLE_NAME,
            "Scores of each feature family",
            importance.families,
            "Losses are in percentage points. The p-values are one-sided and Holm-adjusted, and "
            f"a family matters if any is below {ONE_SIDED_LEVEL}.",
            is_collapsed=True,
            default_format=PERCENTAGE_FORMAT,
            column_formats={
                f"{name} p": P_VALUE_FORMAT for name in ("alone", *importance.loss_columns)
            },
        ),
        Table(
            "feature_curve",
            curve_title,
            importance.curve,
            is_hidden=True,
            default_format=PERCENTAGE_FORMAT,
        ),
    ]
    return Section("Feature importance", items, f"{describe_important_families(importance)} {text}")
