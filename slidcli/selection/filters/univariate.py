"""Univariate filters, which score each feature independently."""

import numpy as np
from pydantic import Field

from slidcli.models.lda import compute_class_means
from slidcli.selection.filters.base import Filter, FilterInput


def compute_bin_indices(X: np.ndarray, bin_count: int) -> np.ndarray:
    """Return each value's index among `bin_count` (at most 256) equal-frequency bins, as uint8."""
    quantile_levels = np.linspace(0, 1, bin_count + 1)[1:-1]
    edge_rows = np.quantile(np.arange(len(X)), quantile_levels, method="lower").astype(int)
    bin_indices = np.zeros(X.shape, np.uint8)
    for bin_edges in np.sort(X, axis=0)[edge_rows]:
        bin_indices += bin_edges < X
    return bin_indices


class Anova(Filter):
    """Ranks features by the one-way ANOVA F statistic."""

    def score_features(self, filter_input: FilterInput) -> np.ndarray:
        """Return the between-class sum of squares, which ranks standardised features as F does."""
        class_means = compute_class_means(filter_input.X, filter_input.y).astype(float)
        return np.bincount(filter_input.y) @ class_means**2


class MutualInformation(Filter):
    """Ranks features by the mutual information between their binned values and the label."""

    bins: int = Field(8, ge=2, le=256, description="Number of equal-frequency bins per feature.")

    def score_features(self, filter_input: FilterInput) -> np.ndarray:
        from scipy.special import entr

        y = filter_input.y
        bin_indices = compute_bin_indices(filter_input.X, self.bins)

        joint_counts = []
        for label in range(y.max() + 1):
            class_bins = bin_indices[y == label]
            joint_counts.append([(class_bins == index).sum(axis=0) for index in range(self.bins)])
        # Shape: (class_count, bins, feature_count).
        joint_probabilities = np.array(joint_counts) / len(y)
        label_entropy = float(entr(np.bincount(y) / len(y)).sum())
        feature_entropies: np.ndarray = entr(joint_probabilities.sum(axis=0)).sum(axis=0)
        return feature_entropies + label_entropy - entr(joint_probabilities).sum(axis=(0, 1))


class RandomSubset(Filter):
    """A baseline for any selection method: a uniformly random subset of the features."""

    def score_features(self, filter_input: FilterInput) -> np.ndarray:
        feature_count = len(filter_input.is_length_dependent)
        return np.random.default_rng(filter_input.seed).permutation(feature_count)


class LengthFree(Filter):
    """A baseline for DNFS: drops the features that the feature set declares length-dependent."""

    def get_candidate_sizes(self, is_length_dependent: np.ndarray) -> np.ndarray:
        return np.array([max(1, np.count_nonzero(~is_length_dependent))])

    def score_features(self, filter_input: FilterInput) -> np.ndarray:
        return (~filter_input.is_length_dependent).astype(float)
