"""The output of `--help` and `--version`."""

import pytest

from slidcli.cli.app import COMMANDS
from tests.helpers import invoke_cli


@pytest.mark.parametrize("command", COMMANDS)
def test_command_help_includes_example(command):
    example_text = invoke_cli(command, "--help").stdout.partition("Example:")[2]
    assert f"slid {command} " in example_text


def test_version_option_prints_version():
    assert invoke_cli("--version").stdout.startswith("slid 0.")
