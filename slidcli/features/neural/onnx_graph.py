"""Converting a `Graph` to an ONNX model, in float32 or with int8 linear layers."""

import math
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from scipy.linalg import hadamard

from slidcli.features.neural.graph import Graph

ORT_DOMAIN = "com.microsoft"  # the domain of ONNX Runtime's contrib operators
# Without VNNI, x86 sums pairs of products in 16 bits, which larger weights would overflow.
MAX_QUANTISED_WEIGHT = 63
ROTATION_BLOCK_SIZE = 32
SLICE_END = np.iinfo(np.int64).max

OnnxOperand = str | np.ndarray  # the name of a tensor, or a constant


def serialise_graph(graph: Graph, is_int8: bool) -> bytes:
    """Return `graph` as a serialised ONNX model, with quantised linear layers if `is_int8`."""
    builder = _OnnxModelBuilder(is_int8)
    tensor_names: list[str] = []
    for operation, operands, attributes in graph.nodes:
        onnx_operands = [
            tensor_names[operand] if isinstance(operand, int) else operand for operand in operands
        ]
        emit_operation = getattr(builder, f"emit_{operation}")
        tensor_names.append(emit_operation(*onnx_operands, **attributes))
    outputs = [_make_value_info(tensor_names[index]) for index in graph.outputs]
    builder.model.graph.output.extend(outputs)
    return builder.model.SerializeToString()


def _make_value_info(name: str) -> Any:
    """Declare `name` as a float32 tensor with three dynamic axes."""
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * 3)


def _to_int64(*values: int) -> np.ndarray:
    return np.array(values, np.int64)


def _build_rotation_matrix(size: int) -> np.ndarray:
    """Return an orthonormal Hadamard matrix of shape (`size`, `size`) with random row signs.

    The signs prevent a constant offset from being concentrated in one channel.
    """
    # RandomState produces the same stream in every NumPy version.
    signs = np.random.RandomState(0).choice([-1, 1], (size, 1))
    return (signs * hadamard(size) / np.sqrt(size)).astype(np.float32)


class _OnnxModelBuilder:
    """Builds an ONNX model from the nodes of a `Graph`.

    Each operation has a method `emit_<operation>`, which appends the equivalent ONNX nodes and
    returns the name of their output tensor.
    """

    def __init__(self, is_int8: bool) -> None:
        self.is_int8 = is_int8
        self._layer_norm_outputs: set[str] = set()
        self.model = helper.make_model(
            helper.make_graph([], "part", [], []),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(ORT_DOMAIN, 1)],
            ir_version=8,
        )

    def emit_input(self) -> str:
        name = f"input{len(self.model.graph.input)}"
        self.model.graph.input.append(_make_value_info(name))
        return name

    def emit_add(self, left: OnnxOperand, right: OnnxOperand) -> str:
        return self._emit_node("Add", left, right)

    def emit_multiply(self, left: OnnxOperand, right: OnnxOperand) -> str:
        return self._emit_node("Mul", left, right)

    def emit_matmul(self, left: OnnxOperand, right: OnnxOperand, transpose_right: bool) -> str:
        return self._emit_node(
            "FusedMatMul", left, right, domain=ORT_DOMAIN, transB=int(transpose_right)
        )

    def emit_gelu(self, tensor: str) -> str:
        return self._emit_node("Gelu", tensor, domain=ORT_DOMAIN)

    def emit_softmax(self, tensor: str) -> str:
        return self._emit_node("Softmax", tensor)

    def emit_layer_norm(self, tensor: str, weight: np.ndarray, bias: np.ndarray) -> str:
        output = self._emit_node("LayerNormalization", tensor, weight, bias)
        self._layer_norm_outputs.add(output)
        return output

    def emit_linear(
        self, tensor: str, weight: np.ndarray, bias: np.ndarray, full_precision: bool
    ) -> str:
        if full_precision or not self.is_int8:
            return self.emit_add(self._emit_node("MatMul", tensor, weight.T), bias)
        is_normalised = tensor in self._layer_norm_outputs
        tensor, weight = self._rotate_channels(tensor, weight)
        scales = np.maximum(np.abs(weight).max(axis=1), 1e-12) / MAX_QUANTISED_WEIGHT
        quantised_weight = np.rint(weight / scales[:, None]).astype(np.int8)
        if is_normalised:
            operands = (tensor, quantised_weight.T, scales, "", bias)  # "" omits the zero point
            return self._emit_node("DynamicQuantizeMatMul", *operands, domain=ORT_DOMAIN)
        # The operator quantises its whole input with one scale, so frames of large magnitude would
        # reduce the precision of the others. Divide each frame by its peak, and undo that after.
        frame_peaks = self._emit_node("ReduceMax", self._emit_node("Abs", tensor), axes=[-1])
        frame_peaks = self.emit_add(frame_peaks, np.array(1e-12, np.float32))
        scaled_tensor = self._emit_node("Div", tensor, frame_peaks)
        product = self._emit_node(
            "DynamicQuantizeMatMul", scaled_tensor, quantised_weight.T, scales, domain=ORT_DOMAIN
        )
        return self.emit_add(self.emit_multiply(product, frame_peaks), bias)

    def _rotate_channels(self, tensor: str, weight: np.ndarray) -> tuple[str, np.ndarray]:
        """Apply one block-wise rotation to `tensor` and `weight`, which preserves their product.

        A few channels of Whisper's hidden states are outliers that would dominate the quantisation
        range. The rotation distributes each over its block of channels.
        """
        channel_count = weight.shape[1]
        block_size = math.gcd(channel_count, ROTATION_BLOCK_SIZE)
        rotation = _build_rotation_matrix(block_size)
        blocks = self._emit_node("Reshape", tensor, _to_int64(0, -1, block_size))
        rotated_blocks = self._emit_node("MatMul", blocks, rotation)
        rotated_tensor = self._emit_node("Reshape", rotated_blocks, _to_int64(0, -1, channel_count))
        rotated_weight = (weight.reshape(-1, block_size) @ rotation).reshape(weight.shape)
        return rotated_tensor, rotated_weight

    def emit_unfold_frames(self, tensor: str, stride: int) -> str:
        padded_tensor = self._emit_node("Pad", tensor, _to_int64(0, 1, 0, 0, 1, 0))
        axes = _to_int64(1)
        steps = _to_int64(stride)
        shifted_tensors = [
            self._emit_node("Slice", padded_tensor, _to_int64(start), _to_int64(end), axes, steps)
            for start, end in [(0, -2), (1, -1), (2, SLICE_END)]
        ]
        return self._emit_node("Concat", *shifted_tensors, axis=2)

    def emit_attention(
        self, packed_qkv: str, key_bias: str, head_count: int, hidden_size: int
    ) -> str:
        heads = self._emit_node("Reshape", packed_qkv, _to_int64(0, 0, 3 * head_count, -1))
        heads = self._emit_node("Transpose", heads, perm=[0, 2, 1, 3])
        axes = _to_int64(1)
        queries, keys, values = (
            self._emit_node("Slice", heads, _to_int64(start), _to_int64(start + head_count), axes)
            for start in (0, head_count, 2 * head_count)
        )
        scale = (hidden_size // head_count) ** -0.5
        scores = self._emit_node(
            "FusedMatMul", queries, keys, domain=ORT_DOMAIN, transB=1, alpha=scale
        )
        scores = self.emit_add(scores, self._emit_node("Unsqueeze", key_bias, axes))
        context = self._emit_node("MatMul", self.emit_softmax(scores), values)
        context = self._emit_node("Transpose", context, perm=[0, 2, 1, 3])
        return self._emit_node("Reshape", context, _to_int64(0, 0, -1))

    def _emit_node(self, operator: str, *operands: OnnxOperand, **attributes: Any) -> str:
        """Append one `operator` node with array operands as initializers; return its output."""
        graph = self.model.graph
        input_names = []
        for operand in operands:
            if isinstance(operand, str):
                input_names.append(operand)
            else:
                constant = numpy_helper.from_array(operand, f"constant{len(graph.initializer)}")
                graph.initializer.append(constant)
                input_names.append(constant.name)
        output_name = f"value{len(graph.node)}"
        graph.node.append(helper.make_node(operator, input_names, [output_name], **attributes))
        return output_name
