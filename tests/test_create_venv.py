"""The script with which the Makefile finds or downloads its Python."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.helpers import REPOSITORY_ROOT

REQUIRED_VERSION = (REPOSITORY_ROOT / ".python-version").read_text().strip()
INTERPRETER_PATH = os.path.realpath(sys.executable)


def write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def write_interpreter(path):
    """Write a wrapper of this interpreter that omits pip, whose installation takes seconds."""
    python = shlex.quote(INTERPRETER_PATH)
    write_script(path, f'[ "$2" = venv ] && set -- "$@" --without-pip\nexec {python} "$@"')


def run_create_venv(checkout_directory, **variables):
    """Run the script in `checkout_directory`, with only its `bin` directory on the PATH."""
    environment = {"PATH": str(checkout_directory / "bin"), "HOME": str(checkout_directory)}
    return subprocess.run(
        ["/bin/sh", "scripts/create_venv.sh", "venv"],
        cwd=checkout_directory,
        env=environment | variables,
        capture_output=True,
        text=True,
    )


def get_python_version(venv_directory):
    output = subprocess.check_output([venv_directory / "bin/python", "--version"], text=True)
    return output.split()[1].rpartition(".")[0]


@pytest.fixture
def checkout_directory(tmp_path):
    """A copy of the scripts, and a `bin` directory whose only Python reports version 3.99."""
    shutil.copytree(REPOSITORY_ROOT / "scripts", tmp_path / "scripts")
    shutil.copy(REPOSITORY_ROOT / ".python-version", tmp_path)
    write_script(tmp_path / "bin/python3", '[ "$1" = -c ] && echo 3.99')
    for program in ("dirname", "tr", "mkdir", "ln"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    return tmp_path


def test_venv_with_mismatched_version_is_replaced(checkout_directory):
    venv_directory = checkout_directory / "venv"
    write_script(venv_directory / "bin/python", "echo 3.99")
    write_script(venv_directory / "bin/pip", "")
    (venv_directory / "pyvenv.cfg").touch()
    write_interpreter(checkout_directory / f"bin/python{REQUIRED_VERSION}")
    run_create_venv(checkout_directory).check_returncode()
    assert get_python_version(venv_directory) == REQUIRED_VERSION


def test_missing_interpreter_is_downloaded(checkout_directory):
    install_directory = ".python/cpython/bin"
    source_path = checkout_directory / "download/python"
    write_interpreter(source_path)
    link_command = f"ln -s {source_path} {install_directory}/python{REQUIRED_VERSION}"
    write_script(checkout_directory / "bin/uv", f"mkdir -p {install_directory} && {link_command}")
    run_create_venv(checkout_directory).check_returncode()
    assert get_python_version(checkout_directory / "venv") == REQUIRED_VERSION


def test_download_error_names_required_version(checkout_directory):
    result = run_create_venv(checkout_directory)
    assert f"Cannot download Python {REQUIRED_VERSION}" in result.stderr


def test_explicit_interpreter_with_mismatched_version_is_rejected(checkout_directory):
    result = run_create_venv(checkout_directory, PYTHON="python3")
    assert f"is not Python {REQUIRED_VERSION}" in result.stderr
