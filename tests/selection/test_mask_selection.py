"""`select_mask` with every selection method, on data whose first four features are informative."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from slidcli.models.inputs import ModelInputs
from slidcli.selection.mask_selection import select_mask
from slidcli.selection.options import FILTER_IMPORT_PATHS, SELECTION_METHODS, SelectOptions
from slidcli.selection.problem import SelectionProblem
from slidcli.splits import make_inner_splits
from tests.helpers import make_synthetic_data

RANKING_FILTERS = [
    name for name in FILTER_IMPORT_PATHS if name not in ("random_subset", "length_free")
]


def create_problem(**data_options):
    """Create a problem with feature groups of 2. Features from index 25 depend on duration."""
    X, y, speakers = make_synthetic_data(**data_options)
    row_count, feature_count = X.shape
    splits = make_inner_splits(y, speakers, 3, 0)
    feature_groups = np.arange(feature_count) // 2
    is_duration_dependent = np.arange(feature_count) >= 25
    return SelectionProblem(
        ModelInputs.from_matrix(X),
        y,
        speakers,
        splits,
        np.ones(row_count, bool),
        np.zeros(row_count),
        feature_groups,
        is_duration_dependent,
    )


@pytest.fixture(scope="module", params=list(SELECTION_METHODS.entries))
def select_options(request):
    return SelectOptions(method={"kind": request.param}, budget=70, keep=6)


@pytest.fixture(scope="module")
def serial_selection(select_options):
    return select_mask(select_options, create_problem(), 0, thread_count=1)


@pytest.fixture(scope="module", params=["seeded_hs", "hs_nmr", "hs", "bgwo", *RANKING_FILTERS])
def converged_mask(request):
    options = SelectOptions(method=request.param, budget=600, keep=4)
    return select_mask(options, create_problem(row_count=600), 0).mask


@pytest.fixture(scope="module", params=["anova", "stepwise"])
def size_sweep_selection(request):
    """The result of a filter whose subset size is chosen on the inner folds."""
    problem = create_problem(row_count=600, feature_count=200)
    return select_mask(SelectOptions(method=request.param), problem, 0)


@pytest.mark.slow
def test_selected_mask_evaluates_to_reported_fitness(select_options, serial_selection):
    fitness_function = create_problem().build_fitness_function(select_options, 0)
    assert fitness_function(serial_selection.mask[None])[0] == serial_selection.fitness


@pytest.mark.slow
def test_selection_is_independent_of_thread_count(select_options, serial_selection):
    threaded_selection = select_mask(select_options, create_problem(), 0, thread_count=2)
    assert_array_equal(threaded_selection.mask, serial_selection.mask)
    assert threaded_selection.fitness == serial_selection.fitness


def test_informative_features_are_selected(converged_mask):
    assert converged_mask[:4].all()


def test_noise_feature_selection_rate_is_bounded(converged_mask):
    assert converged_mask[4:].mean() < 0.6


def test_size_sweep_retains_informative_features(size_sweep_selection):
    assert size_sweep_selection.mask[:4].all()


def test_size_sweep_chooses_small_subset(size_sweep_selection):
    assert size_sweep_selection.mask.sum() <= 30


def test_size_sweep_evaluates_multiple_sizes(size_sweep_selection):
    assert len(size_sweep_selection.size_sweep) > 3


@pytest.mark.parametrize("method", ["anova", "stepwise"])
def test_filter_over_groups_selects_complete_groups(method):
    options = SelectOptions(method=method, keep=3, over="groups")
    mask = select_mask(options, create_problem(), 0).mask
    assert np.flatnonzero(mask).tolist() == [0, 1, 2, 3]


def test_group_genetic_algorithm_selects_complete_groups():
    mask = select_mask(SelectOptions(method="group_ga", budget=60), create_problem(), 0).mask
    assert_array_equal(mask[::2], mask[1::2])


def test_stepwise_initialisation_outperforms_random_initialisation():
    problem = create_problem(feature_count=200)
    random_selection = select_mask(SelectOptions(start="random", budget=20), problem, 0)
    stepwise_selection = select_mask(SelectOptions(start="stepwise", budget=20), problem, 0)
    assert stepwise_selection.fitness < random_selection.fitness - 0.03


def test_length_free_drops_only_duration_dependent_features():
    mask = select_mask(SelectOptions(method="length_free"), create_problem(), 0).mask
    assert mask.tolist() == [True] * 25 + [False] * 5
