"""A Whisper model of format version 2, with calibration and an open-set detector."""

import json

import pytest

import slidcli

from .experiments import FIXTURE_DIRECTORY
from .prediction_inputs import MODEL_LABELS, STRICT_REJECTION_RATE, load_prediction_inputs

pytestmark = [pytest.mark.network, pytest.mark.slow]

MODEL_PATH = FIXTURE_DIRECTORY / "whisper_model_v2.npz"
EXPECTED = json.loads((FIXTURE_DIRECTORY / "whisper_predictions.json").read_text())


@pytest.fixture(scope="module")
def model():
    return slidcli.load_model(MODEL_PATH)


@pytest.fixture(scope="module")
def predictions(model):
    return {name: model.predict(*audio) for name, audio in load_prediction_inputs().items()}


@pytest.fixture(scope="module")
def strict_predictions():
    model = slidcli.load_model(MODEL_PATH, decline=STRICT_REJECTION_RATE)
    return {name: model.predict(*audio) for name, audio in load_prediction_inputs().items()}


def test_version_2_whisper_model_keeps_its_labels(model):
    assert list(model.labels) == MODEL_LABELS


def test_version_2_whisper_model_stays_calibrated(model):
    assert model.calibrated


@pytest.mark.parametrize("name", EXPECTED)
def test_version_2_whisper_model_keeps_its_predicted_label(predictions, name):
    assert predictions[name].label == EXPECTED[name]["label"]


@pytest.mark.parametrize("name", EXPECTED)
def test_version_2_whisper_model_keeps_its_probabilities(predictions, name):
    expected = pytest.approx(EXPECTED[name]["probabilities"], abs=1e-3)
    assert predictions[name].probabilities == expected


@pytest.mark.parametrize("name", EXPECTED)
def test_version_2_whisper_model_keeps_its_reason_code(predictions, name):
    assert predictions[name].reason_code == EXPECTED[name]["reason_code"]


@pytest.mark.parametrize("name", EXPECTED)
def test_version_2_whisper_model_keeps_its_open_set_decision(strict_predictions, name):
    assert strict_predictions[name].reason_code == EXPECTED[name]["strict_reason_code"]
