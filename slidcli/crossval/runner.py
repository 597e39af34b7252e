"""The task interface, and the runner that schedules, locks, computes and caches tasks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import groupby
from typing import Any, ClassVar, SupportsInt

from slidcli.crossval.checkpoints import Checkpoint, count_checkpointed_evaluations
from slidcli.crossval.thread_allocation import ThreadAllocator, open_thread_allocator
from slidcli.progress import Progress
from slidcli.store.cache import Cache
from slidcli.workers import WorkerPool


class Task[R](ABC):
    """A picklable unit of work that any worker can compute, with a result of type `R`.

    In the main process, `TaskRunner` looks up `cache_key` in memory and in the cache. On a miss it
    resolves `dependencies` in the same way, and schedules the task after them. A worker then locks
    `cache_key`, calls `compute_result`, stores the result and calls `count_evaluations`.

    Attributes:
        cache_kind: The cache subdirectory of the results. If empty, they are not stored on disk.
        result_type: The `StoredRecord` subclass of the result. Required if `cache_kind` is set.
        progress_description: The label of the progress bar.
        min_stage: The earliest stage in which the task runs, so that tasks of one type run in
            parallel even if their dependencies differ.
        uses_threads: Whether `compute_result` can use more than one thread.
    """

    cache_kind: ClassVar[str] = ""
    result_type: ClassVar[Any] = None
    progress_description: ClassVar[str]
    min_stage: ClassVar[int]
    uses_threads: ClassVar[bool] = False

    @property
    @abstractmethod
    def cache_key(self) -> str:
        """A hash of every input that determines the result, including the dependencies' keys.

        Tasks with equal keys are computed once. The runner reads this first, and again at every
        lookup in both the main process and the worker, so implement it as a `cached_property`.
        """

    @cached_property
    def dependencies(self) -> Sequence[Task]:
        """The tasks whose results `compute_result` reads.

        The runner reads this while scheduling, if the task has no cached result.
        """
        return ()

    @property
    def budget(self) -> int:
        """The maximum number of fitness evaluations, or 1 for a task that is not a search.

        The runner reads this while scheduling, to order tasks and to weight the progress bar.
        """
        return 1

    @abstractmethod
    def compute_result(
        self, task_results: TaskResults, thread_count: SupportsInt, checkpoint: Checkpoint
    ) -> R:
        """Compute and return the result.

        Called on a worker that holds the lock of `cache_key`, after all `dependencies` have
        finished. It is not called if a cached result exists.

        Args:
            task_results: The results of `dependencies`.
            thread_count: The number of threads that the task may use. If `uses_threads` is true,
                `int(thread_count)` can increase during the call, as other tasks finish.
            checkpoint: The journal storage, from which an interrupted search resumes.
        """

    def count_evaluations(self, result: R) -> int:
        """Return the number of feature masks that were evaluated to produce `result`.

        Called on the worker after `compute_result`, and never for a cached result.
        """
        return 0


@dataclass
class TaskResults:
    """The results of finished tasks, stored by cache key and read as `task_results[task]`."""

    results_by_key: dict[str, Any] = field(default_factory=dict)

    def __getitem__[R](self, task: Task[R]) -> R:
        return self.results_by_key[task.cache_key]

    def select_results(self, tasks: Iterable[Task]) -> TaskResults:
        """Return only the results of `tasks`."""
        return TaskResults({task.cache_key: self[task] for task in tasks})


class TaskRunner:
    """Loads or computes each task once, and keeps the results in memory.

    Attributes:
        cache: The cache of results, journals and locks.
        workers: The pool that computes the tasks.
        evaluation_count: The number of feature masks that this runner has evaluated.
    """

    def __init__(self, cache: Cache, workers: WorkerPool) -> None:
        self.cache = cache
        self.workers = workers
        self.evaluation_count = 0
        self._task_results = TaskResults()

    def find_pending_tasks(self, tasks: Iterable[Task]) -> list[Task]:
        """Return the `tasks` that have no result and, recursively, their dependencies with none.

        Results that are found in the cache are loaded into memory.
        """
        results_by_key = self._task_results.results_by_key
        pending_by_key: dict[str, Task] = {}
        # Breadth-first traversal: the loop appends dependencies to the queue.
        task_queue = list(tasks)
        for task in task_queue:
            if task.cache_key in pending_by_key or task.cache_key in results_by_key:
                continue
            cached_result = _load_cached_result(self.cache, task)
            if cached_result is not None:
                results_by_key[task.cache_key] = cached_result
            else:
                pending_by_key[task.cache_key] = task
                task_queue += task.dependencies
        return list(pending_by_key.values())

    def run_tasks(self, tasks: Sequence[Task], *, count_evaluations: bool = True) -> TaskResults:
        """Return the results of `tasks`, computing pending ones in batches in dependency order.

        If `count_evaluations` is false, `evaluation_count` is left unchanged.
        """
        # The largest budgets run last in a batch, since those tasks can use the idle cores.
        pending_tasks = sorted(
            self.find_pending_tasks(tasks), key=lambda task: (_get_batch_key(task), task.budget)
        )
        for _, batch in groupby(pending_tasks, _get_batch_key):
            evaluation_count = self._run_batch(list(batch))
            if count_evaluations:
                self.evaluation_count += evaluation_count
        return self._task_results.select_results(tasks)

    def _run_batch(self, tasks: list[Task]) -> int:
        """Compute independent `tasks` in parallel, and return the number of new evaluations."""
        budgets_by_key = {task.cache_key: task.budget for task in tasks}
        progress = Progress(
            tasks[0].progress_description,
            sum(budgets_by_key.values()),
            self.workers.show_progress,
            partial(count_checkpointed_evaluations, self.cache, budgets_by_key),
        )
        total_evaluation_count = 0
        with progress, self._open_thread_allocator(tasks) as allocator:
            requests = [
                (
                    task,
                    self._task_results.select_results(task.dependencies),
                    allocator.get_allocation(task_index) if allocator else 1,
                )
                for task_index, task in enumerate(tasks)
            ]
            responses = self.workers.map_unordered(partial(_execute_task, self.cache), requests)
            for task_index, (result, evaluation_count) in responses:
                self._task_results.results_by_key[tasks[task_index].cache_key] = result
                total_evaluation_count += evaluation_count
                progress.completed_work += tasks[task_index].budget
                if allocator:
                    allocator.mark_finished(task_index)
        return total_evaluation_count

    def _open_thread_allocator(
        self, tasks: list[Task]
    ) -> AbstractContextManager[ThreadAllocator | None]:
        """Open an allocator for `tasks`, or a null context if each task gets one thread."""
        core_count = self.workers.core_count
        if tasks[0].uses_threads and core_count > 1 and self.workers.backend != "dask":
            return open_thread_allocator(self.cache.root, len(tasks), core_count)
        return nullcontext()


def _get_batch_key(task: Task) -> tuple[int, str, bool]:
    """Return the sort key of `task`. Tasks with equal keys run in one parallel batch."""
    return _compute_stage(task), task.progress_description, task.uses_threads


def _compute_stage(task: Task) -> int:
    """Return the first stage that is at least `task.min_stage` and follows all dependencies."""
    dependency_stages = [_compute_stage(dependency) for dependency in task.dependencies]
    return max([task.min_stage, *(stage + 1 for stage in dependency_stages)])


def _execute_task(cache: Cache, request: tuple[Task, TaskResults, SupportsInt]) -> tuple[Any, int]:
    """Compute and cache a task on a worker. Return its result and the new evaluation count."""
    task, dependency_results, thread_count = request
    with cache.hold_lock(task.cache_key):
        # Another job may have stored the result since this task was scheduled.
        result = _load_cached_result(cache, task)
        if result is not None:
            return result, 0
        checkpoint = Checkpoint(cache, task.cache_key, has_threads=thread_count != 1)
        result = task.compute_result(dependency_results, thread_count, checkpoint)
        if task.cache_kind:
            cache.put(task.cache_kind, task.cache_key, result.to_stored_arrays())
        checkpoint.delete_journal()
        return result, max(0, task.count_evaluations(result) - checkpoint.resumed_evaluation_count)


def _load_cached_result(cache: Cache, task: Task) -> Any:
    """Return the result of `task` from `cache`, or None on a cache miss."""
    if not task.cache_kind:
        return None
    arrays = cache.get(task.cache_kind, task.cache_key)
    if not arrays:
        return None
    stored_fields = {name: array if array.ndim else array.item() for name, array in arrays.items()}
    return task.result_type.from_stored_fields(stored_fields)
