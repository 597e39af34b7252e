"""Settings whose default or effect depends on other settings."""

import pytest
import yaml

import slidcli
from tests.helpers import DEMO_DIRECTORY, WHISPER_TINY_OPTIONS, invoke_cli


@pytest.mark.parametrize(
    ("select", "expected"),
    [({}, "all"), ({"keep": 50}, "seeded_hs"), ({"budget": 300}, "seeded_hs")],
    ids=["default", "keep", "budget"],
)
def test_select_setting_implies_method_for_pretrained_features(select, expected):
    config = {"corpus": {"path": "corpus"}, "features": [WHISPER_TINY_OPTIONS], "select": select}
    assert slidcli.Experiment(config).config["select"]["method"]["kind"] == expected


@pytest.mark.slow
def test_init_omits_select_section_for_whisper(tmp_path):
    invoke_cli("init", DEMO_DIRECTORY, "--output", tmp_path / "config.yaml")
    assert "select" not in yaml.safe_load((tmp_path / "config.yaml").read_text())


def test_keep_with_method_all_is_rejected(table_project):
    assert "select.keep is 5" in table_project.get_cli_error(
        "select", select={"method": "all", "keep": 5}
    )


def test_overriding_method_with_all_clears_keep():
    config = {"corpus": {"path": "corpus"}, "select": {"method": "anova", "keep": 5}}
    assert slidcli.Experiment(config, {"select.method": "all"}).config["select"]["keep"] is None


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("select.budget", 99),
        ("select.start", "stepwise"),
        ("select.noise_check", True),
        ("audio.pieces", 2),
    ],
)
def test_unused_setting_produces_note(table_project, key, value):
    notes = table_project.run_command("select", select={"method": "anova"}, **{key: value})["notes"]
    assert [note.partition(",")[0] for note in notes] == [f"{key} has no effect here"]


@pytest.mark.parametrize(("fitness", "has_note"), [({"classifier": "lda"}, True), ({}, False)])
def test_lda_fitness_for_knn_produces_note(table_project, fitness, has_note):
    select = {"budget": 10, "fitness": fitness}
    notes = table_project.run_command("select", select=select, classifiers="knn")["notes"]
    assert any("select.fitness.classifier is lda" in note for note in notes) == has_note
