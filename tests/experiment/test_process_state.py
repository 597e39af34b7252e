"""The effect of an `Experiment` call on process-wide state, and its handling of Ctrl-C."""

import json
import os
import subprocess
import sys

import pytest
from numpy.testing import assert_array_equal

import slidcli
from tests.helpers import create_table_project, load_npz

TRAIN_SCRIPT = """
import json, logging, os, sys
import slidcli
eager_imports = sorted({"numpy", "pydantic", "typer"} & set(sys.modules))
import pandas, threadpoolctl

def get_process_state():
    thread_counts = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    thread_variables = {name: value for name, value in os.environ.items() if "THREADS" in name}
    logger = logging.getLogger("slidcli")
    string_storage = pandas.get_option("mode.string_storage")
    return repr((thread_counts, thread_variables, logger.level, logger.handlers, string_storage))

initial_state = get_process_state()
settings = {"classifiers": ["lda", "mlp"], "runs": "api_runs"}
result = slidcli.Experiment(sys.argv[1], settings).train()
print(json.dumps({
    "eager_imports": eager_imports,
    "initial_state": initial_state,
    "final_state": get_process_state(),
    "model_path": str(result.models["mlp"]),
}))
"""

# Prints the settings inside one call, after an overlapping call in another thread has returned.
OVERLAPPING_CALLS_SCRIPT = """
import sys, threading, pandas, sklearn.cluster, threadpoolctl, slidcli
from slidcli.experiment import experiment

original_prepare_run = experiment.prepare_run
entry_barrier = threading.Barrier(2)
first_call_finished = threading.Event()

def prepare_run_in_lockstep(config, workspace):
    entry_barrier.wait()
    if config.seed:
        first_call_finished.wait()
        thread_counts = {pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
        print(thread_counts, pandas.get_option("mode.string_storage"))
    return original_prepare_run(config, workspace)

def run_first_call():
    slidcli.Experiment(sys.argv[1]).status()
    first_call_finished.set()

experiment.prepare_run = prepare_run_in_lockstep
threading.Thread(target=run_first_call).start()
slidcli.Experiment(sys.argv[1], {"seed": 1}).status()
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return create_table_project(tmp_path_factory.mktemp("process_state"))


@pytest.fixture(scope="module")
def script_output(project):
    """The output of `TRAIN_SCRIPT` in an interpreter without thread limits."""
    environment = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    command = [sys.executable, "-c", TRAIN_SCRIPT, project.config_path]
    return json.loads(subprocess.check_output(command, env=environment))


@pytest.mark.slow
def test_package_import_defers_dependencies(script_output):
    assert script_output["eager_imports"] == []


@pytest.mark.slow
def test_call_restores_process_state(script_output):
    assert script_output["final_state"] == script_output["initial_state"]


@pytest.mark.slow
def test_model_without_thread_limits_equals_cli_model(project, script_output):
    cli_result = project.run_command("train", classifiers=["lda", "mlp"])
    expected = load_npz(cli_result["models"]["mlp"])
    for name, array in load_npz(script_output["model_path"]).items():
        assert_array_equal(array, expected[name], err_msg=name)


@pytest.mark.slow
def test_settings_persist_until_last_concurrent_call_returns(table_project):
    environment = os.environ | {"OMP_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "2"}
    command = [sys.executable, "-c", OVERLAPPING_CALLS_SCRIPT, table_project.config_path]
    output = subprocess.check_output(command, env=environment, timeout=120, text=True)
    assert output.split() == ["{1}", "python"]


def test_interrupted_mlp_fit_is_not_cached(table_project, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("sklearn.neural_network.MLPClassifier._backprop", raise_interrupt)
    settings = {"classifiers": "mlp", "select.method": "all"}
    with pytest.raises(KeyboardInterrupt):
        slidcli.Experiment(table_project.config_path, settings).train()
    assert not list(table_project.runs_directory.glob(".finished/trials/*"))
