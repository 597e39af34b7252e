"""`train --output`: the copied model, its permissions, and invalid output paths."""

import os
import stat

import pytest

from tests.helpers import get_cli_error, invoke_cli


def train_to_output(project, output_path, **settings):
    arguments = project.build_arguments("train", select__method="all", **settings)
    result = invoke_cli(*arguments, "-o", output_path)
    assert result.exit_code == 0, result.output


def get_output_error(project, output_path):
    return get_cli_error(*project.build_arguments("train"), "-o", output_path)


def test_output_is_copy_of_first_model(table_project):
    output_path = table_project.directory / "deployment/model.npz"
    # The last iteration reuses the run of the first.
    for classifiers in (["lda"], ["nb", "lda"], ["lda"]):
        train_to_output(table_project, output_path, classifiers=classifiers)
        model_path = table_project.runs_directory / f"config/latest/models/{classifiers[0]}.npz"
        assert output_path.read_bytes() == model_path.read_bytes()


def test_replaced_output_keeps_its_mode(table_project):
    output_path = table_project.directory / "model.npz"
    train_to_output(table_project, output_path)
    output_path.chmod(0o640)
    train_to_output(table_project, output_path)
    assert stat.S_IMODE(output_path.stat().st_mode) == 0o640


@pytest.mark.skipif(os.geteuid() != 0, reason="chown requires root")
def test_replaced_output_keeps_its_owner(table_project):
    output_path = table_project.directory / "model.npz"
    output_path.touch(0o600)
    os.chown(output_path, 12345, 12345)
    train_to_output(table_project, output_path)
    assert (output_path.stat().st_uid, output_path.stat().st_gid) == (12345, 12345)


def test_named_pipe_output_is_rejected(table_project):
    pipe_path = table_project.directory / "pipe"
    os.mkfifo(pipe_path)
    assert "must be the path of a regular file" in get_output_error(table_project, pipe_path)


@pytest.mark.parametrize("suffix", ["", "/", "/new/"], ids=["existing", "trailing_slash", "new"])
def test_directory_output_is_rejected(table_project, suffix):
    message = get_output_error(table_project, f"{table_project.directory}{suffix}")
    assert "must be the path of a regular file" in message


def test_output_below_regular_file_is_rejected(table_project):
    message = get_output_error(table_project, table_project.directory / "table.csv/model.npz")
    assert "table.csv is not a writable directory" in message


def test_output_does_not_overwrite_non_model_file(table_project):
    corpus_path = table_project.directory / "table.csv"
    original_content = corpus_path.read_bytes()
    assert "can overwrite only a valid model file" in get_output_error(table_project, corpus_path)
    assert corpus_path.read_bytes() == original_content
