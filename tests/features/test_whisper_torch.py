"""Whisper on the torch and cuda backends, compared with transformers and ONNX Runtime."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from slidcli.features.neural import pretrained
from tests.features.embeddings import (
    BATCH_CLIPS,
    FLOAT32_OPTIONS,
    FRENCH_CLIP,
    compute_batch_embeddings,
    compute_embedding,
    enable_gpu,
    record_forward_passes,
)
from tests.helpers import WHISPER_TINY_OPTIONS, require_module, resolve_feature_set

pytestmark = [require_module("transformers"), pytest.mark.network, pytest.mark.slow]

PADDED_OPTIONS = FLOAT32_OPTIONS | {
    "pad": True,
    "layers": [2, -1],
    "pooling": "mean",
    "normalise": False,
}
FIRST_LOGIT_INDEX = 3 * 384
SAMPLES_PER_ENCODER_FRAME = 320


@pytest.fixture(scope="module")
def transformers_embedding():
    """The features of `PADDED_OPTIONS`, from the forward pass of transformers."""
    import torch
    from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration

    feature_set = resolve_feature_set(PADDED_OPTIONS)
    checkpoint = feature_set.resolved_checkpoint
    model = WhisperForConditionalGeneration.from_pretrained(checkpoint.directory)
    extractor = WhisperFeatureExtractor(**checkpoint.read_json("preprocessor_config.json"))
    log_mel = extractor(FRENCH_CLIP, sampling_rate=16_000, return_tensors="pt").input_features
    with torch.inference_mode():
        start_token = torch.tensor([[model.config.decoder_start_token_id]])
        output = model(log_mel, decoder_input_ids=start_token, output_hidden_states=True)
    logits = output.logits[0, 0, list(feature_set.get_language_tokens().values())]
    frame_count = len(FRENCH_CLIP) // SAMPLES_PER_ENCODER_FRAME + 1
    feature_blocks = [
        output.encoder_hidden_states[2][0, :frame_count].mean(0),
        output.encoder_last_hidden_state[0, :frame_count].mean(0),
        output.decoder_hidden_states[-1][0, 0],
        logits - logits.mean(),
    ]
    return torch.cat(feature_blocks).numpy()


@pytest.fixture(scope="module", params=["onnx", "torch"])
def padded_embedding(request):
    return compute_embedding(PADDED_OPTIONS | {"backend": request.param})


@pytest.fixture(params=[{}, {"thin_after": 1}], ids=["full_rate", "subsampled"])
def batch_options(request, monkeypatch):
    """Options for the cuda backend, whose batches are limited to 6 s."""
    enable_gpu(monkeypatch)
    monkeypatch.setattr(pretrained, "MAX_BATCH_SECONDS", 6)
    return FLOAT32_OPTIONS | request.param


def test_padded_features_match_transformers(padded_embedding, transformers_embedding):
    assert_allclose(padded_embedding, transformers_embedding, atol=2e-3, rtol=1e-3)


def test_largest_logit_identifies_language(padded_embedding):
    logit_features = resolve_feature_set(PADDED_OPTIONS).describe_features()[FIRST_LOGIT_INDEX:]
    language_index = padded_embedding[FIRST_LOGIT_INDEX:].argmax()
    assert logit_features[language_index].name == "whisper_lang_fr"


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_correlates_with_float32(monkeypatch, precision):
    enable_gpu(monkeypatch)
    embeddings = compute_batch_embeddings(WHISPER_TINY_OPTIONS | {"precision": precision})
    for embedding, clip in zip(embeddings, BATCH_CLIPS, strict=True):
        assert np.corrcoef(embedding, compute_embedding(FLOAT32_OPTIONS, clip))[0, 1] > 0.995


def test_windows_are_batched_by_length_within_limit(batch_options, monkeypatch):
    forward_passes = record_forward_passes(monkeypatch)
    compute_batch_embeddings(batch_options)
    window_lengths = [forward_pass.window_lengths for forward_pass in forward_passes]
    assert window_lengths == [[32_160, 22_240], [16_960, 16_960]]


def test_batched_features_match_unbatched(batch_options):
    expected = [compute_embedding(batch_options, clip) for clip in BATCH_CLIPS]
    assert_allclose(compute_batch_embeddings(batch_options), expected, atol=5e-3, rtol=1e-3)
