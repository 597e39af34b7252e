"""`slid runs`: the order, fields and differences of past runs."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from slidcli.config.load import ConfigSource
from tests.helpers import (
    create_table_project,
    invoke_cli,
    make_synthetic_table,
    write_table,
)
from tests.plugins import PLUGIN_KIND, PLUGIN_SOURCE, write_plugin

COMPARE_OPTIONS = {"vary": {"select.method": "all"}, "repeats": 1}


def test_new_project_has_no_runs(table_project):
    assert table_project.run_command("runs") == []


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Three runs, listed after the corpus was deleted and again after the plugin was edited."""
    project = create_table_project(tmp_path_factory.mktemp("history"))
    write_plugin(project.directory)
    project.run_command("select", select__method__population=8, seed=3)
    evaluate_result = project.run_command("evaluate", select__method=PLUGIN_KIND)
    compare_result = project.run_command("compare", compare=COMPARE_OPTIONS)
    (project.directory / "table.csv").unlink()
    runs = project.run_command("runs")
    write_plugin(project.directory, PLUGIN_SOURCE + "# edited\n")
    plugin_arguments = project.build_arguments("runs", select__method=PLUGIN_KIND)
    return SimpleNamespace(
        runs=runs,
        runs_by_command={run["command"]: run for run in runs},
        evaluate_result=evaluate_result,
        compare_result=compare_result,
        default_config_output=invoke_cli(*project.build_arguments("runs")).stdout,
        plugin_config_output=invoke_cli(*plugin_arguments).stdout,
    )


@pytest.mark.slow
class TestRunListing:
    def test_runs_are_listed_newest_first(self, history):
        assert [run["command"] for run in history.runs] == ["compare", "evaluate", "select"]

    def test_comparison_entry_has_its_output_directory(self, history):
        expected = str(Path(history.compare_result["table"]).parent)
        assert history.runs_by_command["compare"]["folder"] == expected

    def test_comparison_differences_include_compare_options(self, history):
        assert history.runs_by_command["compare"]["differences"]["compare.repeats"] == 1

    def test_comparison_headline_names_best_system(self, history):
        assert "all ranks first" in history.runs_by_command["compare"]["headline"]

    def test_evaluation_entry_has_its_accuracy(self, history):
        expected = history.evaluate_result["accuracy"]
        assert history.runs_by_command["evaluate"]["accuracy"] == expected

    def test_differences_contain_only_changed_settings(self, history):
        expected = {"seed": 3, "select.method.population": 8}
        assert history.runs_by_command["select"]["differences"] == expected

    def test_text_output_reports_edited_plugin_once(self, history):
        assert history.plugin_config_output.count("plugin.py has changed since") == 1

    def test_text_output_lists_differences(self, history):
        assert "seed=3; select.method=seeded_hs" in history.plugin_config_output

    def test_text_output_shows_plugin_settings(self, history):
        assert "Window (offset=0, count=4" in history.default_config_output


@pytest.mark.slow
def test_edited_field_lists_changed_inputs(table_project):
    additional_config_path = table_project.directory / "other.yaml"
    additional_config_path.write_text("corpus: {layout: table, path: table.csv}")
    compare = COMPARE_OPTIONS | {"also": "other.yaml"}
    table_project.run_command("compare", compare=compare)
    for seed in (1, 2):
        write_table(table_project, make_synthetic_table(seed=seed))
        table_project.run_command("extract")
    additional_config_path.unlink()
    edited_inputs = [run["edited"] for run in table_project.run_command("runs", compare=compare)]
    assert edited_inputs == [[], ["corpus"], ["also_other.yaml"]]


@pytest.fixture
def legacy_listing(table_project):
    """`runs --json` for one valid and one corrupt comparison in the format of release 0.1.0."""
    source = ConfigSource.from_file(table_project.config_path).apply_overrides({"seed": 5})
    config_text = yaml.safe_dump(source.build_config().to_dict())
    records = {"valid": json.dumps({"fields": {"winner": "hs"}}), "corrupt": "{"}
    for run_name, record in records.items():
        run_directory = table_project.runs_directory / "config" / run_name
        for subdirectory in ("records", "compare-1"):
            (run_directory / subdirectory).mkdir(parents=True)
        (run_directory / "records/compare-1.json").write_text(record)
        for directory in (run_directory, run_directory / "compare-1"):
            (directory / "config.yaml").write_text(config_text)
    return invoke_cli(*table_project.build_arguments("runs"), "--json")


def test_legacy_run_is_listed(legacy_listing):
    (run,) = json.loads(legacy_listing.stdout)
    assert (run["headline"], run["differences"]) == ("hs ranks first", {"seed": 5})


def test_corrupt_run_logs_warning(table_project, legacy_listing):
    run_directory = table_project.runs_directory / "config/corrupt"
    assert f"Skipping the unreadable run directory {run_directory}:" in legacy_listing.stderr
