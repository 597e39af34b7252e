"""Batch sizes and failures of extraction on the cuda backend."""

import numpy as np
import pytest

from slidcli.extraction import gpu_batching
from slidcli.extraction.worker import PendingClip
from slidcli.features.whisper import Whisper
from tests.features.embeddings import FLOAT32_OPTIONS, enable_gpu
from tests.helpers import load_npz, require_module

CUDA_OPTIONS = FLOAT32_OPTIONS | {"backend": "cuda"}


def test_batch_of_long_clips_is_limited_to_core_count():
    clips = [PendingClip(index, "long.wav", 0, 3600, "mix", 0) for index in range(9)]
    batches = gpu_batching._iter_clip_batches(clips, core_count=4)
    assert [len(batch) for batch in batches] == [4, 4, 1]


@pytest.mark.network
@pytest.mark.slow
@require_module("transformers")
def test_clip_with_overflowing_features_is_skipped(speech_project, monkeypatch):
    embed_windows = Whisper.embed_windows

    def embed_with_overflow(feature_set, windows, required_mask):
        embeddings = embed_windows(feature_set, windows, required_mask)
        embeddings[0] = np.inf
        return embeddings

    enable_gpu(monkeypatch)
    monkeypatch.setattr(Whisper, "embed_windows", embed_with_overflow)
    result = speech_project.run_command("extract", features=[CUDA_OPTIONS], augment=[])
    assert result["clips"] < 48
    assert np.isfinite(load_npz(result["features"])["X"]).all()


@pytest.mark.network
@pytest.mark.slow
@require_module("transformers")
def test_gpu_out_of_memory_is_reported(speech_project, monkeypatch):
    import torch

    def raise_out_of_memory(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    enable_gpu(monkeypatch)
    monkeypatch.setattr(Whisper, "embed_windows", raise_out_of_memory)
    error = speech_project.get_cli_error("extract", features=[CUDA_OPTIONS], corpus__per_label=4)
    assert "GPU is out of memory" in error
