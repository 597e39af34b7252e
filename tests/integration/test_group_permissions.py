"""The permissions of files in a runs directory that a group shares."""

import stat
import subprocess
import sys

import pytest

from tests.helpers import SLID_COMMAND

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="requires Linux group semantics"),
]


@pytest.mark.parametrize(("mode", "job_count"), [(0o775, 2), (0o755, 1)], ids=["775", "755"])
def test_group_write_bit_is_inherited_from_runs_directory(table_project, mode, job_count):
    table_project.runs_directory.mkdir()
    table_project.runs_directory.chmod(mode)
    arguments = table_project.build_arguments("train", select__method="hs", compute__jobs=job_count)
    subprocess.run([*SLID_COMMAND, *arguments, "--quiet"], check=True, umask=0o022)
    for path in table_project.runs_directory.rglob("*"):
        if path.is_dir() or path.name.endswith((".lock", "log.txt")):
            assert path.stat().st_mode & stat.S_IWGRP == mode & stat.S_IWGRP, path
