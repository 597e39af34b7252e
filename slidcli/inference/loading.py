"""Construction of the scorer for a model file or for zero-shot Whisper."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from slidcli.errors import InputError, suggest_name
from slidcli.features.neural.backends import BackendName, Precision
from slidcli.inference.scorer import Scorer


def load_scorer(
    model_path: str | os.PathLike[str] | None,
    checkpoints: Sequence[str | os.PathLike[str]],
    backend: str | None,
    precision: str | None,
) -> Scorer:
    """Return a `TrainedScorer` for `model_path`, or a zero-shot scorer if it is None.

    Only the required scorer is imported, which reduces the latency of the first prediction.

    Args:
        model_path: A model file written by `slid train`, or None.
        checkpoints: The Whisper checkpoints for zero-shot scoring, cheapest first. If there are
            none, the default is used.
        backend: The inference backend of pretrained encoders, or None for the default.
        precision: Their floating-point precision, or None for the default.

    Raises:
        InputError: If an argument is invalid, or both `model_path` and `checkpoints` are set.
    """
    _check_choice("backend", backend, get_args(BackendName))
    _check_choice("precision", precision, get_args(Precision))
    if model_path is None:
        from slidcli.inference.zero_shot_cascade import ZeroShotCascade
        from slidcli.inference.zero_shot_scorer import ZeroShotScorer

        names = dict.fromkeys(os.fspath(checkpoint) for checkpoint in checkpoints)
        stages = [ZeroShotScorer(name, backend, precision) for name in names or [None]]
        return stages[0] if len(stages) == 1 else ZeroShotCascade(stages)
    if checkpoints:
        raise InputError(
            "Specify a model or a checkpoint, not both: a model file stores its checkpoint name."
        )
    from slidcli.inference.trained_scorer import TrainedScorer

    return TrainedScorer(Path(os.path.abspath(model_path)), backend, precision)


def _check_choice(parameter_name: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"Unknown {parameter_name} '{value}'. {suggest_name(value, choices)}")
