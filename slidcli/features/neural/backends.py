"""Selecting the inference backend and the numeric precision of a pretrained encoder."""

from pathlib import Path
from typing import Literal

from slidcli.errors import InputError, has_extra, require_extra

BackendName = Literal["auto", "onnx", "torch", "cuda"]
Precision = Literal["auto", "int8", "float16", "bfloat16", "float32"]

# The backends in order of preference, each with its default precision first.
PRECISIONS_BY_BACKEND = {
    "cuda": ("float16", "bfloat16", "float32"),
    "onnx": ("int8", "float32"),
    "torch": ("float32", "bfloat16"),
}
TORCH_DEVICES = {"cuda": "cuda", "torch": "cpu"}

_GPU_DEVICE_FILES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA, AMD and WSL
_BFLOAT16_CPU_FLAGS = frozenset({"avx512_bf16", "amx_tile"})


def resolve_backend(
    backend: str, precision: str, supported_backends: tuple[str, ...], kind: str
) -> tuple[str, str]:
    """Return `backend` and `precision` with "auto" resolved for this machine.

    Args:
        backend: A backend name, or "auto".
        precision: A precision name, or "auto".
        supported_backends: The backends of the feature set, in order of preference.
        kind: The name of the feature set, for error messages.

    Raises:
        InputError: If the combination is unsupported, or needs a missing extra or GPU.
    """
    compatible_backends = [
        name for name in supported_backends if precision in ("auto", *PRECISIONS_BY_BACKEND[name])
    ]
    if not compatible_backends or backend not in ("auto", *compatible_backends):
        choices = "; ".join(
            f"{name} in {', '.join(PRECISIONS_BY_BACKEND[name])}" for name in supported_backends
        )
        raise InputError(
            f"{kind} cannot run with backend {backend} and precision {precision}. "
            f"Supported: {choices}."
        )
    if backend == "auto":
        available_backends = (name for name in compatible_backends if name != "cuda" or has_gpu())
        backend = next(available_backends, "cuda")
    if backend != "onnx":
        require_extra("neural", f"{kind} with backend {backend} and precision {precision}")
    if backend == "cuda" and not has_gpu():
        raise InputError(
            f"{kind} with backend cuda and precision {precision} needs a GPU, but torch detects "
            "none. Set backend and precision to auto to use the CPU."
        )
    if precision != "auto":
        return backend, precision
    if backend == "torch" and _has_native_bfloat16():
        return backend, "bfloat16"
    return backend, PRECISIONS_BY_BACKEND[backend][0]


def is_backend_available(backend: str) -> bool:
    """Return whether this machine has the GPU or the extra that `backend` needs."""
    if backend == "cuda":
        return has_gpu()
    return backend != "torch" or has_extra("neural")


def has_gpu() -> bool:
    """Return whether torch is installed and detects a GPU."""
    # Checking for a driver first avoids importing torch, which takes seconds.
    has_driver = any(Path(device_file).exists() for device_file in _GPU_DEVICE_FILES)
    if not has_driver or not has_extra("neural"):
        return False
    import torch

    return torch.cuda.is_available()


def _has_native_bfloat16() -> bool:
    cpu_info_path = Path("/proc/cpuinfo")
    if not cpu_info_path.exists():
        return False
    return not _BFLOAT16_CPU_FLAGS.isdisjoint(cpu_info_path.read_text().split())
