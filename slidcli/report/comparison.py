"""The report of `slid compare`."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from slidcli.config.variants import (
    COMPONENT_KEYS,
    Variant,
    build_value_labels,
    format_value,
    get_override_column,
)
from slidcli.crossval.plan import EvaluationPlan
from slidcli.features.families import find_feature_families
from slidcli.report import by_corpus, plots, ranking, scores, selection
from slidcli.report.conclusion import get_unit_noun
from slidcli.report.page import Plot, Report, Section, write_report
from slidcli.report.provenance import Provenance
from slidcli.report.tables import Table
from slidcli.scoring.ranking import PredictionsByCorpus, SystemRanking
from slidcli.search import MASK_OPTIMISERS
from slidcli.store.files import make_unique_stems

RECONSTRUCTED_METHODS_NOTE = (
    "Marked methods are reconstructions: the paper gives their names and parameters but no "
    "equations, so their results are not replications."
)


@dataclass(frozen=True)
class ComparisonData:
    """The results of a comparison.

    Attributes:
        ranking: The predictions of all systems, with their ranking and significance tests.
        baselines: The predictions of the best system's baselines, by baseline name.
        all_features_predictions: The predictions of each classifier without feature selection.
        reference_differences: The result of `reference.compare_per_corpus`.
        win_tie_loss_counts: The result of `reference.compare_across_corpora`.
        leaky_predictions: The predictions of the same systems under `evaluate.as_published`.
        fold_table: A row of scores for each fold.
        is_leaky_fold: Whether each row of `fold_table` belongs to the leaky protocol.
        variants: The config variant by system name.
        plans: The evaluation plan by corpus name and system name.
        varied_settings: The values of each key under `compare.vary`.
    """

    ranking: SystemRanking
    baselines: dict[str, PredictionsByCorpus]
    all_features_predictions: PredictionsByCorpus
    reference_differences: pd.DataFrame
    win_tie_loss_counts: pd.DataFrame
    leaky_predictions: PredictionsByCorpus
    fold_table: pd.DataFrame
    is_leaky_fold: np.ndarray
    variants: dict[str, Variant]
    plans: dict[tuple[str, str], EvaluationPlan]
    varied_settings: dict[str, list[Any]]


def write_comparison_report(
    output_directory: Path,
    comparison: ComparisonData,
    corpus_descriptions: list[str],
    summary_paragraphs: list[str],
    provenance: Provenance,
) -> Report:
    """Build the sections for `comparison`, and write them with `write_report`."""
    reconstructed_systems = {
        name for name, variant in comparison.variants.items() if _is_reconstruction(variant)
    }
    styles = plots.assign_styles(comparison.variants)
    score_section, *detail_sections = ranking.build_sections(
        comparison.ranking,
        comparison.baselines,
        comparison.leaky_predictions,
        reconstructed_systems,
        styles,
    )
    held_out_folds = comparison.fold_table[~comparison.is_leaky_fold]
    datasets = [
        dataset
        for plan in comparison.plans.values()
        for dataset in (plan.dataset, plan.test_dataset)
    ]
    sections = [
        score_section,
        *by_corpus.build_sections(
            comparison.ranking.predictions_by_corpus,
            comparison.ranking.ranked_systems,
            comparison.all_features_predictions,
            comparison.win_tie_loss_counts,
            reconstructed_systems,
            styles,
        ),
        *by_corpus.build_reference_sections(
            comparison.reference_differences,
            comparison.win_tie_loss_counts,
            reconstructed_systems,
            get_unit_noun(comparison.ranking.predictions_by_corpus),
        ),
        *detail_sections,
        _build_methods_section(comparison),
        *_build_sweep_sections(held_out_folds, comparison.varied_settings),
        _build_best_system_section(comparison),
        *provenance.build_sections(datasets),
    ]
    title = f"{provenance.name}: comparison"
    return write_report(output_directory, title, corpus_descriptions, summary_paragraphs, sections)


def _is_reconstruction(variant: Variant) -> bool:
    kind = variant.config.select.method.kind
    return kind in MASK_OPTIMISERS.entries and MASK_OPTIMISERS.load_class(kind).is_reconstructed


def _build_methods_section(comparison: ComparisonData) -> Section:
    rows = {variant.name: _describe_variant(variant) for variant in comparison.variants.values()}
    frame = pd.DataFrame(rows.values()).astype({"budget": "Int64"})
    note = RECONSTRUCTED_METHODS_NOTE if frame["reconstruction"].any() else ""
    return Section("Methods", [Table("methods", "Methods and their parameters", frame, note)])


def _describe_variant(variant: Variant) -> dict[str, Any]:
    """Return the row of `variant` in the table of methods."""
    select_config = variant.config.select
    fitness_config = select_config.fitness
    parameters = [
        f"{name} {format_value(value)}"
        for name, value in select_config.method.to_dict().items()
        if name not in ("kind", "source")
    ]
    return {
        "variant": variant.name,
        "method": select_config.method_name,
        "reconstruction": _is_reconstruction(variant),
        "budget": select_config.budget if select_config.is_search else None,
        "fitness": f"{fitness_config.classifier.kind}, weight {fitness_config.weight:g}",
        "parameters": ", ".join(parameters),
    }


def _build_best_system_section(comparison: ComparisonData) -> Section:
    """Build the per-corpus details of the best system, from its first repeat."""
    best_system = comparison.ranking.best_system
    predictions_by_corpus = comparison.ranking.predictions_by_corpus
    figures: list[Table | Plot] = []
    tables: list[Table | Plot] = []
    for corpus, stem in make_unique_stems(predictions_by_corpus).items():
        first_repeat = predictions_by_corpus[corpus][best_system][0]
        dataset = comparison.plans[corpus, best_system].dataset
        title = f"Confusion matrix on {corpus}"
        figures += scores.build_confusion_items(f"_{stem}", title, first_repeat)
        if first_repeat.selects_features:
            title = f"Selected features by family on {corpus}"
            families = find_feature_families(
                dataset["columns"].tolist(), dataset["column_family"].tolist()
            )
            figures += selection.build_selection_rate_items(
                f"families_{stem}", title, first_repeat.masks, families
            )
        title = f"Per-label metrics on {corpus}"
        tables.append(scores.build_per_label_table(f"_{stem}", title, first_repeat))
    return Section("The first-ranked system", [*figures, *tables])


def _build_sweep_sections(
    fold_table: pd.DataFrame, varied_settings: dict[str, list[Any]]
) -> list[Section]:
    """Plot balanced accuracy against each key of `varied_settings`, averaged over the others."""
    value_labels = {
        key: build_value_labels(key, varied_settings[key])
        for key in COMPONENT_KEYS
        if key in varied_settings
    }
    folds = fold_table.replace(value_labels)
    series_columns = [
        column
        for column in ("corpus", "classifier", "select.method")
        if column in folds and folds[column].nunique() > 1
    ]
    series_names = folds[series_columns or ["classifier"]].astype(str).agg(", ".join, axis=1)
    items: list[Table | Plot] = []
    for key, stem in make_unique_stems(varied_settings).items():
        override_texts = folds[get_override_column(key)]
        override_texts = override_texts[override_texts != ""]
        x_values = pd.to_numeric(override_texts.str.strip("[]"), errors="coerce")
        if x_values.isna().any():
            x_values = override_texts.map(plots.truncate_label)
        if x_values.nunique() < 2 or key in ("select.method", "classifiers"):
            continue
        mean_scores = 100 * folds.groupby([series_names, x_values])["balanced_accuracy"].mean()
        series = {
            name: (curve.index.get_level_values(1), curve.to_numpy())
            for name, curve in mean_scores.groupby(level=0)
        }
        draw_function = partial(
            plots.draw_curves, series, key, "balanced accuracy %", show_markers=True
        )
        note = "Means over folds, repeats and the other varied keys."
        items.append(Plot(f"sweep_{stem}", key, draw_function, note))
    return [Section("Parameter sweeps", items)] if items else []
