"""Commands that run out of disk space, simulated by a file size limit."""

import os
import resource
import subprocess
from types import SimpleNamespace

import pytest

from tests.helpers import SLID_COMMAND, create_speech_project

RENDERS_FIGURES = True

pytestmark = pytest.mark.slow

DISK_SPACE_HINT = "Free some disk space"


def run_with_file_size_limit(arguments, max_bytes):
    return subprocess.run(
        [*SLID_COMMAND, *arguments],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("job_count", [1, 2])
def test_unwritable_log_causes_one_line_error(table_project, job_count):
    table_project.run_command("extract")
    arguments = table_project.build_arguments("evaluate", compute__jobs=job_count)
    process = run_with_file_size_limit(arguments, max_bytes=50)
    assert process.returncode == 1
    (error_line,) = process.stderr.splitlines()
    assert DISK_SPACE_HINT in error_line


@pytest.fixture(scope="module")
def failed_extraction(tmp_path_factory):
    """An `extract` with space for the shards but not for the features file, and its retry."""
    project = create_speech_project(tmp_path_factory.mktemp("full_disk"))
    process = run_with_file_size_limit(project.build_arguments("extract"), max_bytes=200_000)
    temporary_paths = list(project.runs_directory.rglob("*.tmp"))
    retry_result = project.run_command("extract")
    return SimpleNamespace(
        process=process, temporary_paths=temporary_paths, retry_result=retry_result
    )


def test_full_disk_exits_with_status_1(failed_extraction):
    assert failed_extraction.process.returncode == 1


def test_full_disk_error_suggests_freeing_space(failed_extraction):
    assert DISK_SPACE_HINT in failed_extraction.process.stderr


def test_full_disk_prints_no_traceback(failed_extraction):
    assert "Traceback" not in failed_extraction.process.stderr


def test_full_disk_leaves_no_temporary_files(failed_extraction):
    assert failed_extraction.temporary_paths == []


def test_retry_reuses_extracted_features(failed_extraction):
    result = failed_extraction.retry_result
    assert (result["clips"], result["extracted"]) == (48, 0)
