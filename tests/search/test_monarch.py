"""The monarch butterfly optimiser and its variants."""

import pytest

from slidcli.search.monarch import apply_adjusting_operator, compute_cauchy_step
from tests.search.objectives import compute_point_fitness, create_point_optimiser

BATCH_SIZES = {"mbo": [10, 10], "ombo": [20, 10], "cmbo": [10, 11], "mmbo": [20, 11]}


@pytest.mark.parametrize("method", BATCH_SIZES)
def test_batch_sizes_depend_on_variant(method):
    optimiser = create_point_optimiser(method)
    first_batch = optimiser.ask()
    optimiser.tell(compute_point_fitness(first_batch))
    assert [len(first_batch), len(optimiser.ask())] == BATCH_SIZES[method]


def test_adjusting_operator_matches_reference():
    assert apply_adjusting_operator(0.4, 0.9, 2, 1) == pytest.approx(0.5, abs=1e-4)


def test_cauchy_step_matches_reference():
    assert compute_cauchy_step(0.5, 0.1, 0.75) == pytest.approx(0.6, abs=1e-4)
