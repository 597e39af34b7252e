"""The base class and the input record of filter methods."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from slidcli.options import Component

_CANDIDATE_SIZE_COUNT = 16


@dataclass(frozen=True)
class FilterInput:
    """The training data of a filter.

    Attributes:
        X: The standardised features, of shape (row_count, feature_count). A filter may overwrite
            this array.
        y: The class index of each row.
        durations: The segment duration of each row.
        is_length_dependent: For each feature, whether its value grows with the clip duration.
        seed: The seed of all random number generation.
        thread_count: The maximum number of threads. It must not affect the result.
        groups: The group index of each row, such as its speaker. None means a group per row.
        row_weights: The relative weight of each row within its class, or None for equal weights.
            Only `nca` and `stepwise` use it.
    """

    X: np.ndarray
    y: np.ndarray
    durations: np.ndarray
    is_length_dependent: np.ndarray
    seed: int
    thread_count: int = 1
    groups: np.ndarray | None = None
    row_weights: np.ndarray | None = None


class Filter(Component):
    """Base class of filter methods, which select features without a search.

    A subclass implements `score_features`. If its subsets are not prefixes of one ranking, it
    overrides `select_subsets` and `rank_features` instead. A filter receives only training rows.
    Unless `select.keep` is set, it is first refitted in each inner fold to choose the subset size.
    It must derive all randomness from `FilterInput.seed`.

    Attributes:
        uses_all_durations: Whether the input contains the training speakers' segments of every
            duration, instead of only those of the training duration.
    """

    uses_all_durations: ClassVar[bool] = False

    def get_candidate_sizes(self, is_length_dependent: np.ndarray) -> np.ndarray:
        """Return the subset sizes to compare on the inner folds, in ascending order.

        Called if `select.keep` is not set. The default is a geometric sequence from 1% to 100% of
        the features.

        Args:
            is_length_dependent: For each feature, whether its value grows with the clip duration.
        """
        feature_count = len(is_length_dependent)
        sizes = np.geomspace(max(1, feature_count / 100), feature_count, _CANDIDATE_SIZE_COUNT)
        return np.unique(sizes.round().astype(int))

    def get_size_selection_filter(self) -> "Filter":
        """Return the filter to fit in the inner folds, which determine only the subset size."""
        return self

    def score_features(self, filter_input: FilterInput) -> np.ndarray:
        """Return one score per feature of `filter_input.X`. Higher scores are selected first.

        Called by `rank_features`.
        """
        raise NotImplementedError

    def select_subsets(self, filter_input: FilterInput, sizes: np.ndarray) -> np.ndarray:
        """Select one feature subset of each size.

        Called for each inner fold when the size is chosen, and then for all training rows.

        Args:
            filter_input: The training data.
            sizes: The number of features in each subset.

        Returns:
            Boolean masks of shape (len(sizes), feature_count).
        """
        return self.rank_features(filter_input) < sizes[:, None]

    def rank_features(self, filter_input: FilterInput) -> np.ndarray:
        """Return the rank of each feature of `filter_input.X`, where 0 is the best.

        The lower feature index takes precedence in a tie. Called by `select_subsets`, or instead
        of it when feature groups are selected.
        """
        return np.argsort(np.argsort(-self.score_features(filter_input), kind="stable"))
