"""Each model type that `slid train` writes can be loaded from its file and applied to audio."""

import numpy as np
import pandas as pd
import pytest

import slidcli
from tests.helpers import load_npz, require_module
from tests.inference.support import HELD_OUT_ROWS, create_speaker_project

pytestmark = pytest.mark.slow

FUSION = {"kind": "fusion", "members": ["lda", "svm"]}
ATTRIBUTE_CLASSIFIER = {"kind": "attributes", "table": "attributes.csv", "classifier": "lda"}
FRAME_CLASSIFIERS = [{"kind": kind, "epochs": 20} for kind in ("rnn", "lstm", "cnn")]
CONFIGS = [
    pytest.param(
        {"classifiers": ["rf", "svm", "knn", "nb", "mlp", "lm_network", FUSION]}, id="classifiers"
    ),
    pytest.param({"classifiers": [ATTRIBUTE_CLASSIFIER]}, id="attributes"),
    pytest.param({"audio": {"durations": [1, 0.5]}}, id="durations"),
    pytest.param({"audio": {"segment": 1.5}}, id="segments"),
    pytest.param(
        {"features": ["mfcc_lpc", "mfcc_spectral"], "classifiers": FRAME_CLASSIFIERS},
        marks=require_module("torch"),
        id="frame_features",
    ),
]


@pytest.fixture(scope="module", params=CONFIGS)
def model_paths(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("round_trip")
    attribute_table = pd.DataFrame(np.eye(6, dtype=int))
    attribute_table["label"] = HELD_OUT_ROWS["speaker"].unique()
    attribute_table.to_csv(directory / "attributes.csv", index=False)
    config = {"features": "mfcc_lpc", "select": {"method": "all"}} | request.param
    return create_speaker_project(directory, **config).run_command("train")["models"]


def test_loaded_model_accuracy_on_held_out_clips(model_paths):
    for model_name, model_path in model_paths.items():
        model = slidcli.load_model(model_path)
        predicted_labels = [model.predict(path).label for path in HELD_OUT_ROWS["path"]]
        assert (HELD_OUT_ROWS["speaker"] == predicted_labels).mean() > 0.6, model_name


def test_model_header_contains_no_module_paths(model_paths):
    for model_name, model_path in model_paths.items():
        assert "slidcli" not in str(load_npz(model_path)["header"]), model_name
