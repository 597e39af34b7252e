"""`evaluate` names the planted feature families, and none on noise."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import slidcli
from slidcli.crossval.importance import ImportanceTask
from slidcli.selection.filters.univariate import Anova
from tests.helpers import (
    TABLE_CORPUS,
    create_table_project,
    disable_figure_rendering,
    invoke_cli,
    make_speaker_confounded_table,
    read_csv,
    read_report_table,
    write_table,
)

RENDERS_FIGURES = True

pytestmark = pytest.mark.slow

FAST_SETTINGS = {"select": {"method": "all"}, "evaluate": {"audit": False, "heard_voices": False}}
PREFIXES = ("pitch", "energy", "tilt", "jitter")
STATISTICS = ("mean", "std", "min", "max")
NAMES = [f"{prefix}.{statistic}" for prefix in PREFIXES for statistic in STATISTICS]


def make_table(planted_pattern=None, names=NAMES, row_count=240, speaker_count=40, seed=0):
    """Return Gaussian noise, with a label effect in the `names` that match `planted_pattern`."""
    speakers = np.arange(row_count) % speaker_count
    table = pd.DataFrame(np.random.default_rng(seed).standard_normal((row_count, len(names))))
    table.columns = names
    if planted_pattern:
        table.loc[speakers % 2 == 1, table.columns.str.contains(planted_pattern)] += 1.5
    return table.assign(label=np.array(["a", "b"])[speakers % 2], speaker=speakers)


def make_xor_table():
    """Return a table whose label depends on whether pitch and tilt have the same sign."""
    table = make_table(names=list(PREFIXES), row_count=400)
    table["tilt"] = np.abs(table["tilt"]) * np.sign(table["pitch"])
    table.loc[table["label"] == "b", "tilt"] *= -1
    return table


def evaluate_table(directory, table, **config):
    project = create_table_project(directory, table, **FAST_SETTINGS | config)
    return slidcli.Experiment(project.config_path).evaluate()


def list_named_words(result):
    return {word for word in PREFIXES + STATISTICS if word in result.remarks[-1]}


@pytest.fixture(scope="module")
def planted_project(tmp_path_factory):
    """A project with feature selection, whose report has rendered figures."""
    directory = tmp_path_factory.mktemp("planted")
    config = FAST_SETTINGS | {"select": {"method": "anova", "keep": 4}}
    project = create_table_project(directory, make_table("pitch|tilt"), **config)
    project.run_command("evaluate")
    return project


@pytest.fixture(scope="module")
def planted_result(planted_project):
    return planted_project.run_command("evaluate")


@pytest.fixture(autouse=True)
def skip_figures(monkeypatch):
    disable_figure_rendering(monkeypatch)


def test_terminal_and_report_name_the_planted_families(planted_project, planted_result):
    output = invoke_cli(*planted_project.build_arguments("evaluate")).stdout
    (sentence,) = [line for line in output.splitlines() if "that matter" in line]
    assert set(sentence.rstrip(".").rpartition(": ")[2].split(", ")) == {"pitch", "tilt"}
    assert sentence in Path(planted_result["report"]).read_text()


def test_json_has_the_path_of_the_table(planted_result):
    table = read_csv(planted_result["importance"]).query("grouping == 'name'")
    assert table.loc[table["significant"], "family"].tolist() == ["pitch", "tilt"]


@pytest.mark.parametrize(
    "columns", [["alone low %", "alone %", "alone high %"], ["loss low", "loss", "loss high"]]
)
def test_intervals_contain_the_scores(planted_result, columns):
    assert (np.diff(read_csv(planted_result["importance"])[columns]) > 0).all()


def test_curve_has_the_scores_of_the_evaluated_systems(planted_result):
    scores = read_report_table(planted_result, "feature_curve").set_index("subset")
    expected = [100 * system["balanced_accuracy"] for system in planted_result["systems"]]
    # The evaluated models are calibrated, which can move a clip across the decision boundary.
    assert scores.loc[["selected", "all"], "balanced accuracy %"].tolist() == pytest.approx(
        expected, abs=1.5
    )


def test_ranked_subsets_beat_random_subsets(planted_result):
    curve = read_report_table(planted_result, "feature_curve").query("columns == 2")
    scores = curve.set_index("subset")["balanced accuracy %"]
    assert scores["anova"] > scores["random"] + 5


def test_only_planted_families_are_selected_above_chance(planted_result):
    table = read_report_table(planted_result, "families").query("grouping == 'name'")
    assert set(table.loc[table["selected %"] > table["chance %"], "family"]) == {"pitch", "tilt"}


def test_rewritten_report_recomputes_no_task(planted_project, planted_result, monkeypatch):
    expected = Path(planted_result["importance"]).read_text()
    shutil.rmtree(Path(planted_result["run"]) / "tables")
    monkeypatch.setattr(ImportanceTask, "compute_result", None)
    assert Path(planted_project.run_command("evaluate")["importance"]).read_text() == expected


def test_saved_model_has_no_importance(planted_project):
    model_path = planted_project.run_command("train")["models"]["lda"]
    result = slidcli.Experiment(planted_project.config_path).evaluate(model=model_path)
    assert result.importance is None


def test_redundant_families_are_both_named(tmp_path):
    table = make_table("pitch")
    for statistic in STATISTICS:
        table[f"tilt.{statistic}"] = table[f"pitch.{statistic}"] + 0.01 * table[f"tilt.{statistic}"]
    assert list_named_words(evaluate_table(tmp_path, table)) == {"pitch", "tilt"}


def test_planted_statistic_is_named_without_the_prefixes_that_contain_it(tmp_path):
    assert list_named_words(evaluate_table(tmp_path, make_table("std"))) == {"std"}


@pytest.mark.parametrize("max_refitted_elements", [0, 10**6])
def test_families_that_help_only_in_combination_are_named(
    tmp_path, monkeypatch, max_refitted_elements
):
    monkeypatch.setattr(
        "slidcli.crossval.importance.MAX_REFITTED_KNN_ELEMENTS", max_refitted_elements
    )
    result = evaluate_table(tmp_path, make_xor_table(), classifiers="knn")
    assert list_named_words(result) == {"pitch", "tilt"}


def test_information_in_every_family_is_summarised(tmp_path):
    result = evaluate_table(tmp_path, make_table("."))
    assert result.remarks[-1].startswith("8 of 8 feature families matter; the most accurate")


@pytest.mark.parametrize(
    "table",
    [
        make_table().drop(columns="speaker"),
        make_table().assign(label=lambda table: np.where(table["speaker"] < 34, "a", "b")),
        make_speaker_confounded_table(6, seed=1),
    ],
    ids=["no_speakers", "unbalanced", "speaker_offsets"],
)
def test_no_family_is_named_on_noise(tmp_path, table):
    assert evaluate_table(tmp_path, table).remarks[-1].startswith("No feature family matters")


def test_ranking_does_not_see_held_out_rows(tmp_path):
    table = make_table(names=[f"x{index}" for index in range(1000)], row_count=80)
    curve = evaluate_table(tmp_path, table).tables["feature_curve"]
    assert curve["balanced accuracy %"].max() < 70


def test_too_few_speakers_give_scores_without_tests(tmp_path):
    result = evaluate_table(tmp_path, make_table("pitch", speaker_count=6))
    assert "at least 8 test speakers" in result.remarks[-1]
    assert result.tables["importance"]["alone %"].max() > 80
    assert result.tables["importance"]["significant"].isna().all()


def test_report_names_the_proxy_of_a_slow_classifier(tmp_path):
    result = evaluate_table(tmp_path, make_table("pitch"), classifiers="nb")
    assert "balanced accuracies of k-NN (k = 5)" in result.report.read_text()


def test_parity_is_found_by_removal_from_the_selected_features(tmp_path, monkeypatch):
    # Among 20 bits, k-NN with all features is too weak for a significant loss.
    bits = np.random.default_rng(0).integers(2, size=(480, 20))
    table = pd.DataFrame(bits).add_prefix("x").assign(label=bits[:, :4].sum(axis=1) % 2)
    mask = np.arange(20) < 5
    monkeypatch.setattr(
        Anova, "select_subsets", lambda _, __, sizes: np.tile(mask, (len(sizes), 1))
    )
    select_options = {"method": "anova", "keep": 5}
    classifier = {"kind": "knn", "neighbours": 3}
    result = evaluate_table(
        tmp_path, table, classifiers=[classifier], select=select_options, split={"folds": 10}
    )
    families = result.tables["importance"]
    assert families["loss p"].min() > 0.025
    assert families.loc[families["significant"], "family"].tolist() == ["x0", "x1", "x2", "x3"]


def test_selected_loss_is_zero_for_an_unselected_family(planted_result):
    table = read_csv(planted_result["importance"]).set_index("family")
    assert table.loc["energy", ["selected loss", "selected loss p"]].tolist() == [0, 1]


def test_family_with_every_selected_feature_loses_the_gain_over_chance(tmp_path):
    result = evaluate_table(tmp_path, make_table("pitch"), select={"method": "anova", "keep": 2})
    scores = result.tables["feature_curve"].set_index("subset")["balanced accuracy %"]
    losses = result.tables["importance"].set_index("family")["selected loss"]
    assert losses["pitch"] == pytest.approx(scores["selected"] - 50)


def test_analysis_is_inconclusive_if_its_classifier_misses_the_signal(tmp_path):
    result = evaluate_table(tmp_path, make_xor_table(), classifiers=["lda", "knn"])
    assert "inconclusive" in result.remarks[-1]
    assert "linear LDA" in result.remarks[-1]


def test_test_corpus_is_scored_without_its_unknown_label(tmp_path):
    test_table = make_table("pitch", seed=1).assign(speaker=lambda table: table["speaker"] + 100)
    test_table.loc[test_table["speaker"] < 104, "label"] = "_unknown"
    config = FAST_SETTINGS | {"test": TABLE_CORPUS | {"path": "test.csv"}}
    project = create_table_project(tmp_path, make_table("pitch"), **config)
    write_table(project, test_table, "test.csv")
    assert list_named_words(slidcli.Experiment(project.config_path).evaluate()) == {"pitch"}


def test_single_feature_has_no_importance(tmp_path):
    assert evaluate_table(tmp_path, make_table("x", names=["x"])).importance is None


def test_importance_can_be_disabled(tmp_path):
    options = FAST_SETTINGS["evaluate"] | {"importance": False}
    result = evaluate_table(tmp_path, make_table("pitch"), evaluate=options)
    assert result.importance is None
    assert "importance" not in result.tables
