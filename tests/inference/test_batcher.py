"""Dynamic batching of concurrent requests whose batch fails."""

import threading
import time
from types import SimpleNamespace

import pytest

from slidcli.errors import InputError
from slidcli.inference.batcher import Batcher

THREAD_COUNT = 8


@pytest.fixture
def failed_requests():
    """The batch sizes, and the error of each thread, for a batch function that always raises."""
    batch_sizes = []
    error_messages = []

    def fail_batch(items):
        # The first batch blocks until every other thread has queued its request.
        while not batch_sizes and len(items) + batcher._pending_requests.qsize() < THREAD_COUNT:
            time.sleep(0.001)
        batch_sizes.append(len(items))
        raise InputError("batch failed")

    def submit_request():
        try:
            batcher(1)
        except InputError as error:
            error_messages.append(str(error))

    batcher = Batcher(fail_batch)
    threads = [threading.Thread(target=submit_request, daemon=True) for _ in range(THREAD_COUNT)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(timeout=10)
    return SimpleNamespace(batch_sizes=batch_sizes, error_messages=error_messages)


def test_batch_error_propagates_to_every_thread(failed_requests):
    assert failed_requests.error_messages == ["batch failed"] * THREAD_COUNT


def test_queued_requests_share_one_batch(failed_requests):
    assert len(failed_requests.batch_sizes) <= 2
