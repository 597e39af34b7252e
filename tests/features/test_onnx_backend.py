"""The int8 quantisation and the on-disk graph cache of the ONNX backend."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from slidcli.features.neural import onnx_graph
from slidcli.features.neural.graph import Graph
from slidcli.features.neural.onnx_backend import OnnxBackend


def run_int8_linear_layer(cache_directory, weights, frames):
    """Return `frames @ weights.T` as computed by a new int8 backend."""

    def build_graph():
        graph = Graph()
        bias = np.zeros(len(weights), np.float32)
        graph.outputs = [graph.linear(graph.add_input(), weights, bias)]
        return graph

    compiled_graph = OnnxBackend("int8", cache_directory).compile_graph("linear", build_graph)
    [output] = compiled_graph(frames[None])
    return output[0]


def run_identity_layer(cache_directory):
    weights = np.eye(64, dtype=np.float32)
    return run_int8_linear_layer(cache_directory, weights, np.ones((1, 64), np.float32))


@pytest.fixture
def serialise_spy(monkeypatch):
    spy = Mock(wraps=onnx_graph.serialise_graph)
    monkeypatch.setattr(onnx_graph, "serialise_graph", spy)
    return spy


@pytest.mark.parametrize("frame_index", [0, 2], ids=["unit_scale", "all_zero"])
def test_activations_are_quantised_per_frame(tmp_path, frame_index):
    rng = np.random.default_rng(0)
    weights = rng.standard_normal((32, 64), np.float32)
    frames = rng.standard_normal((3, 64), np.float32) * np.float32([[1], [1000], [0]])
    output = run_int8_linear_layer(tmp_path, weights, frames)
    assert_allclose(output[frame_index], frames[frame_index] @ weights.T, atol=0.5)


def test_quantisation_is_robust_to_outlier_weight_column(tmp_path):
    weights, frames = np.random.default_rng(0).standard_normal((2, 64, 64), np.float32)
    frames[:, 5] = 0
    weights[:, 5] = 100
    output = run_int8_linear_layer(tmp_path, weights, frames)
    assert np.std(output - frames @ weights.T) < 2


def test_cached_graph_is_reused(tmp_path, serialise_spy):
    expected = run_identity_layer(tmp_path)
    assert_array_equal(run_identity_layer(tmp_path), expected)
    assert serialise_spy.call_count == 1


def test_corrupt_cached_graph_is_rebuilt(tmp_path, serialise_spy):
    expected = run_identity_layer(tmp_path)
    [graph_path] = tmp_path.iterdir()
    content = bytearray(graph_path.read_bytes())
    content[len(content) // 2] ^= 0x40
    graph_path.write_bytes(content)
    assert_array_equal(run_identity_layer(tmp_path), expected)
    assert serialise_spy.call_count == 2


def test_graph_runs_without_writable_cache_directory(tmp_path):
    expected = run_identity_layer(tmp_path)
    [graph_path] = tmp_path.iterdir()
    assert_array_equal(run_identity_layer(graph_path / "subdirectory_of_file"), expected)
