"""Released model files with spectral features reproduce their stored probabilities."""

import json

import pytest

import slidcli
from tests.helpers import MODEL_V1_PATH, MODEL_V2_PATH, REPOSITORY_ROOT


@pytest.mark.parametrize("model_path", [MODEL_V1_PATH, MODEL_V2_PATH], ids=["v1", "v2"])
def test_released_model_reproduces_stored_probabilities(model_path):
    probabilities_by_clip = json.loads(model_path.with_suffix(".json").read_text())
    model = slidcli.load_model(model_path)
    for clip_path, expected_probabilities in probabilities_by_clip.items():
        prediction = model.predict(REPOSITORY_ROOT / clip_path)
        assert prediction.probabilities == pytest.approx(expected_probabilities, abs=1e-4)
