"""Migrations that keep the predictions of models from earlier releases unchanged.

Format version 1 is that of release 0.1.0. Each migration states the versions that it applies to.
"""

from typing import Any

from slidcli.audio.vad import detector
from slidcli.errors import InputError
from slidcli.features.base import FeatureSet
from slidcli.inference.rejection import AudioLimits
from slidcli.logs import logger

# The behaviour of Whisper features before each of these options existed.
FORMER_WHISPER_OPTIONS = {"normalise": False, "thin_after": None, "tied_logits": True}


def migrate_feature_options(options: dict[str, Any], format_version: int) -> dict[str, Any]:
    """Return the options with which this release computes the features of a stored model.

    Args:
        options: One feature set, as the model's header stores it.
        format_version: The format version of the model file.
    """
    if options["kind"] == "whisper":
        options = FORMER_WHISPER_OPTIONS | options
    if format_version > 1:
        return options
    if options["kind"] == "whisper" and options["version"] == 1:
        former_input_options = {"keep_silence": True, "pad": options.get("pad", False)}
        version_2_options = {"version": 2, "backend": "onnx", "precision": "float32"}
        return options | former_input_options | version_2_options
    if options["kind"] == "encoder" and "backend" not in options:
        return options | {"backend": "auto", "precision": "float32"}
    return options


def migrate_audio_limits(
    limits: AudioLimits | None, feature_sets: list[FeatureSet], format_version: int
) -> AudioLimits | None:
    """Enable VAD and disable the bandwidth check for a version 1 model of pretrained features.

    The `limits` of any other model are returned unchanged.
    """
    is_pretrained = all(feature_set.is_neural for feature_set in feature_sets)
    if limits is None or format_version > 1 or not is_pretrained:
        return limits
    try:
        speech_only = bool(detector.fetch_vad_model())
    except InputError:
        logger.warning("Cannot download the VAD model, so music is not removed before scoring.")
        speech_only = False
    front_end = limits.front_end.model_copy(update={"speech_only": speech_only})
    return limits.model_copy(
        update={"front_end": front_end, "min_sample_rate": 0, "max_rolloffs_db": []}
    )


def migrate_language_logits(
    feature_sets: list[FeatureSet], stored_feature_count: int, format_version: int
) -> list[FeatureSet]:
    """Disable Whisper's language logits if a version 1 model was trained without them.

    Release 0.1.0 omitted the logits when the checkpoint's list of languages was not on disk.

    Args:
        feature_sets: The model's feature sets, with their defaults resolved.
        stored_feature_count: The number of features that the model was trained on.
        format_version: The format version of the model file.
    """
    if format_version > 1:
        return feature_sets
    feature_count = sum(len(feature_set.describe_features()) for feature_set in feature_sets)
    if feature_count <= stored_feature_count:
        return feature_sets
    return [
        feature_set.model_copy(update={"logits": False})
        if feature_set.kind == "whisper"
        else feature_set
        for feature_set in feature_sets
    ]
