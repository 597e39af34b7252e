"""A benchmark table: no speakers, repeated rows, a rare class and missing values."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from slidcli.audio.quality import QUALITY_DTYPE
from slidcli.crossval.train_set import WHOLE_CLIPS
from slidcli.inference.model_file import read_model
from slidcli.models.inputs import ModelInputs, Scaler
from slidcli.report.notes import build_plan_notes
from tests.helpers import create_table_project, invoke_cli


def make_benchmark_table():
    """Return 62 distinct rows, each twice. One repeat has another class, and `rare` has 2 rows."""
    y = np.arange(62) % 2
    X = np.random.default_rng(0).normal(size=(62, 4)).round(3) + 2 * y[:, None]
    X[::9, 0] = np.nan
    rows = pd.DataFrame(X).add_prefix("f").assign(kind=np.array(["a", "b"])[y])
    rows.loc[60:, "kind"] = "rare"
    rows = pd.concat([rows, rows], ignore_index=True)
    rows.loc[62, "kind"] = "b"
    return rows


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("table")
    return create_table_project(directory, make_benchmark_table(), evaluate={}, split={})


@pytest.fixture(scope="module")
def plan(project):
    with project.open_run() as run:
        return run.make_plan()


@pytest.fixture(scope="module")
def train_sets(plan):
    return plan.fold_train_sets[plan.fold_protocol.name, WHOLE_CLIPS]


def test_only_protocol_is_stratified_folds(plan):
    titles = [str(protocol.title) for protocol in plan.protocols]
    assert titles == ["stratified folds (identical rows kept together)"]


def test_outer_folds_are_stratified(plan):
    counts = [(plan.dataset.y[test_rows] == 0).sum() for _, test_rows in plan.fold_protocol.splits]
    assert counts == pytest.approx([12] * 5, abs=1)


def test_outer_folds_keep_identical_rows_together(plan):
    for train_rows, test_rows in plan.fold_protocol.splits:
        assert not set(train_rows % 62) & set(test_rows % 62)


def test_inner_folds_keep_identical_rows_together(train_sets):
    problem = train_sets[0].make_selection_problem(3, None)
    distinct_rows = problem.inputs.row_indices % 62
    for train_indices, validation_indices in problem.splits:
        assert not set(distinct_rows[train_indices]) & set(distinct_rows[validation_indices])


def test_search_uses_every_training_row(train_sets):
    assert all(train_set.is_in_search.all() for train_set in train_sets)


def test_class_with_one_distinct_row_raises_input_error(tmp_path):
    project = create_table_project(tmp_path, make_benchmark_table().drop([60, 122]))
    assert "These have only one: 'rare'" in project.get_cli_error("train")


def plan_discrete_table(directory, feature_count=3, **split):
    """Return the plan and the notes for 80 rows, of which 8 are distinct."""
    rng = np.random.default_rng(0)
    row_codes = rng.permutation(80) % 8
    bits = (row_codes[:, None] >> np.arange(feature_count) % 3) & 1
    rows = pd.DataFrame(bits).add_prefix("f").assign(label=bits[:, 0] ^ bits[:, 1])
    with create_table_project(directory, rows, split=split).open_run() as run:
        plan = run.make_plan()
        return plan, " ".join(build_plan_notes(run.config, plan))


def test_note_counts_few_distinct_rows(tmp_path):
    _, notes = plan_discrete_table(tmp_path)
    assert re.search("only 8 distinct rows in 80.*split.by: id", notes)


def test_half_distinct_rows_have_no_note(project, plan):
    with project.open_run() as run:
        assert "distinct rows" not in " ".join(build_plan_notes(run.config, plan))


@pytest.mark.parametrize("feature_count", [3, 18])
def test_split_by_id_separates_identical_rows(tmp_path, feature_count):
    plan, _ = plan_discrete_table(tmp_path, feature_count, by="id")
    train_set = plan.fold_train_sets[plan.fold_protocol.name, WHOLE_CLIPS][0]
    assert len(set(train_set.groups)) == len(train_set.row_indices) == 64


@pytest.mark.parametrize(("repeat_count", "has_note"), [(1, False), (2, True)])
def test_audit_note_requires_finding_other_than_low_accuracy(tmp_path, repeat_count, has_note):
    X = np.random.default_rng(0).normal(size=(40, 16))
    rows = pd.DataFrame(X).add_prefix("f").assign(label=["a", "b"] * 20)
    project = create_table_project(tmp_path, pd.concat([rows] * repeat_count))
    result = project.run_command("evaluate", select={"method": "all"}, evaluate={"audit": True})
    assert ("audit has" in " ".join(result["notes"])) == has_note


def test_scaler_imputes_training_mean():
    inputs = ModelInputs.from_matrix(np.array([[1], [3], [np.nan], [100], [np.nan]], np.float32))
    scaler, X_train = Scaler.fit_transform(inputs.select_rows(slice(3)))
    X_test = scaler.transform(inputs.select_rows(slice(3, None)))
    assert (scaler.mean[0], X_train[2, 0], X_test[1, 0]) == (2, 0, 0)


def test_init_does_not_mention_speakers(project):
    config_path = project.directory / "starter.yaml"
    result = invoke_cli("init", project.directory / "table.csv", "--output", config_path)
    assert not re.search("speaker|voice", result.output + config_path.read_text(), re.IGNORECASE)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["evaluate", "compare"])
def test_report_does_not_mention_speakers(project, command):
    compare = {"vary": {"select.method": ["hs", "all"]}, "reference": "all", "repeats": 2}
    page = Path(project.run_command(command, compare=compare)["report"]).read_text()
    text_without_config = re.sub("<pre.*?</pre>", "", page, flags=re.DOTALL)
    assert re.findall(".{30}(?:speaker|voice)", text_without_config, re.IGNORECASE) == []


@pytest.mark.slow
def test_fold_models_are_calibrated(project):
    assert project.run_command("evaluate")["calibrated"]


def test_note_counts_missing_values(project):
    assert "14 missing values, in f0" in " ".join(project.run_command("extract")["notes"])


def test_stored_model_imputes_its_training_mean(project):
    model_path = project.run_command("train", select={"method": "all"})["models"]["lda"]
    model = read_model(Path(model_path)).model
    training_mean = make_benchmark_table()["f0"].mean()
    X = np.array([[np.nan, 1, 1, 1], [training_mean, 1, 1, 1]], np.float32)
    output = model.predict(ModelInputs.from_matrix(X), np.zeros(2, QUALITY_DTYPE)["flaws"])
    imputed_scores, expected_scores = output.log_probabilities
    assert imputed_scores == pytest.approx(expected_scores, abs=1e-4)
