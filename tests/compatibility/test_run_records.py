"""Run records that commit 9e3939b wrote for an evaluation and a comparison."""

import json
import shutil

import pytest

import slidcli

from .experiments import FIXTURE_DIRECTORY, TABLE_CONFIG, write_config

EXPECTED_RUNS = json.loads((FIXTURE_DIRECTORY / "runs.json").read_text())


@pytest.fixture(scope="module")
def config_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("records")
    shutil.copytree(FIXTURE_DIRECTORY / "runs", directory / "runs")
    return write_config(directory, TABLE_CONFIG)


@pytest.fixture(scope="module")
def runs(config_path):
    return slidcli.Experiment(config_path).runs()


def test_stored_runs_are_listed_newest_first(runs, config_path):
    expected = [config_path.parent / run["folder"] for run in EXPECTED_RUNS]
    assert [run.folder for run in runs] == expected


@pytest.mark.parametrize("field", ["command", "accuracy"])
def test_stored_runs_keep_their_fields(runs, field):
    assert [getattr(run, field) for run in runs] == [run[field] for run in EXPECTED_RUNS]


def test_stored_runs_keep_their_dates(runs):
    expected = pytest.approx([run["timestamp"] for run in EXPECTED_RUNS], abs=1e-3)
    assert [run.date.timestamp() for run in runs] == expected


def test_stored_runs_differ_from_their_config_only_in_the_corpus_path(runs):
    assert [list(run.differences) for run in runs] == [["corpus.path"], ["corpus.path"]]


def test_stored_runs_report_their_value_of_a_changed_setting(config_path):
    runs = slidcli.Experiment(config_path, {"select.budget": 99}).runs()
    assert [run.differences["select.budget"] for run in runs] == [30, 30]
