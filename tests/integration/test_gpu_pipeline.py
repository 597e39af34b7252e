"""Extraction, prediction and diarization on the cuda backend, simulated if there is no GPU."""

import json
import os
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import slidcli
from slidcli.extraction import gpu_batching
from tests.features.embeddings import (
    FLOAT32_OPTIONS,
    disable_gpu,
    enable_gpu,
    record_forward_passes,
)
from tests.helpers import (
    WHISPER_TINY_OPTIONS,
    create_speech_project,
    extract_arrays,
    load_npz,
    read_demo_rows,
    read_resampled_demo_clip,
    require_module,
    run_predict,
)

pytestmark = [require_module("transformers"), pytest.mark.network, pytest.mark.slow]

CHECKPOINT = WHISPER_TINY_OPTIONS["checkpoint"]
SETTINGS = {
    "features": [FLOAT32_OPTIONS | {"backend": "auto"}, "mfcc_lpc"],
    "corpus__per_label": 6,
    "select__method": "all",
    "compute__jobs": 2,
    "augment": [],
}


@contextmanager
def record_gpu_passes():
    """Enable the cuda backend with batches of up to 7 clips; yield the list of forward passes."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        enable_gpu(monkeypatch)
        monkeypatch.setattr(gpu_batching, "MAX_BATCH_CLIPS", 7)
        yield record_forward_passes(monkeypatch)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return create_speech_project(tmp_path_factory.mktemp("project"))


@pytest.fixture(scope="module")
def gpu_extraction(project):
    with record_gpu_passes() as forward_passes:
        features = extract_arrays(project, **SETTINGS)["X"]
    return SimpleNamespace(features=features, forward_passes=forward_passes)


@pytest.fixture(scope="module")
def model_path(project, gpu_extraction):
    with record_gpu_passes():
        return project.run_command("train", **SETTINGS)["models"]["lda"]


@pytest.fixture(scope="module")
def gpu_prediction(model_path):
    clip_paths = read_demo_rows(2, offset=20)["path"]
    with record_gpu_passes() as forward_passes:
        predictions = run_predict("-m", model_path, "--jobs=2", *clip_paths)
    labels = [prediction["label"] for prediction in predictions]
    return SimpleNamespace(clip_paths=clip_paths, labels=labels, forward_passes=forward_passes)


def predict_zero_shot(clip_count):
    """Predict `clip_count` clips with a GPU threshold of two clips."""
    clip_paths = read_demo_rows(1)["path"][:clip_count]
    with record_gpu_passes() as forward_passes, pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("slidcli.cli.inference_options.MIN_GPU_CLIP_COUNT", 2)
        predictions = run_predict("--checkpoint", CHECKPOINT, *clip_paths)
    backends = {forward_pass.backend for forward_pass in forward_passes}
    return SimpleNamespace(first_label=predictions[0]["label"], backends=backends)


@pytest.fixture(scope="module")
def one_clip_prediction():
    return predict_zero_shot(1)


@pytest.fixture(scope="module")
def two_clip_prediction():
    return predict_zero_shot(2)


def load_float32_model(backend):
    return slidcli.load_model(
        checkpoint=CHECKPOINT, labels=["fr", "it"], backend=backend, precision="float32"
    )


@pytest.fixture(scope="module")
def bilingual_recording():
    clip_indices = (100, 101, 102, 200, 201, 202)
    return np.concatenate([read_resampled_demo_clip(index) for index in clip_indices])


@pytest.fixture(scope="module")
def gpu_diarization(bilingual_recording):
    with record_gpu_passes() as forward_passes:
        model = load_float32_model("cuda")
        model.threads = 8
        segments = model.diarize(bilingual_recording, 16_000)
    return SimpleNamespace(segments=segments, forward_passes=forward_passes)


def test_only_parent_process_runs_network(gpu_extraction):
    process_ids = {forward_pass.process_id for forward_pass in gpu_extraction.forward_passes}
    assert process_ids == {os.getpid()}


def test_extraction_batches_are_limited_to_max_batch_clips(gpu_extraction):
    forward_passes = gpu_extraction.forward_passes
    assert [len(forward_pass.window_lengths) for forward_pass in forward_passes] == [7, 7, 4]


def test_gpu_features_match_onnx(project, gpu_extraction):
    onnx_settings = SETTINGS | {"features": [FLOAT32_OPTIONS, "mfcc_lpc"]}
    expected = extract_arrays(project, **onnx_settings)["X"]
    assert_allclose(gpu_extraction.features, expected, atol=5e-3, rtol=1e-3)


def test_model_header_records_cuda_backend(model_path):
    header = json.loads(str(load_npz(model_path)["header"]))
    assert header["features"][0]["backend"] == "cuda"


def test_predict_batches_clips(gpu_prediction):
    assert len(gpu_prediction.forward_passes) < len(gpu_prediction.clip_paths)


def test_gpu_model_predicts_same_labels_on_cpu(monkeypatch, model_path, gpu_prediction):
    disable_gpu(monkeypatch)
    model = slidcli.load_model(model_path)
    labels = [model.predict(clip_path).label for clip_path in gpu_prediction.clip_paths]
    assert any(labels)
    assert labels == gpu_prediction.labels


def test_zero_shot_predict_uses_cpu_below_clip_threshold(one_clip_prediction):
    assert one_clip_prediction.backends == {"onnx"}


def test_zero_shot_predict_uses_gpu_at_clip_threshold(two_clip_prediction):
    assert two_clip_prediction.backends == {"cuda"}


def test_zero_shot_label_is_independent_of_backend(one_clip_prediction, two_clip_prediction):
    assert two_clip_prediction.first_label == one_clip_prediction.first_label


def test_diarize_batches_windows(gpu_diarization):
    forward_passes = gpu_diarization.forward_passes
    assert max(len(forward_pass.window_lengths) for forward_pass in forward_passes) > 1


def test_gpu_diarization_matches_onnx(bilingual_recording, gpu_diarization):
    onnx_segments = load_float32_model("onnx").diarize(bilingual_recording, 16_000)
    expected = [(segment.label, segment.end) for segment in onnx_segments]
    assert [(segment.label, segment.end) for segment in gpu_diarization.segments] == expected
