"""The `whisper` feature set on ONNX Runtime."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from slidcli.audio.front_end import FrontEnd
from slidcli.errors import InputError
from slidcli.features.neural.whisper_network import WhisperNetwork
from tests.features.embeddings import FLOAT32_OPTIONS, FRENCH_CLIP, compute_embedding
from tests.helpers import WHISPER_TINY_OPTIONS, read_resampled_demo_clip, resolve_feature_set

pytestmark = [pytest.mark.network, pytest.mark.slow]

HIDDEN_SIZE = 384
FIRST_LAYER_MASK = np.arange(2019) < HIDDEN_SIZE
ENCODER_ONLY_OPTIONS = {"decoder": False, "logits": False}
TWO_LAYER_OPTIONS = FLOAT32_OPTIONS | ENCODER_ONLY_OPTIONS | {"layers": [2, 3], "pooling": "mean"}


def prepare_window(samples, keep_silence):
    segment = next(FrontEnd().segment_audio([(samples, 16_000)]))
    feature_set = resolve_feature_set(WHISPER_TINY_OPTIONS | {"keep_silence": keep_silence})
    [window] = feature_set.prepare_input(segment, 16_000)
    return window


@pytest.fixture
def clip_with_silence():
    silence = np.random.default_rng(0).normal(0, 2e-4, 3 * 16_000)
    return np.concatenate([silence, FRENCH_CLIP, silence, FRENCH_CLIP, silence])


@pytest.fixture(scope="module")
def full_rate_embedding():
    return compute_embedding(TWO_LAYER_OPTIONS)


@pytest.fixture(scope="module")
def subsampled_embedding():
    return compute_embedding(TWO_LAYER_OPTIONS | {"thin_after": 2})


def test_int8_error_is_small_relative_to_clip_variance():
    clips = [read_resampled_demo_clip(index) for index in range(0, 288, 24)]
    float32_embeddings = np.array([compute_embedding(FLOAT32_OPTIONS, clip) for clip in clips])
    int8_embeddings = np.array([compute_embedding(WHISPER_TINY_OPTIONS, clip) for clip in clips])
    relative_errors = (int8_embeddings - float32_embeddings) / float32_embeddings.std(axis=0)
    assert 0 < np.sqrt(np.mean(relative_errors**2)) < 0.3


@pytest.mark.parametrize(
    ("options", "required_mask", "last_graph_prefix"),
    [
        pytest.param({"layers": [2]} | ENCODER_ONLY_OPTIONS, None, "encoder1", id="encoder_only"),
        pytest.param({"layers": [1, 3]}, FIRST_LAYER_MASK, "encoder0", id="masked"),
        pytest.param({"layers": [1]}, None, "head", id="logits"),
    ],
)
def test_forward_pass_stops_at_last_required_layer(
    monkeypatch, options, required_mask, last_graph_prefix
):
    graph_names = []
    get_compiled_graph = WhisperNetwork._get_compiled_graph

    def record_graph_name(network, name, build_graph):
        graph_names.append(name)
        return get_compiled_graph(network, name, build_graph)

    monkeypatch.setattr(WhisperNetwork, "_get_compiled_graph", record_graph_name)
    compute_embedding(WHISPER_TINY_OPTIONS | options, required_mask=required_mask)
    assert graph_names[-1].startswith(last_graph_prefix)


@pytest.mark.parametrize(
    "options", [{"layers": [2]} | ENCODER_ONLY_OPTIONS, {"layers": [1]}], ids=["encoder", "logits"]
)
def test_embedding_is_deterministic(options):
    expected = compute_embedding(WHISPER_TINY_OPTIONS | options)
    assert_array_equal(compute_embedding(WHISPER_TINY_OPTIONS | options), expected)


def test_mask_does_not_change_required_features():
    options = WHISPER_TINY_OPTIONS | {"layers": [1, 3]}
    embedding = compute_embedding(options, required_mask=FIRST_LAYER_MASK)
    assert_array_equal(embedding[FIRST_LAYER_MASK], compute_embedding(options)[FIRST_LAYER_MASK])


def test_silence_is_removed_from_input(clip_with_silence):
    window = prepare_window(clip_with_silence, keep_silence=False)
    assert len(FRENCH_CLIP) < len(window) < 2 * len(FRENCH_CLIP) + 16_000


def test_keep_silence_retains_full_input(clip_with_silence):
    assert len(prepare_window(clip_with_silence, keep_silence=True)) > len(clip_with_silence)


@pytest.mark.parametrize(
    ("pad", "encoder_layer_count", "decoder_layer_count", "expected_seconds"),
    [
        pytest.param("auto", 24, 24, 1.5, id="auto_medium"),
        pytest.param("auto", 32, 4, 10, id="auto_turbo"),
        pytest.param("auto", 32, 32, 30, id="auto_large"),
        pytest.param("false", 32, 4, 1.5, id="false_turbo"),
        pytest.param("true", 4, 4, 30, id="true_tiny"),
        pytest.param("6", 4, 4, 6, id="6_seconds"),
        pytest.param("1", 4, 4, 1.5, id="1_second"),
    ],
)
def test_pad_option_resolves_to_window_length(
    tmp_path, pad, encoder_layer_count, decoder_layer_count, expected_seconds
):
    checkpoint = resolve_feature_set(WHISPER_TINY_OPTIONS).resolved_checkpoint
    (tmp_path / "model.safetensors").symlink_to(checkpoint.directory / "model.safetensors")
    layer_counts = {"encoder_layers": encoder_layer_count, "decoder_layers": decoder_layer_count}
    (tmp_path / "config.json").write_text(json.dumps(checkpoint.config | layer_counts))
    options = WHISPER_TINY_OPTIONS | {"checkpoint": str(tmp_path), "pad": pad}
    feature_set = resolve_feature_set(options)
    assert feature_set.pad != "auto"
    assert len(feature_set.prepare_window(FRENCH_CLIP[:16_000])) == expected_seconds * 16_000


def test_long_clip_is_averaged_over_windows():
    window = np.resize(FRENCH_CLIP, 16 * 16_000)
    embedding = compute_embedding(WHISPER_TINY_OPTIONS, np.tile(window, 2))
    assert_allclose(embedding, compute_embedding(WHISPER_TINY_OPTIONS, window), atol=1e-5)


def test_subsampling_preserves_earlier_layers(full_rate_embedding, subsampled_embedding):
    assert_array_equal(subsampled_embedding[:HIDDEN_SIZE], full_rate_embedding[:HIDDEN_SIZE])


def test_subsampling_changes_later_layers(full_rate_embedding, subsampled_embedding):
    assert (subsampled_embedding[HIDDEN_SIZE:] != full_rate_embedding[HIDDEN_SIZE:]).all()


def test_subsampled_layers_correlate_with_full_rate(full_rate_embedding, subsampled_embedding):
    correlation = np.corrcoef(subsampled_embedding[HIDDEN_SIZE:], full_rate_embedding[HIDDEN_SIZE:])
    assert correlation[0, 1] > 0.95


def test_subsampling_after_last_layer_raises_input_error():
    with pytest.raises(InputError, match="must be under 4"):
        resolve_feature_set(TWO_LAYER_OPTIONS | {"thin_after": 4})
