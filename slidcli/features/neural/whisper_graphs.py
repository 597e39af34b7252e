"""Whisper's encoder and first decoder step as backend-independent graphs.

Each layer is a separate graph, so that an unused layer is never built or loaded.
"""

from typing import Any

import numpy as np

from slidcli.errors import InputError
from slidcli.features.neural.graph import Graph, NodeIndex
from slidcli.features.neural.weights import CheckpointWeights

OUTPUT_PROJECTION_WEIGHT = "proj_out.weight"  # absent if it is tied to the token embeddings


class WhisperGraphBuilder:
    """Builds the graphs of a Whisper checkpoint.

    Args:
        config: The content of the checkpoint's config.json.
        weights: The checkpoint's tensors.

    Raises:
        InputError: If `weights` has no Whisper encoder.
    """

    def __init__(self, config: dict[str, Any], weights: CheckpointWeights) -> None:
        self.config = config
        self.weights = weights
        # transformers saves the encoder with the prefix `model.encoder.`, `encoder.` or none.
        conv1_names = [name for name in weights.names if f".{name}".endswith(".conv1.weight")]
        if not conv1_names:
            raise InputError(f"The checkpoint in {weights.directory} lacks Whisper's encoder.")
        self.encoder_prefix = conv1_names[0].removesuffix("conv1.weight")
        self.decoder_prefix = self.encoder_prefix.removesuffix("encoder.") + "decoder."
        self.has_decoder = f"{self.decoder_prefix}layer_norm.weight" in weights.names
        self.has_output_projection = OUTPUT_PROJECTION_WEIGHT in weights.names

    def read_position_embeddings(self) -> np.ndarray:
        """Return the encoder's position embeddings, with shape (positions, hidden size)."""
        return self.weights[f"{self.encoder_prefix}embed_positions.weight"]

    def build_stem(self) -> Graph:
        """Build the convolutional stem, which outputs one hidden state for every two frames.

        The inputs are log-mel frames, a frame mask that is 0 for padding, and position embeddings.
        """
        graph = Graph()
        log_mel = graph.add_input()
        frame_mask = graph.add_input()
        position_embeddings = graph.add_input()
        states = self._add_convolution(graph, log_mel, "conv1", stride=1)
        states = graph.multiply(states, frame_mask)
        states = self._add_convolution(graph, states, "conv2", stride=2)
        graph.outputs = [graph.add(states, position_embeddings)]
        return graph

    def build_encoder_layer(self, index: int) -> Graph:
        """Build the 0-based encoder layer `index`, with hidden states and a key bias as inputs.

        The last layer includes the final layer normalisation, which the decoder expects.
        """
        graph = Graph()
        prefix = f"{self.encoder_prefix}layers.{index}."
        states = graph.add_input()
        key_bias = graph.add_input()
        normalised_states = self._add_layer_norm(graph, states, f"{prefix}self_attn_layer_norm")
        qkv_weights, qkv_biases = zip(
            *(self._read_weight_and_bias(f"{prefix}self_attn.{role}_proj") for role in "qkv")
        )
        packed_qkv = graph.linear(
            normalised_states, np.concatenate(qkv_weights), np.concatenate(qkv_biases)
        )
        head_count = self.config["encoder_attention_heads"]
        context = graph.attention(packed_qkv, key_bias, head_count, self.config["d_model"])
        states = graph.add(states, self._add_linear(graph, context, f"{prefix}self_attn.out_proj"))
        states = self._add_feed_forward(graph, states, prefix)
        if index == self.config["encoder_layers"] - 1:
            states = self._add_layer_norm(graph, states, f"{self.encoder_prefix}layer_norm")
        graph.outputs = [states]
        return graph

    def build_decoder_layer(self, index: int) -> Graph:
        """Build the 0-based decoder layer `index` for a single token.

        The inputs are the decoder state, the encoder states and their key bias. Layer 0 takes a
        zero state and adds the embedding of the start token.
        """
        graph = Graph()
        prefix = f"{self.decoder_prefix}layers.{index}."
        state = graph.add_input()
        encoder_states = graph.add_input()
        key_bias = graph.add_input()
        if index == 0:
            start_token_id = self.config["decoder_start_token_id"]
            token_embedding = self._read_token_embeddings([start_token_id])[0]
            position_embedding = self.weights[f"{self.decoder_prefix}embed_positions.weight"][0]
            state = graph.add(state, token_embedding + position_embedding)
        # Self-attention over a single token reduces to its value projection.
        normalised_state = self._add_layer_norm(graph, state, f"{prefix}self_attn_layer_norm")
        value = self._add_linear(graph, normalised_state, f"{prefix}self_attn.v_proj")
        state = graph.add(state, self._add_linear(graph, value, f"{prefix}self_attn.out_proj"))
        normalised_state = self._add_layer_norm(graph, state, f"{prefix}encoder_attn_layer_norm")
        attention_output = self._add_cross_attention(
            graph, normalised_state, encoder_states, key_bias, f"{prefix}encoder_attn."
        )
        graph.outputs = [self._add_feed_forward(graph, graph.add(state, attention_output), prefix)]
        return graph

    def build_head(self, token_ids: list[int], is_tied: bool) -> Graph:
        """Build the head, which outputs the normalised decoder state and logits for `token_ids`.

        If `is_tied`, the token embeddings serve as the output projection.
        """
        graph = Graph()
        if is_tied:
            projection = self._read_token_embeddings(token_ids)
        else:
            projection = self.weights[OUTPUT_PROJECTION_WEIGHT][token_ids]
        state = self._add_layer_norm(graph, graph.add_input(), f"{self.decoder_prefix}layer_norm")
        graph.outputs = [state, graph.matmul(state, projection, transpose_right=True)]
        return graph

    def _add_cross_attention(
        self,
        graph: Graph,
        state: NodeIndex,
        encoder_states: NodeIndex,
        key_bias: NodeIndex,
        prefix: str,
    ) -> NodeIndex:
        """Add attention from the single decoder `state` to `encoder_states`.

        The key projection is applied to the query and the value projection to the weighted sum,
        which costs less than projecting every encoder state.
        """
        head_count = self.config["decoder_attention_heads"]
        head_size = self.config["d_model"] // head_count
        # Row h selects the channels of head h.
        head_mask = np.eye(head_count, dtype=np.float32).repeat(head_size, axis=1)
        query = self._add_linear(graph, state, f"{prefix}q_proj")
        head_queries = graph.multiply(query, head_mask * head_size**-0.5)
        key_weight, zero_bias = self._read_weight_and_bias(f"{prefix}k_proj")
        projected_queries = graph.linear(head_queries, key_weight.T, zero_bias)
        scores = graph.matmul(projected_queries, encoder_states, transpose_right=True)
        attention_weights = graph.softmax(graph.add(scores, key_bias))
        weighted_states = graph.matmul(attention_weights, encoder_states)
        values = self._add_linear(graph, weighted_states, f"{prefix}v_proj")
        head_values = graph.multiply(values, head_mask)
        context = graph.matmul(np.ones((1, head_count), np.float32), head_values)
        return self._add_linear(graph, context, f"{prefix}out_proj")

    def _add_feed_forward(self, graph: Graph, states: NodeIndex, prefix: str) -> NodeIndex:
        """Add the feed-forward block of the layer `prefix`, with its residual connection."""
        normalised_states = self._add_layer_norm(graph, states, f"{prefix}final_layer_norm")
        activations = graph.gelu(self._add_linear(graph, normalised_states, f"{prefix}fc1"))
        return graph.add(states, self._add_linear(graph, activations, f"{prefix}fc2"))

    def _add_convolution(
        self, graph: Graph, frames: NodeIndex, name: str, stride: int
    ) -> NodeIndex:
        """Add the convolution `name` as a linear layer over unfolded `frames`, and a GELU."""
        # `kernels` has shape (output channels, input channels, 3).
        kernels, bias = self._read_weight_and_bias(self.encoder_prefix + name)
        weight = kernels.transpose(0, 2, 1).reshape(len(kernels), -1)
        unfolded_frames = graph.unfold_frames(frames, stride)
        return graph.gelu(graph.linear(unfolded_frames, weight, bias, full_precision=stride == 1))

    def _add_layer_norm(self, graph: Graph, tensor: NodeIndex, name: str) -> NodeIndex:
        return graph.layer_norm(tensor, *self._read_weight_and_bias(name))

    def _add_linear(self, graph: Graph, tensor: NodeIndex, name: str) -> NodeIndex:
        return graph.linear(tensor, *self._read_weight_and_bias(name))

    def _read_weight_and_bias(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        weight = self.weights[f"{name}.weight"]
        if name.endswith("k_proj"):  # key projections have no bias
            return weight, np.zeros(len(weight), np.float32)
        return weight, self.weights[f"{name}.bias"]

    def _read_token_embeddings(self, token_ids: list[int]) -> np.ndarray:
        return self.weights[f"{self.decoder_prefix}embed_tokens.weight"][token_ids]
