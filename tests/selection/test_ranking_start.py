"""The start from rankings, alone and as part of the default search."""

from dataclasses import replace

import numpy as np
import pytest

from slidcli.selection.mask_selection import select_mask
from slidcli.selection.options import SelectOptions
from slidcli.selection.problem import BitLayout
from slidcli.selection.ranking_start import compute_max_seed_size, compute_ranking_start
from tests.selection.problems import build_problem, build_shifted_problem


def compute_start(problem, *, keep_count=None, bit_indices=None):
    fitness_function = problem.build_fitness_function(SelectOptions(), 0)
    layout = BitLayout(problem.feature_groups if bit_indices is None else bit_indices)
    return compute_ranking_start(
        problem,
        fitness_function,
        layout,
        keep_count=keep_count,
        budget=1200,
        seed=0,
        thread_count=1,
    )


@pytest.fixture(scope="module")
def wide_problem():
    return build_shifted_problem(150, 600, 5, 1.5)


def test_seed_fitness_is_near_chance_on_noise():
    start = compute_start(build_shifted_problem(100, 1000, 0, 0))
    assert start.best_seed_evaluation.fitness > 0.33


def test_averaged_mask_contains_informative_features(wide_problem):
    assert compute_start(wide_problem).masks[0, :5].all()


def test_seeds_have_requested_size(wide_problem):
    assert set(compute_start(wide_problem, keep_count=7).masks.sum(axis=1)) == {7}


def test_seeds_contain_only_complete_groups(wide_problem):
    masks = compute_start(wide_problem, bit_indices=np.arange(600) // 4).masks
    assert set(masks.reshape(len(masks), -1, 4).sum(axis=2).flat) == {0, 4}


@pytest.mark.parametrize(
    ("row_count", "feature_count", "expected"),
    [(500, 9, 9), (500, 60, 30), (500, 1000, 300), (50, 7000, 100)],
)
def test_max_seed_size(row_count, feature_count, expected):
    assert compute_max_seed_size(row_count, feature_count) == expected


@pytest.mark.parametrize("budget", [1, 2, 7, 100])
def test_seed_evaluations_count_towards_budget(wide_problem, budget):
    selection = select_mask(SelectOptions(budget=budget), wide_problem, 0)
    assert len(selection.fitness_history) == budget


@pytest.mark.parametrize(("start", "is_sparse"), [("rankings", True), ("random", False)])
@pytest.mark.parametrize("method", ["seeded_hs", "hs"])
def test_start_determines_sparsity(wide_problem, method, start, is_sparse):
    options = SelectOptions(method=method, start=start, budget=100, noise_check=False)
    assert (select_mask(options, wide_problem, 0).mask.mean() < 0.3) == is_sparse


def test_default_search_finds_interaction_among_many_features():
    X = np.random.default_rng(0).standard_normal((400, 100))
    problem = build_problem(X, (X[:, 3] * X[:, 70] > 0).astype(int))
    mask = select_mask(SelectOptions(budget=200, fitness={"classifier": "knn"}), problem, 0).mask
    assert np.flatnonzero(mask).tolist() == [3, 70]


def test_single_feature_is_selected():
    assert select_mask(SelectOptions(budget=50), build_shifted_problem(30, 1, 1, 1), 0).mask.all()


def test_fitness_sample_retains_rare_class():
    y = np.repeat([0, 1], [594, 6])
    problem = build_problem(np.random.default_rng(0).standard_normal((600, 3)), y)
    fitness_function = problem.build_fitness_function(SelectOptions(fitness={"max_rows": 30}), 0)
    class_sizes = np.bincount(np.concatenate(fitness_function.validation_targets))
    assert class_sizes.tolist() == [30, 3]


def test_one_prolific_speaker_does_not_determine_the_start():
    rng = np.random.default_rng(0)
    speakers = np.concatenate([np.arange(200), np.repeat([200, 201], 200)])
    y = speakers % 2
    X = rng.standard_normal((len(y), 10))
    # Feature 0 separates the labels of 200 speakers, and feature 1 those of two.
    X[np.arange(len(y)), (speakers >= 200).astype(int)] += 2 * y
    rows = np.arange(len(y))
    splits = [(rows[50:], rows[:50])]
    problem = replace(build_problem(X, y), groups=speakers, splits=splits)
    assert not compute_start(problem, keep_count=1).masks[:, 1].any()
