"""The mean features of other languages, on which open-set detection centres its scores.

The files in `backgrounds/` were computed by `scripts/compute_backgrounds.py` from FLEURS (Conneau
et al. 2022, Google Research, CC BY 4.0). Each has one mean vector for each feature family.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slidcli.features.base import FeatureSet
from slidcli.features.neural.checkpoint import PINNED_COMMITS
from slidcli.features.whisper import Whisper
from slidcli.store.files import read_arrays

BACKGROUNDS_DIRECTORY = Path(__file__).parent / "backgrounds"
# The options of `Whisper` that change the value of a feature by more than rounding does.
_VALUE_OPTIONS = ("normalise", "pad", "keep_silence", "tied_logits")


class Background(NamedTuple):
    """The mean of each feature over other languages. A feature without one has NaN.

    Attributes:
        mean: For the features of the last stage, or None if none has a mean.
        cascade_mean: The same for the features of a cascade's early stages.
        weight: The weight of these means in the centre of the open-set score.
    """

    mean: np.ndarray | None
    cascade_mean: np.ndarray | None
    weight: float = 0.0


NO_BACKGROUND = Background(None, None)


def get_background_path(whisper: Whisper) -> Path:
    return BACKGROUNDS_DIRECTORY / f"{whisper.checkpoint.replace('/', '--')}.npz"


def load_included_mean(feature_sets: Sequence[FeatureSet]) -> np.ndarray | None:
    """Return the included mean of each feature of `feature_sets`, or None if none has one."""
    mean = np.concatenate([[], *map(_load_feature_set_mean, feature_sets)])
    return None if np.isnan(mean).all() else mean


def _load_feature_set_mean(feature_set: FeatureSet) -> np.ndarray:
    families = [feature.family for feature in feature_set.describe_features()]
    if not (isinstance(feature_set, Whisper) and _has_included_mean(feature_set)):
        return np.full(len(families), np.nan)
    means_by_family = read_arrays(get_background_path(feature_set))
    return np.concatenate([means_by_family[family] for family in dict.fromkeys(families)])


def _has_included_mean(whisper: Whisper) -> bool:
    """Return whether a file has the statistics of `whisper`, whose defaults must be resolved."""
    is_pinned = whisper.revision == PINNED_COMMITS.get(whisper.checkpoint)
    if not (is_pinned and get_background_path(whisper).exists()):
        return False
    options = {"checkpoint": whisper.checkpoint, "backend": "onnx"}
    default = Whisper.model_validate(options).resolve_defaults()
    return whisper.thin_after in (None, default.thin_after) and all(
        getattr(whisper, name) == getattr(default, name) for name in _VALUE_OPTIONS
    )
