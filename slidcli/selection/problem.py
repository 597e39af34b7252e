"""The training data of feature selection, and the units that a mask selects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slidcli.models.inputs import ModelInputs, Scaler
from slidcli.selection.filters.base import FilterInput
from slidcli.selection.fitness import FitnessFunction
from slidcli.selection.options import SelectOptions
from slidcli.splits import Split


@dataclass(frozen=True)
class SelectionProblem:
    """The training data that is available to feature selection.

    Attributes:
        inputs: The unscaled features.
        y: The class index of each row.
        groups: The group index of each row, such as its speaker.
        splits: The inner folds, as pairs of training and validation row indices.
        has_training_duration: For each row, whether the classifier is trained on its duration.
        durations: The segment duration of each row.
        feature_groups: The group index of each feature.
        is_length_dependent: For each feature, whether its value grows with the clip duration.
    """

    inputs: ModelInputs
    y: np.ndarray
    groups: np.ndarray
    splits: Sequence[Split]
    has_training_duration: np.ndarray
    durations: np.ndarray
    feature_groups: np.ndarray
    is_length_dependent: np.ndarray

    def get_training_duration_splits(self) -> list[Split]:
        """Return `splits` restricted to the rows where `has_training_duration` is true."""
        is_included = self.has_training_duration
        return [
            (train_rows[is_included[train_rows]], validation_rows[is_included[validation_rows]])
            for train_rows, validation_rows in self.splits
        ]

    def build_fitness_function(
        self, options: SelectOptions, seed: int, thread_count: int = 1
    ) -> FitnessFunction:
        """Build the fitness function of `options.fitness` on the training-duration splits."""
        splits = self.get_training_duration_splits()
        max_rows = options.fitness.max_rows
        if max_rows and (fraction := max_rows / self.has_training_duration.sum()) < 1:
            rng = np.random.default_rng(seed)
            splits = [
                (self._sample_rows(train, fraction, rng), self._sample_rows(test, fraction, rng))
                for train, test in splits
            ]
        return FitnessFunction(
            options.fitness, self.inputs, self.y, self.groups, splits, seed, thread_count
        )

    def build_filter_input(
        self,
        row_indices: np.ndarray,
        seed: int,
        thread_count: int = 1,
        *,
        uses_all_durations: bool = False,
    ) -> FilterInput:
        """Standardise `row_indices`, by default only those with the training duration."""
        if not uses_all_durations:
            row_indices = row_indices[self.has_training_duration[row_indices]]
        _, X = Scaler.fit_transform(self.inputs.select_rows(row_indices))
        return FilterInput(
            X,
            self.y[row_indices],
            self.durations[row_indices],
            self.is_length_dependent,
            seed,
            thread_count,
            self.groups[row_indices],
        )

    def _sample_rows(
        self, row_indices: np.ndarray, fraction: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Return a random `fraction` of each class in `row_indices`, rounded up."""
        y = self.y[row_indices]
        class_samples = [
            rng.choice(row_indices[y == label], math.ceil(fraction * count), replace=False)
            for label, count in zip(*np.unique(y, return_counts=True))
        ]
        return np.sort(np.concatenate(class_samples))


@dataclass(frozen=True)
class BitLayout:
    """The mapping from the bits of a search's candidates to features.

    Attributes:
        bit_indices: For each feature, the index of the bit that selects it.
    """

    bit_indices: np.ndarray

    @property
    def feature_count(self) -> int:
        return len(self.bit_indices)

    @cached_property
    def features_per_bit(self) -> np.ndarray:
        return np.bincount(self.bit_indices)

    @property
    def has_one_feature_per_bit(self) -> bool:
        return len(self.features_per_bit) == self.feature_count

    def to_feature_masks(self, candidates: np.ndarray) -> np.ndarray:
        """Expand the last axis of `candidates` from bits to features."""
        return candidates[..., self.bit_indices]

    def to_candidates(self, feature_masks: np.ndarray) -> np.ndarray:
        """Reduce the last axis of `feature_masks`, which select only complete groups, to bits."""
        _, first_feature_indices = np.unique(self.bit_indices, return_index=True)
        return feature_masks[..., first_feature_indices]

    def average_by_bit(self, feature_values: np.ndarray) -> np.ndarray:
        """Return the mean of `feature_values` over the features of each bit."""
        return np.bincount(self.bit_indices, feature_values) / self.features_per_bit

    def select_top_features(self, feature_ranks: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Return a feature mask for each of `sizes`, with the lowest `feature_ranks`.

        Complete groups are added in order of their mean rank, so a mask may exceed its size.
        """
        bit_order = np.argsort(self.average_by_bit(feature_ranks), kind="stable")
        ordered_counts = self.features_per_bit[bit_order]
        preceding_counts = (np.cumsum(ordered_counts) - ordered_counts)[np.argsort(bit_order)]
        return self.to_feature_masks(preceding_counts) < sizes[:, None]
