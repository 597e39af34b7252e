"""Resolution of `backend` and `precision` on machines with and without a GPU."""

import pytest

from slidcli.errors import InputError
from slidcli.features import FEATURE_SETS
from tests.features.embeddings import disable_gpu, enable_gpu
from tests.helpers import WHISPER_TINY_OPTIONS, require_module, resolve_feature_set

pytestmark = pytest.mark.network

AUTO_OPTIONS = WHISPER_TINY_OPTIONS | {"backend": "auto"}


def test_cache_identity_contains_resolved_cpu_defaults(monkeypatch):
    disable_gpu(monkeypatch)
    identity = resolve_feature_set(AUTO_OPTIONS).get_cache_identity()
    assert (identity["backend"], identity["precision"]) == ("onnx", "int8")


def test_float16_on_onnx_raises_input_error():
    with pytest.raises(InputError, match="cannot run with backend onnx and precision float16"):
        resolve_feature_set(WHISPER_TINY_OPTIONS | {"precision": "float16"})


def test_float16_without_gpu_raises_input_error(monkeypatch):
    disable_gpu(monkeypatch)
    with pytest.raises(InputError, match=r"needs a GPU|'neural' extra"):
        resolve_feature_set(AUTO_OPTIONS | {"precision": "float16"})


def test_stored_cuda_options_fall_back_to_onnx_float32(monkeypatch):
    disable_gpu(monkeypatch)
    stored_options = WHISPER_TINY_OPTIONS | {"backend": "cuda", "precision": "float16"}
    stored_feature_set = FEATURE_SETS.parse_component(stored_options)
    feature_set = stored_feature_set.select_backend(None, None).resolve_defaults()
    assert (feature_set.backend, feature_set.precision) == ("onnx", "float32")


@pytest.mark.slow
@require_module("transformers")
def test_gpu_defaults_to_batched_float16(monkeypatch):
    enable_gpu(monkeypatch)
    feature_set = resolve_feature_set(AUTO_OPTIONS)
    assert (feature_set.backend, feature_set.precision) == ("cuda", "float16")
    assert feature_set.is_batched


@pytest.mark.slow
@require_module("transformers")
def test_bfloat16_without_gpu_selects_torch(monkeypatch):
    disable_gpu(monkeypatch)
    assert resolve_feature_set(AUTO_OPTIONS | {"precision": "bfloat16"}).backend == "torch"
