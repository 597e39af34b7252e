"""The `evaluate` step: scoring of the pipeline on held-out data, with and without selection."""

from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from slidcli.crossval.aggregation import CrossValidation, run_cross_validations
from slidcli.crossval.importance import measure_importance
from slidcli.crossval.plan import EvaluationPlan
from slidcli.crossval.protocols import compute_seen_speaker_fraction
from slidcli.crossval.tasks import System
from slidcli.experiment import audit
from slidcli.experiment.cascade_cost import summarise_cascade
from slidcli.experiment.end_to_end_predictions import (
    predict_manifest_clips,
    to_selective_predictions,
)
from slidcli.experiment.extraction_cost import build_extraction_cost_sections
from slidcli.experiment.results import EvaluateResult
from slidcli.experiment.run import Run, get_library_versions
from slidcli.experiment.systems import make_deployed_system
from slidcli.experiment.train import get_model_path
from slidcli.extraction.dataset import Dataset
from slidcli.extraction.manifest import Manifest
from slidcli.features.families import FeatureFamily, find_feature_families
from slidcli.inference.model_file import read_model
from slidcli.report import evaluation
from slidcli.report.cascade import build_cascade_section, describe_cascade
from slidcli.report.importance import IMPORTANCE_TABLE_NAME, describe_important_families
from slidcli.report.model_remarks import describe_out_of_set_acceptance
from slidcli.report.notes import build_plan_notes
from slidcli.report.provenance import Provenance, describe_corpus
from slidcli.scoring.importance import FeatureImportance
from slidcli.scoring.predictions import Predictions, PredictionsByProtocol
from slidcli.store.keys import SeedName
from slidcli.store.spreadsheet import write_csv


class EndToEndInputs(NamedTuple):
    """A model file, and the manifest and features of the corpus that it is tested on."""

    model_path: Path
    manifest: Manifest
    dataset: Dataset


def run_evaluate_step(run: Run) -> tuple[EvaluateResult, list[Path]]:
    """Score every system of `run`, and return the result and the files written."""
    plan = run.make_plan()
    model_path = get_model_path(run, run.config.classifiers[0].display_name)
    end_to_end_inputs = None
    if run.test_manifest and plan.test_dataset:
        end_to_end_inputs = EndToEndInputs(model_path, run.test_manifest, plan.test_dataset)
    predictions_by_protocol = _score_systems(run, plan)
    notes = build_plan_notes(run.config, plan)
    acceptance = read_model(model_path).model.out_of_set_acceptance
    return write_evaluation_results(
        run, predictions_by_protocol, notes, end_to_end_inputs, acceptance, plan
    )


def write_evaluation_results(
    run: Run,
    predictions_by_protocol: PredictionsByProtocol,
    notes: list[str],
    end_to_end_inputs: EndToEndInputs | None,
    out_of_set_acceptance: float | None,
    plan: EvaluationPlan | None = None,
) -> tuple[EvaluateResult, list[Path]]:
    """Write the prediction files and the report, and return the result and the files written.

    Args:
        run: The run whose directory receives the files.
        predictions_by_protocol: The predictions of every system. The headline metrics are those
            of the first system under the main protocol.
        notes: Warnings about the corpus and the folds.
        end_to_end_inputs: The model and test corpus to score through `Identifier.predict`, or
            None if there is no test corpus.
        out_of_set_acceptance: The estimate that the trained or saved model stores.
        plan: The datasets and folds, or None when a saved model is evaluated.
    """
    config = run.config
    output_directory = run.directory.path
    primary_predictions = predictions_by_protocol.main[0]
    written_files = _write_predictions(output_directory, predictions_by_protocol)
    end_to_end_predictions = None
    if end_to_end_inputs and primary_predictions.selective_predictions:
        table = predict_manifest_clips(*end_to_end_inputs, config.compute.jobs)
        written_files.append(write_csv(output_directory / "predictions" / "answers.csv", table))
        end_to_end_predictions = to_selective_predictions(table)

    seen_speaker_fraction = None
    closing_sections = []
    importance = None
    datasets = [end_to_end_inputs.dataset if end_to_end_inputs else None]
    if plan:
        seen_speaker_fraction = _get_seen_speaker_fraction(plan)
        families = find_feature_families(
            plan.dataset["columns"].tolist(), plan.dataset["column_family"].tolist()
        )
        importance = _measure_importance(run, plan, predictions_by_protocol.main, families)
        closing_sections = evaluation.build_training_sections(
            plan.dataset, predictions_by_protocol, families, importance, config.evaluate.tsne
        )
        closing_sections += build_extraction_cost_sections(run)
        datasets = [plan.dataset, plan.test_dataset]
    if plan and config.evaluate.audit:
        audit_section, audit_notes, audit_files = audit.audit_for_evaluation(
            run, plan, primary_predictions
        )
        closing_sections = [audit_section, *closing_sections]
        notes = notes + audit_notes
        written_files += audit_files
    cascade = summarise_cascade(run, primary_predictions)
    if cascade:
        closing_sections = [build_cascade_section(cascade), *closing_sections]
    config_text = (output_directory / "config.yaml").read_text("utf-8")
    provenance = Provenance(config.name, config_text, get_library_versions())
    closing_sections += provenance.build_sections(datasets)
    remarks = evaluation.build_remarks(
        predictions_by_protocol, end_to_end_predictions, seen_speaker_fraction
    )
    remarks += describe_out_of_set_acceptance(out_of_set_acceptance)
    if cascade:
        remarks.append(describe_cascade(cascade))
    if importance:
        remarks.append(describe_important_families(importance))
    notes = notes + evaluation.build_caveats(primary_predictions)
    corpus_description = describe_corpus(config.name, config, *run.extract_datasets())
    report = evaluation.write_evaluation_report(
        output_directory,
        predictions_by_protocol,
        end_to_end_predictions,
        remarks + notes,
        closing_sections,
        config.name,
        corpus_description,
    )

    selective_predictions = end_to_end_predictions or primary_predictions.selective_predictions
    all_features_accuracies = [
        predictions.accuracy
        for predictions in predictions_by_protocol.main
        if not predictions.selects_features
    ]
    condition_accuracies = {
        condition: predictions.accuracy
        for condition, predictions in primary_predictions.predictions_by_condition.items()
    }
    system_rows = [
        _summarise_system(predictions)
        for protocol_predictions in predictions_by_protocol.values()
        for predictions in protocol_predictions
    ]
    importance_path = output_directory / "tables" / f"{IMPORTANCE_TABLE_NAME}.csv"
    get_accuracy = predictions_by_protocol.get_first_accuracy
    result = EvaluateResult(
        run=output_directory,
        notes=notes,
        accuracy=primary_predictions.accuracy,
        interval=primary_predictions.accuracy_interval,
        balanced_accuracy=primary_predictions.balanced_accuracy,
        answered=selective_predictions.coverage if selective_predictions else None,
        accuracy_answered=(
            selective_predictions.selective_accuracy if selective_predictions else None
        ),
        conditions=condition_accuracies,
        accuracy_all_features=next(iter(all_features_accuracies), None),
        accuracy_heard_voices=get_accuracy(SeedName.SEEN_SPEAKERS_PROTOCOL),
        heard_share=seen_speaker_fraction,
        accuracy_as_published=get_accuracy(SeedName.AS_PUBLISHED_PROTOCOL),
        chance=1 / len(primary_predictions.labels),
        protocol=str(primary_predictions.protocol_title),
        **primary_predictions.detection_metrics,  # type: ignore[arg-type]
        calibrated=primary_predictions.is_calibrated,
        unknown_labels=primary_predictions.out_of_set_clips["label"].value_counts().to_dict(),
        systems=pd.DataFrame(system_rows),
        predictions=primary_predictions.to_dataframe(),
        predictions_file=written_files[0],
        importance=importance_path if importance else None,
        out_of_set_acceptance=out_of_set_acceptance,
        inference_cost=cascade.relative_cost if cascade else None,
        report=report.page_path,
        remarks=remarks,
        tables=report.get_data_frames(),
    )
    return result, report.written_files + written_files


def _score_systems(run: Run, plan: EvaluationPlan) -> PredictionsByProtocol:
    """Cross-validate every combination of protocol, duration, classifier and selection.

    The first item for each protocol is the first classifier with the configured selection.
    """
    config = run.config
    selections = [config.select, None] if config.select.selects_features else [config.select]
    combinations = product(plan.protocols, plan.durations, config.classifiers, selections)
    cross_validations = []
    for protocol, duration, classifier, select_options in combinations:
        system = System(classifier, select_options, duration)
        if protocol.is_main:
            system = make_deployed_system(run, classifier, select_options, duration)
        cross_validations.append(CrossValidation.from_plan(plan, protocol, system))
    results = run_cross_validations(cross_validations, run.workspace.runner)
    predictions_by_protocol = PredictionsByProtocol()
    for cross_validation, predictions in zip(cross_validations, results):
        predictions_by_protocol.setdefault(cross_validation.protocol.name, []).append(predictions)
    return predictions_by_protocol


def _measure_importance(
    run: Run,
    plan: EvaluationPlan,
    system_predictions: list[Predictions],
    families: list[FeatureFamily],
) -> FeatureImportance | None:
    """Measure `families` on the folds of the main protocol, unless disabled or not measurable."""
    y_true = system_predictions[0].y_true
    has_multiple_labels = y_true.min() < y_true.max()
    if not (run.config.evaluate.importance and families and has_multiple_labels):
        return None
    system = System(run.config.classifiers[0], None, plan.durations[0])
    validation = CrossValidation.from_plan(plan, plan.protocols[0], system)
    return measure_importance(
        validation, system_predictions, families, run.config.corpus.has_audio, run.workspace.runner
    )


def _get_seen_speaker_fraction(plan: EvaluationPlan) -> float | None:
    """Return the fraction of seen-speaker test clips in that protocol, or None if it is absent."""
    for protocol in plan.protocols:
        if protocol.name == SeedName.SEEN_SPEAKERS_PROTOCOL:
            return compute_seen_speaker_fraction(plan.dataset, protocol.splits)
    return None


def _summarise_system(predictions: Predictions) -> dict[str, Any]:
    """Return the row of `EvaluateResult.systems` for `predictions`."""
    interval = predictions.accuracy_interval
    return {
        "classifier": predictions.classifier_name,
        "selection": predictions.selection_method,
        "trained_on": predictions.training_duration or None,
        "protocol": str(predictions.protocol_title),
        "columns": predictions.mean_selected_feature_count,
        "accuracy": predictions.accuracy,
        "balanced_accuracy": predictions.balanced_accuracy,
        "interval": list(interval) if interval else None,
    }


def _write_predictions(
    output_directory: Path, predictions_by_protocol: PredictionsByProtocol
) -> list[Path]:
    """Write a CSV file for each system, and return the paths. The first is `predictions.csv`."""
    subdirectory = output_directory / "predictions"
    written_files: list[Path] = []
    for protocol_name, protocol_predictions in predictions_by_protocol.items():
        for predictions in protocol_predictions:
            name_parts = (
                protocol_name,
                predictions.classifier_name,
                predictions.selection_method,
                predictions.training_duration,
            )
            if written_files:
                path = subdirectory / f"{'-'.join(filter(None, name_parts))}.csv"
            else:
                path = output_directory / "predictions.csv"
            written_files.append(write_csv(path, predictions.to_dataframe()))
    out_of_set_clips = predictions_by_protocol.main[0].out_of_set_clips
    if len(out_of_set_clips):
        written_files.append(write_csv(subdirectory / "unknown_labels.csv", out_of_set_clips))
    return written_files
