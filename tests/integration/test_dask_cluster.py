"""Commands that run on a Dask cluster on the loopback interface."""

import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from tests.helpers import create_speech_project, load_npz, read_csv, require_module
from tests.integration.background_jobs import wait_until
from tests.plugins import BLOCKING_PLUGIN_KIND, write_blocking_plugin

pytestmark = [pytest.mark.slow, require_module("distributed")]

WORKER_COUNT = 2


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and its workers, as separate processes."""
    from distributed import Client

    directory = tmp_path_factory.mktemp("dask")
    scheduler_file = directory / "scheduler.json"

    def start_dask_process(*arguments):
        command = [
            *(sys.executable, "-m", "dask", *arguments),
            *("--host", "127.0.0.1"),
            *("--no-dashboard", "--dashboard-address", "127.0.0.1:0"),
            *("--scheduler-file", scheduler_file),
        ]
        return subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL)

    def is_scheduler_file_complete():
        return scheduler_file.exists() and scheduler_file.read_text().rstrip().endswith("}")

    scheduler = start_dask_process("scheduler", "--port", "0")
    workers = []
    try:
        wait_until(is_scheduler_file_complete)
        for _ in range(WORKER_COUNT):
            workers.append(start_dask_process("worker", "--nthreads", "1", "--no-nanny"))
        address = json.loads(scheduler_file.read_text())["address"]
        with Client(address) as client:
            client.wait_for_workers(WORKER_COUNT, timeout=120)
        yield SimpleNamespace(address=address, workers=workers)
    finally:
        for process in (scheduler, *workers):
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def extraction_project(tmp_path_factory):
    return create_speech_project(tmp_path_factory.mktemp("speech"), features="mfcc_lpc")


@pytest.fixture(scope="module")
def cluster_extraction(extraction_project, cluster):
    return extraction_project.run_command("extract", compute__dask=cluster.address)


def test_cluster_extracts_every_clip(cluster_extraction):
    assert cluster_extraction["extracted"] == 48


def test_cluster_features_equal_local_features(extraction_project, cluster_extraction):
    expected = load_npz(extraction_project.run_command("extract", runs="local")["features"])["X"]
    assert_array_equal(load_npz(cluster_extraction["features"])["X"], expected)


def read_table_without_timings(compare_result):
    return read_csv(compare_result["table"]).drop(columns=["seconds", "search_seconds"])


def test_comparison_is_unaffected_by_killed_worker(table_project, cluster, monkeypatch):
    def kill_blocked_worker():
        try:
            wait_until(lambda: any(table_project.directory.glob("*.pid")))
            process_id = int(next(table_project.directory.glob("*.pid")).stem)
            (worker,) = [worker for worker in cluster.workers if worker.pid == process_id]
            worker.kill()
            worker.wait()
        finally:
            release_path.touch()

    release_path = write_blocking_plugin(table_project.directory)
    settings = {
        "compare": {"vary": {"select.method": ["hs_nmr", BLOCKING_PLUGIN_KIND]}, "repeats": 2},
        "select__budget": 200,
    }
    with ThreadPoolExecutor() as executor:
        kill_future = executor.submit(kill_blocked_worker)
        result = table_project.run_command("compare", compute__dask=cluster.address, **settings)
        kill_future.result()
    expected = read_table_without_timings(
        table_project.run_command("compare", runs="local", **settings)
    )
    assert_frame_equal(read_table_without_timings(result), expected)


def test_unreachable_scheduler_error_includes_address(table_project, monkeypatch):
    monkeypatch.setattr("slidcli.workers.CONNECT_TIMEOUT_SECONDS", 1)
    # The socket is bound but does not listen, so no other process can use its port.
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"
        message = table_project.get_cli_error("select", compute__dask=address)
    assert f"cannot connect to a Dask scheduler at {address}" in message
