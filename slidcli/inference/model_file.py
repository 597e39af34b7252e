"""The model file format: an `.npz` of numeric arrays with a JSON header, loaded without pickle."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from slidcli.errors import InputError
from slidcli.features import FEATURE_SETS
from slidcli.features.base import FeatureSet
from slidcli.inference.migrations import (
    migrate_audio_limits,
    migrate_feature_options,
    migrate_language_logits,
)
from slidcli.inference.rejection import AudioLimits
from slidcli.inference.stored_stage import (
    StageHeader,
    build_stage_model,
    collect_stage_arrays,
    get_header_fields,
)
from slidcli.models.model import EarlyStage, ExitRule, Model
from slidcli.options import UnitInterval
from slidcli.store.files import Arrays, open_archive, read_arrays, save_arrays
from slidcli.store.stored_names import store_as

FORMAT_NAME = "slid-model"
FORMAT_VERSION = 3
MAX_MODEL_BYTES = 2**30
MAX_ARRAY_COUNT = 10_000
MAX_HEADER_BYTES = 2**24
MAX_EARLY_STAGE_COUNT = 64


class EarlyStageHeader(StageHeader):
    """The header of an early stage of a cascade.

    Attributes:
        feature_set: The options and version of the features that it adds to the earlier stages'.
        exit_rule: None if no clip leaves at this stage.
    """

    feature_set: Annotated[dict[str, Any], store_as("features")]
    exit_rule: Annotated[ExitRule | None, store_as("exit_rule")]


class ModelHeader(StageHeader):
    """The JSON header of a model file. The inherited fields describe its last stage.

    Attributes:
        format: The constant `FORMAT_NAME`.
        version: The format version of the file.
        labels: The class labels, in the order of the scores.
        audio_limits: None if the model was trained on a feature table.
        feature_sets: The options and version of each feature set.
        tuning_records: The hyperparameters that tuning selected for each sub-estimator.
        early_stages: The stages that precede the last one. Absent before format version 3.
        out_of_set_acceptance: As in `Model`. Absent before format version 3.
    """

    format: Annotated[Literal["slid-model"], store_as("format")]
    version: Annotated[int, store_as("version")]
    labels: Annotated[list[str], store_as("labels")] = Field(min_length=2)
    audio_limits: Annotated[AudioLimits | None, store_as("audio")]
    feature_sets: Annotated[list[dict[str, Any]], store_as("features")] = Field(max_length=32)
    tuning_records: Annotated[list[dict[str, Any]], store_as("tuned")]
    early_stages: Annotated[list[EarlyStageHeader], store_as("early_stages")] = Field(
        default=[], max_length=MAX_EARLY_STAGE_COUNT
    )
    out_of_set_acceptance: Annotated[UnitInterval | None, store_as("out_of_set_acceptance")] = None


@dataclass(frozen=True)
class ModelArtifact:
    """The contents of a model file.

    Attributes:
        model: The fitted classifier with its calibration and open-set detector.
        audio_limits: None if the model was trained on a feature table.
        feature_sets: The options of the feature extractors.
        feature_names: The name of every feature, before selection.
        waveform_hashes: The hashes of the training clips, for detecting leakage into a test
            corpus. None in format version 1.
        acoustic_fingerprints: The fingerprints of the training clips, for detecting re-encoded
            duplicates. None for a feature table, in format version 1, and in some version 2 files.
        fingerprint_file_indices: The index of the source file of each fingerprint.
        format_version: The format version that the model was read from.
        cascade_feature_sets: The feature set that each of the model's early stages adds.
    """

    model: Model
    audio_limits: AudioLimits | None
    feature_sets: list[FeatureSet]
    feature_names: np.ndarray
    waveform_hashes: np.ndarray | None
    acoustic_fingerprints: np.ndarray | None
    fingerprint_file_indices: np.ndarray | None
    format_version: int = FORMAT_VERSION
    cascade_feature_sets: list[FeatureSet] = field(default_factory=list)

    def resolve_feature_sets(self, backend: str | None, precision: str | None) -> list[FeatureSet]:
        """Return the feature sets with resolved defaults, downloading checkpoints if necessary.

        `backend` and `precision` override the stored options unless they are None.
        """
        feature_sets = _resolve_defaults(self.feature_sets, backend, precision)
        return migrate_language_logits(feature_sets, len(self.model.mask), self.format_version)

    def resolve_cascade_feature_sets(
        self, backend: str | None, precision: str | None
    ) -> list[FeatureSet]:
        """Return `cascade_feature_sets`, resolved as by `resolve_feature_sets`."""
        return _resolve_defaults(self.cascade_feature_sets, backend, precision)


def _resolve_defaults(
    feature_sets: list[FeatureSet], backend: str | None, precision: str | None
) -> list[FeatureSet]:
    return [
        feature_set.select_backend(backend, precision).resolve_defaults()
        for feature_set in feature_sets
    ]


def save_model(path: Path, artifact: ModelArtifact) -> Path:
    """Write `artifact` to `path` in the current format version, and return `path`.

    Raises:
        InputError: If the model would exceed `MAX_MODEL_BYTES`.
    """
    arrays = _collect_arrays(artifact)
    size_bytes = sum(array.nbytes for array in arrays.values())
    if size_bytes > MAX_MODEL_BYTES - MAX_HEADER_BYTES:
        raise InputError(
            f"The size of model {path.stem} is {size_bytes >> 20} MB (maximum: "
            f"{MAX_MODEL_BYTES >> 20} MB). Use fewer trees, clips or features."
        )
    model = artifact.model
    header = ModelHeader(
        format=FORMAT_NAME,  # type: ignore[arg-type]
        version=FORMAT_VERSION,
        labels=model.labels,
        audio_limits=artifact.audio_limits,
        feature_sets=[feature_set.get_cache_identity() for feature_set in artifact.feature_sets],
        tuning_records=[
            {"part": record["part"], "options": record["options"]}
            for record in model.tuning_summaries
        ],
        early_stages=[
            EarlyStageHeader(
                feature_set=feature_set.get_cache_identity(),
                exit_rule=stage.exit_rule,
                **get_header_fields(stage.model),
            )
            for stage, feature_set in zip(
                model.early_stages, artifact.cascade_feature_sets, strict=True
            )
        ],
        out_of_set_acceptance=model.out_of_set_acceptance,
        **get_header_fields(model),
    )
    return save_arrays(path, {"header": json.dumps(header.to_dict()), **arrays}, durable=True)


def read_model(path: Path) -> ModelArtifact:
    """Read the model file at `path`, and apply the migrations for its format version.

    Raises:
        InputError: If the file is unreadable, corrupt, too large or of an unsupported version.
    """
    try:
        _check_size_limits(path)
        raw_header = _read_raw_header(path)
        if raw_header["format"] == FORMAT_NAME and raw_header["version"] > FORMAT_VERSION:
            raise _make_newer_version_error(path, f"format version {raw_header['version']}")
        return _build_artifact(path, ModelHeader.model_validate(raw_header), read_arrays(path))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, MemoryError) as error:
        raise make_corrupt_model_error(path, error) from None


def read_model_labels(path: Path) -> list[str]:
    """Return the labels in the header of the model at `path`, or [] if it is unreadable."""
    try:
        return list(_read_raw_header(path)["labels"])
    except (OSError, ValueError, KeyError, TypeError):
        return []


def make_corrupt_model_error(path: Path, error: BaseException) -> InputError:
    """Return the error for an invalid model at `path`, with the truncated message of `error`."""
    cause = " ".join(str(error).split())[:200]
    return InputError(f"{path} is not a model file from slid train, or is corrupt: {cause}")


def _make_newer_version_error(path: Path, version_description: str) -> InputError:
    return InputError(
        f"{path} has {version_description}, which requires a newer slid release. Upgrade slid."
    )


def _read_raw_header(path: Path) -> Any:
    return json.loads(str(read_arrays(path, ["header"])["header"]))


def _check_size_limits(path: Path) -> None:
    """Raise `InputError` if the archive at `path` declares too many arrays or bytes."""
    with open_archive(path) as archive:
        entries = archive.infolist()
        header_entry = archive.getinfo("header.npy")
    if (
        sum(entry.file_size for entry in entries) > MAX_MODEL_BYTES
        or len(entries) > MAX_ARRAY_COUNT
        or header_entry.file_size > MAX_HEADER_BYTES
    ):
        raise InputError(
            f"{path} exceeds a limit for model files: {MAX_MODEL_BYTES >> 20} MB uncompressed, "
            f"{MAX_ARRAY_COUNT} arrays, or {MAX_HEADER_BYTES >> 20} MB of header."
        )


def _collect_arrays(artifact: ModelArtifact) -> Arrays:
    """Return the arrays of `artifact` by their stored names."""
    model = artifact.model
    arrays: Arrays = {"columns": artifact.feature_names}
    if artifact.waveform_hashes is not None:
        arrays["sounds"] = np.unique(artifact.waveform_hashes)
    if artifact.acoustic_fingerprints is not None and artifact.fingerprint_file_indices is not None:
        arrays["signatures"] = artifact.acoustic_fingerprints
        arrays["signature_files"] = artifact.fingerprint_file_indices
    for index, stage in enumerate(model.early_stages):
        arrays |= collect_stage_arrays(stage.model, _get_stage_prefix(index))
    return arrays | collect_stage_arrays(model)


def _get_stage_prefix(stage_index: int) -> str:
    return f"stage{stage_index}."


def _build_artifact(path: Path, header: ModelHeader, arrays: Arrays) -> ModelArtifact:
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf" and name not in ("header", "columns"):
            raise ValueError(f"array '{name}' has the non-numeric dtype {array.dtype}")
    feature_sets = [
        _parse_feature_set(path, options, header.version) for options in header.feature_sets
    ]
    early_stages = [
        EarlyStage(
            build_stage_model(header.labels, stage, arrays, _get_stage_prefix(index)),
            stage.exit_rule,
        )
        for index, stage in enumerate(header.early_stages)
    ]
    model = replace(
        build_stage_model(header.labels, header, arrays),
        tuning_summaries=header.tuning_records,
        early_stages=early_stages,
        out_of_set_acceptance=header.out_of_set_acceptance,
    )
    return ModelArtifact(
        model=model,
        audio_limits=migrate_audio_limits(header.audio_limits, feature_sets, header.version),
        feature_sets=feature_sets,
        feature_names=arrays["columns"],
        waveform_hashes=arrays.get("sounds"),
        acoustic_fingerprints=arrays.get("signatures"),
        fingerprint_file_indices=arrays.get("signature_files"),
        format_version=header.version,
        cascade_feature_sets=[
            _parse_feature_set(path, stage.feature_set, header.version)
            for stage in header.early_stages
        ],
    )


def _parse_feature_set(
    path: Path, stored_options: dict[str, Any], format_version: int
) -> FeatureSet:
    """Migrate and parse `stored_options`. Raise `InputError` if the feature version differs."""
    options = migrate_feature_options(stored_options, format_version)
    feature_set = FEATURE_SETS.parse_component(
        {name: value for name, value in options.items() if name != "version"}
    )
    version_description = f"version {options['version']} of {feature_set.kind} features"
    if options["version"] > feature_set.version:
        raise _make_newer_version_error(path, version_description)
    # Every increment of a feature version needs a migration, or older models fail here.
    if options["version"] < feature_set.version:
        raise InputError(
            f"{path} has {version_description}, but this slid release computes version "
            f"{feature_set.version}. Retrain the model."
        )
    return feature_set
