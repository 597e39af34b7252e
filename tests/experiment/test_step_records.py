"""The records of completed steps: reloading, corruption, and modified output files."""

from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

import slidcli
from tests.helpers import create_table_project, make_synthetic_table

COMPARE_OPTIONS = {"vary": {"select.method": ["hs", "anova"]}, "repeats": 1}
# Labels that a CSV reader, a spreadsheet or a path template could reinterpret.
AMBIGUOUS_LABELS = ["007", "NA", "=1", "$path"]


def assert_deep_equal(expected, actual):
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(expected, actual, check_exact=True, check_column_type=False)
    elif isinstance(expected, dict):
        assert list(expected) == list(actual)
        for key in expected:
            assert_deep_equal(expected[key], actual[key])
    else:
        assert expected == actual
        assert isinstance(expected, type(actual))


@pytest.fixture(
    scope="module",
    params=[
        "select",
        "train",
        pytest.param("evaluate", marks=pytest.mark.slow),
        pytest.param("compare", marks=pytest.mark.slow),
    ],
)
def step_results(request, tmp_path_factory):
    """The result of a step when computed, when reloaded, and after moving the runs directory."""
    project = create_table_project(
        tmp_path_factory.mktemp("records"), make_synthetic_table(labels=AMBIGUOUS_LABELS)
    )

    def run_step(**settings):
        experiment = slidcli.Experiment(
            project.config_path, {"compare": COMPARE_OPTIONS} | settings
        )
        return getattr(experiment, request.param)()

    computed = run_step()
    reloaded = run_step()
    project.runs_directory.rename(project.directory / "moved")
    return SimpleNamespace(computed=computed, reloaded=reloaded, relocated=run_step(runs="moved"))


def test_first_call_evaluates_masks(step_results):
    assert step_results.computed.evaluations > 0


def test_reloaded_result_keeps_its_type(step_results):
    assert type(step_results.reloaded) is type(step_results.computed)


def test_reloaded_result_equals_computed_result(step_results):
    expected = vars(step_results.computed) | {"extracted": 0, "evaluations": 0}
    assert_deep_equal(expected, vars(step_results.reloaded))


def test_relocated_run_evaluates_no_mask(step_results):
    assert step_results.relocated.evaluations == 0


def test_relocated_result_has_valid_run_directory(step_results):
    assert step_results.relocated.run.is_dir()


@pytest.mark.slow
def test_reloaded_audio_tables_equal_computed_tables(speech_project):
    experiment = slidcli.Experiment(speech_project.config_path, {"select.method": "all"})
    assert_deep_equal(experiment.evaluate().tables, experiment.evaluate().tables)


def test_truncated_record_is_regenerated(table_project):
    experiment = slidcli.Experiment(table_project.config_path)
    expected = experiment.select()
    for record_path in expected.run.glob("records/*"):
        record_path.write_bytes(record_path.read_bytes()[:-30])
    assert experiment.select().selected == expected.selected


@pytest.fixture(scope="module")
def modified_output(tmp_path_factory):
    """A masks file that was overwritten before a second `select`."""
    project = create_table_project(tmp_path_factory.mktemp("modified"))
    path = Path(project.run_command("select")["masks"])
    original_content = path.read_bytes()
    path.write_bytes(b"edited")
    result = project.run_command("select")
    return SimpleNamespace(path=path, original_content=original_content, result=result)


def test_modified_output_is_regenerated(modified_output):
    assert modified_output.path.read_bytes() == modified_output.original_content


def test_regenerating_output_evaluates_no_mask(modified_output):
    assert modified_output.result["evaluations"] == 0


def test_modified_output_is_backed_up(modified_output):
    backup_paths = modified_output.path.parent.glob("masks.npz.changed-*")
    assert [path.read_bytes() for path in backup_paths] == [b"edited"]
