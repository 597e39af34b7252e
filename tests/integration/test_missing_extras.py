"""The error messages for optional dependencies that are not installed."""

import shlex
import sys

import pytest


@pytest.fixture(autouse=True)
def uninstalled_extras(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)


@pytest.fixture
def install_command(speech_project):
    message = speech_project.get_cli_error(
        "extract", features={"kind": "encoder", "checkpoint": "any/name"}
    )
    return shlex.split(message.partition("Run: ")[2])


def test_install_command_uses_current_interpreter(install_command):
    assert install_command[:4] == [sys.executable, "-m", "pip", "install"]


def test_install_command_lists_packages_of_extra(install_command):
    package_names = [requirement.partition(">=")[0] for requirement in install_command[4:]]
    assert package_names == ["torch", "transformers"]


def test_opensmile_error_states_licence_restriction(speech_project):
    assert "non-commercial" in speech_project.get_cli_error("extract", features="is10")
