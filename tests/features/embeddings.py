"""Inputs, extraction and GPU simulation for the tests of pretrained feature sets."""

import os
import shutil
from typing import NamedTuple

from safetensors.numpy import load_file, save_file

from slidcli.features.neural import backends
from slidcli.features.whisper import Whisper
from tests.helpers import WHISPER_TINY_OPTIONS, read_resampled_demo_clip, resolve_feature_set

FLOAT32_OPTIONS = WHISPER_TINY_OPTIONS | {"precision": "float32"}
FRENCH_CLIP = read_resampled_demo_clip()
BATCH_CLIPS = [FRENCH_CLIP[:length] for length in (9000, 24_160, 9000, 14_321)]


class ForwardPass(NamedTuple):
    process_id: int
    backend: str
    window_lengths: list[int]


def compute_embedding(options, samples=FRENCH_CLIP, required_mask=None):
    return resolve_feature_set(options).compute_features(samples, 16_000, required_mask).vector


def compute_batch_embeddings(options):
    """Return the embeddings of `BATCH_CLIPS` from one batched call on the cuda backend."""
    feature_set = resolve_feature_set(options | {"backend": "cuda"})
    windows = [feature_set.split_into_windows(clip) for clip in BATCH_CLIPS]
    return [features.vector for features in feature_set.extract_batch(windows, 16_000)]


def enable_gpu(monkeypatch):
    """Make the cuda backend available. It runs on the CPU if the machine has no GPU."""
    if not backends.has_gpu():
        monkeypatch.setattr(backends, "has_gpu", lambda: True)
        monkeypatch.setitem(backends.TORCH_DEVICES, "cuda", "cpu")


def disable_gpu(monkeypatch):
    monkeypatch.setattr(backends, "has_gpu", lambda: False)


def record_forward_passes(monkeypatch):
    """Return a list that receives a `ForwardPass` for each call of `Whisper.embed_windows`."""
    forward_passes = []
    embed_windows = Whisper.embed_windows

    def record_call(feature_set, windows, required_mask):
        window_lengths = [len(window) for window in windows]
        forward_passes.append(ForwardPass(os.getpid(), feature_set.backend, window_lengths))
        return embed_windows(feature_set, windows, required_mask)

    monkeypatch.setattr(Whisper, "embed_windows", record_call)
    return forward_passes


def get_whisper_directory():
    return resolve_feature_set(WHISPER_TINY_OPTIONS).resolved_checkpoint.directory


def load_whisper_tensors():
    return load_file(get_whisper_directory() / "model.safetensors")


def copy_whisper_config(directory):
    """Copy whisper-tiny without its weights to `directory`; return the options that load it."""
    for file_name in ("config.json", "generation_config.json"):
        shutil.copy(get_whisper_directory() / file_name, directory)
    return FLOAT32_OPTIONS | {"checkpoint": str(directory)}


def save_untied_checkpoint(directory):
    """Save whisper-tiny with an output projection that negates each logit; return its options."""
    tensors = load_whisper_tensors()
    tensors["proj_out.weight"] = -tensors["model.decoder.embed_tokens.weight"]
    save_file(tensors, directory / "model.safetensors")
    return copy_whisper_config(directory)
