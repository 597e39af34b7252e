"""Migrations of the feature options in model files from earlier releases."""

import json

import numpy as np
import pytest

import slidcli
from slidcli.errors import InputError
from slidcli.inference.migrations import migrate_feature_options
from tests.features.embeddings import FLOAT32_OPTIONS, save_untied_checkpoint
from tests.helpers import (
    WAV2VEC2_OPTIONS,
    WHISPER_TINY_OPTIONS,
    create_speech_project,
    load_npz,
    read_demo_rows,
)

TRAIN_SETTINGS = {"corpus__per_label": 4, "select__method": "all"}


def copy_model(source_path, output_path, format_version, **feature_options):
    """Copy a model, replacing its format version and options of its first feature set."""
    arrays = load_npz(source_path)
    header = json.loads(str(arrays["header"]))
    header["version"] = format_version
    assert feature_options.keys() <= header["features"][0].keys()
    header["features"][0] |= feature_options
    np.savez(output_path, **arrays | {"header": json.dumps(header)})
    return output_path


def predict_demo_clip(model_path):
    return slidcli.load_model(model_path).predict(read_demo_rows(1)["path"][0])


@pytest.fixture(scope="module")
def model_without_logits(tmp_path_factory):
    project = create_speech_project(tmp_path_factory.mktemp("project"))
    features = [WHISPER_TINY_OPTIONS | {"logits": False}]
    return project.run_command("train", features=features, **TRAIN_SETTINGS)["models"]["lda"]


def test_version_1_encoder_options_migrate_to_float32():
    options = WAV2VEC2_OPTIONS | {"precision": "auto", "version": 1}
    assert migrate_feature_options(options, 1)["precision"] == "float32"


@pytest.mark.network
@pytest.mark.slow
def test_version_1_model_with_missing_logits_is_migrated(tmp_path, model_without_logits):
    # The reference also has version 1, because that version changes the audio limits too.
    reference_path = copy_model(model_without_logits, tmp_path / "reference.npz", 1)
    mismatched_path = copy_model(model_without_logits, tmp_path / "mismatched.npz", 1, logits=True)
    prediction = predict_demo_clip(mismatched_path)
    assert prediction.label is not None
    assert prediction == predict_demo_clip(reference_path)


@pytest.mark.network
@pytest.mark.slow
def test_version_2_model_with_missing_logits_is_corrupt(tmp_path, model_without_logits):
    mismatched_path = copy_model(model_without_logits, tmp_path / "mismatched.npz", 2, logits=True)
    with pytest.raises(InputError, match="or is corrupt"):
        slidcli.load_model(mismatched_path)


@pytest.mark.network
@pytest.mark.slow
def test_model_without_tied_logits_key_uses_token_embeddings(tmp_path_factory, speech_project):
    untied_options = save_untied_checkpoint(tmp_path_factory.mktemp("checkpoint"))
    result = speech_project.run_command(
        "train", features=[FLOAT32_OPTIONS], augment=[], **TRAIN_SETTINGS
    )
    reference_path = result["models"]["lda"]
    model_path = copy_model(
        reference_path,
        speech_project.directory / "untied.npz",
        2,
        checkpoint=untied_options["checkpoint"],
        revision=None,
    )
    assert predict_demo_clip(model_path) == predict_demo_clip(reference_path)
