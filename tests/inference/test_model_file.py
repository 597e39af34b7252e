"""Validation of untrusted, corrupt, oversized and newer model files."""

import json
import pickle
import zipfile

import numpy as np
import pytest

from slidcli.inference import model_file
from tests.helpers import MODEL_V2_PATH, get_cli_error, load_npz, run_predict
from tests.inference.support import FRENCH_CLIP_PATH

CORRUPT_MODEL_MESSAGE = "is not a model file from slid train, or is corrupt"


class PicklePayload:
    """An object that creates the file `marker_path` when it is unpickled."""

    def __init__(self, marker_path):
        self.marker_path = marker_path

    def __reduce__(self):
        return self.marker_path.touch, ()


def write_modified_model(directory, header_overrides=None, array_overrides=None):
    """Write a copy of a valid model with the overrides applied, and return its path."""
    arrays = load_npz(MODEL_V2_PATH) | (array_overrides or {})
    header = json.loads(str(arrays["header"])) | (header_overrides or {})
    arrays["header"] = json.dumps(header)
    model_path = directory / "modified.npz"
    np.savez(model_path, **arrays)
    return model_path


def get_predict_error(model_path):
    return get_cli_error("predict", "--model", model_path, FRENCH_CLIP_PATH)


def test_copy_without_overrides_is_valid(tmp_path):
    [prediction] = run_predict("--model", write_modified_model(tmp_path), FRENCH_CLIP_PATH)
    assert prediction["probabilities"]


def test_pickle_file_is_rejected_without_unpickling(tmp_path):
    payload = PicklePayload(tmp_path / "marker")
    model_path = tmp_path / "model.pkl"
    model_path.write_bytes(pickle.dumps(payload))
    assert CORRUPT_MODEL_MESSAGE in get_predict_error(model_path)
    assert not payload.marker_path.exists()


def test_object_array_is_rejected_without_unpickling(tmp_path):
    payload = PicklePayload(tmp_path / "marker")
    model_path = write_modified_model(tmp_path, array_overrides={"mask": np.array([payload])})
    assert CORRUPT_MODEL_MESSAGE in get_predict_error(model_path)
    assert not payload.marker_path.exists()


@pytest.mark.parametrize(
    "header_overrides",
    [
        pytest.param(
            {"members": [{"kind": "sklearn", "estimator": "os.getpid"}]}, id="import_path"
        ),
        pytest.param({"labels": ["a", "b"]}, id="label_count_mismatch"),
    ],
)
def test_invalid_header_is_rejected(tmp_path, header_overrides):
    model_path = write_modified_model(tmp_path, header_overrides)
    assert CORRUPT_MODEL_MESSAGE in get_predict_error(model_path)


def test_weight_shape_mismatch_is_rejected(tmp_path):
    array_overrides = {"member0.fitted.weights": np.zeros((2, 2))}
    model_path = write_modified_model(tmp_path, array_overrides=array_overrides)
    assert CORRUPT_MODEL_MESSAGE in get_predict_error(model_path)


def test_newer_format_version_requires_upgrade(tmp_path):
    model_path = write_modified_model(tmp_path, {"version": 4, "unknown_field": 1})
    assert "requires a newer slid release" in get_predict_error(model_path)


def test_uncompressed_size_limit_is_enforced(tmp_path, monkeypatch):
    max_model_bytes = 2**24
    model_path = write_modified_model(tmp_path)
    with zipfile.ZipFile(model_path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding.npy", bytes(max_model_bytes))
    monkeypatch.setattr(model_file, "MAX_MODEL_BYTES", max_model_bytes)
    assert "exceeds a limit for model files" in get_predict_error(model_path)
