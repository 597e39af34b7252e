"""The return types of `Experiment` methods: the fields of `--json`, with tables as DataFrames."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import pandas as pd

StepState = Literal["fresh", "stale", "running"]


@dataclass(frozen=True, kw_only=True, eq=False)
class StepResult:
    """Base class of step results. Values are in memory and stay valid if the files are deleted.

    Attributes:
        run: The run directory, which contains the step's output files.
        notes: Warnings and caveats that affect the interpretation of the result.
        extracted: The number of clips whose features this call computed, excluding cache hits.
        evaluations: The number of fitness evaluations in this call, excluding cached searches.
    """

    run: Path
    notes: list[str]
    extracted: int = 0
    evaluations: int = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class ExtractResult(StepResult):
    """The result of `Experiment.extract`, in addition to the attributes of `StepResult`.

    Attributes:
        features: The path of the `.npz` file that contains the feature matrix.
        clips: The number of rows in the matrix. If audio is segmented, each segment is a row.
        columns: The number of features.
        skipped: A row for each unusable clip: `id`, `path`, `label` and `reason`.
        incomplete: A row for each partly decoded clip: `id`, `path`, `label`, `lost_seconds`
            and `note`.
        manifest: A row for each clip that the config selects from the corpus.
        manifest_file: The path of `manifest` as a CSV file.
        sample_rate: The analysis sample rate in Hz, or None for a feature table.
        test_features: The path of the test corpus's features file, or None without a test corpus.
        test_clips: The number of rows in that file, or None without a test corpus.
    """

    features: Path
    clips: int
    columns: int
    skipped: pd.DataFrame = field(repr=False)
    incomplete: pd.DataFrame = field(repr=False)
    manifest: pd.DataFrame = field(repr=False)
    manifest_file: Path
    sample_rate: int | None
    test_features: Path | None
    test_clips: int | None


@dataclass(frozen=True, kw_only=True, eq=False)
class SelectResult(StepResult):
    """The result of `Experiment.select`, in addition to the attributes of `StepResult`.

    Attributes:
        masks: The path of the `.npz` file with the mask of each fold and of the final model.
        method: The name of the selection method.
        columns: The number of features before selection.
        selected: The number of features that the final mask selects.
        selected_in_folds: The number of features that each fold's mask selects.
    """

    masks: Path
    method: str
    columns: int
    selected: int
    selected_in_folds: list[int]


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainResult(StepResult):
    """The result of `Experiment.train`, in addition to the attributes of `StepResult`.

    Attributes:
        models: The path of each model file, by classifier name. For every training duration after
            the first, the name has the suffix "@<duration>".
        clips: The number of rows in the training corpus's feature matrix.
        calibrated: Whether all models have calibrated probabilities.
        output: The path to which the first model was copied, or None.
        out_of_set_acceptance: The estimated fraction of clips in other languages that the first
            model accepts, or None if it has no estimate.
        remarks: Sentences on the first model's cascade and rejection.
    """

    models: dict[str, Path]
    clips: int
    calibrated: bool
    output: Path | None = None
    out_of_set_acceptance: float | None = None
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True, eq=False)
class EvaluateResult(StepResult):
    """The result of `Experiment.evaluate`, in addition to the attributes of `StepResult`.

    Unless stated otherwise, metrics are for the first classifier on the selected features under
    the main protocol, without rejection. Accuracies are fractions between 0 and 1.

    Attributes:
        accuracy: The fraction of held-out clips that are classified correctly.
        interval: The 95% confidence interval of `accuracy`, or None with too few speakers.
        balanced_accuracy: The mean of the per-label recalls.
        answered: The coverage: the fraction of clips that `slid predict` does not reject. None for
            a feature table.
        accuracy_answered: The accuracy on the clips that are not rejected. None for a feature
            table, or if all clips are rejected.
        conditions: The accuracy under each of `evaluate.conditions`, by condition name.
        accuracy_all_features: The accuracy without feature selection. None for a saved model that
            uses selection.
        accuracy_heard_voices: The accuracy under the seen-speakers protocol, whose training and
            test folds share speakers. None if that protocol was not run.
        heard_share: The fraction of that protocol's test clips whose speaker occurs in training.
        accuracy_as_published: The accuracy under the leaky as-published protocol, or None if that
            protocol was not run.
        chance: The accuracy of uniform random guessing, which is 1 / number of labels.
        protocol: The title of the main protocol.
        cavg: The average detection cost, Cavg.
        eer: The equal error rate.
        cllr: The log-likelihood-ratio cost, Cllr.
        ece: The expected calibration error.
        calibrated: Whether the model of every fold has calibrated probabilities.
        unknown_labels: The number of out-of-set test clips, by label. The metrics exclude them.
        systems: A row of metrics for each classifier, selection, training duration and protocol.
        predictions: A row for each held-out clip, with its true and predicted label.
        predictions_file: The path of `predictions` as a CSV file.
        importance: The path of the table "importance" as a CSV file, with the balanced accuracy of
            each feature family alone and without it. None for a saved model, for a single feature
            or test label, or if `evaluate.importance` is false.
        out_of_set_acceptance: As in `TrainResult`, for the trained or saved model.
        inference_cost: The mean feature extraction time of a cascade, as a fraction of that of its
            last stage alone. None if no cascade is configured or saved.
        report: The path of the HTML report.
        remarks: The sentences that accompany the table "headline".
        tables: The report's tables, unrounded, by the stem of their CSV file name.
    """

    accuracy: float
    interval: tuple[float, float] | None
    balanced_accuracy: float
    answered: float | None
    accuracy_answered: float | None
    conditions: dict[str, float]
    accuracy_all_features: float | None
    accuracy_heard_voices: float | None
    heard_share: float | None
    accuracy_as_published: float | None
    chance: float
    protocol: str
    cavg: float
    eer: float
    cllr: float
    ece: float
    calibrated: bool
    unknown_labels: dict[str, int]
    systems: pd.DataFrame = field(repr=False)
    predictions: pd.DataFrame = field(repr=False)
    predictions_file: Path
    importance: Path | None = None
    out_of_set_acceptance: float | None = None
    inference_cost: float | None = None
    report: Path
    remarks: list[str]
    tables: dict[str, pd.DataFrame] = field(repr=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class CompareResult(StepResult):
    """The result of `Experiment.compare`, in addition to the attributes of `StepResult`.

    Attributes:
        table: A row of metrics for each corpus, variant, classifier, protocol, repeat and fold.
        table_file: The path of `table` as a CSV file.
        report: The path of the HTML report.
        winner: The name of the top-ranked system, whether or not its lead is significant.
        accuracy: The accuracy of `winner`, averaged over corpora and repeats.
        reference: A row for each corpus and each system that is tested against
            `compare.reference`.
        separated: The (better, worse) pairs of systems with a significant difference.
        verdict: The conclusion of the comparison, as text.
        remarks: The sentences that accompany the table "summary".
        tables: The report's tables, unrounded, by the stem of their CSV file name.
    """

    table: pd.DataFrame = field(repr=False)
    table_file: Path
    report: Path
    winner: str
    accuracy: float
    reference: pd.DataFrame = field(repr=False)
    separated: list[tuple[str, str]]
    verdict: str
    remarks: list[str]
    tables: dict[str, pd.DataFrame] = field(repr=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class AuditResult(StepResult):
    """The result of `Experiment.audit`, in addition to the attributes of `StepResult`.

    Attributes:
        findings: A row for each problem in the corpus, with a `code` and a `message`.
        suspects: All clips, ranked with the most probable label error first.
        suspects_file: The path of `suspects` as a CSV file.
        flawed: A row for each clip and audio defect.
        flawed_file: The path of `flawed` as a CSV file.
        report: The path of the HTML report.
        tables: The report's tables, unrounded, by the stem of their CSV file name.
    """

    findings: pd.DataFrame = field(repr=False)
    suspects: pd.DataFrame = field(repr=False)
    suspects_file: Path
    flawed: pd.DataFrame = field(repr=False)
    flawed_file: Path
    report: Path
    tables: dict[str, pd.DataFrame] = field(repr=False)


@dataclass(frozen=True)
class Status:
    """The result of `Experiment.status`.

    A step is "fresh" if its output files are up to date, "running" if a job holds its lock, and
    "stale" otherwise.

    Attributes:
        extract: The state of feature extraction.
        select: The state of feature selection.
        train: The state of training.
        evaluate: The state of evaluation.
        compare: The state of the comparison that the config defines.
        run: The run directory for the current config and corpus, which may not exist yet.
    """

    extract: StepState
    select: StepState
    train: StepState
    evaluate: StepState
    compare: StepState
    run: Path


@dataclass(frozen=True)
class PastRun:
    """A saved run or comparison, as listed by `Experiment.runs`.

    Attributes:
        folder: The directory that contains the results.
        date: The time at which `command` completed, in the local time zone.
        command: The most advanced step that completed, or None if none did.
        headline: A one-line summary of that step's result.
        accuracy: The accuracy from `evaluate`, or that of a comparison's top-ranked system. None
            for other commands.
        differences: The run's value for each dotted key that differs from the current config.
        edited: The names of the optimiser files, clip lists and `compare.also` configs that have
            changed since the run, or ["corpus"] if a newer run with equal settings has other clips.
    """

    folder: Path
    date: datetime
    command: str | None
    headline: str
    accuracy: float | None
    differences: dict[str, Any]
    edited: list[str]
