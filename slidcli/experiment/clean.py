"""`slid clean`: deletion of the reproducible files that slid wrote under `runs/cache/`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import yaml

from slidcli.config.load import ConfigSource
from slidcli.config.schema import Config
from slidcli.errors import InputError, format_count
from slidcli.store.files import CorruptArchiveError, open_archive
from slidcli.store.locks import GLOBAL_LOCK_FILE_NAME, block_new_jobs

# The glob pattern of the files in each cache subdirectory. Some exist only in release 0.1.0.
CACHE_GLOB_PATTERNS = {
    "features": "*",
    "shards": "*/*",
    "files": "*/*/*",
    "facts": "*",
    "journals": "*",
    "importance": "*",
    "timings": "*",
    "feature_names": "*/*",
    "novelty": "*",
    "locks": "*",
    "jobs": "*",
    "searches": "*",
    "tunings": "*",
    "trials": "*",
}
_CACHE_KEY_PATTERN = re.compile(r"[0-9a-f]{32}")
_CACHE_FILE_NAME_PATTERN = re.compile(r"[0-9a-f]{32}\.(npz|lock)|\.[0-9a-f]{32}\.tmp")


def protect_from_clean(corpus_path: Path) -> None:
    """Write a marker that preserves `corpus_path` if it is a cached features file.

    Such a file may be irreproducible, because its source audio may have been deleted.
    """
    is_in_cache = corpus_path.parent.parts[-2:] == ("cache", "features")
    if is_in_cache and _CACHE_FILE_NAME_PATTERN.fullmatch(corpus_path.name):
        with suppress(OSError):  # the runs directory may belong to another user
            corpus_path.with_suffix(".corpus").touch()


def find_removable_files(
    runs_directory: Path, corpus_paths: Sequence[Path] = ()
) -> dict[Path, list[Path]]:
    """Return the cache files that can be deleted, by cache subdirectory.

    Files that serve as a corpus are excluded: those in `corpus_paths`, those with a marker from
    `protect_from_clean`, and those in the saved config of a run.

    Raises:
        InputError: If `runs_directory` has a cache directory that slid did not create.
    """
    cache_directory = runs_directory / "cache"
    if not cache_directory.is_dir():
        return {}
    if not (runs_directory / GLOBAL_LOCK_FILE_NAME).exists():
        raise InputError(
            f"{runs_directory} is not a slid runs directory, so {cache_directory} was not cleaned."
        )
    markers = cache_directory.glob("features/*.corpus")
    protected_paths = [
        *corpus_paths,
        *(marker.with_suffix(".npz") for marker in markers),
        *_read_saved_corpus_paths(runs_directory),
    ]
    protected_names = {path.name for path in protected_paths}
    files_by_directory = {}
    for kind, pattern in sorted(CACHE_GLOB_PATTERNS.items()):
        directory = cache_directory / kind
        files = [
            path
            for path in directory.glob(pattern)
            if path.name not in protected_names and _is_slid_cache_file(path, cache_directory)
        ]
        if files:
            files_by_directory[directory] = files
    return files_by_directory


def _is_slid_cache_file(path: Path, cache_directory: Path) -> bool:
    """Return whether slid wrote `path`.

    Features files are also checked by content, because other programs name theirs by digest too.
    """
    kind, *subdirectories, file_name = path.relative_to(cache_directory).parts
    if not _CACHE_FILE_NAME_PATTERN.fullmatch(file_name):
        return False
    if subdirectories and not _CACHE_KEY_PATTERN.fullmatch(subdirectories[0]):
        return False
    if path.suffix != ".npz" or kind != "features":
        return True
    with suppress(CorruptArchiveError, OSError), open_archive(path) as archive:
        return "about.npy" in archive.namelist()
    return False


def list_corpus_paths(config: Config) -> list[Path]:
    """Return the corpus paths of `config` and of its `compare.also` configs."""
    additional_configs = [
        ConfigSource.from_file(path).build_config() for path in config.compare.also if path.exists()
    ]
    return [
        corpus.path
        for corpus_config in (config, *additional_configs)
        for corpus in corpus_config.corpora.values()
    ]


def _read_saved_corpus_paths(runs_directory: Path) -> list[Path]:
    """Return the corpus paths in the saved config of every run."""
    paths = []
    for config_path in runs_directory.glob("*/*/config.yaml"):
        with suppress(OSError, yaml.YAMLError, TypeError, KeyError):
            config = yaml.safe_load(config_path.read_bytes())
            sections = (config["corpus"], config["test"], config.get("background"))
            paths += [Path(section["path"]) for section in sections if isinstance(section, dict)]
    return paths


def clear_cache(runs_directory: Path, corpus_paths: Sequence[Path] = ()) -> None:
    """Delete the files that `find_removable_files` returns, and then all empty cache directories.

    Raises:
        InputError: If a running job uses `runs_directory`.
    """
    with block_new_jobs(runs_directory) as active_job_count:
        if active_job_count:
            raise InputError(
                f"{runs_directory} is in use by {format_count(active_job_count, 'job')}. "
                "Run slid clean when no job is running."
            )
        for files in find_removable_files(runs_directory, corpus_paths).values():
            for path in files:
                path.unlink(missing_ok=True)
        for kind in CACHE_GLOB_PATTERNS:
            kind_directory = runs_directory / "cache" / kind
            for directory in sorted([kind_directory, *kind_directory.rglob("*")], reverse=True):
                with suppress(OSError):  # rmdir fails unless the directory is empty
                    directory.rmdir()
