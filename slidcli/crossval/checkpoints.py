"""Checkpoints of a search's fitness values, from which an interrupted search resumes."""

import time
from collections.abc import Container
from contextlib import suppress

import numpy as np

from slidcli.search.driver import Journal
from slidcli.store.cache import Cache
from slidcli.store.files import CorruptArchiveError, read_arrays

JOURNAL_CACHE_KIND = "journals"


class Checkpoint:
    """The journal and the CPU timer of one attempt at a task.

    Args:
        cache: The cache that stores the journal.
        task_key: The cache key of the task.
        has_threads: Whether the task may use several threads.

    Attributes:
        resumed_evaluation_count: The number of fitness evaluations made by earlier attempts.
    """

    def __init__(self, cache: Cache, task_key: str, *, has_threads: bool) -> None:
        self._cache = cache
        self._task_key = task_key
        # A multithreaded task is the only task in its process, so process time measures it.
        self._read_cpu_clock = time.process_time if has_threads else time.thread_time
        self._start_time: float | None = None
        self.resumed_evaluation_count = 0

    def load_journal(self) -> Journal:
        """Start the CPU timer, and return an interrupted attempt's journal or an empty one."""
        journal = Journal(save_callback=self._save_journal)
        self._start_time = self._read_cpu_clock()
        if arrays := self._cache.get(JOURNAL_CACHE_KIND, self._task_key):
            candidate_keys = arrays["candidates"].tolist()
            journal.fitness_by_key = dict(zip(candidate_keys, arrays["scores"].tolist()))
            journal.evaluation_count = int(arrays["evaluations"])
            self.resumed_evaluation_count = journal.evaluation_count
            self._start_time -= float(arrays["seconds"])
        return journal

    def get_cpu_seconds(self) -> float:
        """Return the total CPU time of all attempts. `load_journal` must be called first."""
        assert self._start_time is not None
        return self._read_cpu_clock() - self._start_time

    def delete_journal(self) -> None:
        self._cache.get_path(JOURNAL_CACHE_KIND, self._task_key).unlink(missing_ok=True)

    def _save_journal(self, journal: Journal) -> None:
        arrays = {
            "candidates": np.array(list(journal.fitness_by_key), np.uint64),
            "scores": list(journal.fitness_by_key.values()),
            "evaluations": journal.evaluation_count,
            "seconds": self.get_cpu_seconds(),
        }
        self._cache.put(JOURNAL_CACHE_KIND, self._task_key, arrays)


def count_checkpointed_evaluations(cache: Cache, task_keys: Container[str]) -> int:
    """Sum the evaluation counts in the journals of the unfinished tasks among `task_keys`."""
    evaluation_count = 0
    journal_directory = cache.get_path(JOURNAL_CACHE_KIND, "*").parent
    for journal_path in journal_directory.glob("*.npz"):
        if journal_path.stem in task_keys:
            # A search that finishes on any worker deletes its journal concurrently.
            with suppress(OSError, CorruptArchiveError):
                evaluation_count += int(read_arrays(journal_path, ["evaluations"])["evaluations"])
    return evaluation_count
