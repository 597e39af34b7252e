"""Random-forest importance, with optional duration normalisation (Bakshi and Kopparapu 2021)."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, PositiveInt

from slidcli.selection.filters.base import Filter, FilterInput
from slidcli.selection.filters.univariate import compute_bin_indices

BinCount = Annotated[
    Annotated[int, Field(ge=2, le=256)] | None,
    Field(
        description="Number of equal-frequency bins per feature, which make the trees faster to "
        "grow; null uses the exact values."
    ),
]


def average_normalised_importances(importances: np.ndarray) -> np.ndarray:
    """Normalise each non-zero row of `importances` to sum to 1, and return the mean row."""
    row_sums = importances.sum(axis=1, keepdims=True)
    return (importances / np.where(row_sums > 0, row_sums, 1)).mean(axis=0)


class ForestImportance(Filter):
    """Ranks features by their mean decrease in Gini impurity in a random forest."""

    trees: PositiveInt = Field(100, description="Number of trees in the random forest.")
    bins: BinCount = 32

    lazy_imports = ("sklearn.ensemble",)

    def get_size_selection_filter(self) -> Self:
        """Return a forest with half of the trees, unless `bins` is None for exact results."""
        return self.model_copy(update={"trees": (self.trees + 1) // 2}) if self.bins else self

    def score_features(self, filter_input: FilterInput) -> np.ndarray:
        return self._compute_importances(filter_input, slice(None))

    def _compute_importances(
        self, filter_input: FilterInput, row_selector: np.ndarray | slice
    ) -> np.ndarray:
        """Fit a forest on the rows in `row_selector`, and return its feature importances."""
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(
            self.trees, n_jobs=filter_input.thread_count, random_state=filter_input.seed
        )
        X = filter_input.X[row_selector]
        if self.bins:
            X = compute_bin_indices(X, self.bins)
        # A tree reads one feature at a time, which is contiguous in Fortran order.
        forest.fit(np.asfortranarray(X, np.float32), filter_input.y[row_selector])
        return forest.feature_importances_


class Dnfs(ForestImportance):
    """Duration-normalised feature selection: forest importance averaged over segment durations."""

    bins: BinCount = None

    uses_all_durations = True

    def score_features(self, filter_input: FilterInput) -> np.ndarray:
        importances = [
            self._compute_importances(filter_input, filter_input.durations == duration)
            for duration in np.unique(filter_input.durations)
        ]
        return average_normalised_importances(np.array(importances))
