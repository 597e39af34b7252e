"""Training sets: isolation from held-out rows, and the inner splits of the final search."""

import pytest
from numpy.testing import assert_array_equal

from slidcli.crossval.tasks import System
from slidcli.crossval.train_set import WHOLE_CLIPS
from tests.helpers import (
    create_speech_project,
    create_table_project,
    make_synthetic_table,
    write_table,
)

TUNED_KNN = {"kind": "knn", "tune": {"space": {"neighbours": [1, 9]}, "budget": 10}}
FUSION = {"kind": "fusion", "members": ["lda", TUNED_KNN]}


def make_first_score_task(run):
    plan = run.make_plan()
    system = System(run.config.classifiers[0], run.config.select)
    return plan.make_score_tasks(plan.fold_protocol, system)[0]


def fit_first_fold(project, **settings):
    """Return the held-out row indices of the first fold, and every array fitted for that fold."""
    with project.open_run(classifiers=FUSION, **settings) as run:
        task = make_first_score_task(run)
        model = run.workspace.runner.run_tasks([task.fit_task])[task.fit_task].model
    arrays = [model.mask, model.calibration.system_weights, model.calibration.class_offsets]
    for member in model.members:
        arrays += [member.scaler.mean, member.scaler.scale, *member.arrays.values()]
    return task.row_indices, arrays


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    with create_table_project(tmp_path_factory.mktemp("table")).open_run() as run:
        return run.make_plan()


@pytest.fixture(scope="module")
def selection_problems(plan):
    """The selection problem of each fold, followed by that of the final model."""
    (duration,) = plan.durations
    train_sets = [*plan.fold_train_sets["main", duration], plan.final_train_sets[duration]]
    return [train_set.make_selection_problem(3, None) for train_set in train_sets]


def test_selection_problem_has_requested_fold_count(selection_problems):
    assert {len(problem.splits) for problem in selection_problems} == {3}


def test_inner_folds_are_speaker_disjoint(plan, selection_problems):
    for problem in selection_problems:
        speakers = plan.dataset["speaker"][problem.inputs.row_indices]
        for train_indices, validation_indices in problem.splits:
            assert set(speakers[train_indices]).isdisjoint(speakers[validation_indices])


@pytest.mark.parametrize("method", ["hs_nmr", "stepwise"])
def test_calibration_speakers_are_excluded_from_search(table_project, method):
    with table_project.open_run(classifiers=FUSION, select__method=method) as run:
        task = make_first_score_task(run)
    train_set = task.fit_task.train_set
    speakers = task.dataset["speaker"]
    [(_, calibration_rows)] = train_set.iter_calibration_splits(has_search=True, is_fit_cheap=True)
    search_rows = train_set.make_selection_problem(3, None).inputs.row_indices
    assert set(speakers[calibration_rows]).isdisjoint(speakers[search_rows])


@pytest.mark.parametrize("method", ["hs_nmr", "stepwise"])
def test_fitted_arrays_are_independent_of_held_out_rows(table_project, method):
    test_indices, expected_arrays = fit_first_fold(
        table_project, select__method=method, runs="original"
    )
    rows = make_synthetic_table()
    rows.iloc[test_indices, 2:] = rows.iloc[test_indices, 2:] * -50 + 7
    write_table(table_project, rows)
    _, actual_arrays = fit_first_fold(table_project, select__method=method, runs="modified")
    for actual, expected in zip(actual_arrays, expected_arrays, strict=True):
        assert_array_equal(actual, expected, strict=True)


@pytest.fixture(scope="module")
def speech_plan(tmp_path_factory):
    project = create_speech_project(tmp_path_factory.mktemp("plan"), features="mfcc_lpc")
    with project.open_run() as run:
        return run.make_plan()


@pytest.fixture
def final_train_set(speech_plan):
    return speech_plan.final_train_sets[WHOLE_CLIPS]


@pytest.fixture
def fold_train_set(speech_plan):
    first_train_set, _ = speech_plan.fold_train_sets["main", WHOLE_CLIPS]
    return first_train_set


def test_final_search_uses_inner_split_unit_of_folds(final_train_set, fold_train_set):
    assert final_train_set.inner_split_by == fold_train_set.inner_split_by == "recording"


def test_final_search_uses_row_count_of_one_fold(final_train_set, fold_train_set):
    assert final_train_set.is_in_search.sum() == fold_train_set.is_in_search.sum() < 48


def test_final_fit_uses_all_rows(final_train_set):
    assert len(final_train_set.fit_row_indices) == 48
