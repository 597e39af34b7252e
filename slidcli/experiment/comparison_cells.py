"""The cells of a comparison's experimental design, and the table of their per-fold results."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from slidcli.config.variants import Variant, format_value, get_override_column
from slidcli.crossval.aggregation import CrossValidation
from slidcli.crossval.tasks import System
from slidcli.experiment.comparison import TABLE_VERSION, Comparison
from slidcli.experiment.systems import make_deployed_system
from slidcli.scoring import classification_metrics
from slidcli.scoring.predictions import Predictions
from slidcli.store.keys import SeedName


@dataclass(frozen=True)
class ComparisonCell:
    """One repeat of one system on one corpus, under one protocol.

    Attributes:
        corpus_name: The name of the config that defines the corpus.
        variant: The config overrides that define the system.
        system_name: The name under which the system is ranked.
        system: The classifier, selection options, training duration and repeat index.
        cross_validation: The tasks that score `system` on each fold.
    """

    corpus_name: str
    variant: Variant
    system_name: str
    system: System
    cross_validation: CrossValidation


def iter_cells(comparison: Comparison) -> Iterator[ComparisonCell]:
    """Yield the cells of `comparison`, extracting the features of each corpus if necessary.

    Cells exist for the main protocol, which is ranked, and for the leaky as-published protocol,
    which is only reported.
    """
    has_multiple_classifiers = any(
        len(entry.run.config.classifiers) > 1 for entry in comparison.entries
    )
    repeat_indices = range(comparison.base_run.config.compare.repeats)
    for corpus_name, variant, run in comparison.entries:
        plan = run.make_plan()
        protocols = [
            protocol
            for protocol in plan.protocols
            if protocol.is_main or protocol.name == SeedName.AS_PUBLISHED_PROTOCOL
        ]
        combinations = product(protocols, run.config.classifiers, repeat_indices)
        for protocol, classifier, repeat_index in combinations:
            system_name = variant.name
            if has_multiple_classifiers:
                system_name = f"{variant.name}, {classifier.display_name}"
            system = System(classifier, run.config.select, plan.durations[0])
            if run.dataset_source.cascade_feature_sets:
                system = make_deployed_system(run, classifier, run.config.select, system.duration)
            system = replace(system, repeat_index=repeat_index)
            cross_validation = CrossValidation.from_plan(plan, protocol, system)
            yield ComparisonCell(corpus_name, variant, system_name, system, cross_validation)


def map_reference_systems(cells: list[ComparisonCell]) -> dict[str, str]:
    """Map the name of each system that has a reference variant to its reference system's name.

    That is the reference variant's system with the same classifier, or else its first system.
    """
    system_names_by_variant: dict[str, dict[str, str]] = {}
    for cell in cells:
        names_by_classifier = system_names_by_variant.setdefault(cell.variant.name, {})
        names_by_classifier[cell.system.classifier.display_name] = cell.system_name
    reference_systems = {}
    for cell in cells:
        if cell.variant.reference_name is not None:
            names_by_classifier = system_names_by_variant[cell.variant.reference_name]
            first_system_name = next(iter(names_by_classifier.values()))
            reference_systems[cell.system_name] = names_by_classifier.get(
                cell.system.classifier.display_name, first_system_name
            )
    return reference_systems


def build_fold_table(
    cells: list[ComparisonCell], cell_predictions: list[Predictions]
) -> pd.DataFrame:
    """Return the contents of `table.csv`: one row for each fold of each of `cells`."""
    override_keys = list(dict.fromkeys(key for cell in cells for key in cell.variant.overrides))
    rows = []
    for cell, predictions in zip(cells, cell_predictions):
        settings = {
            get_override_column(key): _format_setting(cell.variant, key) for key in override_keys
        }
        for fold_index in range(len(predictions.fold_records)):
            row = {
                "corpus": cell.corpus_name,
                "variant": cell.variant.name,
                "classifier": predictions.classifier_name,
                "repeat": cell.system.repeat_index,
                "fold": fold_index,
                **settings,
                **_compute_fold_metrics(predictions, fold_index),
                "version": TABLE_VERSION,
            }
            rows.append(row)
    return pd.DataFrame(rows)


def _compute_fold_metrics(predictions: Predictions, fold_index: int) -> dict[str, Any]:
    fold = predictions.fold_records[fold_index]
    is_in_fold = (predictions.clips["fold"] == fold_index).to_numpy()
    confusion_matrix = predictions.compute_confusion_matrix(is_in_fold)
    return {
        "protocol": str(predictions.protocol_title),
        "clips": confusion_matrix.sum(),
        "accuracy": classification_metrics.compute_accuracy(confusion_matrix),
        "balanced_accuracy": classification_metrics.compute_balanced_accuracy(confusion_matrix),
        "fitness": np.mean([selection.fitness for selection in fold.selections]),
        "selected": round(predictions.masks[fold_index].sum(axis=1).mean()),
        "evaluations": fold.evaluation_count,
        "distinct": sum(selection.distinct_candidate_count for selection in fold.selections),
        "seconds": fold.total_seconds,
        "search_seconds": fold.select_seconds,
    }


def _format_setting(variant: Variant, key: str) -> str:
    """Format the override of `key` in `variant`. Without one, only `select.method` has a value."""
    if key in variant.overrides:
        return format_value(variant.overrides[key])
    return variant.config.select.method_name if key == "select.method" else ""
