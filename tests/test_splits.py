"""Group-disjoint folds and hold-out splits."""

import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from slidcli.splits import (
    find_connected_groups,
    find_single_group_labels,
    make_group_folds,
    make_holdout_split,
    make_inner_splits,
    select_calibration_holdout,
)

# An array of shape (clips, 2), with the label and the group of each clip.
corpora = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 11)), min_size=8, max_size=80).map(
    np.array
)
fold_counts = st.integers(3, 6)
holdout_fractions = st.floats(0.1, 0.9)
seeds = st.integers(0, 1000)


def assert_valid_split(split, labels, groups):
    """Assert that `split` holds out rows, is group-disjoint, and trains on all labels."""
    train_indices, test_indices = split
    assert len(test_indices) > 0
    assert not set(groups[train_indices]) & set(groups[test_indices])
    assert set(labels[train_indices]) == set(labels)


def has_single_group_label(labels, groups):
    return len(find_single_group_labels(labels, groups)) > 0


def list_test_groups_by_fold(corpus, seed):
    labels, groups = corpus.T
    folds = make_group_folds(labels, groups, 3, seed) or []
    return [set(groups[test_indices]) for _, test_indices in folds]


@given(corpora, fold_counts, seeds)
def test_folds_are_none_exactly_when_a_label_has_one_group(corpus, fold_count, seed):
    labels, groups = corpus.T
    folds = make_group_folds(labels, groups, fold_count, seed)
    assert (folds is None) == has_single_group_label(labels, groups)


@given(corpora, fold_counts, seeds)
def test_folds_are_valid_splits(corpus, fold_count, seed):
    labels, groups = corpus.T
    assume(not has_single_group_label(labels, groups))
    for split in make_group_folds(labels, groups, fold_count, seed):
        assert_valid_split(split, labels, groups)


@given(corpora, fold_counts, seeds)
def test_each_row_is_in_exactly_one_test_fold(corpus, fold_count, seed):
    labels, groups = corpus.T
    assume(not has_single_group_label(labels, groups))
    folds = make_group_folds(labels, groups, fold_count, seed)
    test_indices = np.concatenate([indices for _, indices in folds])
    assert sorted(test_indices) == list(range(len(labels)))


@given(corpora, seeds)
def test_folds_are_independent_of_row_order(corpus, seed):
    assert list_test_groups_by_fold(corpus, seed) == list_test_groups_by_fold(corpus[::-1], seed)


def test_folds_are_stratified():
    speakers = np.arange(1000) % 50
    labels = speakers % 5
    for _, test_indices in make_group_folds(labels, speakers, 5, 0):
        assert np.bincount(labels[test_indices]).tolist() == [40] * 5


@given(corpora, holdout_fractions, seeds)
def test_holdout_split_is_valid(corpus, holdout_fraction, seed):
    labels, groups = corpus.T
    assume(not has_single_group_label(labels, groups))
    split = make_holdout_split(labels, groups, holdout_fraction, seed)
    assume(split is not None)
    assert_valid_split(split, labels, groups)


@given(corpora, seeds)
def test_inner_splits_are_valid(corpus, seed):
    labels, groups = corpus.T
    assume(not has_single_group_label(labels, groups))
    for split in make_inner_splits(labels, groups, 3, seed):
        assert_valid_split(split, labels, groups)


@given(corpora, seeds)
def test_calibration_holdout_is_group_disjoint(corpus, seed):
    labels, groups = corpus.T
    holdout_mask = select_calibration_holdout(labels, groups, 0.2, seed)
    assert not set(groups[holdout_mask]) & set(groups[~holdout_mask])


@given(corpora, seeds)
def test_calibration_holdout_retains_two_training_groups_per_label(corpus, seed):
    labels, groups = corpus.T
    holdout_mask = select_calibration_holdout(labels, groups, 0.2, seed)
    for label in set(labels):
        label_groups = set(groups[labels == label])
        training_groups = set(groups[(labels == label) & ~holdout_mask])
        assert len(training_groups) >= min(2, len(label_groups))


@given(corpora)
def test_connected_groups_match_transitive_closure(corpus):
    first_ids, second_ids = corpus.T
    reachability = (first_ids[:, None] == first_ids) | (second_ids[:, None] == second_ids)
    # Seven squarings cover paths of up to 128 edges, which exceeds the maximum row count.
    for _ in range(7):
        reachability = reachability @ reachability
    groups = find_connected_groups(first_ids, second_ids)
    np.testing.assert_array_equal(groups[:, None] == groups, reachability)
