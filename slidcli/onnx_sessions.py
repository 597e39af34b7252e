"""Single-threaded ONNX Runtime sessions, which several threads can call concurrently."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

# Takes the model's inputs as positional arguments, and returns its outputs.
SessionRunner = Callable[..., list[np.ndarray]]

_ERROR_LOG_SEVERITY = 3


def create_session(serialised_model: bytes) -> SessionRunner:
    """Load the ONNX model `serialised_model` on the CPU, and return a function that runs it."""
    import onnxruntime

    session = onnxruntime.InferenceSession(
        serialised_model, _get_session_options(), providers=["CPUExecutionProvider"]
    )
    # Free the second copy of the weights, which the session keeps for changing providers.
    session._model_bytes = None
    input_names = [model_input.name for model_input in session.get_inputs()]
    return lambda *arrays: session.run(None, dict(zip(input_names, arrays)))


@cache
def _get_session_options() -> Any:
    """Return the options of all sessions. The first call registers their shared allocator."""
    import onnxruntime

    # Needed if the program imported onnxruntime before slidcli set ORT_DISABLE_TELEMETRY.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # With one arena per session, each layer would retain the memory of its longest input.
    allocator_type = onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory_type = onnxruntime.OrtMemType.DEFAULT
    memory_info = onnxruntime.OrtMemoryInfo("Cpu", allocator_type, 0, memory_type)
    onnxruntime.create_and_register_allocator(memory_info, None)
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.enable_mem_pattern = False
    options.log_severity_level = _ERROR_LOG_SEVERITY
    return options
