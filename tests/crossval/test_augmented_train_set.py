"""The assignment of augmented samples to the partition of their source clip."""

import numpy as np
import pytest

from slidcli.crossval.tasks import System
from tests.helpers import create_speech_project, read_csv

pytestmark = pytest.mark.slow

SAMPLES_PER_CLIP = 3  # the original and two augmented samples
SETTINGS = {
    "augment": [{"copies": 2}],
    "features": "mfcc_lpc",
    "select__method": "all",
    "corpus__target": "speaker",
    "split__folds": 3,
    "evaluate__conditions": ["noisy"],
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return create_speech_project(tmp_path_factory.mktemp("speech"))


@pytest.fixture(scope="module")
def score_tasks(project):
    with project.open_run(**SETTINGS) as run:
        plan = run.make_plan()
        return plan.make_score_tasks(plan.fold_protocol, System(run.config.classifiers[0], None))


@pytest.fixture(params=range(3), ids="fold_{}".format)
def score_task(request, score_tasks):
    return score_tasks[request.param]


@pytest.fixture
def dataset(score_task):
    return score_task.dataset


@pytest.fixture
def train_set(score_task):
    return score_task.fit_task.train_set


@pytest.fixture
def training_rows(train_set):
    """The indices of the training samples in the augmented feature matrix."""
    return train_set.get_training_data().inputs.row_indices


def test_training_data_includes_augmented_samples(train_set, training_rows):
    assert len(training_rows) == SAMPLES_PER_CLIP * len(train_set.row_indices)


def test_training_data_excludes_evaluation_conditions(dataset, training_rows):
    assert set(dataset["stack.copy"][training_rows]) == {-1, 0, 1}


def test_training_data_excludes_augmentations_of_test_clips(score_task, dataset, training_rows):
    assert set(dataset["stack.parent"][training_rows]).isdisjoint(score_task.row_indices)


def test_feature_selection_excludes_augmented_samples(dataset, train_set):
    assert train_set.make_selection_problem(3, None).inputs.row_indices.max() < len(dataset)


def test_calibration_model_excludes_augmentations_of_held_out_clips(score_task, dataset, train_set):
    splits = list(train_set.iter_calibration_splits(has_search=False, is_fit_cheap=True))
    assert splits
    for training_data, calibration_rows in splits:
        source_rows = dataset["stack.parent"][training_data.inputs.row_indices]
        assert set(source_rows).isdisjoint([*calibration_rows, *score_task.row_indices])


def test_inner_folds_augment_only_training_clips(dataset, train_set):
    mask = np.ones(len(dataset["columns"]), bool)
    inner_folds = list(train_set.iter_inner_folds(mask, None))
    assert inner_folds
    for fold in inner_folds:
        training_clip_count = train_set.is_in_search.sum() - len(fold.y_validation)
        assert len(fold.y_train) == SAMPLES_PER_CLIP * training_clip_count


def test_predictions_exclude_augmented_samples(project):
    assert len(read_csv(project.run_command("evaluate", **SETTINGS)["predictions"])) == 48
