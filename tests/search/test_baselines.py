"""The baseline optimisers: all features and grid search."""

import numpy as np
import pytest

from slidcli.models.search_space import Tuning
from slidcli.search import POINT_OPTIMISERS
from slidcli.search.driver import run_search
from slidcli.search.spaces import PointSpace
from tests.search.objectives import (
    compute_mask_fitness,
    compute_point_fitness,
    create_mask_optimiser,
)


@pytest.fixture
def all_features_result():
    return run_search(create_mask_optimiser("all"), compute_mask_fitness, 1200)


def test_all_features_baseline_selects_every_feature(all_features_result):
    assert all_features_result.best_candidate.all()


def test_all_features_baseline_evaluates_one_mask(all_features_result):
    assert len(all_features_result.fitness_history) == 1


def test_grid_search_evaluates_each_value_once():
    tuning = Tuning(method="grid", space={"hidden": [5, 55]})
    evaluated_values = []

    def record_and_evaluate(points):
        evaluated_values.extend(tuning.decode_point(point)["hidden"] for point in points)
        return compute_point_fitness(points)

    space = PointSpace(tuning.get_level_counts(), np.ndarray.tobytes)
    optimiser = POINT_OPTIMISERS.load_class("grid")(tuning.method, space, None)
    run_search(optimiser, record_and_evaluate, 260)
    assert evaluated_values == list(range(5, 56))
