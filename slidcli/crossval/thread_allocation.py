"""Allocation of idle cores, as threads, to the unfinished searches of a batch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slidcli.store.files import make_temporary_path


@dataclass(frozen=True)
class ThreadAllocation:
    """The current thread count of one task, read with `int(allocation)`.

    Attributes:
        thread_counts: The thread count of each task, memory-mapped so that workers see updates.
        task_index: The index of this task in `thread_counts`.
    """

    thread_counts: np.ndarray
    task_index: int

    def __int__(self) -> int:
        return int(self.thread_counts[self.task_index])


class ThreadAllocator:
    """Gives each task one thread, and more once fewer tasks are unfinished than there are cores.

    Args:
        path: The file to create for the memory-mapped thread counts.
        task_count: The number of tasks in the batch.
        core_count: The number of cores to distribute.
    """

    def __init__(self, path: Path, task_count: int, core_count: int) -> None:
        # Write the file before mapping it, so that a full disk raises OSError here.
        path.write_bytes(np.ones(task_count, np.int32).tobytes())
        self._thread_counts = np.memmap(path, np.int32, "r+")
        self._core_count = core_count
        self._unfinished_indices = set(range(task_count))
        self._distribute_cores()

    def get_allocation(self, task_index: int) -> ThreadAllocation:
        return ThreadAllocation(self._thread_counts, task_index)

    def mark_finished(self, task_index: int) -> None:
        """Redistribute the cores of the task at `task_index` among the unfinished tasks."""
        self._unfinished_indices.discard(task_index)
        self._distribute_cores()

    def _distribute_cores(self) -> None:
        """Divide the cores evenly. The remainder goes to the tasks with the highest indices."""
        unfinished_count = len(self._unfinished_indices)
        if 0 < unfinished_count < self._core_count:
            threads_per_task, remainder = divmod(self._core_count, unfinished_count)
            task_indices = sorted(self._unfinished_indices, reverse=True)
            has_extra_thread = np.arange(unfinished_count) < remainder
            self._thread_counts[task_indices] = threads_per_task + has_extra_thread


@contextmanager
def open_thread_allocator(
    directory: Path, task_count: int, core_count: int
) -> Iterator[ThreadAllocator]:
    """Yield an allocator backed by a temporary file in `directory`, which is deleted on exit."""
    path = make_temporary_path(directory)
    try:
        yield ThreadAllocator(path, task_count, core_count)
    finally:
        path.unlink(missing_ok=True)
