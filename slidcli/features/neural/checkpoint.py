"""Locating a checkpoint on the hub or in a directory, and pinning it to one revision."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationInfo

from slidcli.errors import InputError
from slidcli.store.file_metadata import compute_stat_signature
from slidcli.store.hub import fetch_hub_file, make_download_error
from slidcli.store.keys import compute_file_digest, compute_key

# The documented checkpoints are pinned, so that an upstream commit cannot change a result.
PINNED_COMMITS = {
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
    "openai/whisper-medium": "abdf7c39ab9d0397620ccaea8974cc764cd0953e",
    "openai/whisper-large-v3": "06f233fe06e710322aca913c1bc4249a0d71fce1",
    "openai/whisper-large-v3-turbo": "41f01f3fe87f28c78e2fbf8b568835947dd65ed9",
    "facebook/wav2vec2-base-960h": "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
    "facebook/w2v-bert-2.0": "da985ba0987f70aaeb84a80f2851cfac8c697a7b",
}
# In the order in which transformers prefers them. An index file lists the shards.
WEIGHT_ENTRY_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
DOWNLOAD_HINT = (
    "Check the network connection and the full name (as in openai/whisper-tiny), or copy the "
    "checkpoint to a directory and set checkpoint to its path."
)


def _resolve_checkpoint_path(name: str, info: ValidationInfo) -> str:
    """Resolve a local checkpoint `name` against the config file's directory; keep a hub name."""
    config_directory = (info.context or {}).get("config_directory")
    if config_directory and ((config_directory / name).is_dir() or name.startswith((".", "~"))):
        return str((config_directory / Path(name).expanduser()).resolve())
    return name


CheckpointName = Annotated[str, AfterValidator(_resolve_checkpoint_path)]


@dataclass(frozen=True)
class Checkpoint:
    """The local files of one revision of a pretrained model.

    Attributes:
        name: The name on the hub, or an absolute path.
        directory: The directory that contains the files.
        revision: The hub commit, or the digest of the files of a local checkpoint.
        weight_files: One complete set of weight files.
    """

    name: str
    directory: Path
    revision: str
    weight_files: tuple[Path, ...]

    @property
    def config(self) -> dict[str, Any]:
        """The content of config.json."""
        return self.read_json("config.json")

    def read_json(self, file_name: str) -> dict[str, Any]:
        """Parse the checkpoint's JSON file `file_name`; return an empty dict if it has none."""
        return _read_settings_cached(self, file_name)

    @property
    def assets_directory(self) -> Path:
        """The cache directory for files derived from this checkpoint, under `HF_HOME`."""
        from huggingface_hub.constants import HF_ASSETS_CACHE

        return Path(HF_ASSETS_CACHE, "slid", self.revision)


def locate_checkpoint(name: str, revision: str | None) -> Checkpoint:
    """Return the local files of a checkpoint, downloading them if necessary.

    Args:
        name: A name on the hub, or the absolute path of a directory.
        revision: The required hub revision or digest, or None for the default.

    Raises:
        InputError: If the download fails, or the files are incomplete or do not match `revision`.
    """
    # The stat signatures are in the cache key, since files can change while the process runs.
    files = Path(name).glob("*") if Path(name).is_absolute() else []
    stat_signatures = sorted(
        compute_stat_signature(file.name, str(file)) for file in files if _is_checkpoint_file(file)
    )
    return _locate_checkpoint_cached(name, revision, tuple(stat_signatures))


def _is_checkpoint_file(path: Path) -> bool:
    return path.suffix in (".json", ".safetensors", ".bin") and path.is_file()


@cache
def _read_settings_cached(checkpoint: Checkpoint, file_name: str) -> dict[str, Any]:
    path = checkpoint.directory / file_name
    if not path.exists() and not Path(checkpoint.name).is_absolute():
        # Another program may have downloaded only some files of the snapshot.
        description = f"{file_name} of the checkpoint {checkpoint.name}"
        fetch_hub_file(checkpoint.name, checkpoint.revision, file_name, description, DOWNLOAD_HINT)
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


@cache
def _locate_checkpoint_cached(
    name: str, revision: str | None, stat_signatures: tuple[int, ...]
) -> Checkpoint:
    """Implement `locate_checkpoint`. `stat_signatures` serves only to invalidate the cache."""
    if not Path(name).is_absolute():
        return _download_checkpoint(name, revision or PINNED_COMMITS.get(name))
    directory = Path(name)
    weight_files = _find_weight_files(directory)
    if not weight_files or not (directory / "config.json").exists():
        raise InputError(
            f"The checkpoint directory {directory} needs config.json, and model.safetensors or "
            "all shards that model.safetensors.index.json lists."
        )
    digest = _compute_digest(directory, weight_files)
    if revision in (None, digest):
        return Checkpoint(name, directory, digest, weight_files)
    return _locate_stored_revision(directory, revision)


def _locate_stored_revision(directory: Path, revision: str) -> Checkpoint:
    """Return the checkpoint of a stored model whose `revision` covers every weights file.

    Such a model was trained on the tensors of all matching files, and needs the same ones.
    """
    safetensors_files = tuple(sorted(directory.glob("model*.safetensors")))
    pickle_files = tuple(sorted(directory.glob("pytorch_model*.bin")))
    if revision != _compute_digest(directory, safetensors_files + pickle_files):
        raise InputError(
            f"The checkpoint in {directory} has changed since revision {revision}. Restore it, or "
            "train again."
        )
    return Checkpoint(str(directory), directory, revision, safetensors_files or pickle_files)


def _compute_digest(directory: Path, weight_files: tuple[Path, ...]) -> str:
    files = sorted([*directory.glob("*config.json"), *weight_files])
    return compute_key([[file.name, compute_file_digest(file)] for file in files])


def _find_weight_files(directory: Path) -> tuple[Path, ...]:
    """Return the first complete set of weights in `directory`, or an empty tuple."""
    for entry_file in filter(Path.exists, (directory / name for name in WEIGHT_ENTRY_FILES)):
        files = tuple(directory / name for name in _list_weight_names(entry_file))
        if all(file.exists() for file in files):
            return files
    return ()


def _list_weight_names(entry_file: Path) -> list[str]:
    """Return the names of the shards if `entry_file` is an index, and else its file name."""
    if entry_file.suffix != ".json":
        return [entry_file.name]
    try:
        return sorted(set(json.loads(entry_file.read_bytes())["weight_map"].values()))
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{entry_file} is not a JSON index with a weight_map key.") from None


def _download_checkpoint(name: str, revision: str | None) -> Checkpoint:
    """Fetch config.json and one set of weights by name, unless the cache has them."""
    description = f"the checkpoint {name}"
    config_file = fetch_hub_file(name, revision, "config.json", description, DOWNLOAD_HINT)
    if config_file is None:
        raise make_download_error(description, "it has no config.json", DOWNLOAD_HINT)
    directory = config_file.parent
    commit = directory.name
    if not _find_weight_files(directory):
        candidates = (
            fetch_hub_file(name, commit, file_name, description, DOWNLOAD_HINT)
            for file_name in WEIGHT_ENTRY_FILES
        )
        if entry_file := next(filter(None, candidates), None):
            for file_name in _list_weight_names(entry_file):
                fetch_hub_file(name, commit, file_name, description, DOWNLOAD_HINT)
    weight_files = _find_weight_files(directory)
    if not weight_files:
        raise make_download_error(description, "it has no complete PyTorch weights", DOWNLOAD_HINT)
    return Checkpoint(name, directory, commit, weight_files)
