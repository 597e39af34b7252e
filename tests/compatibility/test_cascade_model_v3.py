"""A model of format version 3: whisper-tiny in float32, with an exit after layer 2."""

import json

import pytest

import slidcli
from tests.helpers import DEMO_DIRECTORY, STORED_DIRECTORY

pytestmark = [pytest.mark.network, pytest.mark.slow]

EXPECTED = json.loads((STORED_DIRECTORY / "cascade_model_v3.json").read_text())


@pytest.fixture(scope="module")
def model():
    return slidcli.load_model(STORED_DIRECTORY / "cascade_model_v3.npz")


@pytest.mark.parametrize("clip_path", EXPECTED)
def test_version_3_cascade_keeps_its_prediction(model, clip_path):
    prediction = model.predict(DEMO_DIRECTORY / clip_path)
    expected = EXPECTED[clip_path]
    assert (prediction.label, prediction.exit_stage) == (expected["label"], expected["exit_stage"])
    assert prediction.probabilities == pytest.approx(expected["probabilities"], abs=1e-3)
