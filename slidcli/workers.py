"""Parallel execution of tasks on local processes, threads or a Dask cluster."""

from __future__ import annotations

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from slidcli.errors import InputError, require_extra
from slidcli.progress import Progress
from slidcli.threads import limit_to_one_thread

CONNECT_TIMEOUT_SECONDS = 5
WORKER_TIMEOUT_SECONDS = 600  # a batch scheduler may keep workers queued for minutes
_PARENT_POLL_INTERVAL_SECONDS = 0.1


@dataclass(frozen=True)
class WorkerPool:
    """Runs tasks in parallel through joblib.

    Attributes:
        core_count: The maximum number of concurrent tasks.
        backend: The joblib backend, "loky" or "dask".
        show_progress: Whether `map` draws a progress bar.
    """

    core_count: int = 1
    backend: str = "loky"
    show_progress: bool = False

    def map[Task, Result](
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        description: str,
        *,
        use_threads: bool = False,
    ) -> list[Result]:
        """Return the results of `map_unordered` in task order, with progress as `description`."""
        if not tasks:
            return []
        results = {}
        with Progress(description, len(tasks), self.show_progress) as progress:
            for index, result in self.map_unordered(function, tasks, use_threads=use_threads):
                results[index] = result
                progress.completed_work += 1
        return [results[index] for index in range(len(tasks))]

    def map_unordered[Task, Result](
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        *,
        use_threads: bool = False,
    ) -> Iterator[tuple[int, Result]]:
        """Yield the index and result of each task, in order of completion.

        Each task runs on one BLAS thread, so that results do not depend on `core_count`.

        Args:
            function: The function to call on each task.
            tasks: The argument of each call.
            use_threads: Whether to use threads instead of local processes. This suits a function
                that releases the GIL and shares a large object, such as a pretrained encoder.
        """
        from joblib import Parallel, delayed, parallel_config

        settings: dict[str, Any] = {
            "backend": self.backend,
            "n_jobs": min(self.core_count, len(tasks)),
        }
        if self.backend == "dask":
            settings["n_jobs"] = -1
            function = partial(_run_single_threaded, function)
        elif use_threads or settings["n_jobs"] == 1:
            settings["backend"] = "threading"
        else:
            settings |= {
                "inner_max_num_threads": 1,
                "initializer": _start_parent_monitor,
                "initargs": (os.getpid(),),
            }
        # loky restarts a worker whose memory has grown (by importing torch, say) and loses no task.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        with limit_to_one_thread(), parallel_config(**settings):
            parallel = Parallel(return_as="generator_unordered", batch_size=1, pre_dispatch="all")
            yield from parallel(
                delayed(_run_indexed_task)(function, index, task)
                for index, task in enumerate(tasks)
            )


def _run_indexed_task[Task, Result](
    function: Callable[[Task], Result], index: int, task: Task
) -> tuple[int, Result]:
    return index, function(task)


def resolve_core_count(jobs: int) -> int:
    """Return `jobs` if it is positive. Otherwise -1 means all cores, and -2 all but one."""
    from joblib import cpu_count  # respects CPU affinity and cgroup quotas

    return jobs if jobs > 0 else max(1, cpu_count() + 1 + jobs)


def map_with_prefetch[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], thread_count: int
) -> Iterator[Result]:
    """Map `function` over `tasks` on `thread_count` threads, in order and in bounded memory."""
    if thread_count == 1:
        return map(function, tasks)
    return map_in_background(function, tasks, thread_count, max_pending=2 * thread_count + 1)


def map_in_background[Task, Result](
    function: Callable[[Task], Result], tasks: Iterable[Task], thread_count: int, max_pending: int
) -> Iterator[Result]:
    """Yield the result of each task in order, while the calling thread produces further tasks.

    Args:
        function: The function to call on each task, in a background thread.
        tasks: The tasks. They are read lazily.
        thread_count: The number of background threads.
        max_pending: The maximum number of submitted tasks whose result is not yet yielded.
    """
    # Executor.map has `buffersize` only from Python 3.14, and GPU hosts may run 3.12.
    with ThreadPoolExecutor(thread_count) as executor:
        pending: deque[Future[Result]] = deque()
        for task in tasks:
            # Waiting before submitting means that an error is raised before `task` starts.
            if len(pending) == max_pending:
                yield pending.popleft().result()
            pending.append(executor.submit(function, task))
        yield from (future.result() for future in pending)


def _run_single_threaded[Task, Result](function: Callable[[Task], Result], task: Task) -> Result:
    """Call `function` under the thread limit, which Dask workers do not inherit."""
    with limit_to_one_thread():
        return function(task)


def _start_parent_monitor(parent_pid: int) -> None:
    """Make this worker ignore SIGINT, and exit when the process `parent_pid` terminates.

    A parent that receives SIGKILL cannot stop its workers, so each worker polls for its exit.
    """

    def exit_when_orphaned() -> None:
        while os.getppid() == parent_pid:
            time.sleep(_PARENT_POLL_INTERVAL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_when_orphaned, daemon=True).start()


@contextmanager
def open_worker_pool(
    jobs: int,
    show_progress: bool,
    scheduler_address: str | None = None,
    shared_paths: Sequence[Path] = (),
) -> Iterator[WorkerPool]:
    """Yield a pool of local workers, or of the workers of a Dask cluster.

    Args:
        jobs: The number of local workers, as `resolve_core_count` interprets it.
        show_progress: Whether the pool draws progress bars.
        scheduler_address: The address of a Dask scheduler, or None for local workers.
        shared_paths: Paths that must exist on every Dask worker.

    Raises:
        InputError: If the scheduler is unreachable or has no workers, or a worker lacks a path.
    """
    if scheduler_address is None:
        yield WorkerPool(resolve_core_count(jobs), "loky", show_progress)
        return
    require_extra("cluster", "compute.dask")
    from distributed import Client

    try:
        client = Client(scheduler_address, timeout=CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"compute.dask: cannot connect to a Dask scheduler at {scheduler_address} ({error}). "
            "Check the address, or remove compute.dask to run on this machine."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"compute.dask: the scheduler at {scheduler_address} has no workers after "
                f"{WORKER_TIMEOUT_SECONDS} s. Start a worker, or remove compute.dask."
            ) from None
        for path in shared_paths:
            for worker_address, path_exists in client.run(os.path.exists, path).items():
                if not path_exists:
                    raise InputError(
                        f"compute.dask: {path} does not exist on the worker {worker_address}. "
                        "It must be on a shared file system."
                    )
        yield WorkerPool(sum(client.nthreads().values()), "dask", show_progress)
