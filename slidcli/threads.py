"""Limiting BLAS, OpenMP and torch to a single thread.

slid parallelises its own tasks. Library thread pools would busy-wait on a loaded server, and would
make the rounding errors of a result depend on the machine.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


class ProcessWideContext:
    """A reference-counted context manager for a process-wide setting.

    The first thread to enter applies the setting, and the last thread to exit restores it.

    Args:
        context_factory: Returns a context manager that applies and restores the setting.
    """

    def __init__(self, context_factory: Callable[[], AbstractContextManager[None]]) -> None:
        self._context_factory = context_factory
        self._exit_stack = ExitStack()
        self._lock = threading.Lock()
        self._reference_count = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._reference_count:
                self._exit_stack.enter_context(self._context_factory())
            self._reference_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if not self._reference_count:
                self._exit_stack.close()


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Limit BLAS, OpenMP and torch to one thread, even if they are loaded inside the block."""
    from threadpoolctl import ThreadpoolController

    # The OpenMP limit is thread-local, so each calling thread sets it.
    with _limit_process_threads, ThreadpoolController().select(user_api="openmp").limit(limits=1):
        yield


@ProcessWideContext
@contextmanager
def _limit_process_threads() -> Iterator[None]:
    """Set the BLAS and torch thread counts and `THREAD_COUNT_VARIABLES` to 1 inside the block."""
    from threadpoolctl import ThreadpoolController

    torch = sys.modules.get("torch")
    torch_thread_count = torch and torch.get_num_threads()
    controller = ThreadpoolController()
    original_counts = {pool["filepath"]: pool["num_threads"] for pool in controller.info()}
    original_variables = {
        name: os.environ[name] for name in THREAD_COUNT_VARIABLES if name in os.environ
    }

    os.environ.update(dict.fromkeys(THREAD_COUNT_VARIABLES, "1"))
    controller.select(user_api="blas").limit(limits=1)
    if torch:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        for name in THREAD_COUNT_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(original_variables)
        # A library loaded inside the block started with one thread, and gets the largest count.
        default_count = max(original_counts.values(), default=1)
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(torch_thread_count or default_count)
        for pool in ThreadpoolController().lib_controllers:
            pool.set_num_threads(original_counts.get(pool.filepath, default_count))
