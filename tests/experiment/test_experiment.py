"""`slidcli.Experiment`: its config arguments, lazy evaluation, and agreement with the CLI."""

import logging
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import slidcli
from tests.helpers import (
    REPOSITORY_ROOT,
    create_table_project,
    make_synthetic_table,
    read_report_table,
    write_table,
)

SEEDS = (1, 2)


@pytest.fixture(scope="module")
def results_by_seed(tmp_path_factory):
    """The API result and the `--json` output of `evaluate`, from separate runs directories."""
    project = create_table_project(
        tmp_path_factory.mktemp("api"), select={"method": "hs_nmr", "budget": 30}
    )
    api_results = {
        seed: slidcli.Experiment(project.config_path, {"seed": seed}).evaluate() for seed in SEEDS
    }
    return {
        seed: (api_result, project.run_command("evaluate", seed=seed, runs="cli_runs"))
        for seed, api_result in api_results.items()
    }


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS)
class TestEvaluateMatchesCli:
    @pytest.fixture
    def api_result(self, results_by_seed, seed):
        return results_by_seed[seed][0]

    @pytest.fixture
    def cli_result(self, results_by_seed, seed):
        return results_by_seed[seed][1]

    @pytest.mark.parametrize(
        "field", ["accuracy", "protocol", "ece", "notes", "evaluations", "extracted"]
    )
    def test_field_matches_cli(self, api_result, cli_result, field):
        assert getattr(api_result, field) == cli_result[field]

    def test_interval_matches_cli(self, api_result, cli_result):
        assert list(api_result.interval) == cli_result["interval"]

    def test_run_directory_name_matches_cli(self, api_result, cli_result):
        assert api_result.run.name == Path(cli_result["run"]).name

    def test_system_accuracies_match_cli(self, api_result, cli_result):
        expected = [system["accuracy"] for system in cli_result["systems"]]
        assert api_result.systems["accuracy"].tolist() == expected

    def test_predictions_match_cli(self, api_result, cli_result):
        expected = Path(cli_result["predictions"]).read_text()
        assert api_result.predictions.to_csv(index=False) == expected

    def test_per_label_table_matches_cli(self, api_result, cli_result):
        expected = read_report_table(cli_result, "per_label")["f1"]
        assert np.allclose(api_result.tables["per_label"]["f1"], expected)

    def test_log_file_excludes_other_experiments(self, api_result):
        assert (api_result.run / "log.txt").read_text().count("evaluate: started") == 1


@pytest.fixture
def config_mapping(table_project):
    """The config of `table_project`, with a `Path` and a pandas array among its values."""
    config = yaml.safe_load(table_project.config_path.read_text()) | {"name": "config"}
    config["corpus"] |= {"path": Path("table.csv"), "labels": pd.Series(["a", "b", "a"]).unique()}
    return config


@pytest.fixture
def mapping_experiment(table_project, config_mapping, monkeypatch):
    """An experiment whose working directory has changed since its construction."""
    monkeypatch.chdir(table_project.directory)
    settings = {"select.budget": np.int64(40), "evaluate.heard_voices": False}
    experiment = slidcli.Experiment(config_mapping, settings)
    monkeypatch.chdir(REPOSITORY_ROOT)
    return experiment


def test_mapping_config_is_equivalent_to_yaml_config(table_project, mapping_experiment):
    cli_status = table_project.run_command(
        "status", corpus__labels=["a", "b"], select__budget=40, evaluate__heard_voices=False
    )
    assert str(mapping_experiment.status().run) == cli_status["run"]


def test_config_property_round_trips(mapping_experiment):
    assert slidcli.Experiment(mapping_experiment.config).status() == mapping_experiment.status()


@pytest.mark.parametrize(
    ("extra_config", "settings", "message_pattern"),
    [
        pytest.param(
            {}, {"select.budget": object()}, r"select\.budget: .* not object", id="value_type"
        ),
        pytest.param({"selct": {}}, None, "Did you mean 'select'", id="misspelt_key"),
        pytest.param(
            {"select.budget": 9}, None, "dotted key .* settings argument", id="dotted_key"
        ),
        pytest.param({}, ["select.budget=9"], "settings must be a dict", id="settings_type"),
    ],
)
def test_invalid_argument_raises_input_error(
    config_mapping, extra_config, settings, message_pattern
):
    with pytest.raises(slidcli.InputError, match=message_pattern):
        slidcli.Experiment(config_mapping | extra_config, settings)


def test_attribute_access_creates_no_runs_directory(table_project):
    experiment = slidcli.Experiment(table_project.config_path)
    for attribute_name in dir(experiment):
        getattr(experiment, attribute_name)
    assert not table_project.runs_directory.exists()


def test_each_call_reloads_the_corpus(table_project):
    experiment = slidcli.Experiment(table_project.config_path)
    initial_clip_count = experiment.extract().clips
    write_table(table_project, make_synthetic_table(row_count=120))
    assert (initial_clip_count, experiment.extract().clips) == (240, 120)


def test_result_manifest_is_independent_of_runs_directory(table_project):
    result = slidcli.Experiment(table_project.config_path).extract()
    shutil.rmtree(table_project.runs_directory)
    assert len(result.manifest) == 240


@pytest.mark.slow
def test_log_records_propagate_to_root_logger(table_project, caplog):
    compare = {"vary": {"select.method": ["hs", "anova"]}, "repeats": 1}
    with caplog.at_level(logging.INFO, "slidcli"):
        slidcli.Experiment(table_project.config_path, {"compare": compare}).compare()
    assert "Estimate: about" in caplog.text
