"""`Run`: a config with its listed corpora, which determine the run directory before any step."""

from __future__ import annotations

import platform
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import metadata
from typing import TYPE_CHECKING

import pandas as pd

from slidcli import __version__, crossval
from slidcli.audio.augmentation import AugmentationSpec, build_augmentation_specs
from slidcli.audio.vad import detector
from slidcli.config.schema import Config, KeyRole
from slidcli.corpora.manifest_copy import UsedManifestRows
from slidcli.crossval.validation import check_manifest_clips
from slidcli.errors import InputError, format_names
from slidcli.experiment.run_directory import RunDirectory
from slidcli.experiment.workspace import Workspace
from slidcli.extraction.bandwidth_selection import FrequencyBand
from slidcli.extraction.clip_set import ManifestClipSet
from slidcli.extraction.dataset import Dataset
from slidcli.extraction.manifest import Manifest
from slidcli.extraction.source import DatasetSource
from slidcli.extraction.source_factory import create_dataset_source
from slidcli.features.base import FeatureSet
from slidcli.features.cascade_stages import resolve_cascade_feature_sets
from slidcli.inference.languages import resolve_language_code
from slidcli.logs import logger
from slidcli.store.keys import compute_key

if TYPE_CHECKING:
    from slidcli.crossval.plan import EvaluationPlan

# Increment this when the folds, the statistics or the output files of a run change.
RESULTS_VERSION = 11

REQUIRED_LIBRARIES = (
    "numpy scipy scikit-learn pandas librosa soundfile soxr av joblib numba onnxruntime"
)
OPTIONAL_LIBRARIES = "torch transformers opensmile"


@dataclass(frozen=True)
class Run:
    """The inputs of the pipeline steps for one config.

    Attributes:
        config: The validated config.
        workspace: The cache and worker pool of the current call.
        dataset_source: The source of the training corpus's features.
        test_manifest: The clips of the test corpus, or None if there is none.
        cache_key: A digest of every input that affects the results.
        background_manifest: The clips of the background corpus, or None if there is none.
    """

    config: Config
    workspace: Workspace
    dataset_source: DatasetSource
    test_manifest: Manifest | None
    cache_key: str
    background_manifest: Manifest | None = None

    @property
    def directory(self) -> RunDirectory:
        """The run directory, named by a digest of `cache_key` and the slid version."""
        name = compute_key(__version__, self.cache_key)[:12]
        return RunDirectory(self.config.runs / self.config.name / name, self.workspace.cache)

    @property
    def manifests(self) -> list[Manifest]:
        """The manifest of the training corpus, then of any test and background corpus."""
        other_manifests = filter(None, [self.test_manifest, self.background_manifest])
        return [self.dataset_source.manifest, *other_manifests]

    @property
    def used_rows(self) -> list[UsedManifestRows]:
        """The rows that this run uses from each manifest file, for the config snapshot."""
        return [manifest.used_rows for manifest in self.manifests if manifest.used_rows]

    def check_before_extraction(self) -> None:
        """Raise `InputError` if the manifests alone show that the config cannot be evaluated."""
        manifest = self.dataset_source.manifest
        manifest.check_unusable_fraction(manifest.skip_reasons)
        training_clips = ManifestClipSet(manifest.readable_clips)
        if self.test_manifest is None:
            check_manifest_clips(self.config, training_clips)
        elif len(self.test_manifest.readable_clips):  # otherwise extraction reports the cause
            test_clips = ManifestClipSet(self.test_manifest.readable_clips, len(training_clips))
            check_manifest_clips(self.config, training_clips, test_clips)

    def extract_datasets(self) -> tuple[Dataset, Dataset | None]:
        """Return the datasets of `corpus` and `test`, extracting features that are not cached."""
        dataset = self.workspace.get_dataset(self.dataset_source)
        if self.test_manifest is None:
            return dataset, None
        test_source = replace(
            self.dataset_source,
            manifest=self.test_manifest,
            augmentations=make_test_conditions(self.config),
            fixed_band=FrequencyBand.from_front_end(dataset.info.front_end),
        )
        return dataset, self.workspace.get_dataset(test_source)

    def make_plan(self) -> EvaluationPlan:
        """Extract the datasets if necessary, and return their protocols and folds."""
        return self.workspace.get_plan(self.config, *self.extract_datasets())


def prepare_run(config: Config, workspace: Workspace) -> Run:
    """Resolve the feature sets of `config`, list its corpora, and compute the run's cache key.

    This may download checkpoints, but extracts no features.
    """
    # Resolved first, so that a missing extra is reported before a large corpus is listed.
    feature_sets = []
    if config.corpus.has_audio:
        feature_sets = [feature_set.resolve_defaults() for feature_set in config.features]
    cascade_feature_sets = _resolve_cascade(config, feature_sets)
    if config.audio.speech_only:
        detector.fetch_vad_model()  # workers may have no network access
    augmentations = tuple(build_augmentation_specs(config.augment))
    if not config.test:
        augmentations += make_test_conditions(config)
    manifest = workspace.get_manifest(config.corpus, config.seed)
    dataset_source = create_dataset_source(
        manifest,
        config.audio,
        feature_sets,
        augmentations,
        cascade_feature_sets=cascade_feature_sets,
    )
    feature_names = manifest.corpus.feature_names
    test_manifest = None
    if test_corpus := config.test_corpus:
        test_manifest = workspace.get_manifest(test_corpus, config.seed, feature_names)
    background_manifest = None
    if background_corpus := config.corpora.get("background"):
        background_manifest = _drop_evaluated_labels(
            workspace.get_manifest(background_corpus, config.seed),
            [manifest, *filter(None, [test_manifest])],
        )

    excluded_keys = Config.get_keys(
        KeyRole.NAME, KeyRole.MACHINE, KeyRole.COMPARISON, KeyRole.COMPONENT
    )
    settings = {key: value for key, value in config.to_dict().items() if key not in excluded_keys}
    classifier_identities = [
        [classifier.display_name, classifier.get_cache_identity()]
        for classifier in config.classifiers
    ]
    cache_key = compute_key(
        [crossval.SEARCH_VERSION, crossval.FIT_VERSION, crossval.REJECTION_VERSION],
        RESULTS_VERSION,
        dataset_source.cache_key,
        test_manifest and test_manifest.cache_key,
        background_manifest and background_manifest.cache_key,
        config.select.get_cache_identity(),
        classifier_identities,
        settings,
    )
    return Run(config, workspace, dataset_source, test_manifest, cache_key, background_manifest)


def _resolve_cascade(config: Config, feature_sets: list[FeatureSet]) -> list[FeatureSet]:
    """Return the feature sets of the early stages. An automatic cascade may be unavailable."""
    cascade = config.resolve_cascade()
    if cascade is None:
        return []
    try:
        return resolve_cascade_feature_sets(feature_sets[0], cascade.checkpoints, cascade.exits)
    except InputError as error:
        if config.cascade != "auto":
            raise
        logger.warning("The model will have no cascade. %s", error)
        return []


def _drop_evaluated_labels(background_manifest: Manifest, manifests: list[Manifest]) -> Manifest:
    """Return the readable background clips whose language is in none of `manifests`.

    Raises:
        InputError: If there is no such clip.
    """

    def list_languages(manifest: Manifest) -> pd.Series:
        labels = manifest.clips["label"]
        return labels.map({label: resolve_language_code(label) or label for label in set(labels)})

    evaluated_languages = pd.concat(map(list_languages, manifests))
    is_other_language = ~list_languages(background_manifest).isin(evaluated_languages)
    manifest = background_manifest.select_clips(is_other_language)
    if manifest.clips.empty:
        labels = format_names(sorted(set(background_manifest.clips["label"])))
        raise InputError(
            "background: the corpus needs other languages than those of corpus and test, but has "
            f"no readable clip of one. Its labels are {labels}."
        )
    return manifest


def make_test_conditions(config: Config) -> tuple[AugmentationSpec, ...]:
    """Return a test-time augmentation for each distinct item of `evaluate.conditions`."""
    kinds = dict.fromkeys(config.evaluate.conditions)
    return tuple(AugmentationSpec(kind=kind, is_condition=True) for kind in kinds)


def get_library_versions() -> dict[str, str]:
    """Return the versions of slid, Python and the installed libraries that affect results."""
    versions = {"slid": __version__, "python": platform.python_version()}
    for library in f"{REQUIRED_LIBRARIES} {OPTIONAL_LIBRARIES}".split():
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
