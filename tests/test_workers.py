"""Mapping a function over tasks on background threads."""

import pytest

from slidcli.workers import map_in_background


def test_results_are_in_task_order():
    results = map_in_background(lambda value: value**2, range(20), thread_count=3, max_pending=4)
    assert list(results) == [value**2 for value in range(20)]


def test_no_task_starts_after_an_error():
    started_tasks = []

    def raise_error(task):
        started_tasks.append(task)
        raise MemoryError

    with pytest.raises(MemoryError):
        list(map_in_background(raise_error, range(3), thread_count=1, max_pending=1))
    assert started_tasks == [0]
