"""A forward pass of Whisper that can be suspended after any encoder layer."""

from collections.abc import Collection
from typing import Any

import numpy as np

from slidcli.features.neural.batching import pad_and_stack
from slidcli.features.neural.pooling import (
    LayerPooling,
    compute_pooling_weights,
    pool_hidden_states,
)
from slidcli.features.neural.whisper_network import MelWindow, WhisperNetwork

MASKED_ATTENTION_BIAS = -1e4  # gives a key an attention weight of zero, and fits in float16


class WhisperPass:
    """The state of one forward pass over a batch of windows. Each layer runs at most once.

    Args:
        network: The layers to run.
        windows: The batch.
        poolings: The (layer, statistic) pairs to compute when their layer runs.
        subsample_after_layer: The number of layers after which every second token is dropped,
            or None to keep all tokens.
        normalise: Whether to standardise each hidden state before pooling.
    """

    def __init__(
        self,
        network: WhisperNetwork,
        windows: list[MelWindow],
        poolings: Collection[LayerPooling],
        subsample_after_layer: int | None,
        normalise: bool,
    ) -> None:
        self.window_count = len(windows)
        self._network = network
        self._backend = network.backend
        self._poolings = poolings
        self._subsample_after_layer = subsample_after_layer
        self._normalise = normalise
        key_biases = [window.compute_key_bias() for window in windows]
        key_bias = pad_and_stack(key_biases, MASKED_ATTENTION_BIAS)[:, None]
        self._key_bias = self._backend.to_tensor(key_bias)
        self._speech_token_counts = np.array([window.speech_token_count for window in windows])
        self._pooling_weights = self._compute_pooling_weights()
        self._states = network.run_stem(windows)
        self._completed_layer_count = 0
        self._pooled_tensors: dict[LayerPooling, Any] = {}

    def run_encoder(self, layer_count: int) -> None:
        """Continue the encoder until `layer_count` layers have run."""
        for index in range(self._completed_layer_count, layer_count):
            if index == self._subsample_after_layer:
                self._states = self._states[:, ::2]
                self._key_bias = self._key_bias[:, :, ::2]
                self._speech_token_counts = (self._speech_token_counts + 1) // 2
                self._pooling_weights = self._compute_pooling_weights()
            self._states = self._network.run_encoder_layer(index, self._states, self._key_bias)
            self._completed_layer_count = index + 1
            self._pool_states(layer=index + 1)

    def run_decoder(self, token_ids: list[int], is_tied: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the first decoder state and the logits of `token_ids`, with a row per window.

        The whole encoder must have run. If `is_tied`, the token embeddings serve as the output
        projection.
        """
        tensors = self._network.run_decoder(self._states, self._key_bias, token_ids, is_tied)
        state, logits = (self._backend.to_numpy(tensor)[:, 0] for tensor in tensors)
        return state, logits

    def read_pooled_states(self, pooling: LayerPooling) -> np.ndarray:
        """Return `pooling` of a completed layer, with a row per window. This synchronises a GPU."""
        return self._backend.to_numpy(self._pooled_tensors[pooling])

    def _compute_pooling_weights(self) -> Any:
        token_counts = self._speech_token_counts.tolist()
        weights = compute_pooling_weights(token_counts, self._key_bias.shape[2])
        return self._backend.to_tensor(weights)

    def _pool_states(self, layer: int) -> None:
        statistics = [statistic for number, statistic in self._poolings if number == layer]
        if not statistics:
            return
        states = self._backend.to_float32(self._states)
        if self._normalise:
            states = _standardise_states(states)
        for statistic in statistics:
            pooled_tensor = pool_hidden_states(states, self._pooling_weights, statistic)
            self._pooled_tensors[layer, statistic] = pooled_tensor


def _standardise_states(states: Any) -> Any:
    """Standardise `states` over the last axis. In inner layers, a few have outlying norms."""
    centred_states = states - states.mean(-1)[..., None]
    variance = (centred_states**2).mean(-1)[..., None]
    return centred_states / (variance + 1e-5) ** 0.5
