"""The torch backend, for the CPU or a GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from slidcli.features.neural.graph import CompiledGraph, Graph, Operand
from slidcli.threads import ProcessWideContext


@ProcessWideContext
@contextmanager
def disable_cudnn_attention() -> Iterator[None]:
    """Disable cuDNN's attention kernel, which takes 40 ms to compile for each new length.

    `sdpa_kernel` would fail here, because it must be entered and exited by the same thread.
    """
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        torch.backends.cuda.enable_cudnn_sdp(was_enabled)


class TorchBackend:
    """A `Backend` that runs graphs eagerly in torch.

    Args:
        precision: The name of the torch dtype for weights and activations.
        device: The torch device.
    """

    def __init__(self, precision: str, device: str) -> None:
        self.dtype = getattr(torch, precision)
        self.device = device

    def compile_graph(self, name: str, build_graph: Callable[[], Graph]) -> CompiledGraph:
        graph = build_graph()
        # The closure must not reference `graph`, which holds a second copy of the weights.
        output_indices = graph.outputs
        compiled_nodes = [
            (OPERATIONS[operation], list(map(self._convert_operand, operands)), attributes)
            for operation, operands, attributes in graph.nodes
            if operation != "input"
        ]

        def run_graph(*inputs: torch.Tensor) -> list[torch.Tensor]:
            node_outputs = [tensor.to(self.dtype) for tensor in inputs]
            for function, operands, attributes in compiled_nodes:
                tensors = [
                    node_outputs[operand] if isinstance(operand, int) else operand
                    for operand in operands
                ]
                node_outputs.append(function(*tensors, **attributes))
            return [node_outputs[index] for index in output_indices]

        return run_graph

    def _convert_operand(self, operand: Operand) -> Any:
        """Copy a constant `operand` to the device, and return a node index unchanged."""
        if isinstance(operand, int):
            return operand
        return torch.tensor(operand, dtype=self.dtype, device=self.device)

    def to_tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, dtype=torch.float32, device=self.device)

    def to_float32(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.float()

    def to_numpy(self, tensor: torch.Tensor) -> np.ndarray:
        return tensor.float().cpu().numpy()


def _unfold_frames(tensor: torch.Tensor, stride: int) -> torch.Tensor:
    padded = functional.pad(tensor, (0, 0, 1, 1))
    return torch.cat([padded[:, :-2:stride], padded[:, 1:-1:stride], padded[:, 2::stride]], dim=2)


def _compute_attention(
    packed_qkv: torch.Tensor, key_bias: torch.Tensor, head_count: int, hidden_size: int
) -> torch.Tensor:
    heads = packed_qkv.unflatten(2, (3, head_count, hidden_size // head_count))
    queries, keys, values = heads.permute(2, 0, 3, 1, 4)
    with disable_cudnn_attention:
        context = functional.scaled_dot_product_attention(
            queries, keys, values, key_bias[:, None].contiguous()
        )
    return context.transpose(1, 2).flatten(2)


OPERATIONS: dict[str, Callable[..., torch.Tensor]] = {
    "add": torch.add,
    "multiply": torch.mul,
    "matmul": lambda left, right, transpose_right: left @ (right.mT if transpose_right else right),
    "gelu": functional.gelu,
    "softmax": lambda tensor: tensor.softmax(dim=-1),
    "layer_norm": lambda tensor, weight, bias: functional.layer_norm(
        tensor, weight.shape, weight, bias
    ),
    "linear": lambda tensor, weight, bias, full_precision: functional.linear(tensor, weight, bias),
    "unfold_frames": _unfold_frames,
    "attention": _compute_attention,
}
