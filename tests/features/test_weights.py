"""Loading of Whisper weights from a local checkpoint directory."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file, save_file

from slidcli.errors import InputError
from slidcli.store.keys import compute_file_digest, compute_key
from tests.features.embeddings import (
    FLOAT32_OPTIONS,
    compute_embedding,
    copy_whisper_config,
    load_whisper_tensors,
    save_untied_checkpoint,
)
from tests.helpers import get_cli_error, read_demo_rows, require_module, resolve_feature_set

pytestmark = [pytest.mark.network, pytest.mark.slow]

LANGUAGE_COUNT = 99


@pytest.fixture
def options(tmp_path):
    """Options for a checkpoint in `tmp_path` that has config files but no weights yet."""
    return copy_whisper_config(tmp_path)


@pytest.fixture
def tensors():
    return load_whisper_tensors()


@pytest.fixture(scope="module", params=["encoder.", ""], ids=["prefixed", "unprefixed"])
def encoder_only_options(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("encoder_only")
    encoder_tensors = {
        name.replace("model.encoder.", request.param): tensor
        for name, tensor in load_whisper_tensors().items()
        if ".encoder." in name
    }
    save_file(encoder_tensors, directory / "model.safetensors")
    return copy_whisper_config(directory)


def save_with_extra_weights_file(tensors, directory):
    save_file(tensors, directory / "model.safetensors")
    name = "model.encoder.conv1.weight"
    save_file({name: 2 * tensors[name]}, directory / "model_old.safetensors")


def test_encoder_only_checkpoint_gives_encoder_features(encoder_only_options):
    overrides = {"decoder": False, "logits": False}
    expected = compute_embedding(FLOAT32_OPTIONS | overrides)
    assert_array_equal(compute_embedding(encoder_only_options | overrides), expected)


def test_encoder_only_checkpoint_rejects_decoder_features(encoder_only_options):
    with pytest.raises(InputError, match="has only Whisper's encoder"):
        resolve_feature_set(encoder_only_options)


def test_zero_shot_predict_rejects_encoder_only_checkpoint(encoder_only_options):
    clip_path = read_demo_rows(1)["path"][0]
    error = get_cli_error("predict", "--checkpoint", encoder_only_options["checkpoint"], clip_path)
    assert "only Whisper's encoder" in error


def test_sharded_bfloat16_weights_are_loaded(tmp_path, options, tensors):
    from ml_dtypes import bfloat16

    weight_map = {name: f"model-{index % 2}.safetensors" for index, name in enumerate(tensors)}
    for shard_name in set(weight_map.values()):
        shard_tensors = {
            name: tensor.astype(bfloat16)
            for name, tensor in tensors.items()
            if weight_map[name] == shard_name
        }
        save_file(shard_tensors, tmp_path / shard_name)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
    assert np.corrcoef(compute_embedding(options), compute_embedding(FLOAT32_OPTIONS))[0, 1] > 0.995


@require_module("torch")
def test_pickled_weights_are_loaded(tmp_path, options, tensors):
    import torch

    state_dict = {name: torch.tensor(tensor) for name, tensor in tensors.items()}
    torch.save(state_dict, tmp_path / "pytorch_model.bin")
    assert_array_equal(compute_embedding(options), compute_embedding(FLOAT32_OPTIONS))


def test_git_lfs_pointer_raises_input_error(tmp_path, options):
    (tmp_path / "model.safetensors").write_bytes(b"version https://git-lfs.github.com/spec/v1")
    with pytest.raises(InputError, match="Cannot load the checkpoint"):
        resolve_feature_set(options)


def test_invalid_shard_index_raises_input_error(tmp_path, options):
    (tmp_path / "model.safetensors.index.json").write_text('{"weight_')
    with pytest.raises(InputError, match="is not a JSON index"):
        resolve_feature_set(options)


def test_extra_weights_file_is_ignored(tmp_path, options, tensors):
    save_with_extra_weights_file(tensors, tmp_path)
    assert_array_equal(compute_embedding(options), compute_embedding(FLOAT32_OPTIONS))


def test_stored_revision_loads_extra_weights_file_in_its_digest(tmp_path, options, tensors):
    save_with_extra_weights_file(tensors, tmp_path)
    file_digests = [[path.name, compute_file_digest(path)] for path in sorted(tmp_path.iterdir())]
    embedding = compute_embedding(options | {"revision": compute_key(file_digests)})

    merged_tensors = tensors | load_file(tmp_path / "model_old.safetensors")
    (tmp_path / "model.safetensors").unlink()
    save_file(merged_tensors, tmp_path / "model.safetensors")
    assert_array_equal(embedding, compute_embedding(options))


def test_logits_use_untied_output_projection(tmp_path):
    logits = compute_embedding(save_untied_checkpoint(tmp_path))[-LANGUAGE_COUNT:]
    assert_allclose(logits, -compute_embedding(FLOAT32_OPTIONS)[-LANGUAGE_COUNT:], atol=1e-4)
