"""The filter methods, against reference values and a direct computation of Wilks' lambda."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from slidcli.selection.filters.base import FilterInput
from slidcli.selection.filters.forest import average_normalised_importances
from slidcli.selection.filters.wilks_lambda import DualState, PrimalState
from slidcli.selection.options import SELECTION_METHODS
from tests.helpers import make_synthetic_data

FEATURE_COUNT = 25
SHRINKAGE = 0.01


def create_filter_input(X, y):
    X = np.array(X, np.float32)
    return FilterInput(X, np.array(y), np.zeros(len(y)), np.zeros(X.shape[1], bool), 0)


def compute_wilks_lambda(X, y, feature_indices):
    """Return Wilks' lambda of `feature_indices`, with a shrunk within-class covariance."""
    class_samples = [X[y == label] for label in np.unique(y)]
    within = np.mean([np.cov(samples.T, bias=True) for samples in class_samples], axis=0)
    shrinkage_target = np.trace(within) / FEATURE_COUNT * np.eye(FEATURE_COUNT)
    within = (1 - SHRINKAGE) * within + SHRINKAGE * shrinkage_target
    class_means = [samples.mean(axis=0) for samples in class_samples]
    total = within + np.cov(class_means, rowvar=False, bias=True)
    submatrix_indices = np.ix_(feature_indices, feature_indices)
    return np.linalg.det(within[submatrix_indices]) / np.linalg.det(total[submatrix_indices])


def select_stepwise_subsets(X, y, *, is_floating):
    """Return the feature indices of the subsets of sizes 1 to 12."""
    options = {"kind": "stepwise", "shrinkage": SHRINKAGE, "floating": is_floating}
    method = SELECTION_METHODS.parse_component(options)
    masks = method.select_subsets(create_filter_input(X, y), np.arange(1, 13))
    return [np.flatnonzero(mask).tolist() for mask in masks]


@pytest.fixture
def correlated_data():
    X, y, _ = make_synthetic_data(240, FEATURE_COUNT, informative_count=12)
    mixing_matrix = np.random.default_rng(1).standard_normal((FEATURE_COUNT, FEATURE_COUNT))
    return StandardScaler().fit_transform(X @ mixing_matrix), y


def test_relieff_scores_match_reference():
    relieff = SELECTION_METHODS.parse_component({"kind": "relieff", "neighbours": 1})
    filter_input = create_filter_input([[0, 0], [0.2, 1], [0.8, 0], [1, 1]], [0, 0, 1, 1])
    assert relieff.score_features(filter_input) == pytest.approx([0.6, -1], abs=1e-6)


def test_importances_are_normalised_before_averaging():
    importances = np.array([[2, 1, 1], [10, 30, 60]])
    assert average_normalised_importances(importances) == pytest.approx([0.3, 0.275, 0.425])


def test_stepwise_greedily_minimises_wilks_lambda(correlated_data):
    X, y = correlated_data
    selected_indices = []
    for subset in select_stepwise_subsets(X, y, is_floating=False):
        lambda_by_index = {
            index: compute_wilks_lambda(X, y, [*selected_indices, index])
            for index in range(FEATURE_COUNT)
            if index not in selected_indices
        }
        selected_indices.append(min(lambda_by_index, key=lambda_by_index.get))
        assert subset == sorted(selected_indices)


def test_floating_search_reduces_wilks_lambda(correlated_data):
    X, y = correlated_data

    def sum_wilks_lambdas(*, is_floating):
        subsets = select_stepwise_subsets(X, y, is_floating=is_floating)
        return sum(compute_wilks_lambda(X, y, subset) for subset in subsets)

    assert sum_wilks_lambdas(is_floating=True) < sum_wilks_lambdas(is_floating=False)


def test_dual_state_matches_primal_state_through_additions_and_removals(correlated_data):
    X, y = correlated_data
    primal = PrimalState(create_filter_input(X[:15], y[:15]), 0.3, 20)
    dual = DualState(create_filter_input(X[:15], y[:15]), 0.3)
    for state in (primal, dual):
        for _ in range(6):
            for _ in range(4):
                state.add_best_feature()
            state.remove_worst_feature(np.inf)
    assert len(dual.selected_indices) == 18
    assert dual.selected_indices == primal.selected_indices
    assert dual.log_lambda == pytest.approx(primal.log_lambda, rel=1e-4)


def test_relieff_matches_direct_computation_with_small_classes():
    X = np.random.default_rng(0).random((150, 7))
    X = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    y = np.repeat([0, 1, 2, 3], [100, 46, 3, 1])
    priors = np.bincount(y) / len(y)
    expected = np.zeros(7)
    for index, label in enumerate(y):
        differences = np.abs(X - X[index])
        order = [row for row in differences.sum(axis=1).argsort() if row != index]
        for other_label, prior in enumerate(priors):
            if neighbours := [row for row in order if y[row] == other_label][:10]:
                weight = -1 if other_label == label else prior / (1 - priors[label])
                expected += weight * differences[neighbours].mean(axis=0) / len(y)
    scores = SELECTION_METHODS.parse_component("relieff").score_features(create_filter_input(X, y))
    assert scores == pytest.approx(expected, abs=1e-6)


def test_nca_finds_features_that_are_informative_only_together():
    X = np.random.default_rng(0).standard_normal((400, 60))
    y = (X[:, 10] * X[:, 40] > 0).astype(int)
    ranks = SELECTION_METHODS.parse_component("nca").rank_features(create_filter_input(X, y))
    assert sorted(ranks[[10, 40]]) == [0, 1]


def test_nca_does_not_favour_features_that_identify_the_speaker():
    rng = np.random.default_rng(0)
    speakers = np.arange(240) % 24
    y = speakers % 2
    X = rng.standard_normal((240, 12))
    X[:, 0] += y
    # The two speakers of a pair are similar, and have different labels.
    X[:, 1:6] = rng.standard_normal((12, 5))[speakers // 2]
    X[:, 1:6] += 0.5 * rng.standard_normal((24, 5))[speakers]
    filter_input = create_filter_input(StandardScaler().fit_transform(X), y)
    nca = SELECTION_METHODS.parse_component("nca")
    assert nca.rank_features(filter_input)[0] > 0
    assert nca.rank_features(replace(filter_input, groups=speakers))[0] == 0


def test_forest_importance_is_invariant_to_monotonic_transformation(correlated_data):
    X, y = correlated_data
    forest = SELECTION_METHODS.parse_component({"kind": "forest", "trees": 5})
    scores = forest.score_features(create_filter_input(X, y))
    assert forest.score_features(create_filter_input(np.exp(3 * X), y)) == pytest.approx(scores)


@pytest.mark.parametrize("state_class", [DualState, partial(PrimalState, max_size=8)])
def test_row_weight_of_two_equals_repeated_row(correlated_data, state_class):
    X, y = correlated_data
    repeat_counts = 1 + (np.arange(len(y)) < 60)
    weighted_input = replace(create_filter_input(X, y), row_weights=repeat_counts)
    repeated_input = create_filter_input(X.repeat(repeat_counts, axis=0), y.repeat(repeat_counts))
    states = [state_class(filter_input, 0.3) for filter_input in (weighted_input, repeated_input)]
    for state in states * 8:
        state.add_best_feature()
    assert states[0].log_lambda == pytest.approx(states[1].log_lambda, rel=1e-4)
