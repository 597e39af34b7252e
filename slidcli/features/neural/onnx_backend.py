"""The ONNX Runtime backend."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from slidcli.features.neural.graph import CompiledGraph, Graph
from slidcli.onnx_sessions import create_session
from slidcli.store.files import load_cached_arrays, save_arrays

ONNX_GRAPH_VERSION = 1  # increment when the output of `serialise_graph` changes


class OnnxBackend:
    """A `Backend` that runs graphs with ONNX Runtime on the CPU.

    Args:
        precision: "int8" or "float32".
        cache_directory: The cache for int8 models. Building a float32 model is as fast as
            reading it, so those are not cached.
    """

    def __init__(self, precision: str, cache_directory: Path) -> None:
        self.is_int8 = precision == "int8"
        self.cache_directory = cache_directory

    def compile_graph(self, name: str, build_graph: Callable[[], Graph]) -> CompiledGraph:
        return create_session(self._load_or_build_model(name, build_graph))

    def _load_or_build_model(self, name: str, build_graph: Callable[[], Graph]) -> bytes:
        path = self.cache_directory / f"{name}_int8_v{ONNX_GRAPH_VERSION}.npz"
        # If the cache is unreadable or read-only, the model is built again.
        with suppress(OSError):
            if self.is_int8 and (cached_arrays := load_cached_arrays(path)):
                return cached_arrays["onnx"].tobytes()
        from slidcli.features.neural.onnx_graph import serialise_graph

        model = serialise_graph(build_graph(), self.is_int8)
        if self.is_int8:
            with suppress(OSError):
                save_arrays(path, {"onnx": np.frombuffer(model, np.uint8)})
        return model

    def to_tensor(self, array: np.ndarray) -> np.ndarray:
        return array.astype(np.float32, copy=False)

    def to_float32(self, tensor: np.ndarray) -> np.ndarray:
        return tensor

    def to_numpy(self, tensor: np.ndarray) -> np.ndarray:
        return tensor
