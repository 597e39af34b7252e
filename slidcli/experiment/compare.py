"""The `compare` step: cross-validation of each variant, on shared folds and with equal budgets."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from slidcli.crossval.aggregation import CrossValidation, run_cross_validations
from slidcli.crossval.runner import TaskRunner
from slidcli.experiment.comparison import Comparison
from slidcli.experiment.comparison_cells import (
    ComparisonCell,
    build_fold_table,
    iter_cells,
    map_reference_systems,
)
from slidcli.experiment.comparison_files import write_clip_lists, write_masks
from slidcli.experiment.results import CompareResult
from slidcli.experiment.run import get_library_versions
from slidcli.experiment.run_directory import write_run_metadata
from slidcli.experiment.shared_extraction import share_extraction
from slidcli.experiment.time_estimate import log_time_estimate
from slidcli.logs import logger
from slidcli.report.comparison import ComparisonData, write_comparison_report
from slidcli.report.conclusion import (
    build_conclusion,
    describe_insufficient_corpora,
    describe_reference_results,
)
from slidcli.report.notes import build_plan_notes
from slidcli.report.provenance import Provenance, describe_corpus
from slidcli.scoring import reference
from slidcli.scoring.predictions import Predictions
from slidcli.scoring.ranking import Baseline, PredictionsByCorpus, SystemRanking
from slidcli.selection.options import SELECTION_METHODS
from slidcli.store.spreadsheet import write_csv

CellPredictions = tuple[ComparisonCell, Predictions]


def run_compare_step(comparison: Comparison) -> tuple[CompareResult, list[Path]]:
    """Evaluate and rank the systems of `comparison`. Return the result and the files written."""
    for entry in comparison.entries:
        entry.run.check_before_extraction()
    comparison = share_extraction(comparison)
    base_run = comparison.base_run
    config = base_run.config
    cells = list(iter_cells(comparison))
    corpus_count = len({cell.corpus_name for cell in cells})
    system_count = len({cell.system_name for cell in cells})
    corpus_count_warning = describe_insufficient_corpora(corpus_count, system_count)
    if corpus_count_warning:
        logger.info("%s", corpus_count_warning)
    comparison_data = _evaluate_cells(cells, base_run.workspace.runner, config.compare.vary)

    ranking = comparison_data.ranking
    conclusion_sentences = [
        build_conclusion(ranking, comparison_data.baselines),
        *describe_reference_results(comparison_data.win_tie_loss_counts),
    ]
    conclusion = " ".join(conclusion_sentences)
    notes = _collect_notes(comparison)
    config_text = comparison.saved_files["config.yaml"].decode()
    provenance = Provenance(config.name, config_text, get_library_versions())
    corpus_descriptions = dict.fromkeys(
        describe_corpus(corpus_name, run.config, *run.extract_datasets())
        for corpus_name, _, run in comparison.entries
    )
    summary_paragraphs = [conclusion, *filter(None, [corpus_count_warning]), *notes]
    output_directory = base_run.directory.path / comparison.name
    report = write_comparison_report(
        output_directory, comparison_data, list(corpus_descriptions), summary_paragraphs, provenance
    )
    best_system_accuracies = [
        predictions.accuracy
        for repeats in ranking.get_repeats(ranking.best_system)
        for predictions in repeats
    ]
    result = CompareResult(
        run=base_run.directory.path,
        notes=notes,
        table=comparison_data.fold_table,
        table_file=write_csv(output_directory / "table.csv", comparison_data.fold_table),
        report=report.page_path,
        winner=ranking.best_system,
        accuracy=float(np.mean(best_system_accuracies)),
        reference=comparison_data.reference_differences,
        separated=ranking.significant_pairs,
        verdict=conclusion,
        remarks=[report.tables["summary"].note],
        tables=report.get_data_frames(),
    )
    written_files = [result.table_file, *report.written_files]
    written_files += write_masks(
        output_directory, ranking.predictions_by_corpus, comparison_data.plans
    )
    written_files += write_clip_lists(output_directory, cells)
    written_files += write_run_metadata(
        output_directory,
        comparison.saved_files,
        config.to_dict(),
        provenance.versions,
        comparison.manifests,
    )
    return result, written_files


def _evaluate_cells(
    cells: list[ComparisonCell], runner: TaskRunner, varied_settings: dict[str, list[Any]]
) -> ComparisonData:
    """Cross-validate `cells` and their baselines, and rank those whose protocol is not leaky."""
    cross_validations = [cell.cross_validation for cell in cells]
    tasks = [task for validation in cross_validations for task in validation.list_tasks()]
    log_time_estimate(tasks, runner)
    cell_predictions = run_cross_validations(cross_validations, runner)

    ranked_results: list[CellPredictions] = []
    leaky_results: list[CellPredictions] = []
    for cell, predictions in zip(cells, cell_predictions):
        if cell.cross_validation.protocol.is_leaky:
            leaky_results.append((cell, predictions))
        else:
            ranked_results.append((cell, predictions))
    ranking = SystemRanking(_group_by_corpus(ranked_results))
    best_system_results = [
        (cell, predictions)
        for cell, predictions in ranked_results
        if cell.system_name == ranking.best_system
    ]
    reference_systems = map_reference_systems(cells)
    reference_differences = reference.compare_per_corpus(ranking, reference_systems)
    ranked_cells = [cell for cell, _ in ranked_results]
    return ComparisonData(
        ranking=ranking,
        baselines=_evaluate_baselines(best_system_results, runner),
        all_features_predictions=_evaluate_without_selection(ranked_cells, runner),
        reference_differences=reference_differences,
        win_tie_loss_counts=reference.compare_across_corpora(
            ranking, reference_systems, reference_differences
        ),
        leaky_predictions=_group_by_corpus(leaky_results),
        fold_table=build_fold_table(cells, cell_predictions),
        is_leaky_fold=np.repeat(
            [cell.cross_validation.protocol.is_leaky for cell in cells],
            [len(predictions.fold_records) for predictions in cell_predictions],
        ),
        variants={cell.system_name: cell.variant for cell in cells},
        plans={(cell.corpus_name, cell.system_name): cell.cross_validation.plan for cell in cells},
        varied_settings=varied_settings,
    )


def _evaluate_baselines(
    results: list[CellPredictions], runner: TaskRunner
) -> dict[str, PredictionsByCorpus]:
    """Cross-validate the cells of `results` on all features and on random masks of equal size."""
    cells = [cell for cell, _ in results]
    validations_by_baseline = {
        Baseline.ALL_FEATURES: [_make_all_features_validation(cell) for cell in cells],
        Baseline.RANDOM_MASK: [
            _make_random_mask_validation(cell, predictions) for cell, predictions in results
        ],
    }
    baselines: dict[str, PredictionsByCorpus] = {}
    for baseline, cross_validations in validations_by_baseline.items():
        predictions = run_cross_validations(cross_validations, runner, count_evaluations=False)
        baselines[baseline] = _group_by_corpus(zip(cells, predictions))
    return baselines


def _evaluate_without_selection(
    cells: list[ComparisonCell], runner: TaskRunner
) -> PredictionsByCorpus:
    """Cross-validate each system of `cells` on all features, omitting duplicates.

    A duplicate has the same fold tasks as a compared system or as an earlier all-features system.
    """
    cells_by_system: dict[str, list[ComparisonCell]] = {}
    for cell in cells:
        cells_by_system.setdefault(cell.system_name, []).append(cell)
    seen_fold_keys = {
        _get_fold_keys(cell.cross_validation for cell in system_cells)
        for system_cells in cells_by_system.values()
    }
    cell_groups = []
    for system_cells in cells_by_system.values():
        fold_keys = _get_fold_keys(map(_make_all_features_validation, system_cells))
        if fold_keys not in seen_fold_keys:
            seen_fold_keys.add(fold_keys)
            cell_groups.append(system_cells)

    system_names = _name_all_features_systems([group[0] for group in cell_groups])
    renamed_cells = [
        replace(cell, system_name=system_name)
        for system_name, group in zip(system_names, cell_groups)
        for cell in group
    ]
    cross_validations = [_make_all_features_validation(cell) for cell in renamed_cells]
    predictions = run_cross_validations(cross_validations, runner, count_evaluations=False)
    return _group_by_corpus(zip(renamed_cells, predictions))


def _get_fold_keys(cross_validations: Iterable[CrossValidation]) -> tuple[str, ...]:
    return tuple(
        task.cache_key for validation in cross_validations for task in validation.fold_tasks
    )


def _name_all_features_systems(cells: list[ComparisonCell]) -> list[str]:
    """Return a unique display name for the all-features version of each of `cells`."""
    if len(cells) == 1:
        return ["(all features)"]
    qualifiers = [cell.system.classifier.display_name for cell in cells]
    if len(set(qualifiers)) < len(qualifiers):
        qualifiers = [f"as for {cell.system_name}" for cell in cells]
    return [f"(all features, {qualifier})" for qualifier in qualifiers]


def _make_all_features_validation(cell: ComparisonCell) -> CrossValidation:
    """Return the cross-validation of `cell` without feature selection."""
    system = replace(cell.system, select_options=None)
    return CrossValidation.from_plan(
        cell.cross_validation.plan, cell.cross_validation.protocol, system
    )


def _make_random_mask_validation(cell: ComparisonCell, predictions: Predictions) -> CrossValidation:
    """Return the cross-validation of `cell` with random masks of the sizes in `predictions`."""
    plan = cell.cross_validation.plan
    protocol = cell.cross_validation.protocol
    overrides = {"method": SELECTION_METHODS.parse_component("random_subset"), "over": "columns"}
    fold_tasks = []
    for fold_index, masks in enumerate(predictions.masks):
        mask_size = round(float(masks.sum(axis=1).mean()))
        options = cell.variant.config.select.model_copy(update={**overrides, "keep": mask_size})
        system = replace(cell.system, select_options=options)
        fold_tasks.append(plan.make_score_tasks(protocol, system)[fold_index])
    return CrossValidation(plan, protocol, fold_tasks)


def _group_by_corpus(results: Iterable[CellPredictions]) -> PredictionsByCorpus:
    """Group the predictions of `results` by corpus and system, into lists of repeats."""
    predictions_by_corpus: PredictionsByCorpus = {}
    for cell, predictions in results:
        predictions_by_system = predictions_by_corpus.setdefault(cell.corpus_name, {})
        predictions_by_system.setdefault(cell.system_name, []).append(predictions)
    return predictions_by_corpus


def _collect_notes(comparison: Comparison) -> list[str]:
    """Return the distinct notes of all runs in `comparison`, prefixed with the corpus name."""
    notes = (
        f"{corpus_name}: {note}"
        for corpus_name, _, run in comparison.entries
        for note in build_plan_notes(run.config, run.make_plan())
    )
    return list(dict.fromkeys(notes))
