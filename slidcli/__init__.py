"""Spoken language identification with metaheuristic feature selection."""

from __future__ import annotations

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike

    from slidcli.errors import InputError
    from slidcli.experiment.experiment import Experiment
    from slidcli.experiment.results import (
        AuditResult,
        CompareResult,
        EvaluateResult,
        ExtractResult,
        PastRun,
        SelectResult,
        Status,
        TrainResult,
    )
    from slidcli.inference.diarization import Diarization, Stretch
    from slidcli.inference.identifier import Identifier, Prediction

# Both libraries read these variables on import, so they are set before any module of this package
# runs, in every process. Without them, ONNX Runtime stores a device id and contacts Microsoft, and
# the hub client reports the tools in use.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

__version__ = "0.2.0.dev0"
__all__ = [
    "AuditResult",
    "CompareResult",
    "Diarization",
    "EvaluateResult",
    "Experiment",
    "ExtractResult",
    "Identifier",
    "InputError",
    "PastRun",
    "Prediction",
    "SelectResult",
    "Status",
    "Stretch",
    "TrainResult",
    "load_model",
]

# Exports are imported lazily, so that `import slidcli` and `slid --help` start quickly.
# A name that is not listed here is in `experiment.results`.
_MODULE_BY_EXPORT = {
    "Diarization": "inference.diarization",
    "Experiment": "experiment.experiment",
    "Identifier": "inference.identifier",
    "InputError": "errors",
    "Prediction": "inference.identifier",
    "Stretch": "inference.diarization",
}


def load_model(
    path: str | PathLike[str] | None = None,
    *,
    checkpoint: str | PathLike[str] | Sequence[str | PathLike[str]] | None = None,
    labels: Sequence[str] | None = None,
    decline: float | None = None,
    channel: int | str | None = None,
    backend: str | None = None,
    precision: str | None = None,
) -> Identifier:
    """Load a trained model, or a zero-shot Whisper model if `path` is None.

    The keyword arguments are the options of `slid predict` with the same names.

    Args:
        path: A model file that `slid train` wrote.
        checkpoint: The hub name or directory of the zero-shot Whisper model, or a list of them
            for a cascade, cheapest first. It excludes `path`.
        labels: The labels that predictions are restricted to. None allows all labels.
        decline: The fraction of in-set clips that open-set detection may reject.
        channel: The 0-based audio channel to read. None mixes the channels.
        backend: The backend that runs a pretrained encoder: onnx, torch or cuda.
        precision: The numeric precision of a pretrained encoder.

    Raises:
        InputError: If the model cannot be loaded or an argument is invalid.
    """
    from slidcli.inference.identifier import Identifier
    from slidcli.inference.loading import load_scorer
    from slidcli.options import ensure_list

    checkpoints = [] if checkpoint is None else ensure_list(checkpoint)
    scorer = load_scorer(path, checkpoints, backend, precision)
    return Identifier(scorer, labels, decline=decline, channel=channel)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'slidcli' has no attribute '{name}'")
    module_name = _MODULE_BY_EXPORT.get(name, "experiment.results")
    return getattr(import_module(f"slidcli.{module_name}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
