"""Two jobs that need the same searches at the same time, and the step states during them."""

import json
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal

from tests.helpers import create_table_project, load_npz
from tests.integration.background_jobs import start_job, wait_until
from tests.plugins import BLOCKING_PLUGIN_KIND, write_blocking_plugin

pytestmark = pytest.mark.slow

BUDGET = 200
SEARCH_COUNT = 2  # one for the held-out split, and one for the final model
SETTINGS = {
    "select__budget": BUDGET,
    "select__method": BLOCKING_PLUGIN_KIND,  # so that the jobs overlap on any machine
    "evaluate__heard_voices": False,
    "split__test_size": 0.3,
}
ALL_STEPS_STALE = dict.fromkeys(["extract", "select", "train", "evaluate", "compare"], "stale")


def get_step_states(project, name):
    status = project.run_command("status", name=name, **SETTINGS)
    del status["run"]
    return status


@pytest.fixture(scope="module")
def concurrent_jobs(tmp_path_factory):
    """The results of two `select` jobs, and the step states before, during and after them."""
    project = create_table_project(tmp_path_factory.mktemp("concurrent_jobs"))
    release_path = write_blocking_plugin(project.directory)
    initial_states = get_step_states(project, "first")
    with (
        start_job(project, "select", name="first", **SETTINGS) as first_job,
        start_job(project, "select", name="second", **SETTINGS) as second_job,
    ):
        wait_until(lambda: get_step_states(project, "first")["select"] == "running")
        wait_until(lambda: get_step_states(project, "second")["select"] == "running")
        running_states = get_step_states(project, "first")
        release_path.touch()
        results = [json.loads(job.communicate()[0]) for job in (first_job, second_job)]
    return SimpleNamespace(
        results=results,
        initial_states=initial_states,
        running_states=running_states,
        final_states=get_step_states(project, "first"),
    )


def test_all_steps_are_initially_stale(concurrent_jobs):
    assert concurrent_jobs.initial_states == ALL_STEPS_STALE


def test_only_active_step_is_running(concurrent_jobs):
    expected = ALL_STEPS_STALE | {"extract": "fresh", "select": "running"}
    assert concurrent_jobs.running_states == expected


def test_only_completed_steps_are_fresh(concurrent_jobs):
    expected = ALL_STEPS_STALE | {"extract": "fresh", "select": "fresh"}
    assert concurrent_jobs.final_states == expected


def test_concurrent_jobs_run_each_search_once(concurrent_jobs):
    evaluation_count = sum(result["evaluations"] for result in concurrent_jobs.results)
    assert evaluation_count == SEARCH_COUNT * BUDGET


def test_concurrent_jobs_select_identical_masks(concurrent_jobs):
    masks = [load_npz(result["masks"])["final"] for result in concurrent_jobs.results]
    assert_array_equal(*masks)
