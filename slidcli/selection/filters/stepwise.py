"""Floating forward selection by Wilks' lambda."""

import numpy as np
from pydantic import Field

from slidcli.selection.filters.base import Filter, FilterInput
from slidcli.selection.filters.wilks_lambda import create_state

_CANDIDATE_SIZE_COUNT = 5
# A lower bound on the largest candidate size: with few features, the fraction `most` alone would
# give too few sizes to choose from.
_MIN_SIZE_LIMIT = 20
# A backward step must improve on the best subset of the smaller size by this margin.
_MIN_LOG_LAMBDA_IMPROVEMENT = 1e-5


class Stepwise(Filter):
    """Sequential floating forward selection that minimises Wilks' lambda."""

    shrinkage: float = Field(
        0.9,
        gt=0,
        le=1,
        description="Shrinkage of the within-class covariance matrix towards a scaled identity "
        "matrix.",
    )
    floating: bool = Field(
        True, description="Whether to remove a feature that later additions make redundant."
    )
    # The size range is narrow because inner-fold estimates are noisy: over a wide range, they
    # often select far too few features.
    least: float = Field(
        0.1,
        gt=0,
        le=1,
        description="Minimum fraction of the features to select if select.keep is not set.",
    )
    most: float = Field(
        0.2,
        gt=0,
        le=1,
        description="Maximum fraction of the features to select if select.keep is not set; up to "
        f"{_MIN_SIZE_LIMIT} features are always allowed.",
    )

    def get_candidate_sizes(self, is_length_dependent: np.ndarray) -> np.ndarray:
        feature_count = len(is_length_dependent)
        max_size = max(int(self.most * feature_count), min(feature_count, _MIN_SIZE_LIMIT))
        min_size = np.clip(self.least * feature_count, 1, max_size)
        sizes = np.geomspace(min_size, max_size, _CANDIDATE_SIZE_COUNT)
        return np.unique(sizes.round().astype(int))

    def rank_features(self, filter_input: FilterInput) -> np.ndarray:
        """Rank features by their order of entry, up to the largest candidate size.

        Features that never enter have the same, worst rank. Used only to select feature groups.
        """
        max_size = self.get_candidate_sizes(filter_input.is_length_dependent)[-1]
        masks = self.select_subsets(filter_input, np.arange(1, max_size + 1))
        return np.count_nonzero(~masks, axis=0)

    def get_size_selection_filter(self) -> "Stepwise":
        return self.model_copy(update={"floating": False})

    def select_forward(self, filter_input: FilterInput, size: int) -> list[int]:
        """Return the indices of `size` features in their order of entry, with no backward step."""
        state = create_state(filter_input, self.shrinkage, size)
        for _ in range(size):
            state.add_best_feature()
        return state.selected_indices

    def select_subsets(self, filter_input: FilterInput, sizes: np.ndarray) -> np.ndarray:
        max_size = int(sizes.max())
        state = create_state(filter_input, self.shrinkage, max_size)
        # Both dicts are keyed by subset size.
        best_log_lambdas: dict[int, float] = {}
        best_subsets: dict[int, list[int]] = {}
        while state.subset_size < max_size:
            state.add_best_feature()
            while state.log_lambda < best_log_lambdas.get(state.subset_size, np.inf):
                best_log_lambdas[state.subset_size] = state.log_lambda
                best_subsets[state.subset_size] = state.selected_indices.copy()
                if self.floating and state.subset_size > 2:
                    best_log_lambda = best_log_lambdas[state.subset_size - 1]
                    state.remove_worst_feature(best_log_lambda - _MIN_LOG_LAMBDA_IMPROVEMENT)
        masks = np.zeros((len(sizes), filter_input.X.shape[1]), bool)
        for mask, size in zip(masks, sizes):
            mask[best_subsets[size]] = True
        return masks
