"""The `audit` step, and the audit section of the evaluation report."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from slidcli.audit import corpus_audit
from slidcli.audit.clip_checks import WEAK_CLASSIFIER_CODE
from slidcli.audit.findings import Finding
from slidcli.config.schema import EvaluateOptions
from slidcli.crossval.aggregation import CrossValidation, run_cross_validations
from slidcli.crossval.plan import EvaluationPlan
from slidcli.crossval.tasks import System
from slidcli.errors import InputError, format_count
from slidcli.experiment.results import AuditResult
from slidcli.experiment.run import Run
from slidcli.extraction.bandwidth_selection import FrequencyBand
from slidcli.extraction.dataset import Dataset
from slidcli.report import audit as audit_report
from slidcli.report.notes import describe_preprocessing
from slidcli.report.page import Section, write_report
from slidcli.report.provenance import describe_corpus
from slidcli.scoring.predictions import Predictions
from slidcli.selection.options import SelectOptions
from slidcli.splits import find_single_group_labels

# Limits the cost of `evaluate`, because the audit decodes each clip again.
MAX_EVALUATE_AUDIT_CLIPS = 3000


def run_audit_step(run: Run) -> tuple[AuditResult, list[Path]]:
    """Audit the corpus of `run`, and return the result and the files written."""
    config = run.config
    workspace = run.workspace
    dataset = workspace.get_dataset(run.dataset_source)
    # Skipped, incomplete and model-labelled clips are reported as findings, not as notes.
    notes = list(describe_preprocessing(dataset.info))
    held_out_predictions = None
    try:
        plan = _make_audit_plan(run, _drop_rare_labels(run, dataset))
    except InputError as error:
        notes.append(f"The check for label errors was skipped. {error}")
    else:
        held_out_predictions = _predict_out_of_fold(run, plan, select_options=None)
        notes.append(
            f"Labels were checked with the classifier {held_out_predictions.classifier_name}; "
            f"protocol: {held_out_predictions.protocol_title}."
        )
    audit = corpus_audit.audit_corpus(
        run.dataset_source, dataset, held_out_predictions, workspace.cache, workspace.workers
    )

    output_directory = run.directory.path / "audit"
    suspects_file, defects_file = audit_report.write_clip_lists(output_directory, audit)
    findings_text = format_count(len(audit.findings), "finding")
    summary = f"{findings_text} in {format_count(len(audit.clips), 'clip')}."
    section = audit_report.build_section(
        audit, config.audio.channel, output_directory, config.evaluate.embed_audio
    )
    corpus_description = describe_corpus(config.name, config, dataset)
    report = write_report(
        output_directory, config.name, [corpus_description], [summary, *notes], [section]
    )
    result = AuditResult(
        run=run.directory.path,
        notes=notes,
        findings=pd.DataFrame(audit.findings, columns=Finding._fields),
        suspects=audit.suspected_label_errors,
        suspects_file=suspects_file,
        flawed=audit.audio_defects,
        flawed_file=defects_file,
        report=report.page_path,
        tables=report.get_data_frames(),
    )
    return result, [suspects_file, defects_file, *report.written_files]


def audit_for_evaluation(
    run: Run, plan: EvaluationPlan, main_predictions: Predictions
) -> tuple[Section, list[str], list[Path]]:
    """Audit the training corpus for `evaluate`, using only fits that `train` has cached.

    Args:
        run: The run that is being evaluated.
        plan: Its datasets and folds.
        main_predictions: The first system's predictions under the main protocol.

    Returns:
        The report section, the notes for the result, and the files written.
    """
    config = run.config
    held_out_predictions = None
    if not plan.test_dataset:
        held_out_predictions = main_predictions
    elif plan.fold_protocol:
        held_out_predictions = _predict_out_of_fold(run, plan, config.select)
    audit = corpus_audit.audit_corpus(
        run.dataset_source,
        plan.dataset,
        held_out_predictions,
        run.workspace.cache,
        run.workspace.workers,
        MAX_EVALUATE_AUDIT_CLIPS,
    )
    notes = []
    # Low accuracy is common on a feature table, and has no fix.
    ignored_codes = [] if audit.has_audio else [WEAK_CLASSIFIER_CODE]
    if any(finding.code not in ignored_codes for finding in audit.findings):
        findings_text = format_count(len(audit.findings), "finding")
        notes.append(
            f"The corpus audit has {findings_text}; the report's audit section gives the fixes."
        )
    output_directory = run.directory.path
    section = audit_report.build_section(
        audit, config.audio.channel, output_directory, config.evaluate.embed_audio
    )
    return section, notes, audit_report.write_clip_lists(output_directory, audit)


def _drop_rare_labels(run: Run, dataset: Dataset) -> Dataset:
    """Return `dataset` without the labels that have only one recording and cannot be held out."""
    label_indices = find_single_group_labels(dataset.y, dataset.get_group_ids("recording"))
    rare_labels = [dataset.labels[index] for index in label_indices]
    if not rare_labels:
        return dataset
    if len(dataset.labels) - len(rare_labels) < 2:
        raise InputError("Cross-validation needs at least 2 labels with 2 or more recordings each.")
    manifest = run.dataset_source.manifest
    skipped_ids = [clip["id"] for clip in dataset.info.skipped_clips]
    is_dropped = manifest.clips["label"].isin(rare_labels) | manifest.clips["id"].isin(skipped_ids)
    band = FrequencyBand.from_front_end(dataset.info.front_end)
    source = replace(
        run.dataset_source, manifest=manifest.select_clips(~is_dropped), fixed_band=band
    )
    return run.workspace.get_dataset(source)


def _make_audit_plan(run: Run, dataset: Dataset) -> EvaluationPlan:
    """Return a cross-validation plan that holds out every clip of `dataset` once.

    If the configured split is impossible, split by recording instead: a corpus that fails the
    validation of `evaluate` must still be auditable.
    """
    config = run.config

    def make_plan(split_unit: str) -> EvaluationPlan:
        overrides = {
            "split": config.split.model_copy(update={"by": split_unit, "test_size": None}),
            "test": None,
            "evaluate": EvaluateOptions.model_validate({"heard_voices": False}),
        }
        return run.workspace.get_plan(config.model_copy(update=overrides), dataset, None)

    try:
        return make_plan("speaker" if config.split.by == "given" else config.split.by)
    except InputError:
        return make_plan("recording")


def _predict_out_of_fold(
    run: Run, plan: EvaluationPlan, select_options: SelectOptions | None
) -> Predictions:
    """Cross-validate the first classifier, on all features if `select_options` is None."""
    assert plan.fold_protocol
    system = System(
        run.config.classifiers[0], select_options, plan.durations[0], is_calibration_requested=True
    )
    cross_validation = CrossValidation.from_plan(plan, plan.fold_protocol, system)
    return run_cross_validations([cross_validation], run.workspace.runner)[0]
