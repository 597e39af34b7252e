"""Whisper's input windows, and its layers as compiled graphs."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from slidcli.features.neural.backends import TORCH_DEVICES
from slidcli.features.neural.batching import pad_and_stack
from slidcli.features.neural.checkpoint import Checkpoint
from slidcli.features.neural.graph import Backend, CompiledGraph, Graph
from slidcli.features.neural.log_mel import HOP_SAMPLES
from slidcli.features.neural.weights import CheckpointWeights
from slidcli.features.neural.whisper_graphs import WhisperGraphBuilder
from slidcli.store.keys import compute_key

MAX_POSITIONS = 1500  # encoder tokens in 30 s


@dataclass(frozen=True)
class MelWindow:
    """The encoder input for one window. An encoder token covers two frames.

    Attributes:
        mel: The log-mel spectrogram, with shape (frames, bands). It ends in silence.
        speech_token_count: The number of tokens before the appended silence.
        padding_frame_count: The number of silent frames that `pad_mel` appends. They are not
            stored, which saves memory and transfer between processes.
        pooled_padding_token_count: The number of final tokens that represent all padding to 30 s.
    """

    mel: np.ndarray
    speech_token_count: int
    padding_frame_count: int = 0
    pooled_padding_token_count: int = 0

    @property
    def frame_count(self) -> int:
        return len(self.mel) + self.padding_frame_count

    @property
    def token_count(self) -> int:
        return (self.frame_count + 1) // 2

    def pad_mel(self) -> np.ndarray:
        """Return `mel` followed by `padding_frame_count` copies of its last frame."""
        return np.pad(self.mel, ((0, self.padding_frame_count), (0, 0)), "edge")

    def compute_position_indices(self) -> np.ndarray:
        """Return each token's position. A pooled padding token gets the centre of its range."""
        regular_count = self.token_count - self.pooled_padding_token_count
        edges = np.linspace(regular_count, MAX_POSITIONS, self.pooled_padding_token_count + 1)
        return np.append(np.arange(regular_count), (edges[:-1] + edges[1:]) // 2)

    def compute_key_bias(self) -> np.ndarray:
        """Return each token's attention bias: the log of the number of positions it represents."""
        pooled_count = self.pooled_padding_token_count
        regular_count = self.token_count - pooled_count
        positions_per_token = (MAX_POSITIONS - regular_count) / pooled_count if pooled_count else 1
        return np.log([1] * regular_count + [positions_per_token] * pooled_count)

    def __len__(self) -> int:
        """Return the duration in audio samples, including padding."""
        return self.frame_count * HOP_SAMPLES


class WhisperNetwork:
    """A Whisper model that compiles each layer on first use, and that threads can share.

    Args:
        checkpoint: The checkpoint to load.
        backend: "onnx", "torch" or "cuda".
        precision: A precision that `backend` supports.
    """

    def __init__(self, checkpoint: Checkpoint, backend: str, precision: str) -> None:
        self._config = checkpoint.config
        self._builder = WhisperGraphBuilder(self._config, CheckpointWeights(checkpoint))
        self.backend = _create_backend(checkpoint, backend, precision)
        position_embeddings = self._builder.read_position_embeddings()
        self._position_embeddings = self.backend.to_tensor(position_embeddings)
        self._compiled_graphs: dict[str, CompiledGraph] = {}
        self._compile_lock = threading.Lock()

    def run_stem(self, windows: list[MelWindow]) -> Any:
        """Return the first encoder layer's input, with shape (windows, tokens, hidden size)."""
        log_mel = pad_and_stack([window.pad_mel() for window in windows])
        frame_mask = pad_and_stack([np.ones((window.frame_count, 1)) for window in windows])
        positions = pad_and_stack([window.compute_position_indices() for window in windows])
        run_stem = self._get_compiled_graph("stem", self._builder.build_stem)
        [states] = run_stem(
            self.backend.to_tensor(log_mel),
            self.backend.to_tensor(frame_mask),
            self._position_embeddings[positions.astype(int)],
        )
        return states

    def run_encoder_layer(self, index: int, states: Any, key_bias: Any) -> Any:
        """Return the output of the 0-based encoder layer `index`, in the shape of `states`."""
        build_layer = partial(self._builder.build_encoder_layer, index)
        [states] = self._get_compiled_graph(f"encoder{index}", build_layer)(states, key_bias)
        return states

    def run_decoder(
        self, encoder_states: Any, key_bias: Any, token_ids: list[int], is_tied: bool
    ) -> list[Any]:
        """Run the first decoder step, and return its state and the logits of `token_ids`."""
        state = self.backend.to_tensor(np.zeros((1, 1, self._config["d_model"])))
        for index in range(self._config["decoder_layers"]):
            build_layer = partial(self._builder.build_decoder_layer, index)
            run_layer = self._get_compiled_graph(f"decoder{index}", build_layer)
            [state] = run_layer(state, encoder_states, key_bias)
        name_prefix = "head" if is_tied else "untied_head"
        build_head = partial(self._builder.build_head, token_ids, is_tied)
        run_head = self._get_compiled_graph(f"{name_prefix}{compute_key(token_ids)}", build_head)
        return run_head(state)

    def _get_compiled_graph(self, name: str, build_graph: Callable[[], Graph]) -> CompiledGraph:
        """Return the graph `name`, compiling the result of `build_graph` on the first call."""
        if name not in self._compiled_graphs:
            with self._compile_lock:
                if name not in self._compiled_graphs:
                    self._compiled_graphs[name] = self.backend.compile_graph(name, build_graph)
        return self._compiled_graphs[name]


def _create_backend(checkpoint: Checkpoint, backend_name: str, precision: str) -> Backend:
    if backend_name == "onnx":
        from slidcli.features.neural.onnx_backend import OnnxBackend

        return OnnxBackend(precision, checkpoint.assets_directory)
    from slidcli.features.neural.torch_backend import TorchBackend

    return TorchBackend(precision, TORCH_DEVICES[backend_name])
