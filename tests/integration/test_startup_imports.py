"""The dependencies that the CLI and the extraction workers must not import at startup."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def list_loaded_modules(module_name):
    """Return the contents of `sys.modules` after a new interpreter imports `module_name`."""
    script = f"import sys, {module_name}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


@pytest.mark.parametrize("module_name", ["slidcli.cli", "slidcli.cli.app"])
def test_cli_import_defers_dependencies(module_name):
    assert not list_loaded_modules(module_name) & {"numpy", "pydantic"}


def test_extraction_worker_does_not_import_pandas():
    assert "pandas" not in list_loaded_modules("slidcli.extraction.worker")
