"""Evaluation, training and prediction with Whisper features on ONNX Runtime."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from numpy.testing import assert_array_equal

import slidcli
from slidcli.errors import InputError
from tests.features.embeddings import get_whisper_directory
from tests.helpers import (
    WHISPER_TINY_OPTIONS,
    create_speech_project,
    extract_arrays,
    load_npz,
    read_demo_rows,
    resolve_feature_set,
    run_predict,
)

pytestmark = [pytest.mark.network, pytest.mark.slow]

SETTINGS = {"features": [WHISPER_TINY_OPTIONS], "select__method": "all"}
# Prints the predicted label and whether torch is imported. Exits with 3 on any network access.
OFFLINE_PREDICT_SCRIPT = """
import os, sys
import slidcli

def exit_on_network_access(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        os._exit(3)

sys.addaudithook(exit_on_network_access)
print(slidcli.load_model(sys.argv[1]).predict(sys.argv[2]).label, "torch" in sys.modules)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return create_speech_project(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def evaluation(project):
    """The result of `evaluate`, which fills the feature cache from two worker processes."""
    return project.run_command("evaluate", compute__jobs=2, **SETTINGS)


@pytest.fixture(scope="module")
def model_path(project, evaluation):
    return project.run_command("train", **SETTINGS)["models"]["lda"]


@pytest.fixture(scope="module")
def predictions(model_path):
    clip_paths = read_demo_rows(2, offset=20)["path"]
    return SimpleNamespace(
        int8=run_predict("-m", model_path, *clip_paths),
        float32=run_predict("-m", model_path, "--precision=float32", *clip_paths),
    )


def test_whisper_accuracy_on_unseen_speakers(evaluation):
    assert evaluation["accuracy"] > 0.6


@pytest.mark.usefixtures("evaluation")
def test_features_are_independent_of_other_clips(project):
    corpus_features = extract_arrays(project, **SETTINGS)["X"]
    subset_features = extract_arrays(project, runs="subset", corpus__labels=["it"], **SETTINGS)["X"]
    assert_array_equal(subset_features, corpus_features[32:])


def test_model_header_pins_checkpoint_revision(model_path):
    revision = resolve_feature_set(WHISPER_TINY_OPTIONS).revision
    assert revision in str(load_npz(model_path)["header"])


def test_predict_runs_offline_without_torch(model_path):
    clip_path = read_demo_rows(1)["path"][0]
    command = [sys.executable, "-c", OFFLINE_PREDICT_SCRIPT, model_path, clip_path]
    assert subprocess.check_output(command, text=True) == "es False\n"


def test_precision_override_preserves_confident_labels(predictions):
    confident_indices = [
        index
        for index, prediction in enumerate(predictions.int8)
        if max(prediction["probabilities"].values()) > 0.6
    ]
    assert len(confident_indices) > 5
    for index in confident_indices:
        assert predictions.float32[index]["label"] == predictions.int8[index]["label"]


def test_precision_override_changes_probabilities(predictions):
    assert predictions.float32[0]["probabilities"] != predictions.int8[0]["probabilities"]


def test_modified_local_checkpoint_raises_input_error(speech_project):
    checkpoint_directory = shutil.copytree(
        get_whisper_directory(), speech_project.directory / "local"
    )
    features = [WHISPER_TINY_OPTIONS | {"checkpoint": "./local"}]
    result = speech_project.run_command(
        "train", features=features, corpus__per_label=4, select__method="all", augment=[]
    )
    config_path = checkpoint_directory / "config.json"
    config_path.write_text(config_path.read_text() + "\n")
    with pytest.raises(InputError, match="has changed"):
        slidcli.load_model(result["models"]["lda"])
