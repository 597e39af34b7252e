"""`Experiment`, the entry point to the pipeline for the command line, scripts and notebooks."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from slidcli.config.load import ConfigSource
from slidcli.config.schema import Config
from slidcli.config.snapshot import (
    build_comparison_snapshot,
    build_run_snapshot,
    find_manifest_files,
)
from slidcli.config.unused_settings import (
    check_select_keep,
    describe_fitness_mismatch,
    describe_unused_settings,
)
from slidcli.config.variants import expand_variants, load_additional_sources
from slidcli.errors import InputError
from slidcli.experiment.comparison import prepare_comparison
from slidcli.experiment.history import list_past_runs
from slidcli.experiment.label_coverage import check_label_coverage
from slidcli.experiment.model_output import check_output_path, copy_model
from slidcli.experiment.results import (
    AuditResult,
    CompareResult,
    EvaluateResult,
    ExtractResult,
    PastRun,
    SelectResult,
    Status,
    StepResult,
    TrainResult,
)
from slidcli.experiment.run import Run, get_library_versions, prepare_run
from slidcli.experiment.run_directory import warn_if_corpus_changed, write_run_metadata
from slidcli.experiment.workspace import Workspace, open_workspace
from slidcli.store.spreadsheet import use_python_string_storage
from slidcli.threads import ProcessWideContext, limit_to_one_thread

# The steps that follow `extract`, in execution order.
STEP_RESULT_TYPES: dict[str, type[StepResult]] = {
    "select": SelectResult,
    "train": TrainResult,
    "evaluate": EvaluateResult,
}
_SKLEARN_INTERRUPT_WARNING = "Training interrupted by user"


class Experiment:
    """A validated config, with one method for each pipeline command.

    Each method writes the same files and uses the same cache as the command of the same name. It
    lists the corpus again, runs any prerequisite steps, and computes only the results that are
    missing from the runs directory. The constructor only reads and validates the config.

    Args:
        config: The path of a YAML file, resolved like `--config`, or a mapping with the same keys.
            Relative paths start from the file's directory, or for a mapping from the working
            directory.
        settings: Overrides by dotted key, like `--set`. For example, `{"select.budget": 300}`.
        progress: Whether to show progress bars.

    Raises:
        InputError: If `config` or `settings` is invalid. Every method also raises it for an
            invalid config or corpus.

    Example:
        >>> result = Experiment("demo.yaml", {"select.method": "stepwise"}).evaluate()
        >>> print(result.accuracy, result.interval)
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | Mapping[str, Any],
        settings: Mapping[str, Any] | None = None,
        *,
        progress: bool = False,
    ) -> None:
        if not isinstance(settings, Mapping | None):
            raise InputError(
                'settings must be a dict, such as {"select.budget": 300}, '
                f"not {type(settings).__name__}."
            )
        if isinstance(config, Mapping):
            source = ConfigSource.from_mapping(config)
        else:
            source = ConfigSource.from_file(config)
        self._source = source.apply_overrides(settings or {})
        self._show_progress = progress
        self._config = self._source.build_config()
        compare_options = self._config.compare
        if compare_options.vary or compare_options.variants or compare_options.reference:
            expand_variants(self._source, self._config)  # validates the variants before any work

    def __repr__(self) -> str:
        return f"<Experiment {self._config.name}>"

    @property
    def config(self) -> dict[str, Any]:
        """A copy of the config with all defaults filled in, which the constructor accepts."""
        return self._config.to_dict()

    def extract(self) -> ExtractResult:
        """Extract the feature matrices of the corpus and of the test corpus, if there is one.

        Returns:
            The paths and sizes of the features files, and the tables of clips.
        """
        with self._prepare_checked_run(self._source) as run, self._open_run_directory(run):
            return _attach_work_counts(_run_extract_step(run), run)

    def select(self) -> SelectResult:
        """Select features for each fold and for the final model, after running `extract`.

        Returns:
            The path of the masks file and the number of features that each mask selects.
        """
        return self._run_pipeline("select")

    def train(self, output: str | os.PathLike[str] | None = None) -> TrainResult:
        """Fit and save each classifier on the whole corpus, after running `select`.

        Args:
            output: A file path to which the first model is also copied. An existing file is
                replaced only if it is empty or a model.

        Returns:
            The paths of the model files, for `slidcli.load_model`.

        Raises:
            InputError: If `output` cannot be written, or if the corpus has no clips for a label
                of the model that would be replaced.
        """
        if output is None:
            return self._run_pipeline("train")
        output_path = check_output_path(output)
        result: TrainResult = self._run_pipeline("train", output_path)
        first_model_path = next(iter(result.models.values()))
        copy_model(first_model_path, output_path)
        return replace(result, output=output_path)

    def evaluate(self, model: str | os.PathLike[str] | None = None) -> EvaluateResult:
        """Score the pipeline on held-out data and write the report, after running `train`.

        Args:
            model: The path of a model file to score instead, without training. It is scored on
                the config's `test` corpus, or on all of `corpus` if there is none.

        Returns:
            The metrics, the prediction for each clip, and the path of the report.
        """
        if model is None:
            return self._run_pipeline("evaluate")
        from slidcli.experiment.saved_model import evaluate_saved_model, prepare_saved_model

        config = self._source.build_config()
        if config.test:  # the training corpus is not required
            config = config.model_copy(update={"corpus": config.test_corpus, "test": None})
        with self._open_workspace(config) as workspace:
            saved_model = prepare_saved_model(Path(os.path.abspath(model)), config, workspace)
            run = saved_model.run
            with self._open_run_directory(run):
                step = partial(evaluate_saved_model, saved_model)
                result = run.directory.load_or_run_step("evaluate", EvaluateResult, step)
                return _attach_work_counts(result, run)

    def compare(self) -> CompareResult:
        """Cross-validate each variant in the config's `compare` section, and rank the variants.

        Returns:
            The per-fold metrics, the significant differences, and the path of the report.
        """
        with self._prepare_run(self._source) as run:
            comparison = prepare_comparison(self._source, run)
            warn_if_corpus_changed(self._source.directory, comparison.manifests)
            with self._open_run_directory(run):
                step = partial(_import_and_run_step, "compare", comparison)
                result = run.directory.load_or_run_step(comparison.name, CompareResult, step)
                return _attach_work_counts(result, run)

    def audit(self) -> AuditResult:
        """Check the corpus for label errors, audio defects and confounds, after running `extract`.

        Returns:
            The findings, the tables of affected clips, and the path of the report.
        """
        with self._prepare_checked_run(self._source) as run, self._open_run_directory(run):
            _ensure_extracted(run)
            step = partial(_import_and_run_step, "audit", run)
            result = run.directory.load_or_run_step("audit", AuditResult, step)
            return _attach_work_counts(result, run)

    def status(self) -> Status:
        """Report whether each step is fresh, stale or running, without running any.

        This lists the corpus, and may download the checkpoint of a pretrained encoder.

        Returns:
            The state of each step, and the run directory for the current config and corpus.
        """
        local_source = self._source.apply_overrides({"compute.dask": None})
        with self._prepare_checked_run(local_source) as run:
            directory = run.directory
            step_names = ("extract", *STEP_RESULT_TYPES)
            states = {name: directory.get_step_state(name) for name in step_names}
            if (
                states["extract"] == "fresh"
                and not run.dataset_source.get_dataset_path(run.workspace.cache).exists()
            ):
                states["extract"] = "stale"
            comparison = prepare_comparison(self._source, run)
            states["compare"] = directory.get_step_state(comparison.name)
            return Status(**states, run=directory.path)

    def runs(self) -> list[PastRun]:
        """List the runs and comparisons saved under the config's `name`. No corpus is required.

        Returns:
            One entry for each run or comparison, newest first.
        """
        config = self._source.build_config()
        snapshot_files = list(build_run_snapshot(config, self._source.directory).items())
        configs = [config]
        with suppress(InputError):  # a config in compare.also may have been deleted
            additional_sources = load_additional_sources(config)
            snapshot_files += build_comparison_snapshot(self._source, additional_sources).items()
            for additional_source in (None, *additional_sources.values()):
                variants = expand_variants(self._source, config, additional_source)
                configs += [variant.config for variant in variants]
        return list_past_runs(config, snapshot_files, find_manifest_files(configs))

    def _run_pipeline(self, last_step: str, output_path: Path | None = None) -> Any:
        """Run the stale steps up to and including `last_step`, and return that step's result."""
        check_select_keep(self._config)
        with self._prepare_checked_run(self._source) as run:
            if last_step != "select":
                check_label_coverage(run, output_path)
            if run.directory.get_step_state(last_step) != "fresh":
                run.check_before_extraction()
            with self._open_run_directory(run):
                _ensure_extracted(run)
                for step_name, result_type in STEP_RESULT_TYPES.items():
                    step = partial(_import_and_run_step, step_name, run)
                    result = run.directory.load_or_run_step(step_name, result_type, step)
                    if step_name == last_step:
                        break
                # These notes are not recorded, because the run's key omits unused settings.
                notes = [
                    *result.notes,
                    *describe_unused_settings(run.config),
                    *describe_fitness_mismatch(run.config),
                ]
                return _attach_work_counts(replace(result, notes=notes), run)

    @contextmanager
    def _prepare_checked_run(self, source: ConfigSource) -> Iterator[Run]:
        """Prepare a run, and warn if `source` is a saved config whose corpus has changed."""
        with self._prepare_run(source) as run:
            warn_if_corpus_changed(source.directory, run.manifests)
            yield run

    @contextmanager
    def _prepare_run(self, source: ConfigSource) -> Iterator[Run]:
        # Rebuilt for each call, because a config holds the contents of the files it references.
        config = source.build_config()
        with self._open_workspace(config) as workspace:
            yield prepare_run(config, workspace)

    @contextmanager
    def _open_workspace(self, config: Config) -> Iterator[Workspace]:
        with (
            limit_to_one_thread(),
            _apply_library_settings,
            _restore_keyboard_interrupt(),
            open_workspace(config, self._show_progress) as workspace,
        ):
            yield workspace

    @contextmanager
    def _open_run_directory(self, run: Run) -> Iterator[None]:
        """Write the metadata of `run` if it is missing, and log to the run directory."""
        if not run.directory.has_metadata():
            snapshot_files = build_run_snapshot(
                run.config, self._source.directory, run.dataset_source.feature_sets, run.used_rows
            )
            write_run_metadata(
                run.directory.path,
                snapshot_files,
                run.config.to_dict(),
                get_library_versions(),
                run.manifests,
            )
        with run.directory.open_run():
            yield


def _import_and_run_step(step_name: str, step_input: object) -> Any:
    """Call `run_<step_name>_step(step_input)` in the module `slidcli.experiment.<step_name>`.

    The import is lazy, so that a call with fresh results does not load the step's dependencies.
    """
    module = import_module(f"slidcli.experiment.{step_name}")
    return getattr(module, f"run_{step_name}_step")(step_input)


def _run_extract_step(run: Run) -> ExtractResult:
    return run.directory.rerun_step("extract", partial(_import_and_run_step, "extract", run))


def _ensure_extracted(run: Run) -> None:
    if run.directory.get_step_state("extract") != "fresh":
        _run_extract_step(run)


def _attach_work_counts[R: StepResult](result: R, run: Run) -> R:
    """Return `result` with the numbers of clips extracted and masks evaluated by this call."""
    return replace(
        result,
        extracted=run.workspace.extracted_clip_count,
        evaluations=run.workspace.runner.evaluation_count,
    )


@ProcessWideContext
@contextmanager
def _apply_library_settings() -> Iterator[None]:
    with use_python_string_storage(), warnings.catch_warnings():
        # scikit-learn converts Ctrl-C to this warning and returns a partly trained MLP, which
        # must not be cached.
        warnings.filterwarnings("error", _SKLEARN_INTERRUPT_WARNING)
        yield


@contextmanager
def _restore_keyboard_interrupt() -> Iterator[None]:
    """Convert scikit-learn's interrupt warning back to `KeyboardInterrupt`."""
    try:
        yield
    except UserWarning as warning:
        if str(warning).startswith(_SKLEARN_INTERRUPT_WARNING):
            raise KeyboardInterrupt from None
        raise
