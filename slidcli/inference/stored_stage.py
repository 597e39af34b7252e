"""The stored form of one stage of a model: its header fields and its arrays."""

from typing import Annotated, Any

from pydantic import Field

from slidcli.models import MEMBER_ESTIMATORS
from slidcli.models.calibration import Calibration
from slidcli.models.inputs import Scaler
from slidcli.models.model import FittedEstimator, Model
from slidcli.models.open_set import FixedThresholdDetector, OpenSetDetector, WhitenedSubspace
from slidcli.store.files import Arrays
from slidcli.store.stored_names import StoredOptions, store_as

# The array name prefix of each subspace of the open-set detector.
SUBSPACE_ARRAY_PREFIXES = ("novelty.", "language_novelty.")


class StageHeader(StoredOptions):
    """The header fields of one stage.

    Attributes:
        members: The options of each member estimator.
        uses_soft_decoding: Whether the codebook is matched to probabilities instead of bits.
        is_calibrated: Whether the file contains calibration arrays.
        open_set_detector: None if the stage has no out-of-set detection.
    """

    members: Annotated[list[dict[str, Any]], store_as("members")] = Field(min_length=1)
    uses_soft_decoding: Annotated[bool, store_as("soft")]
    is_calibrated: Annotated[bool, store_as("calibrated")]
    open_set_detector: Annotated[
        OpenSetDetector | FixedThresholdDetector | None, store_as("novelty_limit")
    ]


def get_header_fields(model: Model) -> dict[str, Any]:
    """Return the fields of `StageHeader` for `model`."""
    return {
        "members": [member.estimator.to_dict() for member in model.members],
        "uses_soft_decoding": model.uses_soft_decoding,
        "is_calibrated": model.calibration is not None,
        "open_set_detector": model.open_set_detector,
    }


def collect_stage_arrays(model: Model, prefix: str = "") -> Arrays:
    """Return the arrays of `model` without its early stages, by `prefix` and their stored names."""
    arrays: Arrays = {"mask": model.mask}
    for index, member in enumerate(model.members):
        arrays |= _add_prefix(f"member{index}.", _get_scaler_arrays(member.scaler))
        arrays |= _add_prefix(f"member{index}.fitted.", member.arrays)
    if model.codebook is not None:
        arrays["codebook"] = model.codebook
    if model.calibration:
        arrays |= _add_prefix("calibration.", model.calibration.to_stored_arrays())
    if model.open_set_detector:
        for subspace_prefix, subspace in zip(SUBSPACE_ARRAY_PREFIXES, model.subspaces):
            subspace_arrays = {
                "axes": subspace.components,
                "damping": subspace.component_weights,
                "means": subspace.class_means,
            }
            subspace_arrays |= _get_scaler_arrays(subspace.scaler)
            arrays |= _add_prefix(subspace_prefix, subspace_arrays)
    return _add_prefix(prefix, arrays)


def build_stage_model(
    labels: list[str], header: StageHeader, arrays: Arrays, prefix: str = ""
) -> Model:
    """Build the model of one stage from its `header` and those `arrays` that have `prefix`."""
    arrays = _select_by_prefix(prefix, arrays)
    members = [
        _build_member(options, _select_by_prefix(f"member{index}.", arrays))
        for index, options in enumerate(header.members)
    ]
    calibration = None
    if header.is_calibrated:
        calibration = Calibration.from_stored_fields(_select_by_prefix("calibration.", arrays))
    subspaces = [
        _build_subspace(subspace_arrays)
        for subspace_prefix in SUBSPACE_ARRAY_PREFIXES
        if (subspace_arrays := _select_by_prefix(subspace_prefix, arrays))
    ]
    if header.open_set_detector and not subspaces:
        raise KeyError(prefix + SUBSPACE_ARRAY_PREFIXES[0] + "axes")
    return Model(
        labels,
        members,
        arrays.get("codebook"),
        header.uses_soft_decoding,
        calibration,
        subspaces,
        header.open_set_detector,
    )


def _build_member(options: dict[str, Any], arrays: Arrays) -> FittedEstimator:
    estimator = MEMBER_ESTIMATORS.parse_component(options)
    scaler = Scaler(arrays["mask"], arrays["mean"], arrays["scale"], estimator.uses_frame_features)
    return FittedEstimator(estimator, scaler, _select_by_prefix("fitted.", arrays))


def _build_subspace(arrays: Arrays) -> WhitenedSubspace:
    scaler = Scaler(arrays["mask"], arrays["mean"], arrays["scale"])
    return WhitenedSubspace(scaler, arrays["axes"], arrays["damping"], arrays["means"])


def _get_scaler_arrays(scaler: Scaler) -> Arrays:
    return {"mask": scaler.mask, "mean": scaler.mean, "scale": scaler.scale}


def _add_prefix(prefix: str, arrays: Arrays) -> Arrays:
    return {prefix + name: array for name, array in arrays.items()}


def _select_by_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Return the `arrays` whose names start with `prefix`, with the prefix removed."""
    return {
        name.removeprefix(prefix): array
        for name, array in arrays.items()
        if name.startswith(prefix)
    }
