"""Stratified group splits, which keep the clips of a speaker, recording or waveform together.

Throughout, `labels` and `groups` are arrays with one value per row.
"""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from slidcli.errors import InputError

Split = tuple[np.ndarray, np.ndarray]  # training row indices, held-out row indices

_MAX_SPLIT_ATTEMPTS = 20
_INNER_HOLDOUT_FRACTION = 0.25
# Letters and marks without a glyph: joiners, fillers and variation selectors.
_INVISIBLE_CHARACTER_PATTERN = re.compile(
    "[\u034f\u115f\u1160\u180b-\u180f\u2800\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
_CONTROL_CATEGORIES = ("Cc", "Cf")  # Unicode control and format characters


def encode_values(values: Any) -> np.ndarray:
    """Encode `values` as integers from 0 in sorted order, independently of the row order."""
    return pd.factorize(np.asarray(values), sort=True)[0]


def normalise_ids(ids: Any) -> np.ndarray:
    """Normalise the case, whitespace and Unicode form of `ids`, and return an object array.

    Visually identical ids become equal, so that a typing error cannot leak a group across a split.
    """
    raw_ids = [str(value) for value in np.asarray(ids, object).tolist()]
    normalised_by_raw_id = {raw_id: _normalise_id(raw_id) for raw_id in set(raw_ids)}
    return np.array([normalised_by_raw_id[raw_id] for raw_id in raw_ids], object)


def _normalise_id(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        decomposed_text = " ".join(unicodedata.normalize("NFKD", text).split())
        printable_text = "".join(
            character
            for character in decomposed_text
            if unicodedata.category(character) not in _CONTROL_CATEGORIES
        )
        visible_text = _INVISIBLE_CHARACTER_PATTERN.sub("", printable_text)
        text = unicodedata.normalize("NFKC", visible_text.casefold())
    return " ".join(text.casefold().split())


def find_connected_groups(first_column: Any, *other_columns: Any) -> np.ndarray:
    """Return a group index per row, merging rows transitively on an equal value in any column."""
    groups = encode_values(first_column)
    source_nodes = []
    target_nodes = []
    for column in other_columns:
        value_codes = pd.factorize(np.asarray(column))[0]
        representative_groups = np.zeros(value_codes.max() + 1, int)
        representative_groups[value_codes] = groups
        source_nodes.append(groups)
        target_nodes.append(representative_groups[value_codes])
    components = find_connected_components(
        groups.max() + 1, np.concatenate(source_nodes), np.concatenate(target_nodes)
    )
    return components[groups]


def find_connected_components(
    node_count: int, source_nodes: np.ndarray, target_nodes: np.ndarray
) -> np.ndarray:
    """Return the component index of each node, with components ordered by their lowest node.

    Args:
        node_count: The number of nodes in the undirected graph.
        source_nodes: The first node of each edge.
        target_nodes: The second node of each edge.
    """
    if (source_nodes == target_nodes).all():  # avoids importing SciPy
        return np.arange(node_count)
    from scipy.sparse import coo_array, csgraph

    edge_weights = np.ones(len(source_nodes), bool)
    adjacency = coo_array((edge_weights, (source_nodes, target_nodes)), (node_count, node_count))
    return csgraph.connected_components(adjacency, directed=False)[1].astype(int)


def find_single_group_labels(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the labels whose rows are all in one group, and so on one side of any split."""
    unique_labels, label_indices = np.unique(labels, return_inverse=True)
    representative_groups = np.zeros(len(unique_labels), groups.dtype)
    representative_groups[label_indices] = groups
    is_in_other_group = groups != representative_groups[label_indices]
    return unique_labels[np.bincount(label_indices, is_in_other_group) == 0]


def assign_folds(
    labels: np.ndarray, groups: np.ndarray, fold_weights: np.ndarray, seed: int
) -> np.ndarray:
    """Assign whole groups to folds greedily, stratified by label.

    Args:
        labels: The label of each row.
        groups: The group of each row.
        fold_weights: The relative size of each fold, which is its target for every label.
        seed: The seed for the order in which groups are assigned.

    Returns:
        The fold index of each row.
    """
    labels = encode_values(labels)
    groups = encode_values(groups)
    target_fractions = (np.asarray(fold_weights, float) / np.sum(fold_weights)).tolist()
    label_sizes = np.bincount(labels)
    label_count = len(label_sizes)
    pair_codes, pair_sizes = np.unique(groups * label_count + labels, return_counts=True)
    # For each group: its labels, each with the fraction of that label's rows in the group.
    group_fractions: list[list[tuple[int, float]]] = [[] for _ in range(groups.max() + 1)]
    for group, label, row_count in zip(*np.divmod(pair_codes, label_count), pair_sizes):
        group_fractions[group].append((int(label), float(row_count / label_sizes[label])))

    rng = np.random.default_rng(seed)
    group_sizes = np.bincount(groups)
    # Assign large groups first, while the folds have capacity. The jitter depends on the seed.
    group_order = np.argsort(-group_sizes * rng.uniform(0.5, 1, len(group_sizes)), kind="stable")
    assigned_fractions = [[0.0] * label_count for _ in target_fractions]
    fold_sizes = [0] * len(target_fractions)
    fold_by_group = np.zeros(len(group_sizes), int)
    for group in group_order.tolist():
        label_fractions = group_fractions[group]
        candidates = []
        for fold, target_fraction in enumerate(target_fractions):
            imbalance = sum(
                (assigned_fractions[fold][label] + fraction / 2) * fraction
                for label, fraction in label_fractions
            )
            relative_size = fold_sizes[fold] / target_fraction
            candidates.append((imbalance / target_fraction, relative_size, fold))
        _, _, best_fold = min(candidates)
        fold_by_group[group] = best_fold
        fold_sizes[best_fold] += int(group_sizes[group])
        for label, fraction in label_fractions:
            assigned_fractions[best_fold][label] += fraction
    return fold_by_group[groups]


def make_group_folds(
    labels: np.ndarray, groups: np.ndarray, max_fold_count: int, seed: int
) -> list[Split] | None:
    """Return at most `max_fold_count` splits that each train on all labels, or None on failure."""
    if len(find_single_group_labels(labels, groups)):
        return None
    fold_weights = np.ones(min(max_fold_count, len(np.unique(groups))))
    for attempt in range(_MAX_SPLIT_ATTEMPTS):
        fold_indices = assign_folds(labels, groups, fold_weights, seed + attempt)
        if not len(find_single_group_labels(labels, fold_indices)):
            return make_splits(fold_indices)
    return None


def limit_fold_count(labels: np.ndarray, groups: np.ndarray, max_fold_count: int) -> int:
    """Limit `max_fold_count` to the median number of groups per label, or to 2 if that is lower.

    With more folds, a label is tested only in folds where it has fewer training speakers than the
    other labels, which biases its score downwards.
    """
    label_group_pairs = np.unique(np.column_stack([labels, groups]), axis=0)
    _, group_counts = np.unique(label_group_pairs[:, 0], return_counts=True)
    return min(max_fold_count, max(2, int(np.median(group_counts))))


def make_splits(fold_indices: np.ndarray) -> list[Split]:
    """Return one split for each distinct value of `fold_indices`, which holds out its rows."""
    return [
        (np.flatnonzero(fold_indices != fold), np.flatnonzero(fold_indices == fold))
        for fold in np.unique(fold_indices)
    ]


def _draw_holdout_mask(
    labels: np.ndarray, groups: np.ndarray, holdout_fraction: float, seed: int
) -> np.ndarray:
    fold_weights = np.array([1 - holdout_fraction, holdout_fraction])
    return assign_folds(labels, groups, fold_weights, seed) == 1


def make_holdout_split(
    labels: np.ndarray, groups: np.ndarray, holdout_fraction: float, seed: int
) -> Split | None:
    """Hold out about `holdout_fraction` of the rows, keeping every label in the training rows.

    Returns:
        The split, which holds out at least one group, or None if no group can be held out.
    """
    holdout_mask = _draw_holdout_mask(labels, groups, holdout_fraction, seed)
    for label in np.setdiff1d(labels, labels[~holdout_mask]):
        holdout_mask[groups == groups[labels == label][0]] = False
    # A label with a few large groups may have no held-out rows: hold out its smallest group.
    for label in np.setdiff1d(labels, labels[holdout_mask]):
        label_groups, group_sizes = np.unique(groups[labels == label], return_counts=True)
        extended_mask = holdout_mask | (groups == label_groups[group_sizes.argmin()])
        is_label_held_out = (labels[holdout_mask] == label).any()
        if not is_label_held_out and np.isin(labels, labels[~extended_mask]).all():
            holdout_mask = extended_mask
    if not holdout_mask.any():
        return None
    return np.flatnonzero(~holdout_mask), np.flatnonzero(holdout_mask)


def make_inner_splits(
    labels: np.ndarray, groups: np.ndarray, fold_count: int, seed: int
) -> list[Split]:
    """Return the validation splits of a search. Single-group labels are only used for training.

    The result is one hold-out split if `fold_count` is 1, or if no folds train on all labels.

    Raises:
        InputError: If no group can be held out.
    """
    has_single_group_label = np.isin(labels, find_single_group_labels(labels, groups))
    is_train_only = np.isin(groups, groups[has_single_group_label])
    eligible_rows = np.flatnonzero(~is_train_only)
    train_only_rows = np.flatnonzero(is_train_only)
    if fold_count > 1 and len(eligible_rows):
        eligible_labels = labels[eligible_rows]
        eligible_groups = groups[eligible_rows]
        fold_weights = np.ones(min(fold_count, len(np.unique(eligible_groups))))
        for attempt in range(_MAX_SPLIT_ATTEMPTS):
            folds = assign_folds(eligible_labels, eligible_groups, fold_weights, seed + attempt)
            splits = []
            for train_indices, validation_indices in make_splits(folds):
                train_rows = np.union1d(eligible_rows[train_indices], train_only_rows)
                splits.append((train_rows, eligible_rows[validation_indices]))
            if all(np.isin(labels, labels[train_rows]).all() for train_rows, _ in splits):
                return splits
    if holdout_split := make_holdout_split(labels, groups, _INNER_HOLDOUT_FRACTION, seed):
        return [holdout_split]
    raise InputError(
        "Too few clips for the validation split of a selection: each label has only one training "
        "clip or group. Add clips, or use more folds."
    )


def select_calibration_holdout(
    labels: np.ndarray, groups: np.ndarray, holdout_fraction: float, seed: int
) -> np.ndarray:
    """Return a mask of about `holdout_fraction` of the rows.

    Every label keeps two groups outside the mask, for the inner folds.
    """
    holdout_mask = _draw_holdout_mask(labels, groups, holdout_fraction, seed)
    for label in np.unique(labels):
        label_groups = np.unique(groups[labels == label])
        holdout_groups = np.intersect1d(label_groups, groups[holdout_mask])
        train_group_count = len(label_groups) - len(holdout_groups)
        restored_groups = holdout_groups[: max(0, 2 - train_group_count)]
        holdout_mask &= ~np.isin(groups, restored_groups)
    return holdout_mask
