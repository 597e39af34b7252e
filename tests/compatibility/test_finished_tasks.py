"""The searches, tunings and trials that commit 9e3939b stored in `runs/.finished/`."""

import shutil

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import slidcli

from .experiments import FIXTURE_DIRECTORY, TABLE_CONFIG, load_arrays, write_config

pytestmark = pytest.mark.slow

EXPECTED_MASKS = load_arrays(FIXTURE_DIRECTORY / "masks.npz")


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("finished")
    shutil.copyfile(FIXTURE_DIRECTORY / "corpus.csv", directory / "table.csv")
    shutil.copytree(FIXTURE_DIRECTORY / "finished", directory / "runs/.finished")
    return directory


@pytest.fixture(scope="module")
def evaluation(directory):
    return slidcli.Experiment(write_config(directory, TABLE_CONFIG)).evaluate()


@pytest.fixture(scope="module")
def comparison(directory):
    return slidcli.Experiment(write_config(directory, TABLE_CONFIG)).compare()


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def test_evaluate_with_stored_tasks_evaluates_no_mask(evaluation):
    assert evaluation.evaluations == 0


def test_compare_with_stored_tasks_evaluates_no_mask(comparison):
    assert comparison.evaluations == 0


@pytest.mark.usefixtures("evaluation", "comparison")
@pytest.mark.parametrize("kind", ["searches", "tunings", "trials"])
def test_stored_tasks_are_not_recomputed(directory, kind):
    expected = read_files(FIXTURE_DIRECTORY / "finished" / kind)
    assert read_files(directory / "runs/.finished" / kind) == expected


# `protocol` holds a title in English, which is not part of the format.
@pytest.mark.parametrize("name", sorted(EXPECTED_MASKS.keys() - {"protocol"}))
def test_stored_searches_give_the_stored_masks_file(evaluation, name):
    assert_array_equal(load_arrays(evaluation.run / "masks.npz")[name], EXPECTED_MASKS[name])


def test_stored_trials_give_the_stored_predictions(evaluation):
    # `path` holds the absolute path of the corpus.
    expected = pd.read_csv(FIXTURE_DIRECTORY / "predictions.csv").drop(columns="path")
    assert_frame_equal(pd.read_csv(evaluation.predictions_file)[list(expected)], expected)


def test_stored_tasks_give_the_stored_compare_table(comparison):
    # `protocol` holds a title in English, which is not part of the format.
    expected = pd.read_csv(FIXTURE_DIRECTORY / "compare_table.csv").drop(columns="protocol")
    assert_frame_equal(pd.read_csv(comparison.table_file)[list(expected)], expected)
