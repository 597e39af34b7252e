"""The `latest` symlink beside the run directories of a config."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.helpers import create_table_project


@pytest.fixture
def latest_link(table_project):
    return table_project.runs_directory / "config/latest"


def run_without_search(project, command, **settings):
    return project.run_command(command, select__method="all", **settings)


@pytest.mark.parametrize("command", ["select", "train"])
def test_latest_points_to_newest_run(table_project, latest_link, command):
    first_result = run_without_search(table_project, command)
    second_result = run_without_search(table_project, command, seed=1)
    assert first_result["run"] != second_result["run"]
    assert latest_link.resolve() == Path(second_result["run"])


def test_run_without_model_does_not_replace_trained_latest(table_project, latest_link):
    model_path = Path(run_without_search(table_project, "train")["models"]["lda"])
    run_without_search(table_project, "extract", seed=2)
    assert (latest_link / "models/lda.npz").resolve() == model_path


def test_latest_points_to_existing_run_once_it_is_trained(table_project, latest_link):
    run_without_search(table_project, "select")
    run_without_search(table_project, "select", seed=1)
    result = run_without_search(table_project, "train")
    assert latest_link.resolve() == Path(result["run"])


@pytest.fixture(scope="module")
def copied_runs(tmp_path_factory):
    """A `train` in a copied runs directory, in which `latest` has become a real directory."""
    project = create_table_project(tmp_path_factory.mktemp("latest"))
    run_without_search(project, "train")
    directory = shutil.copytree(project.runs_directory, project.directory / "copy") / "config"
    (directory / "latest/notes.txt").write_text("user data")
    result = run_without_search(project, "train", runs="copy", seed=1)
    return SimpleNamespace(directory=directory, result=result)


def test_copied_latest_directory_is_replaced_by_symlink(copied_runs):
    assert (copied_runs.directory / "latest").resolve() == Path(copied_runs.result["run"])


def test_files_in_copied_latest_directory_are_preserved(copied_runs):
    note_paths = copied_runs.directory.rglob("notes.txt")
    assert [path.read_text() for path in note_paths] == ["user data"]
