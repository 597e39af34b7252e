"""The directory `runs/<name>/<key>/`: a run's metadata, and a record of each completed step."""

import json
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slidcli.experiment.results import StepResult, StepState
from slidcli.extraction.manifest import Manifest
from slidcli.logs import log_to_file, logger
from slidcli.store.cache import Cache
from slidcli.store.files import grant_group_write, make_temporary_path, write_bytes, write_text
from slidcli.store.keys import compute_file_digest, compute_key
from slidcli.store.locks import is_lock_held
from slidcli.store.records import load_record, save_record

# Runs a step, and returns its result and every file that it wrote.
type StepFunction[R] = Callable[[], tuple[R, list[Path]]]

RECORDS_DIRECTORY = "records"
SETTINGS_FILE = "settings.json"
CORPORA_FILE = "corpora.json"


def write_run_metadata(
    output_directory: Path,
    snapshot_files: dict[str, bytes],
    settings: dict[str, Any],
    library_versions: dict[str, str],
    manifests: list[Manifest],
) -> list[Path]:
    """Write the files that are needed to reproduce a run, and return their paths.

    `config.yaml` is written last, so its presence implies that the other files are complete.

    Args:
        output_directory: The directory of the run or comparison.
        snapshot_files: The contents of the config and its input files, by relative path.
        settings: The config with all defaults filled in.
        library_versions: The version of each library, by name.
        manifests: The corpora, whose content keys are recorded.
    """
    records_directory = output_directory / RECORDS_DIRECTORY
    versions_text = json.dumps(library_versions, indent=2) + "\n"
    content_keys = sorted({manifest.content_key for manifest in manifests})
    written_files = [
        write_text(output_directory / "versions.json", versions_text),
        write_text(records_directory / SETTINGS_FILE, json.dumps(settings)),
        write_text(records_directory / CORPORA_FILE, json.dumps(content_keys)),
    ]
    for name in sorted(snapshot_files, key=lambda name: name == "config.yaml"):
        written_files.append(write_bytes(output_directory / name, snapshot_files[name]))
    return written_files


def warn_if_corpus_changed(config_directory: Path, manifests: list[Manifest]) -> None:
    """Log a warning if `config_directory` is a saved run whose corpora differ from `manifests`."""
    corpora_path = config_directory / RECORDS_DIRECTORY / CORPORA_FILE
    if not corpora_path.exists():
        return
    saved_keys = json.loads(corpora_path.read_bytes())
    changed_paths = [
        manifest.corpus.path for manifest in manifests if manifest.content_key not in saved_keys
    ]
    for path in dict.fromkeys(changed_paths):
        logger.warning("The clips or audio of the corpus %s differ from the saved run.", path)


@dataclass(frozen=True)
class RunDirectory:
    """The output directory of a run, which tracks the state of each step.

    A step is fresh while all files that it wrote exist with their recorded digests.

    Attributes:
        path: The directory.
        cache: The cache that holds the step locks.
    """

    path: Path
    cache: Cache

    def has_metadata(self) -> bool:
        """Return whether `write_run_metadata` has completed for this directory."""
        return (self.path / "config.yaml").exists()

    @contextmanager
    def open_run(self) -> Iterator[None]:
        """Log to `log.txt` within the context, and update the `latest` symlink on success."""
        log_path = self.path / "log.txt"
        log_path.touch()
        grant_group_write(log_path)
        with log_to_file(log_path):
            try:
                yield
            except Exception as error:
                logger.debug("Run failed: %s", error)
                raise
        self._update_latest_link()

    def get_step_state(self, step_name: str) -> StepState:
        """Return "running" if a job holds the lock of `step_name`, otherwise "fresh" or "stale"."""
        if is_lock_held(self.cache.get_lock_path(compute_key(self.path, step_name))):
            return "running"
        return "fresh" if self._is_fresh(step_name) else "stale"

    def load_or_run_step[R: StepResult](
        self, step_name: str, result_type: type[R], step: StepFunction[R]
    ) -> R:
        """Return the recorded `result_type` if `step_name` is fresh; otherwise run `step`."""
        with self._lock_step(step_name):
            if self._is_fresh(step_name):
                result_fields = load_record(self._get_record_path(step_name), "result")
                if result_fields:
                    return result_type(**result_fields)
            return self._run_step(step_name, step, record_result=True)

    def rerun_step[R: StepResult](self, step_name: str, step: StepFunction[R]) -> R:
        """Run `step` unconditionally, and record its files but not its result.

        Use this for a step whose result refers to cache files, which may be deleted.
        """
        with self._lock_step(step_name):
            return self._run_step(step_name, step, record_result=False)

    def _run_step[R: StepResult](
        self, step_name: str, step: StepFunction[R], record_result: bool
    ) -> R:
        self._back_up_modified_files(step_name)
        logger.debug("%s: started", step_name)
        result, written_files = step()
        file_digests = [(path, compute_file_digest(path)) for path in written_files]
        # `slid runs` reads this summary, so that it need not load the tables of every result.
        scalar_fields = {
            name: value
            for name, value in vars(result).items()
            if isinstance(value, int | float | str)
        }
        summary = json.dumps({"finished": time.time(), "fields": scalar_fields})
        record_path = self._get_record_path(step_name)
        write_text(record_path.with_suffix(".json"), summary)
        save_record(record_path, files=file_digests, result=vars(result) if record_result else None)
        logger.debug("%s: completed", step_name)
        return result

    def _lock_step(self, step_name: str) -> AbstractContextManager[None]:
        lock_key = compute_key(self.path, step_name)
        return self.cache.hold_lock(lock_key, f"running {step_name} on this config")

    def _get_record_path(self, step_name: str) -> Path:
        return self.path / RECORDS_DIRECTORY / f"{step_name}.record"

    def _load_file_digests(self, step_name: str) -> list[tuple[Path, str]]:
        return load_record(self._get_record_path(step_name), "files") or []

    def _is_fresh(self, step_name: str) -> bool:
        file_digests = self._load_file_digests(step_name)
        return bool(file_digests) and all(
            path.is_file() and compute_file_digest(path) == digest for path, digest in file_digests
        )

    def _back_up_modified_files(self, step_name: str) -> None:
        """Rename each output of `step_name` whose digest has changed, to preserve manual edits."""
        for path, recorded_digest in self._load_file_digests(step_name):
            if path.is_file() and (digest := compute_file_digest(path)) != recorded_digest:
                backup_path = path.rename(path.with_name(f"{path.name}.changed-{digest[:8]}"))
                logger.warning(
                    "%s was modified and will be regenerated. The modified file is now %s.",
                    path,
                    backup_path.name,
                )

    def _update_latest_link(self) -> None:
        """Point `latest` at this directory, unless only its current target contains models."""
        latest_link = self.path.with_name("latest")
        temporary_link = make_temporary_path(self.path.parent)
        if (latest_link / "models").is_dir() and not (self.path / "models").is_dir():
            logger.info("%s still points to the last run that trained a model.", latest_link)
            return
        try:
            temporary_link.symlink_to(self.path.name)
            # Copying the runs directory can replace the symlink with a real directory.
            if latest_link.is_dir() and not latest_link.is_symlink():
                latest_link.rename(latest_link.with_name(f"latest.copy-{uuid.uuid4().hex[:8]}"))
            os.replace(temporary_link, latest_link)
        except OSError as error:
            temporary_link.unlink(missing_ok=True)
            logger.warning("Cannot create the symlink %s: %s.", latest_link, error.strerror)
