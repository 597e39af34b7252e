"""The progress messages of a search when stderr is not a terminal."""

import logging
import re
import threading
from itertools import count

import pytest

from slidcli import progress
from slidcli.search import driver
from slidcli.selection.fitness import FitnessFunction
from tests.helpers import create_table_project, invoke_cli


@pytest.fixture(scope="module")
def output_by_destination(tmp_path_factory):
    """The output of a `select` that blocks in its first search until an estimate is logged."""
    project = create_table_project(tmp_path_factory.mktemp("progress"))
    estimate_logged = threading.Event()
    batch_indices = count()
    original_call = FitnessFunction.__call__

    def evaluate_after_estimate(fitness_function, masks):
        if next(batch_indices) == 1:
            assert estimate_logged.wait(30)
        return original_call(fitness_function, masks)

    def detect_estimate(record):
        if " left" in record.getMessage():
            estimate_logged.set()
        return True

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(progress, "REFRESH_INTERVAL_SECONDS", 0.01)
        monkeypatch.setattr(progress, "MIN_LOG_INTERVAL_SECONDS", 0)
        monkeypatch.setattr(driver, "CHECKPOINT_INTERVAL_SECONDS", 0)
        monkeypatch.setattr(FitnessFunction, "__call__", evaluate_after_estimate)
        monkeypatch.setattr(logging.getLogger("slidcli"), "filters", [detect_estimate])
        stderr = invoke_cli(*project.build_arguments("select")).stderr
    log_path = project.runs_directory / "config/latest/log.txt"
    return {"stderr": stderr, "log_file": log_path.read_text()}


@pytest.mark.parametrize("destination", ["stderr", "log_file"])
def test_search_logs_remaining_time(output_by_destination, destination):
    pattern = r"selecting: \d+% after \d+ s, about \d+ s left"
    assert re.search(pattern, output_by_destination[destination])
