"""The contract that every optimiser satisfies under `run_search`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from slidcli.search import POINT_OPTIMISERS, driver
from slidcli.search.driver import Journal, SearchResult, run_search
from tests.search.objectives import (
    HS_NMR_CODE_VARIANT,
    MASK_SEARCH_METHODS,
    compute_mask_fitness,
    compute_point_fitness,
    create_mask_optimiser,
    create_point_optimiser,
    format_method_id,
)

# A prime number, so that the driver must truncate the last batch.
BUDGET = 157


class SearchCase(NamedTuple):
    create_optimiser: Callable
    objective: Callable


class ResumedSearch(NamedTuple):
    uninterrupted_result: SearchResult
    resumed_result: SearchResult
    checkpoint_size: int
    evaluation_count: int


MASK_CASES = {
    f"mask-{format_method_id(method)}": SearchCase(
        partial(create_mask_optimiser, method), compute_mask_fitness
    )
    for method in [*MASK_SEARCH_METHODS, HS_NMR_CODE_VARIANT]
}
POINT_CASES = {
    f"point-{method}": SearchCase(partial(create_point_optimiser, method), compute_point_fitness)
    for method in POINT_OPTIMISERS.entries
    if method != "grid"
}
SEARCH_CASES = MASK_CASES | POINT_CASES


def assert_results_equal(actual, expected):
    assert_array_equal(actual.fitness_history, expected.fitness_history)
    assert_array_equal(actual.best_candidate, expected.best_candidate)


@pytest.fixture(scope="module", params=list(SEARCH_CASES))
def search_case(request):
    return SEARCH_CASES[request.param]


@pytest.fixture(scope="module")
def search_result(search_case):
    return run_search(search_case.create_optimiser(), search_case.objective, BUDGET)


@pytest.fixture(scope="module")
def resumed_search(search_case):
    """A complete search, and the same search resumed from its third checkpoint."""
    create_optimiser, objective = search_case
    checkpoints = []
    evaluated_candidates = []

    def save_checkpoint(journal):
        checkpoints.append(dict(journal.fitness_by_key))

    def record_and_evaluate(batch):
        evaluated_candidates.extend(batch)
        return objective(batch)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(driver, "CHECKPOINT_INTERVAL_SECONDS", 0)
        journal = Journal(save_callback=save_checkpoint)
        uninterrupted_result = run_search(create_optimiser(), objective, 200, journal=journal)
    journal = Journal(dict(checkpoints[2]))
    resumed_result = run_search(create_optimiser(), record_and_evaluate, 200, journal=journal)
    return ResumedSearch(
        uninterrupted_result, resumed_result, len(checkpoints[2]), len(evaluated_candidates)
    )


def test_evaluation_count_equals_budget(search_result):
    assert len(search_result.fitness_history) == BUDGET


def test_fitness_history_is_non_increasing(search_result):
    assert (np.diff(search_result.fitness_history) <= 0).all()


def test_fitness_history_ends_at_best_fitness(search_result):
    assert search_result.fitness_history[-1] == search_result.fitness


def test_best_candidate_evaluates_to_best_fitness(search_case, search_result):
    assert search_case.objective(search_result.best_candidate[None])[0] == search_result.fitness


def test_result_is_independent_of_thread_count(search_case, monkeypatch):
    monkeypatch.setattr(driver, "MIN_THREADED_BATCH_SECONDS", 0)
    create_optimiser, objective = search_case
    serial_result = run_search(create_optimiser(), objective, 100, thread_count=1)
    threaded_result = run_search(create_optimiser(), objective, 100, thread_count=3)
    assert_results_equal(threaded_result, serial_result)


def test_resumed_search_equals_uninterrupted_search(resumed_search):
    assert_results_equal(resumed_search.resumed_result, resumed_search.uninterrupted_result)


def test_resumed_search_skips_checkpointed_candidates(resumed_search):
    candidate_count = resumed_search.uninterrupted_result.distinct_candidate_count
    assert resumed_search.evaluation_count == candidate_count - resumed_search.checkpoint_size


@pytest.mark.parametrize("method", MASK_SEARCH_METHODS)
@pytest.mark.parametrize("bit_count", [1, 2])
def test_empty_mask_is_never_evaluated(method, bit_count):
    def compute_selected_fraction(masks):
        assert masks.any(axis=1).all()
        return masks.mean(axis=1)

    optimiser = create_mask_optimiser(method, bit_count=bit_count)
    assert run_search(optimiser, compute_selected_fraction, 150).best_candidate.sum() == 1
