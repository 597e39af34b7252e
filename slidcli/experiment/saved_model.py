"""`evaluate --model`: evaluation of a saved model, with the preprocessing that it stores."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from slidcli import crossval
from slidcli.audio.fingerprint import find_near_duplicates
from slidcli.config.schema import AudioOptions, Config
from slidcli.crossval.aggregation import predict_with_saved_model
from slidcli.crossval.protocols import get_unit_noun
from slidcli.errors import InputError, format_names
from slidcli.experiment.evaluate import EndToEndInputs, write_evaluation_results
from slidcli.experiment.results import EvaluateResult
from slidcli.experiment.run import RESULTS_VERSION, Run, make_test_conditions
from slidcli.experiment.workspace import Workspace
from slidcli.extraction.bandwidth_selection import FrequencyBand
from slidcli.extraction.clip_set import FILE_HASH
from slidcli.extraction.dataset import Dataset
from slidcli.extraction.source_factory import create_dataset_source
from slidcli.inference.model_file import ModelArtifact, read_model
from slidcli.report.notes import build_dataset_notes
from slidcli.scoring.predictions import PredictionsByProtocol
from slidcli.scoring.protocol_title import ProtocolCaveat, ProtocolTitle
from slidcli.splits import encode_values
from slidcli.store.keys import SeedName, compute_file_digest, compute_key


@dataclass(frozen=True)
class SavedModel:
    """A model file, its contents, and the run that evaluates it."""

    path: Path
    artifact: ModelArtifact
    run: Run


def prepare_saved_model(path: Path, config: Config, workspace: Workspace) -> SavedModel:
    """Read the model at `path`, and prepare a run that evaluates it on `config.corpus`.

    The audio and feature settings come from the model. Of the pipeline settings in `config`, only
    `evaluate.conditions` applies.

    Raises:
        InputError: If the model and the corpus differ in input type or have no label in common.
    """
    artifact = read_model(path)
    has_audio = config.corpus.has_audio
    if has_audio and artifact.audio_limits is None:
        raise InputError(f"{path} was trained on a feature table, but the corpus is audio.")
    if not has_audio and artifact.audio_limits is not None:
        raise InputError(f"{path} was trained on audio, but the corpus is a feature table.")
    feature_names = None if has_audio else artifact.feature_names.tolist()
    manifest = workspace.get_manifest(config.corpus, config.seed, feature_names)
    clip_labels = manifest.clips["label"]
    if not clip_labels.isin(artifact.model.labels).any():
        raise InputError(
            f"The corpus labels ({format_names(sorted(set(clip_labels)))}) match no label of "
            f"{path} ({format_names(artifact.model.labels)}). "
            "Map them with corpus.rename or test.rename."
        )

    audio_options = config.audio
    feature_sets = []
    band = None
    if artifact.audio_limits:
        front_end = artifact.audio_limits.front_end
        audio_options = AudioOptions(
            sample_rate=front_end.sample_rate,
            durations=[front_end.duration_seconds] if front_end.duration_seconds else None,
            channel=front_end.channel,
            segment=front_end.segment_seconds,
            speech_only=front_end.speech_only,
        )
        feature_sets = artifact.resolve_feature_sets(backend=None, precision=None)
        band = FrequencyBand.from_front_end(front_end)
    dataset_source = create_dataset_source(
        manifest,
        audio_options,
        feature_sets,
        make_test_conditions(config),
        band,
        artifact.resolve_cascade_feature_sets(backend=None, precision=None),
    )
    cache_key = compute_key(
        crossval.FIT_VERSION,
        RESULTS_VERSION,
        dataset_source.cache_key,
        compute_file_digest(path),
        path.stem,
        config.corpus.target,
    )
    # The run directory must record the settings that are actually applied.
    effective_config = config.model_copy(update={"audio": audio_options, "augment": []})
    run = Run(effective_config, workspace, dataset_source, test_manifest=None, cache_key=cache_key)
    return SavedModel(path, artifact, run)


def evaluate_saved_model(saved_model: SavedModel) -> tuple[EvaluateResult, list[Path]]:
    """Score `saved_model` on its run's corpus, and return the result and the files written."""
    run = saved_model.run
    artifact = saved_model.artifact
    dataset, _ = run.extract_datasets()
    if dataset["columns"].tolist() != artifact.feature_names.tolist():
        raise InputError(
            f"The features of the corpus differ from those of {saved_model.path} in name or order."
        )
    predictions = predict_with_saved_model(
        artifact.model,
        artifact.audio_limits,
        dataset,
        saved_model.path.stem,
        _build_protocol_title(artifact, dataset),
        run.config.corpus.independent_unit,
    )
    return write_evaluation_results(
        run,
        PredictionsByProtocol({SeedName.MAIN_PROTOCOL: [predictions]}),
        build_dataset_notes(dataset, None),
        EndToEndInputs(saved_model.path, run.dataset_source.manifest, dataset),
        artifact.model.out_of_set_acceptance,
    )


def _build_protocol_title(artifact: ModelArtifact, dataset: Dataset) -> ProtocolTitle:
    """Return a title that states whether `artifact` was trained on clips of `dataset`."""
    make_title = partial(ProtocolTitle, "saved model", unit=get_unit_noun(dataset))
    if artifact.waveform_hashes is None:
        return make_title("clip and speaker overlap with training are not checked")
    is_training_clip = np.isin(dataset.waveform_hashes, artifact.waveform_hashes)
    if artifact.acoustic_fingerprints is not None and artifact.fingerprint_file_indices is not None:
        training_count = len(artifact.acoustic_fingerprints)
        fingerprints = np.concatenate([artifact.acoustic_fingerprints, dataset["signature"]])
        test_file_indices = training_count + encode_values(dataset[FILE_HASH])
        file_indices = np.concatenate([artifact.fingerprint_file_indices, test_file_indices])
        original_indices = find_near_duplicates(fingerprints, file_indices)
        is_training_clip |= original_indices[training_count:] < training_count
    if is_training_clip.any():
        return make_title(
            f"it was trained on {is_training_clip.sum()} of these clips", ProtocolCaveat.LEAKY
        )
    if dataset.is_speakerless_table:
        return make_title("no training rows")
    if artifact.audio_limits and artifact.acoustic_fingerprints is None:
        return make_title(
            "no exact training clips; re-encoded clips and speaker overlap are not checked"
        )
    return make_title("no training clips; speaker overlap is not checked")
