"""Retraining on a corpus that lacks a label of the model that would be replaced."""

import shutil

import pytest

import slidcli
from tests.helpers import Project, get_cli_error, invoke_cli, read_demo_rows

MISSING_LABEL_MESSAGE = "has no clips for these labels of the model: it."


def train_to_output(project, **settings):
    """Train with `--output model.npz`, and return the labels of that model."""
    output_path = project.directory / "model.npz"
    result = invoke_cli(*project.build_arguments("train", **settings), "--output", output_path)
    assert result.exit_code == 0, result.output
    return slidcli.load_model(output_path).labels


def remove_label_directory(project, replacement):
    directory = project.directory / "corpus/it"
    shutil.rmtree(directory)
    if replacement == "empty_directory":
        directory.mkdir()
    elif replacement == "dangling_symlink":
        directory.symlink_to(directory.with_name(".unmounted"))


@pytest.fixture
def trained_project(tmp_path):
    """A project with three label directories, whose model is copied to model.npz."""
    for row in read_demo_rows(3).itertuples():
        directory = tmp_path / "corpus" / row.label / row.speaker
        directory.mkdir(parents=True, exist_ok=True)
        shutil.copy(row.path, directory)
    corpus = {"layout": "folders", "path": "corpus"}
    project = Project(tmp_path, corpus=corpus, features="mfcc_lpc", select={"method": "all"})
    train_to_output(project)
    return project


@pytest.mark.parametrize("replacement", ["empty_directory", "dangling_symlink", None])
def test_missing_label_does_not_overwrite_output_model(trained_project, replacement):
    output_path = trained_project.directory / "model.npz"
    remove_label_directory(trained_project, replacement)
    shutil.rmtree(trained_project.runs_directory)
    arguments = trained_project.build_arguments("train")
    assert MISSING_LABEL_MESSAGE in get_cli_error(*arguments, "--quiet", "--output", output_path)
    assert slidcli.load_model(output_path).labels == ["es", "fr", "it"]


@pytest.mark.parametrize("replacement", ["empty_directory", "dangling_symlink"])
def test_label_directory_without_clips_fails_retraining(trained_project, replacement):
    remove_label_directory(trained_project, replacement)
    assert MISSING_LABEL_MESSAGE in trained_project.get_cli_error("train")


def test_deleted_label_directory_allows_retraining(trained_project):
    remove_label_directory(trained_project, replacement=None)
    model_path = trained_project.run_command("train")["models"]["lda"]
    assert slidcli.load_model(model_path).labels == ["es", "fr"]


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({"corpus__labels": ["es", "fr"]}, id="labels"),
        pytest.param({"corpus__rename": {"it": "es"}}, id="rename"),
        pytest.param({"corpus__where": {"label": {"not": "it"}}}, id="where"),
    ],
)
def test_label_excluded_by_config_allows_overwrite(trained_project, settings):
    assert train_to_output(trained_project, **settings) == ["es", "fr"]


def test_changed_rename_allows_overwrite(trained_project):
    for new_label in ("French", "fra"):
        assert new_label in train_to_output(trained_project, corpus__rename={"fr": new_label})
