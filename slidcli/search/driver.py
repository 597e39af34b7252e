"""The search loop: evaluation budget, fitness cache, worker threads and checkpoints."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import SupportsInt

import numpy as np

from slidcli.errors import InputError
from slidcli.search.base import Optimiser
from slidcli.store.keys import compute_hash64

# Maps a batch of shape (candidate_count, size) to fitness values of shape (candidate_count,).
Objective = Callable[[np.ndarray], np.ndarray]

CHECKPOINT_INTERVAL_SECONDS = 1.0
# A faster batch is dominated by interpreter overhead, so threads would slow it down.
MIN_THREADED_BATCH_SECONDS = 0.01


@dataclass
class Journal:
    """The fitness values evaluated so far, which form a complete checkpoint of a search.

    An optimiser's state depends only on its seed and on the fitness values passed to `tell`.
    Replaying the search against the journal therefore restores the state without re-evaluation.

    Attributes:
        fitness_by_key: The fitness of each distinct candidate, by the hash of its encoding.
        evaluation_count: The number of evaluations so far, including repeated candidates.
        save_callback: Called with the journal to persist it, at most once per
            `CHECKPOINT_INTERVAL_SECONDS`.
    """

    fitness_by_key: dict[int, float] = field(default_factory=dict)
    evaluation_count: int = 0
    save_callback: Callable[["Journal"], None] | None = None


@dataclass(frozen=True)
class SearchResult:
    """The result of `run_search`.

    Attributes:
        best_candidate: The candidate with the lowest fitness; the earliest in a tie.
        fitness: The fitness of `best_candidate`.
        fitness_history: The best fitness after each evaluation.
        distinct_candidate_count: The number of distinct candidates evaluated.
    """

    best_candidate: np.ndarray
    fitness: float
    fitness_history: np.ndarray
    distinct_candidate_count: int


def run_search(
    optimiser: Optimiser,
    objective: Objective,
    budget: int,
    *,
    thread_count: SupportsInt = 1,
    journal: Journal | None = None,
) -> SearchResult:
    """Minimise `objective` over the candidates that `optimiser` proposes.

    Args:
        optimiser: A newly constructed optimiser.
        objective: The function to minimise. It may be called from several threads at once.
        budget: The maximum number of evaluations. Every proposed candidate counts as one, even if
            its fitness is cached.
        thread_count: The number of evaluation threads. It is converted to an integer again for
            each batch, so it may change during the search.
        journal: The journal to resume from, which is updated in place.

    Raises:
        InputError: If `optimiser.ask` returns a batch with an invalid shape or invalid values.
    """
    optimiser.budget = budget
    journal = journal or Journal()
    fitness_cache = journal.fitness_by_key
    encode_candidate = optimiser.space.encode_candidate
    fitness_values: list[float] = []
    last_save_time = time.monotonic()
    with _parallelise_objective(objective, thread_count) as evaluate_batch:
        while len(fitness_values) < budget and not optimiser.finished:
            batch = _request_valid_batch(optimiser)[: budget - len(fitness_values)]
            keys = [compute_hash64(encode_candidate(candidate)) for candidate in batch]
            uncached_rows = {key: row for row, key in enumerate(keys) if key not in fitness_cache}
            if uncached_rows:
                uncached_fitness = evaluate_batch(batch[list(uncached_rows.values())])
                fitness_cache.update(zip(uncached_rows, uncached_fitness.tolist()))
            fitness = np.array([fitness_cache[key] for key in keys])

            fitness_values += fitness.tolist()
            if fitness.min() < optimiser.best_fitness:
                optimiser.best = batch[fitness.argmin()].copy()
                optimiser.best_fitness = float(fitness.min())
            optimiser.progress = len(fitness_values) / budget
            if len(fitness_values) < budget:
                optimiser.tell(fitness)

            journal.evaluation_count = max(journal.evaluation_count, len(fitness_values))
            if (
                journal.save_callback
                and uncached_rows
                and time.monotonic() - last_save_time >= CHECKPOINT_INTERVAL_SECONDS
            ):
                journal.save_callback(journal)
                last_save_time = time.monotonic()
    fitness_history = np.minimum.accumulate(fitness_values)
    return SearchResult(optimiser.best, optimiser.best_fitness, fitness_history, len(fitness_cache))


@contextmanager
def _parallelise_objective(objective: Objective, thread_count: SupportsInt) -> Iterator[Objective]:
    """Yield `objective` wrapped in a thread pool that is resized to `thread_count` for each batch.

    One thread is used if the previous batch took less than `MIN_THREADED_BATCH_SECONDS`, summed
    over threads.
    """
    pooled_objective = objective
    pool_size = 1
    was_fast_batch = False

    def evaluate_batch(batch: np.ndarray) -> np.ndarray:
        nonlocal pooled_objective, pool_size, was_fast_batch
        required_pool_size = 1 if was_fast_batch else int(thread_count)
        if required_pool_size != pool_size:
            pool_stack.close()
            thread_pool = _open_thread_pool(objective, required_pool_size)
            pooled_objective = pool_stack.enter_context(thread_pool)
            pool_size = required_pool_size
        start_time = time.perf_counter()
        fitness = pooled_objective(batch)
        elapsed_seconds = time.perf_counter() - start_time
        was_fast_batch = pool_size * elapsed_seconds < MIN_THREADED_BATCH_SECONDS
        return fitness

    with ExitStack() as pool_stack:
        yield evaluate_batch


@contextmanager
def _open_thread_pool(objective: Objective, thread_count: int) -> Iterator[Objective]:
    """Yield a version of `objective` that splits each batch among `thread_count` joblib threads.

    The threads are persistent and read chunks from a queue. One joblib call per batch would poll
    for results every 10 ms, which is the duration of several evaluations.
    """
    if thread_count == 1:
        yield objective
        return
    from joblib import Parallel, delayed

    # None is the sentinel that stops one worker.
    job_queue: SimpleQueue[tuple[np.ndarray, Future[np.ndarray]] | None] = SimpleQueue()

    def process_jobs() -> None:
        while (job := job_queue.get()) is not None:
            chunk, future = job
            try:
                future.set_result(objective(chunk))
            except BaseException as error:
                future.set_exception(error)

    def evaluate_batch(batch: np.ndarray) -> np.ndarray:
        chunks = np.array_split(batch, min(thread_count, len(batch)))
        futures: list[Future[np.ndarray]] = [Future() for _ in chunks]
        for job in zip(chunks, futures):
            job_queue.put(job)
        return np.concatenate([future.result() for future in futures])

    pool = Parallel(thread_count, backend="threading", return_as="generator", batch_size=1)
    worker_results = pool(delayed(process_jobs)() for _ in range(thread_count))
    try:
        yield evaluate_batch
    finally:
        for _ in range(thread_count):
            job_queue.put(None)
        list(worker_results)  # joins the workers


def _request_valid_batch(optimiser: Optimiser) -> np.ndarray:
    """Call `optimiser.ask`, validate the shape of the batch, and return the repaired batch."""
    batch = np.asarray(optimiser.ask())
    class_name = type(optimiser).__name__
    if batch.ndim != 2 or batch.shape[1] != optimiser.size or not len(batch):
        raise InputError(
            f"{class_name}.ask() returned an array of shape {batch.shape}; "
            f"expected shape (n, {optimiser.size}) with n >= 1."
        )
    try:
        return optimiser.space.repair_candidates(batch, optimiser.rng)
    except InputError as error:
        raise InputError(f"{class_name}.ask(): {error}.") from None
