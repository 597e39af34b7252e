"""The `encoder` feature set for checkpoints of the wav2vec2 family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from slidcli.errors import InputError
from slidcli.features.encoder import Encoder
from tests.features.embeddings import (
    BATCH_CLIPS,
    compute_batch_embeddings,
    compute_embedding,
    enable_gpu,
)
from tests.helpers import WAV2VEC2_OPTIONS, require_module, resolve_feature_set

pytestmark = [require_module("transformers"), pytest.mark.slow]

GROUP_NORM_CONFIG = {"conv_dim": [16] * 7}
LAYER_NORM_CONFIG = GROUP_NORM_CONFIG | {"feat_extract_norm": "layer", "do_stable_layer_norm": True}


@pytest.fixture(scope="module")
def wav2vec2_embedding():
    return compute_embedding(WAV2VEC2_OPTIONS)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(("wav2vec2", GROUP_NORM_CONFIG), id="wav2vec2_group_norm"),
        pytest.param(("wav2vec2", LAYER_NORM_CONFIG), id="wav2vec2_layer_norm"),
        pytest.param(("hubert", LAYER_NORM_CONFIG), id="hubert"),
        pytest.param(("wavlm", LAYER_NORM_CONFIG), id="wavlm"),
        pytest.param(("wav2vec2-bert", {}), id="wav2vec2_bert"),
    ],
)
def random_checkpoint(request, tmp_path_factory):
    """A randomly initialised model of three layers, and the options that load its checkpoint."""
    import torch
    import transformers

    model_type, config_overrides = request.param
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        model_type,
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=3,
        num_attention_heads=2,
        **config_overrides,
    )
    model = transformers.AutoModel.from_config(config).eval()
    directory = tmp_path_factory.mktemp("checkpoint")
    model.save_pretrained(directory)
    return model, {"kind": "encoder", "checkpoint": str(directory), "precision": "float32"}


def compute_reference_embedding(model, clip, layer):
    """Return the mean and standard deviation of `layer`, from the full forward pass of `model`."""
    import torch
    import transformers

    if model.config.model_type == "wav2vec2-bert":
        extractor = transformers.SeamlessM4TFeatureExtractor()
    else:
        extractor = transformers.Wav2Vec2FeatureExtractor()
    inputs = extractor(clip, sampling_rate=16_000, return_tensors="pt", pad_to_multiple_of=None)
    with torch.inference_mode():
        states = model(**inputs, output_hidden_states=True).hidden_states[layer][0]
        return torch.cat([states.mean(0), states.std(0, correction=0)]).numpy()


@pytest.mark.network
def test_middle_layer_is_default():
    features = resolve_feature_set(WAV2VEC2_OPTIONS).describe_features()
    assert {feature.family for feature in features} == {"encoder06_mean", "encoder06_std"}


@pytest.mark.network
def test_embedding_length_matches_description(wav2vec2_embedding):
    features = resolve_feature_set(WAV2VEC2_OPTIONS).describe_features()
    assert wav2vec2_embedding.shape == (len(features),)


@pytest.mark.network
def test_embedding_is_finite(wav2vec2_embedding):
    assert np.isfinite(wav2vec2_embedding).all()


@pytest.mark.network
def test_standard_deviations_are_positive(wav2vec2_embedding):
    assert wav2vec2_embedding[768:].min() > 0


@pytest.mark.network
def test_whisper_feature_set_rejects_wav2vec2_checkpoint():
    with pytest.raises(InputError, match="is not a Whisper checkpoint"):
        compute_embedding(WAV2VEC2_OPTIONS | {"kind": "whisper"})


@pytest.mark.parametrize("layer", [2, 3])
def test_batched_features_match_transformers(monkeypatch, random_checkpoint, layer):
    enable_gpu(monkeypatch)
    model, options = random_checkpoint
    expected = [compute_reference_embedding(model, clip, layer) for clip in BATCH_CLIPS]
    assert_allclose(compute_batch_embeddings(options | {"layers": layer}), expected, atol=1e-3)


def test_all_layers_equal_separate_extractions(random_checkpoint):
    options = random_checkpoint[1] | {"backend": "torch"}
    expected = [compute_embedding(options | {"layers": layer}) for layer in (1, 2, 3)]
    assert_array_equal(compute_embedding(options | {"layers": "all"}), np.concatenate(expected))


def test_mask_does_not_change_required_features(random_checkpoint):
    options = random_checkpoint[1] | {"backend": "torch", "layers": "all"}
    mask = np.isin(np.arange(192), [3, 100])
    embedding = compute_embedding(options, required_mask=mask)
    assert_array_equal(embedding[mask], compute_embedding(options)[mask])


def test_layers_after_mask_are_not_loaded(monkeypatch, random_checkpoint):
    depths = []
    get_network = Encoder.get_network

    def record_depth(feature_set, depth):
        depths.append(depth)
        return get_network(feature_set, depth)

    monkeypatch.setattr(Encoder, "get_network", record_depth)
    options = random_checkpoint[1] | {"backend": "torch", "layers": "all"}
    compute_embedding(options, required_mask=np.arange(192) == 100)
    assert depths == [2]


@pytest.mark.parametrize("layer", [2, 3])
def test_network_is_truncated_after_requested_layer(monkeypatch, random_checkpoint, layer):
    enable_gpu(monkeypatch)
    _, options = random_checkpoint
    network = resolve_feature_set(options | {"layers": layer}).get_network(layer)
    assert len(network.model.encoder.layers) == layer
