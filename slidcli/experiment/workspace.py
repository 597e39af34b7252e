"""The resources that the runs of one `Experiment` call share."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from slidcli.config.schema import Config, KeyRole
from slidcli.corpora.base import Corpus
from slidcli.crossval.runner import TaskRunner
from slidcli.errors import InputError
from slidcli.experiment.clean import protect_from_clean
from slidcli.extraction.dataset import Dataset
from slidcli.extraction.manifest import Manifest, read_manifest
from slidcli.extraction.source import DatasetSource
from slidcli.store.cache import Cache
from slidcli.store.files import make_directory
from slidcli.store.keys import compute_key
from slidcli.store.locks import register_job
from slidcli.workers import WorkerPool, open_worker_pool

if TYPE_CHECKING:
    from slidcli.crossval.plan import EvaluationPlan


@dataclass
class Workspace:
    """The cache and workers of one call, with its memoised manifests, datasets and plans.

    Memoisation lets the variants of a comparison list, extract and split each corpus only once.

    Attributes:
        cache: The on-disk cache under the runs directory.
        workers: The worker pool.
        runner: The task runner, which uses `cache` and `workers`.
        extracted_clip_count: The number of clips whose features this call has computed.
    """

    cache: Cache
    workers: WorkerPool
    runner: TaskRunner
    extracted_clip_count: int = 0
    _manifests: dict[str, Manifest] = field(default_factory=dict)
    _datasets: dict[str, Dataset] = field(default_factory=dict)
    _plans: dict[str, EvaluationPlan] = field(default_factory=dict)

    def get_manifest(
        self, corpus: Corpus, seed: int, model_feature_names: list[str] | None = None
    ) -> Manifest:
        """Return the manifest of `corpus`, listing its clips on the first call.

        Args:
            corpus: The corpus section of a config.
            seed: The seed for subsampling clips.
            model_feature_names: For a feature table that a model is scored on, the model's
                features, to which the table is restricted.
        """
        cache_key = compute_key(corpus.to_dict(), seed, model_feature_names)
        if cache_key not in self._manifests:
            if model_feature_names:
                corpus = corpus.restrict_to_model_features(model_feature_names)
            protect_from_clean(corpus.path)
            self._manifests[cache_key] = read_manifest(corpus, seed, self.cache, self.workers)
        return self._manifests[cache_key]

    def get_dataset(self, source: DatasetSource) -> Dataset:
        """Return the dataset of `source`, extracting the features that are not cached."""
        if source.cache_key not in self._datasets:
            dataset, extracted_count = source.extract_dataset(self.cache, self.workers)
            self._datasets[source.cache_key] = dataset
            self.extracted_clip_count += extracted_count
        return self._datasets[source.cache_key]

    def get_plan(
        self, config: Config, dataset: Dataset, test_dataset: Dataset | None
    ) -> EvaluationPlan:
        """Return the protocols and folds that `config` defines for `dataset` and `test_dataset`."""
        from slidcli.crossval.plan import make_plan

        excluded_keys = Config.get_keys(KeyRole.COMPONENT, KeyRole.COMPARISON)
        settings = {
            key: value for key, value in config.to_dict().items() if key not in excluded_keys
        }
        cache_key = compute_key(dataset.path, test_dataset and test_dataset.path, settings)
        if cache_key not in self._plans:
            self._plans[cache_key] = make_plan(config, dataset, test_dataset)
        return self._plans[cache_key]


@contextmanager
def open_workspace(config: Config, show_progress: bool) -> Iterator[Workspace]:
    """Register a job in `config.runs`, start the worker pool, and yield the workspace.

    Raises:
        InputError: If the corpus does not exist, or the runs directory is not writable.
    """
    if not config.corpus.source_path.exists():
        raise config.corpus.make_not_found_error()
    cache = Cache(config.runs / "cache")
    try:
        make_directory(cache.root)
        if not os.access(cache.root, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        raise InputError(
            f"runs: cannot write to {config.runs} ({error.strerror}). "
            "Set runs to a writable directory."
        ) from None
    # The corpus directory may not exist when a saved copy of the manifest is read.
    candidate_paths = (cache.root, config.corpus.directory, config.corpus.source_path)
    shared_paths = [path for path in candidate_paths if path.exists()]
    compute_options = config.compute
    with (
        register_job(config.runs),
        open_worker_pool(
            compute_options.jobs, show_progress, compute_options.dask, shared_paths
        ) as workers,
    ):
        yield Workspace(cache, workers, TaskRunner(cache, workers))
