"""The training set of one fit: its rows, its calibration hold-out and its inner folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slidcli.config.schema import Config
from slidcli.crossval.fit import TrainingData
from slidcli.crossval.model_calibration import MIN_CALIBRATION_CLIPS
from slidcli.extraction.clip_set import DISTINCT_ROW, WAVEFORM_HASH
from slidcli.extraction.dataset import Dataset
from slidcli.models.base import InnerFold
from slidcli.models.inputs import RowOrigins, Scaler
from slidcli.selection.problem import SelectionProblem
from slidcli.splits import (
    Split,
    encode_values,
    find_single_group_labels,
    make_inner_splits,
    select_calibration_holdout,
)
from slidcli.store.keys import SeedName, compute_key, derive_seed

CALIBRATION_FRACTION = 0.2
SUFFICIENT_CALIBRATION_CLIPS = 1000
# The number of speaker-disjoint inner folds, for calibration and for resolving `auto` options.
INNER_FOLD_COUNT = 3


@dataclass(frozen=True)
class TrainingDuration:
    """The segment duration on which a model is trained.

    Attributes:
        seconds: One value of `audio.durations`, or None.
        is_mixed: Whether the model is trained on equally many segments of every duration.
    """

    seconds: float | None = None
    is_mixed: bool = False

    def __str__(self) -> str:
        """Return the label in file names and tables, which is empty for whole clips."""
        if self.is_mixed:
            return "mixed"
        return f"{self.seconds:g}s" if self.seconds else ""


WHOLE_CLIPS = TrainingDuration()


@dataclass(frozen=True, eq=False)
class TrainSet:
    """The only interface through which feature selection, tuning and fitting access rows.

    Augmented samples are added only here, and only to the training partition of a split. All
    arrays are aligned with `row_indices`. In the methods, a "position" is an index into these
    arrays, and a "row" is an index into `dataset`.

    Attributes:
        dataset: The training corpus.
        row_indices: The rows of `dataset` in this set, of every duration.
        groups: The group id of each row. No inner fold divides a group.
        has_training_duration: Whether each row has the duration on which the model is trained.
        is_in_search: Whether each row is available to feature selection and tuning.
        is_leaked: Whether each row is a test row, which occurs only in a leaky protocol.
        inner_split_by: The name of the grouping: "speaker", "recording", "clip", `DISTINCT_ROW` or
            a column.
        is_speaker_disjoint: Whether a held-out group is an unseen `corpus.independent_unit`.
        seed: The base seed of the inner folds, the searches and the fits.
    """

    dataset: Dataset
    row_indices: np.ndarray
    groups: np.ndarray
    has_training_duration: np.ndarray
    is_in_search: np.ndarray
    is_leaked: np.ndarray
    inner_split_by: str
    is_speaker_disjoint: bool
    seed: int

    @cached_property
    def cache_key(self) -> str:
        row_roles = (
            self.groups,
            self.has_training_duration,
            self.is_in_search,
            self.is_leaked,
            self.is_speaker_disjoint,
        )
        return compute_key(self.dataset.compute_rows_key(self.row_indices), row_roles, self.seed)

    @property
    def fit_row_indices(self) -> np.ndarray:
        """The rows of `dataset` on which the model is fitted."""
        return self.row_indices[self.has_training_duration & ~self.is_leaked]

    def get_training_data(self) -> TrainingData:
        """Return the samples at `fit_row_indices`, followed by their training augmentations."""
        positions = np.flatnonzero(self.has_training_duration & ~self.is_leaked)
        return self._select_augmented_samples(positions)

    def iter_calibration_splits(
        self, *, has_search: bool, is_fit_cheap: bool
    ) -> Iterator[tuple[TrainingData, np.ndarray]]:
        """Yield the training data of an auxiliary model, and rows of speakers unseen by it.

        Args:
            has_search: Whether selection or tuning ran. If so, only the speakers of the
                calibration hold-out are unseen, and nothing is yielded if it is empty. A table
                without speakers has no hold-out, and uses inner folds instead.
            is_fit_cheap: Whether to refit on every inner fold, so that each speaker is held out
                once, unless the hold-out has at least `SUFFICIENT_CALIBRATION_CLIPS` clips.
        """
        holdout_positions = np.flatnonzero(self.has_training_duration & ~self.is_in_search)
        min_holdout_clips = SUFFICIENT_CALIBRATION_CLIPS if is_fit_cheap else 1
        needs_holdout = has_search and not self.dataset.is_speakerless_table
        if needs_holdout or len(holdout_positions) >= min_holdout_clips:
            search_positions = np.flatnonzero(self.has_training_duration & self.is_in_search)
            splits = [(search_positions, holdout_positions)]
        else:
            splits = self._make_speaker_disjoint_splits(self.has_training_duration)
            if not is_fit_cheap:
                splits = splits[:1]
        for train_positions, validation_positions in splits:
            if len(validation_positions):
                validation_rows = self.row_indices[validation_positions]
                yield self._select_augmented_samples(train_positions), validation_rows

    def iter_inner_folds(
        self, mask: np.ndarray, target_classes: np.ndarray | None
    ) -> Iterator[InnerFold]:
        """Lazily yield scaled, speaker-disjoint folds for `Estimator.select_hyperparameters`.

        Args:
            mask: The selected features, as a boolean array.
            target_classes: The target class of each label, or None to predict the labels.
        """
        if target_classes is None:
            target_classes = np.arange(len(self.dataset.labels))
        splits = self._make_speaker_disjoint_splits(self.has_training_duration & self.is_in_search)
        for train_positions, validation_positions in splits:
            training_data = self._select_augmented_samples(train_positions)
            validation_data = self._select_samples(validation_positions)
            scaler, X_train = Scaler.fit_transform(training_data.inputs, mask)
            yield InnerFold(
                X_train,
                target_classes[training_data.y],
                scaler.transform(validation_data.inputs),
                target_classes[validation_data.y],
            )

    def make_selection_problem(
        self, fold_count: int, target_classes: np.ndarray | None
    ) -> SelectionProblem:
        """Return the rows and inner splits that are available to a search.

        Args:
            fold_count: The number of inner folds.
            target_classes: The target class of each label, or None to predict the labels.

        Raises:
            InputError: If there are too few clips for inner folds.
        """
        inputs, y, origins = self._select_samples(self.is_in_search)
        return SelectionProblem(
            inputs,
            y if target_classes is None else target_classes[y],
            origins.groups,
            self._make_search_splits(fold_count),
            self.has_training_duration[self.is_in_search],
            self.dataset["duration"][inputs.row_indices],
            self.dataset.feature_groups,
            self.dataset["column_grows"],
        )

    def _make_speaker_disjoint_splits(self, is_included: np.ndarray) -> list[Split]:
        """Split the positions where `is_included` is true; return no splits if impossible."""
        if not self.is_speaker_disjoint:
            return []
        positions = np.flatnonzero(is_included & ~self.is_leaked)
        y = self.dataset.y[self.row_indices[positions]]
        groups = self.groups[positions]
        if len(find_single_group_labels(y, groups)) == len(self.dataset.labels):
            return []
        seed = derive_seed(self.seed, SeedName.CALIBRATION_FOLDS)
        return [
            (positions[train_indices], positions[validation_indices])
            for train_indices, validation_indices in make_inner_splits(
                y, groups, INNER_FOLD_COUNT, seed
            )
        ]

    def _make_search_splits(self, fold_count: int) -> list[Split]:
        """Return the inner splits of a search, as indices into the rows with `is_in_search`."""
        is_leaked = self.is_leaked[self.is_in_search]
        if is_leaked.any():
            return [(np.flatnonzero(~is_leaked), np.flatnonzero(is_leaked))]
        # Segments of the training duration determine the folds. Segments of other durations are
        # assigned to the fold of their group.
        _, y, origins = self._select_samples(self.is_in_search & self.has_training_duration)
        search_groups = self.groups[self.is_in_search]

        def expand_to_all_durations(indices: np.ndarray) -> np.ndarray:
            return np.flatnonzero(np.isin(search_groups, origins.groups[indices]))

        seed = derive_seed(self.seed, SeedName.INNER_FOLDS)
        splits = make_inner_splits(y, origins.groups, fold_count, seed)
        return [
            (expand_to_all_durations(train_indices), expand_to_all_durations(validation_indices))
            for train_indices, validation_indices in splits
        ]

    def _select_samples(self, selector: np.ndarray) -> TrainingData:
        """Return the unaugmented samples at `selector`, a boolean mask or an array of positions."""
        row_indices = self.row_indices[selector]
        return TrainingData(
            self.dataset.inputs.select_rows(row_indices),
            self.dataset.y[row_indices],
            RowOrigins.from_groups(self.groups[selector]),
        )

    def _select_augmented_samples(self, positions: np.ndarray) -> TrainingData:
        """Return the samples at `positions`, followed by their training augmentations."""
        group_by_row = np.zeros(len(self.dataset), int)
        group_by_row[self.row_indices] = self.groups
        samples = self.dataset.get_training_samples(self.row_indices[positions])
        origins = RowOrigins(group_by_row[samples.parent_indices], samples.is_augmented)
        return TrainingData(samples.inputs, self.dataset.y[samples.parent_indices], origins)


def make_train_set(
    config: Config,
    dataset: Dataset,
    row_indices: np.ndarray,
    duration: TrainingDuration,
    seed: int,
    *,
    hold_out_calibration: bool,
    leaked_row_indices: np.ndarray | None = None,
    inner_split_by: str | None = None,
) -> TrainSet:
    """Build the training set of `row_indices`.

    Args:
        config: The config, which provides `split.by` and `corpus.independent_unit`.
        dataset: The training corpus.
        row_indices: The training rows of `dataset`, of every duration.
        duration: The segment duration on which the model is trained.
        seed: The base seed of the training set.
        hold_out_calibration: Whether to exclude some speakers from the search for calibration,
            if there are enough speakers. No row of a table without speakers is excluded.
        leaked_row_indices: The test rows of a leaky protocol.
        inner_split_by: The grouping of the inner folds. By default, the strictest feasible one.
    """
    is_leaked = np.zeros(len(row_indices), bool)
    if leaked_row_indices is not None:
        row_indices = np.union1d(row_indices, leaked_row_indices)
        is_leaked = np.isin(row_indices, leaked_row_indices)
    y = dataset.y[row_indices]
    has_training_duration = _compute_duration_mask(
        dataset["duration"][row_indices], y, duration, seed
    )

    if not inner_split_by:
        inner_split_by = _select_inner_grouping(config, dataset, row_indices[has_training_duration])
    if inner_split_by == "clip":
        group_ids = dataset[WAVEFORM_HASH]
    else:
        group_ids = dataset.get_group_ids(inner_split_by)
    groups = encode_values(group_ids[row_indices])
    is_speaker_disjoint = (
        inner_split_by == "speaker"
        or dataset.is_speakerless_table
        or (config.corpus.independent_unit == "recording" and inner_split_by != "clip")
    )

    is_in_search = np.ones(len(row_indices), bool)
    can_hold_out = is_speaker_disjoint and not dataset.is_speakerless_table
    if hold_out_calibration and leaked_row_indices is None and can_hold_out:
        calibration_groups = _select_calibration_groups(
            y[has_training_duration], groups[has_training_duration], seed
        )
        is_in_search = ~np.isin(groups, calibration_groups)
    return TrainSet(
        dataset=dataset,
        row_indices=row_indices,
        groups=groups,
        has_training_duration=has_training_duration,
        is_in_search=is_in_search,
        is_leaked=is_leaked,
        inner_split_by=inner_split_by,
        is_speaker_disjoint=is_speaker_disjoint,
        seed=seed,
    )


def _select_inner_grouping(config: Config, dataset: Dataset, row_indices: np.ndarray) -> str:
    """Return the strictest grouping by which `row_indices` can be split into inner folds."""
    label_count = len(dataset.labels)

    def count_single_group_labels(column: str) -> int:
        groups = dataset.get_group_ids(column)[row_indices]
        return len(find_single_group_labels(dataset.y[row_indices], groups))

    # A label with one speaker is always in the training partition, so a few such labels do not
    # prevent speaker-disjoint folds for the other labels.
    if dataset.resolve_unit(config.corpus.independent_unit) == "speaker":
        max_single_speaker_labels = min(label_count / 2, label_count - 2)
        if count_single_group_labels("speaker") <= max_single_speaker_labels:
            return "speaker"
    split_by = config.split_by
    if (
        split_by != "speaker"
        and split_by in dataset.clips
        and count_single_group_labels(split_by) == 0
    ):
        return split_by
    if dataset.is_speakerless_table:
        return DISTINCT_ROW
    return "recording" if count_single_group_labels("recording") <= label_count / 2 else "clip"


def _select_calibration_groups(y: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """Return the group ids of the calibration hold-out; empty if it has too few clips or labels."""
    holdout_seed = derive_seed(seed, SeedName.CALIBRATION_HOLDOUT)
    is_held_out = select_calibration_holdout(y, groups, CALIBRATION_FRACTION, holdout_seed)
    is_sufficient = (
        is_held_out.sum() >= MIN_CALIBRATION_CLIPS and len(np.unique(y[is_held_out])) > 1
    )
    return groups[is_held_out & is_sufficient]


def _compute_duration_mask(
    row_durations: np.ndarray, y: np.ndarray, duration: TrainingDuration, seed: int
) -> np.ndarray:
    """Return a boolean mask of the rows that have the training `duration`.

    If `duration.is_mixed`, sample equally many segments of every duration within each label.
    """
    if not duration.is_mixed:
        # A features file stores a duration of 0 for a whole clip.
        return row_durations == (duration.seconds or 0.0)
    rng = np.random.default_rng(derive_seed(seed, SeedName.MIXED_DURATION_SAMPLING))
    is_selected = np.zeros(len(y), bool)
    for label_index in np.unique(y):
        has_label = y == label_index
        label_durations, segment_counts = np.unique(row_durations[has_label], return_counts=True)
        for seconds in label_durations:
            positions = np.flatnonzero(has_label & (row_durations == seconds))
            is_selected[rng.choice(positions, segment_counts.min(), replace=False)] = True
    return is_selected
