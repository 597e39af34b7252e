"""A backend-independent computation graph, and the interface of the backends that compile it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

NodeIndex = int  # an index into `Graph.nodes`, which refers to that node's output
Operand = NodeIndex | np.ndarray  # an array is a constant
# Takes a graph's inputs as positional arguments and returns its outputs, all as backend tensors.
CompiledGraph = Callable[..., list[Any]]


class GraphNode(NamedTuple):
    operation: str
    operands: tuple[Operand, ...]
    attributes: dict[str, Any]


@dataclass
class Graph:
    """A computation graph. Each operation method appends a node and returns its index.

    Tensors have shape (windows, frames, channels), and broadcast as in NumPy.

    Attributes:
        nodes: The nodes in execution order.
        outputs: The nodes whose values the compiled graph returns.
    """

    nodes: list[GraphNode] = field(default_factory=list)
    outputs: list[NodeIndex] = field(default_factory=list)

    def add_input(self) -> NodeIndex:
        """Append an input node. All inputs must precede the other nodes."""
        return self._append_node("input")

    def add(self, left: Operand, right: Operand) -> NodeIndex:
        return self._append_node("add", left, right)

    def multiply(self, left: Operand, right: Operand) -> NodeIndex:
        return self._append_node("multiply", left, right)

    def matmul(self, left: Operand, right: Operand, *, transpose_right: bool = False) -> NodeIndex:
        return self._append_node("matmul", left, right, transpose_right=transpose_right)

    def gelu(self, tensor: NodeIndex) -> NodeIndex:
        return self._append_node("gelu", tensor)

    def softmax(self, tensor: NodeIndex) -> NodeIndex:
        return self._append_node("softmax", tensor)

    def layer_norm(self, tensor: NodeIndex, weight: np.ndarray, bias: np.ndarray) -> NodeIndex:
        return self._append_node("layer_norm", tensor, weight, bias)

    def linear(
        self,
        tensor: NodeIndex,
        weight: np.ndarray,
        bias: np.ndarray,
        *,
        full_precision: bool = False,
    ) -> NodeIndex:
        """Append `tensor @ weight.T + bias`, which may be in int8 unless `full_precision`."""
        return self._append_node("linear", tensor, weight, bias, full_precision=full_precision)

    def unfold_frames(self, tensor: NodeIndex, stride: int) -> NodeIndex:
        """Concatenate frames t - 1, t and t + 1 for every `stride`-th t, with zero padding."""
        return self._append_node("unfold_frames", tensor, stride=stride)

    def attention(
        self, packed_qkv: NodeIndex, key_bias: NodeIndex, head_count: int, hidden_size: int
    ) -> NodeIndex:
        """Append multi-head scaled dot-product self-attention.

        Args:
            packed_qkv: Queries, keys and values, concatenated along the last axis.
            key_bias: Added to the attention scores, with shape (windows, 1, frames).
            head_count: The number of attention heads.
            hidden_size: The size of a query, over all heads.
        """
        return self._append_node(
            "attention", packed_qkv, key_bias, head_count=head_count, hidden_size=hidden_size
        )

    def _append_node(self, operation: str, *operands: Operand, **attributes: Any) -> NodeIndex:
        self.nodes.append(GraphNode(operation, operands, attributes))
        return len(self.nodes) - 1


class Backend(Protocol):
    """An inference engine that compiles graphs and converts their inputs and outputs."""

    def compile_graph(self, name: str, build_graph: Callable[[], Graph]) -> CompiledGraph:
        """Compile a graph. Called once for each graph, on its first use.

        Args:
            name: Identifies the graph and its weights within a checkpoint.
            build_graph: Returns the graph. It is not called if the backend has cached `name`.
        """

    def to_tensor(self, array: np.ndarray) -> Any:
        """Convert `array` to a float32 tensor on the backend's device."""

    def to_float32(self, tensor: Any) -> Any:
        """Cast `tensor`, the output of a compiled graph, to float32."""

    def to_numpy(self, tensor: Any) -> np.ndarray:
        """Convert `tensor` to a float32 array on the CPU."""
