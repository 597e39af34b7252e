"""Functions over several feature sets, whose vectors are concatenated."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import numpy as np

from slidcli.features.base import FeatureSet


def count_features(feature_sets: Sequence[FeatureSet]) -> list[int]:
    """Return the number of features in each of `feature_sets`."""
    return [len(feature_set.describe_features()) for feature_set in feature_sets]


def split_by_feature_set(
    values: np.ndarray, feature_sets: Sequence[FeatureSet]
) -> list[np.ndarray]:
    """Split `values`, which has an element for each feature, into a view for each feature set."""
    return np.split(values, np.cumsum(count_features(feature_sets))[:-1])


def merge_shared_feature_sets(feature_sets: Sequence[FeatureSet]) -> dict[str | None, FeatureSet]:
    """Return the union of each group of several distinct `feature_sets`, by their sharing key."""
    groups: dict[str | None, list[FeatureSet]] = defaultdict(list)
    for feature_set in feature_sets:
        sharing_key = feature_set.get_sharing_key()
        if sharing_key is not None and feature_set not in groups[sharing_key]:
            groups[sharing_key].append(feature_set)
    return {
        sharing_key: reduce(lambda union, other: union.merge_features(other), group)
        for sharing_key, group in groups.items()
        if len(group) > 1
    }
