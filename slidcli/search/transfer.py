"""Transfer functions, which convert real-valued trial vectors to masks."""

from typing import Literal

import numpy as np
from pydantic import Field

from slidcli.search.base import Population

TransferFunction = Literal["steep", "s", "v", "sign"]

_STEEP_SIGMOID_SLOPE = 10


def apply_s_transfer(values: np.ndarray) -> np.ndarray:
    """Apply the S-shaped transfer function, the logistic sigmoid, to `values`."""
    return (1 + np.tanh(values / 2)) / 2


def apply_v_transfer(values: np.ndarray) -> np.ndarray:
    """Apply the V-shaped transfer function, |z| / sqrt(1 + z^2), to `values`."""
    return np.abs(values) / np.sqrt(1 + values**2)


def binarise_trial(
    transfer: TransferFunction, trial: np.ndarray, parent_masks: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    """Convert `trial` to boolean masks of the same shape.

    Args:
        transfer: The name of the transfer function.
        trial: The real-valued trial vectors.
        parent_masks: The masks before the update. Only "v" uses them.
        draws: One uniform draw from [0, 1) per bit.
    """
    if transfer == "v":
        return parent_masks ^ (draws < apply_v_transfer(trial - parent_masks))
    if transfer == "sign":
        return trial > 0
    if transfer == "s":
        return draws < apply_s_transfer(trial)
    return draws < apply_s_transfer(_STEEP_SIGMOID_SLOPE * (trial - 0.5))


class TransferSettings(Population.Settings):
    """Options of an optimiser that binarises real-valued trial vectors."""

    # For a zero step, "s" flips 38% of the bits and "steep" flips 0.7%.
    transfer: TransferFunction = Field(
        "steep",
        description="Transfer function that converts real values to bits: steep (a sigmoid "
        "centred at 0.5), s (S-shaped), v (V-shaped) or sign (a threshold at 0).",
    )

    def sample_bits(
        self, trial: np.ndarray, parent_masks: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Call `binarise_trial` on `trial` and `parent_masks`, with new draws from `rng`."""
        return binarise_trial(self.transfer, trial, parent_masks, rng.random(trial.shape))
