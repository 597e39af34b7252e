"""Packages import only lower layers, and the scripts outside the package are importable."""

import ast
import importlib
import re

import pytest

import slidcli
from tests.helpers import REPOSITORY_ROOT

PACKAGE_DIRECTORY = REPOSITORY_ROOT / "slidcli"
SCRIPT_PATHS = [
    *sorted(REPOSITORY_ROOT.glob("reproduce/*.py")),
    *sorted(REPOSITORY_ROOT.glob("benchmarks/*.py")),
]
# These scripts run in a separate virtual environment, which has their dependencies.
PEER_SCRIPT_NAMES = ("peers", "peer_selectors", "peer_study", "whisper_peer")


def find_imported_layers(source):
    """Return the subpackages and top-level modules of slidcli that `source` imports.

    Raises:
        ValueError: If `source` has a relative import.
    """
    qualified_names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            qualified_names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            if node.level:
                raise ValueError(f"Line {node.lineno} has a relative import.")
            qualified_names += [f"{node.module}.{alias.name}" for alias in node.names]
    layers = set()
    for qualified_name in qualified_names:
        package_name, layer, *_ = [*qualified_name.split("."), "__init__"]
        if package_name == "slidcli":
            layers.add("__init__" if layer in slidcli.__all__ else layer)
    return layers - {"__version__"}


def format_script_id(path):
    return f"{path.parent.name}.{path.stem}"


@pytest.fixture(scope="module")
def documented_layers():
    """The layers in the package table of architecture.md, from top to bottom."""
    page_text = (REPOSITORY_ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    section_text = page_text.partition("## Packages")[2].partition("\n## ")[0]
    return re.findall(r"^\| `(\w+)(?:/|\.py)` \|", section_text, re.MULTILINE)


@pytest.fixture(scope="module")
def layer_by_module_path():
    return {
        path: path.relative_to(PACKAGE_DIRECTORY).parts[0].removesuffix(".py")
        for path in PACKAGE_DIRECTORY.rglob("*.py")
    }


@pytest.mark.parametrize(
    ("source", "expected_layer"),
    [
        pytest.param("from slidcli import cli", "cli", id="from_package"),
        pytest.param("import slidcli.cli.app", "cli", id="dotted_module"),
        pytest.param("def f():\n from slidcli.workers import WorkerPool", "workers", id="lazy"),
        pytest.param("from slidcli import Experiment", "__init__", id="public_name"),
        pytest.param("import slidcli", "__init__", id="root_package"),
    ],
)
def test_import_form_is_detected(source, expected_layer):
    assert find_imported_layers(source) == {expected_layer}


def test_relative_import_raises_value_error():
    with pytest.raises(ValueError, match="relative import"):
        find_imported_layers("from . import cli")


def test_package_table_lists_every_layer(documented_layers, layer_by_module_path):
    assert set(documented_layers) == set(layer_by_module_path.values())


def test_modules_import_no_higher_layer(documented_layers, layer_by_module_path):
    violations_by_path = {}
    for path, layer in layer_by_module_path.items():
        allowed_layers = documented_layers[documented_layers.index(layer) :]
        imported_layers = find_imported_layers(path.read_text(encoding="utf-8"))
        if higher_layers := imported_layers - set(allowed_layers):
            violations_by_path[path] = higher_layers
    assert violations_by_path == {}


@pytest.mark.filterwarnings("error::SyntaxWarning")
@pytest.mark.parametrize("script_path", SCRIPT_PATHS, ids=format_script_id)
def test_script_compiles_without_syntax_warning(script_path):
    compile(script_path.read_text(encoding="utf-8"), script_path, "exec")


@pytest.mark.slow
@pytest.mark.filterwarnings("error::SyntaxWarning")
@pytest.mark.parametrize(
    "module_name",
    [format_script_id(path) for path in SCRIPT_PATHS if path.stem not in PEER_SCRIPT_NAMES],
)
def test_script_is_importable(module_name):
    importlib.import_module(module_name)
