"""The evaluation plan: a dataset's protocols and training sets, which all systems share."""

from dataclasses import dataclass, replace

import numpy as np

from slidcli.config.schema import Config
from slidcli.corpora.base import IndependentUnit
from slidcli.crossval.protocol_checks import check_protocols
from slidcli.crossval.protocols import (
    ADDITIONAL_PROTOCOL_FACTORIES,
    Protocol,
    make_fold_protocol,
    make_test_corpus_protocol,
)
from slidcli.crossval.tasks import FitTask, ScoreTask, System
from slidcli.crossval.train_set import WHOLE_CLIPS, TrainingDuration, TrainSet, make_train_set
from slidcli.crossval.validation import SplitError, check_labels
from slidcli.errors import InputError, format_names
from slidcli.extraction.dataset import Dataset
from slidcli.store.keys import SeedName, derive_seed


@dataclass(frozen=True)
class EvaluationPlan:
    """The splits and training sets from which the tasks of any system are built.

    Attributes:
        dataset: The training corpus.
        test_dataset: The test corpus, if the config has one.
        protocols: The protocols that `evaluate` reports, with the main protocol first.
        fold_protocol: The configured split of the training corpus. With a test corpus it serves
            only for calibration, and is None if no speaker-disjoint split exists.
        training_corpus_protocols: All protocols that split the training corpus.
        durations: The training durations.
        fold_train_sets: The training set of each fold, by protocol name and training duration.
        final_train_sets: The training set of the whole corpus, by training duration.
        independent_unit: The value of `corpus.independent_unit`.
    """

    dataset: Dataset
    test_dataset: Dataset | None
    protocols: list[Protocol]
    fold_protocol: Protocol | None
    training_corpus_protocols: list[Protocol]
    durations: list[TrainingDuration]
    fold_train_sets: dict[tuple[str, TrainingDuration], list[TrainSet]]
    final_train_sets: dict[TrainingDuration, TrainSet]
    independent_unit: IndependentUnit

    def make_score_tasks(self, protocol: Protocol, system: System) -> list[ScoreTask]:
        """Return the tasks that score `system`, one for each fold of `protocol`."""
        if protocol.test_dataset is not None:
            _, test_rows = protocol.splits[0]
            return [ScoreTask(self.make_final_fit_task(system), protocol.test_dataset, test_rows)]
        train_sets = self.fold_train_sets[protocol.name, system.duration]
        return [
            ScoreTask(FitTask(train_set, system), self.dataset, test_rows)
            for train_set, (_, test_rows) in zip(train_sets, protocol.splits)
        ]

    def make_final_fit_task(self, system: System) -> FitTask:
        """Return the task that fits `system` on the whole training corpus."""
        calibration_tasks = []
        protocol = self.fold_protocol
        if system.needs_calibration and protocol and protocol.is_speaker_disjoint:
            calibration_tasks = self.make_score_tasks(protocol, system)
        return FitTask(self.final_train_sets[system.duration], system, tuple(calibration_tasks))


def make_plan(config: Config, dataset: Dataset, test_dataset: Dataset | None) -> EvaluationPlan:
    """Build the plan for `dataset`. It is independent of `config.select` and `config.classifiers`.

    Raises:
        InputError: If the corpus cannot be split as configured, or overlaps `test_dataset`.
    """
    check_labels(config, dataset)
    fold_protocol: Protocol | None
    if test_dataset is None:
        main_protocol = make_fold_protocol(config, dataset)
        fold_protocol = main_protocol
    else:
        fold_protocol = _make_calibration_protocol(config, dataset)
        main_protocol = make_test_corpus_protocol(config, dataset, test_dataset)

    additional_protocols = []
    for make_protocol in ADDITIONAL_PROTOCOL_FACTORIES:
        if protocol := make_protocol(config, dataset, main_protocol):
            additional_protocols.append(protocol)
    training_corpus_protocols = list(filter(None, [fold_protocol, *additional_protocols]))
    check_protocols(config, dataset, training_corpus_protocols)

    durations = _select_training_durations(config, dataset, training_corpus_protocols)
    fold_train_sets = {
        (protocol.name, duration): _make_fold_train_sets(config, dataset, protocol, duration)
        for protocol in training_corpus_protocols
        for duration in durations
    }
    final_train_sets = {}
    for duration in durations:
        calibration_folds = []
        if fold_protocol and fold_protocol.is_speaker_disjoint:
            calibration_folds = fold_train_sets[fold_protocol.name, duration]
        final_train_sets[duration] = _make_final_train_set(
            config, dataset, duration, calibration_folds
        )
    return EvaluationPlan(
        dataset=dataset,
        test_dataset=test_dataset,
        protocols=[main_protocol, *additional_protocols],
        fold_protocol=fold_protocol,
        training_corpus_protocols=training_corpus_protocols,
        durations=durations,
        fold_train_sets=fold_train_sets,
        final_train_sets=final_train_sets,
        independent_unit=config.corpus.independent_unit,
    )


def _make_calibration_protocol(config: Config, dataset: Dataset) -> Protocol | None:
    """Return the configured split of `dataset`, or None if it fails or is not speaker-disjoint."""
    try:
        protocol = make_fold_protocol(config, dataset)
    except SplitError:
        return None
    return protocol if protocol.is_speaker_disjoint else None


def _select_training_durations(
    config: Config, dataset: Dataset, protocols: list[Protocol]
) -> list[TrainingDuration]:
    """Return the `audio.durations` at which every label has training segments in every fold."""
    if not config.audio.durations:
        return [WHOLE_CLIPS]
    if config.audio.train_on == "mixed":
        return [TrainingDuration(is_mixed=True)]
    fold_train_rows = [train_rows for protocol in protocols for train_rows, _ in protocol.splits]
    if not fold_train_rows:
        fold_train_rows = [np.arange(len(dataset))]

    def has_all_labels(seconds: float, row_indices: np.ndarray) -> bool:
        has_duration = dataset["duration"][row_indices] == seconds
        return len(np.unique(dataset.y[row_indices][has_duration])) == len(dataset.labels)

    durations = [
        TrainingDuration(seconds)
        for seconds in config.audio.durations
        if all(has_all_labels(seconds, train_rows) for train_rows in fold_train_rows)
    ]
    if not durations:
        duration_list = format_names(f"{seconds:g} s" for seconds in config.audio.durations)
        raise InputError(
            f"audio.durations ({duration_list}): too few clips are long enough to train every "
            "label in every fold. Add a shorter duration."
        )
    return durations


def _make_fold_train_sets(
    config: Config, dataset: Dataset, protocol: Protocol, duration: TrainingDuration
) -> list[TrainSet]:
    return [
        make_train_set(
            config,
            dataset,
            train_rows,
            duration,
            derive_seed(config.seed, protocol.name, fold_index),
            hold_out_calibration=True,
            leaked_row_indices=test_rows if protocol.is_leaky else None,
        )
        for fold_index, (train_rows, test_rows) in enumerate(protocol.splits)
    ]


def _make_final_train_set(
    config: Config, dataset: Dataset, duration: TrainingDuration, calibration_folds: list[TrainSet]
) -> TrainSet:
    """Return the training set of all rows of `dataset`.

    `calibration_folds` are the speaker-disjoint folds whose scores calibrate the final model. If
    there are none, the training set has a calibration hold-out instead.
    """
    row_indices = np.arange(len(dataset))
    seed = derive_seed(config.seed, SeedName.FINAL_MODEL, 0)
    train_set = make_train_set(
        config, dataset, row_indices, duration, seed, hold_out_calibration=not calibration_folds
    )
    fold_groupings = {fold.inner_split_by for fold in calibration_folds}
    if not calibration_folds or train_set.inner_split_by in fold_groupings:
        return train_set
    # The folds had too few speakers for speaker-disjoint inner folds. A search on all rows would
    # use another grouping, and the cross-validation score would not describe its mask. The final
    # search therefore uses the rows and the grouping of the first fold.
    first_fold = calibration_folds[0]
    train_set = make_train_set(
        config,
        dataset,
        row_indices,
        duration,
        seed,
        hold_out_calibration=False,
        inner_split_by=first_fold.inner_split_by,
    )
    return replace(train_set, is_in_search=np.isin(row_indices, first_fold.row_indices))
