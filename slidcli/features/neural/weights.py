"""Lazy access to a checkpoint's tensors by name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from slidcli.errors import InputError, require_extra
from slidcli.features.neural.checkpoint import Checkpoint


class CheckpointWeights:
    """The tensors of `checkpoint`. Indexing by name reads one as a float32 array."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.directory = checkpoint.directory
        self._readers: dict[str, Callable[[], np.ndarray]] = {}
        for file in checkpoint.weight_files:
            is_safetensors = file.suffix == ".safetensors"
            self._readers |= _open_safetensors(file) if is_safetensors else _open_pickle(file)

    @property
    def names(self) -> list[str]:
        return list(self._readers)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._readers:
            raise InputError(f"The checkpoint in {self.directory} lacks weights, such as {name}.")
        return self._readers[name]()


def _read_tensor(file: Path, name: str) -> np.ndarray:
    """Read the tensor `name` and close `file`, so that its mapped pages do not stay resident."""
    with safe_open(file, "np") as tensors:
        if tensors.get_slice(name).get_dtype() == "BF16":
            # This slow import registers the bfloat16 dtype with NumPy.
            import ml_dtypes  # noqa: F401
        return tensors.get_tensor(name).astype(np.float32, copy=False)


def _open_safetensors(file: Path) -> dict[str, Callable[[], np.ndarray]]:
    try:
        with safe_open(file, "np") as tensors:
            names = tensors.keys()
    except SafetensorError as error:
        raise InputError(f"Cannot load the checkpoint file {file}: {error}") from None
    return {name: partial(_read_tensor, file, name) for name in names}


def _open_pickle(file: Path) -> dict[str, Callable[[], np.ndarray]]:
    require_extra("neural", f"The checkpoint in {file.parent}, which has no model.safetensors,")
    import torch

    try:
        tensors = torch.load(file, "cpu", weights_only=True, mmap=True)  # executes no code
    except Exception as error:
        raise InputError(f"Cannot load the checkpoint file {file}: {error}") from None
    return {name: partial(_convert_torch_tensor, tensor) for name, tensor in tensors.items()}


def _convert_torch_tensor(tensor: Any) -> np.ndarray:
    return tensor.float().numpy()
