"""Searches whose main process or worker process is killed."""

import signal
import sys
from functools import cache
from types import SimpleNamespace

import psutil
import pytest
from numpy.testing import assert_array_equal

from benchmarks.kills import is_process_alive
from tests.helpers import create_table_project, load_npz
from tests.integration.background_jobs import start_job, wait_until
from tests.plugins import BLOCKING_PLUGIN_KIND, write_blocking_plugin

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="requires Linux process semantics"),
]

# Two parallel searches that block after their first checkpoint.
SEARCH_SETTINGS = {
    "select__budget": 200,
    "select__method": BLOCKING_PLUGIN_KIND,
    "evaluate__heard_voices": False,
    "split__test_size": 0.3,
    "compute__jobs": 2,
}

parametrize_signals = pytest.mark.parametrize(
    "signal_number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name
)


def wait_for_checkpoint(runs_directory):
    wait_until(lambda: list(runs_directory.glob("cache/journals/*.npz")))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = create_table_project(tmp_path_factory.mktemp("killed_jobs"))
    write_blocking_plugin(project.directory)
    return project


@pytest.fixture(scope="module")
def kill_search(project):
    """A memoised function that starts a search, and signals it after its first checkpoint."""

    @cache
    def kill_search(signal_number):
        with start_job(project, "select", runs=signal_number.name, **SEARCH_SETTINGS) as job:
            wait_for_checkpoint(project.directory / signal_number.name)
            child_processes = psutil.Process(job.pid).children()
            job.send_signal(signal_number)
            _, stderr = job.communicate(timeout=60)
        return SimpleNamespace(
            exit_status=job.returncode, stderr=stderr, child_processes=child_processes
        )

    return kill_search


@parametrize_signals
def test_exit_status_reports_signal(kill_search, signal_number):
    assert kill_search(signal_number).exit_status == -signal_number


@parametrize_signals
def test_signal_prints_no_traceback(kill_search, signal_number):
    assert "Traceback" not in kill_search(signal_number).stderr


@parametrize_signals
def test_workers_exit_with_parent(kill_search, signal_number):
    child_processes = kill_search(signal_number).child_processes
    assert child_processes
    wait_until(lambda: not any(map(is_process_alive, child_processes)), timeout_seconds=20)


def complete_search(project, runs):
    """Run the searches in this process, without blocking."""
    release_path = project.directory / "release"
    release_path.touch()
    try:
        return project.run_command("select", runs=runs, **SEARCH_SETTINGS | {"compute__jobs": 1})
    finally:
        release_path.unlink()


@pytest.fixture(scope="module")
def uninterrupted_result(project):
    return complete_search(project, "uninterrupted")


@pytest.fixture(scope="module")
def resumed_result(project, kill_search):
    kill_search(signal.SIGKILL)
    return complete_search(project, "SIGKILL")


def test_resumed_search_skips_checkpointed_evaluations(resumed_result, uninterrupted_result):
    assert 0 < resumed_result["evaluations"] < uninterrupted_result["evaluations"]


@pytest.mark.parametrize("array_name", ["mask", "final", "history"])
def test_resumed_search_equals_uninterrupted_search(
    resumed_result, uninterrupted_result, array_name
):
    expected = load_npz(uninterrupted_result["masks"])[array_name]
    assert_array_equal(load_npz(resumed_result["masks"])[array_name], expected)


def test_killed_worker_causes_one_line_error(project):
    with start_job(project, "select", runs="killed_worker", **SEARCH_SETTINGS) as job:
        wait_for_checkpoint(project.directory / "killed_worker")
        child_processes = psutil.Process(job.pid).children()
        workers = [child for child in child_processes if "LokyProcess" in " ".join(child.cmdline())]
        workers[0].kill()
        _, stderr = job.communicate()
    assert job.returncode == 1
    (error_line,) = stderr.splitlines()
    assert "A worker process was killed" in error_line
