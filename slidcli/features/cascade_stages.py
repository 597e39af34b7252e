"""The candidate stages of a Whisper cascade: the features that each reads, and what they cost."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple, cast

import numpy as np

from slidcli.errors import InputError
from slidcli.features.base import FeatureSet
from slidcli.features.whisper import DEFAULT_CHECKPOINT, Whisper

# Each default checkpoint is tried first if the last stage has at least this hidden size.
MIN_HIDDEN_SIZE_BY_CHECKPOINT = {"openai/whisper-tiny": 512, DEFAULT_CHECKPOINT: 1024}
DEFAULT_EXIT_DEPTH_FRACTIONS = (1 / 2, 2 / 3)
DOWNLOAD_ALTERNATIVE = "To train without this checkpoint, set cascade: false."


class CandidateStage(NamedTuple):
    """An early stage that training may add to a cascade. The last stage alone has a cost of 1.

    Attributes:
        name: The checkpoint, and the layer if the stage is an exit from the last one's encoder.
        open_set_mask: Has an element for each feature that the stage reads, which are the leading
            features of the cascade's feature sets. It selects those for open-set detection.
        exit_cost: The estimated cost of a clip that leaves at this stage.
        overhead_cost: The part of `exit_cost` that the last stage cannot reuse.
    """

    name: str
    open_set_mask: np.ndarray
    exit_cost: float
    overhead_cost: float


def resolve_cascade_feature_sets(
    last_stage: FeatureSet, checkpoints: Sequence[str] | None, exit_layers: Sequence[int] | None
) -> list[FeatureSet]:
    """Return the feature set that each candidate stage adds to those of the earlier stages.

    Args:
        last_stage: The features of the last stage, with their defaults resolved.
        checkpoints: The value of `cascade.checkpoints`.
        exit_layers: The value of `cascade.exits`.

    Raises:
        InputError: If a checkpoint cannot be loaded, or `last_stage` does not run past an exit.
    """
    assert isinstance(last_stage, Whisper)
    if checkpoints is None:
        checkpoints = [
            name
            for name, min_hidden_size in MIN_HIDDEN_SIZE_BY_CHECKPOINT.items()
            if last_stage.hidden_size >= min_hidden_size
        ]
    feature_sets: list[FeatureSet] = []
    for name in dict.fromkeys(checkpoints):
        options = {"backend": last_stage.backend, "precision": last_stage.precision}
        whisper = Whisper.model_validate({"kind": "whisper", "checkpoint": name, **options})
        try:
            feature_sets.append(whisper.resolve_defaults())
        except InputError as error:
            raise InputError(f"cascade.checkpoints: {error} {DOWNLOAD_ALTERNATIVE}") from None

    all_features = np.ones(len(last_stage.describe_features()), bool)
    depth = min(last_stage.get_required_depth(all_features), last_stage.layer_count)
    if exit_layers is None:
        default_layers = (round(depth * fraction) for fraction in DEFAULT_EXIT_DEPTH_FRACTIONS)
        exit_layers = [layer for layer in default_layers if 0 < layer < depth]
    for layer in sorted(set(exit_layers)):
        if layer >= depth:
            raise InputError(
                f"cascade.exits: {layer} must be under {depth}, the number of encoder layers that "
                "the last stage runs."
            )
        outputs = {"layers": [layer], "decoder": False, "logits": False}
        feature_sets.append(last_stage.model_copy(update=outputs))
    return feature_sets


def describe_candidate_stages(
    last_stage: FeatureSet,
    cascade_feature_sets: Sequence[FeatureSet],
    measured_seconds: Sequence[float] = (),
) -> list[CandidateStage]:
    """Return a stage for each of `cascade_feature_sets`, which also reads all earlier sets.

    `measured_seconds` are the times to extract `last_stage` and then each of those sets alone. If
    there are none, the costs are estimated, so that they do not depend on the machine.
    """
    whispers = cast(list[Whisper], [last_stage, *cascade_feature_sets])
    last_cost, *costs = measured_seconds or [whisper.estimate_cost() for whisper in whispers]
    stages = []
    overhead_cost = 0.0
    open_set_mask = np.zeros(0, bool)
    for feature_set, cost in zip(whispers[1:], np.divide(costs, last_cost).tolist()):
        # The lower layers of a checkpoint help to classify, but accept more other languages.
        open_set_mask = np.append(open_set_mask, feature_set.compute_top_layer_mask())
        name = feature_set.display_name
        if feature_set.get_sharing_key() == last_stage.get_sharing_key():
            name += f", layer {feature_set.resolve_layers()[-1]}"
            exit_cost = overhead_cost + cost
        else:
            overhead_cost += cost
            exit_cost = overhead_cost
        stages.append(CandidateStage(name, open_set_mask, exit_cost, overhead_cost))
    return stages


def compute_exit_costs(stages: Sequence[CandidateStage], is_active: Sequence[bool]) -> np.ndarray:
    """Return the cost of a clip that leaves at each of `stages`, and then at the last stage.

    A clip that reaches the last stage has passed each stage for which `is_active` is true.
    """
    overhead_costs = [stage.overhead_cost for stage in compress(stages, is_active)]
    return np.array([*(stage.exit_cost for stage in stages), 1 + max(overhead_costs, default=0)])
