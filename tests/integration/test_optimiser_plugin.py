"""The example optimiser plugin in docs/python.md."""

import re

import pytest

from tests.helpers import REPOSITORY_ROOT, create_table_project

PLUGIN_KIND = "./mine.py:Mine"
EVALUATIONS_PER_METHOD = 3 * 60  # the fold count times the budget


@pytest.fixture(scope="module")
def plugin_source():
    markdown = (REPOSITORY_ROOT / "docs" / "python.md").read_text()
    (source,) = re.findall(r"```python\n(# mine\.py\n.*?)```", markdown, re.DOTALL)
    return source


@pytest.fixture(scope="module")
def evaluation_counts(tmp_path_factory, plugin_source):
    """The evaluation counts of a comparison, before and after an edit of the plugin file."""
    project = create_table_project(tmp_path_factory.mktemp("table"))
    methods = [{"kind": PLUGIN_KIND, "flips": 2}, "random"]
    compare = {"vary": {"select.method": methods}, "repeats": 1}

    def count_evaluations(source):
        (project.directory / "mine.py").write_text(source)
        return project.run_command("compare", compare=compare, compute__jobs=2)["evaluations"]

    return {
        "original": count_evaluations(plugin_source),
        "edited": count_evaluations(plugin_source + "# edited\n"),
    }


def test_example_has_at_most_20_lines(plugin_source):
    assert len(plugin_source.splitlines()) <= 20


@pytest.mark.slow
def test_plugin_runs_in_worker_processes(evaluation_counts):
    assert evaluation_counts["original"] == 2 * EVALUATIONS_PER_METHOD


@pytest.mark.slow
def test_plugin_edit_invalidates_only_plugin_results(evaluation_counts):
    assert evaluation_counts["edited"] == EVALUATIONS_PER_METHOD


def test_misspelled_plugin_option_suggests_correction(table_project, plugin_source):
    (table_project.directory / "mine.py").write_text(plugin_source)
    message = table_project.get_cli_error("select", select__method={"kind": PLUGIN_KIND, "flip": 1})
    assert "Did you mean 'flips'" in message
