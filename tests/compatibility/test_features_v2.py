"""A features file of format version 2, used as a `table` corpus."""

import json

import pytest
from numpy.testing import assert_array_equal

import slidcli

from .experiments import AUDIO_CONFIG, FIXTURE_DIRECTORY, load_arrays

FEATURES_PATH = FIXTURE_DIRECTORY / "features_v2.npz"


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    corpus = {"layout": "table", "path": str(FEATURES_PATH)}
    settings = {
        "runs": str(tmp_path_factory.mktemp("runs")),
        "evaluate": {"heard_voices": False, "audit": False},
    }
    return slidcli.Experiment(AUDIO_CONFIG | {"corpus": corpus}, settings)


@pytest.fixture(scope="module")
def extraction(experiment):
    return experiment.extract()


@pytest.fixture(scope="module")
def evaluation(experiment):
    return experiment.evaluate()


@pytest.mark.parametrize(
    "name", ["X", "columns", "id", "path", "label", "speaker", "recording", "start", "end"]
)
def test_version_2_features_keep_their_arrays(extraction, name):
    assert_array_equal(load_arrays(extraction.features)[name], load_arrays(FEATURES_PATH)[name])


@pytest.mark.slow
def test_version_2_features_keep_their_metadata_column(evaluation):
    arrays = load_arrays(FEATURES_PATH)
    expected = dict(zip(arrays["id"], json.loads(arrays["extra:0"].tobytes())))
    assert evaluation.predictions.set_index("id")["voice"].to_dict() == expected
