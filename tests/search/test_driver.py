"""The evaluation threads of the search driver."""

import numpy as np
import pytest

from slidcli.search import driver
from slidcli.search.driver import run_search
from tests.search.objectives import compute_mask_fitness, create_mask_optimiser


@pytest.fixture
def resized_search(monkeypatch):
    """The result and chunk sizes of a search whose thread count becomes 2 after one batch."""
    monkeypatch.setattr(driver, "MIN_THREADED_BATCH_SECONDS", 0)
    thread_count = np.array(1)
    chunk_sizes = []

    def record_and_evaluate(masks):
        chunk_sizes.append(len(masks))
        thread_count[...] = 2
        return compute_mask_fitness(masks)

    optimiser = create_mask_optimiser("hs")
    result = run_search(optimiser, record_and_evaluate, 60, thread_count=thread_count)
    return result, chunk_sizes


def test_exception_in_thread_propagates_to_caller():
    with pytest.raises(ZeroDivisionError):
        run_search(create_mask_optimiser("hs"), lambda masks: 1 / 0, 50, thread_count=2)


def test_increased_thread_count_splits_later_batches(resized_search):
    _, chunk_sizes = resized_search
    assert chunk_sizes == [20, 10, 10, 10, 10]


def test_increased_thread_count_preserves_fitness(resized_search):
    result, _ = resized_search
    serial_result = run_search(create_mask_optimiser("hs"), compute_mask_fitness, 60)
    assert result.fitness == serial_result.fitness
