"""The resolution of `compare.reference` to a variant."""

import pytest

from slidcli.config.load import ConfigSource
from slidcli.config.variants import expand_variants
from tests.plugins import PLUGIN_SOURCE

SAME_CLASS_METHODS = ["./a.py:Window", "./b.py:Window"]


@pytest.fixture
def project(table_project):
    for file_name in ("a.py", "b.py"):
        (table_project.directory / file_name).write_text(PLUGIN_SOURCE)
    return table_project


def resolve_references(project, **compare):
    """Return the name of each variant's reference, by variant name."""
    source = ConfigSource.from_file(project.config_path).apply_overrides({"compare": compare})
    variants = expand_variants(source, source.build_config())
    return {variant.name: variant.reference_name for variant in variants}


@pytest.mark.parametrize("reference", ["window", "Window", "./a.py:Window"])
def test_grid_reference_matches_remaining_settings(project, reference):
    grid = {"select.method": ["./a.py:Window", "hs"], "select.budget": [10, 20]}
    assert resolve_references(project, vary=grid, reference=reference) == {
        "Window, budget=10": None,
        "Window, budget=20": None,
        "hs, budget=10": "Window, budget=10",
        "hs, budget=20": "Window, budget=20",
    }


def test_reference_accepts_variant_name(project):
    references = resolve_references(project, variants={"x": {}, "y": {}}, reference="y")
    assert references == {"x": "y", "y": None}


def test_plugins_with_equal_class_names_are_named_by_path(project):
    references = resolve_references(project, vary={"select.method": SAME_CLASS_METHODS})
    assert list(references) == SAME_CLASS_METHODS


def test_ambiguous_reference_is_rejected(project):
    compare = {"vary": {"select.method": SAME_CLASS_METHODS}, "reference": "Window"}
    assert "'Window' is ambiguous" in project.get_cli_error("compare", compare=compare)


def test_misspelt_reference_error_suggests_valid_name(project):
    assert "Did you mean 'hs_nmr'" in project.get_cli_error("extract", compare__reference="hsnmr")
