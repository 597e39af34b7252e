"""Downloading of checkpoints into an empty or incomplete Hugging Face cache."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from huggingface_hub.errors import LocalEntryNotFoundError

from slidcli.features.neural import checkpoint
from tests.helpers import (
    WAV2VEC2_OPTIONS,
    WHISPER_TINY_OPTIONS,
    require_module,
    resolve_feature_set,
)

# Prints the feature count, and whether the checkpoint directory contains the file `argv[2]`.
RESOLVE_SCRIPT = """
import json, sys
from slidcli.features import FEATURE_SETS

feature_set = FEATURE_SETS.parse_component(json.loads(sys.argv[1])).resolve_defaults()
feature_count = len(feature_set.describe_features())
print(feature_count, (feature_set.resolved_checkpoint.directory / sys.argv[2]).exists())
"""


def create_incomplete_cache(cache_directory, options):
    """Cache only the weights and config.json of a checkpoint, as transformers does."""
    source_directory = resolve_feature_set(options).resolved_checkpoint.directory
    snapshot_directory = cache_directory.joinpath(*source_directory.parts[-3:])
    snapshot_directory.mkdir(parents=True)
    for file_name in ("config.json", "model.safetensors"):
        (snapshot_directory / file_name).symlink_to((source_directory / file_name).resolve())


def resolve_in_subprocess(cache_directory, options, file_name, **variables):
    environment = os.environ | {"HF_HUB_CACHE": str(cache_directory)} | variables
    command = [sys.executable, "-c", RESOLVE_SCRIPT, json.dumps(options), file_name]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param((WHISPER_TINY_OPTIONS, "generation_config.json"), id="whisper"),
        pytest.param(
            (WAV2VEC2_OPTIONS, "preprocessor_config.json"),
            id="wav2vec2",
            marks=require_module("transformers"),
        ),
    ],
)
def incomplete_cache_runs(request, tmp_path_factory):
    """The results of three consecutive processes on a cache that initially lacks one file."""
    options, file_name = request.param
    cache_directory = tmp_path_factory.mktemp("hub_cache")
    create_incomplete_cache(cache_directory, options)
    arguments = (cache_directory, options, file_name)
    return SimpleNamespace(
        missing_file_name=file_name,
        expected_output=f"{len(resolve_feature_set(options).describe_features())} True\n",
        offline_before_download=resolve_in_subprocess(*arguments, HF_HUB_OFFLINE="1"),
        online=resolve_in_subprocess(*arguments),
        offline_after_download=resolve_in_subprocess(*arguments, HF_HUB_OFFLINE="1"),
    )


@pytest.fixture
def hub_requests(tmp_path, monkeypatch):
    """The file name and revision of each request to a mock hub with a sharded checkpoint."""
    weight_map = {"a": "model-1.safetensors", "b": "model-2.safetensors"}
    contents = {
        "config.json": "{}",
        "model.safetensors.index.json": json.dumps({"weight_map": weight_map}),
        "model-1.safetensors": "",
        "model-2.safetensors": "",
        "model_old.safetensors": "",
        "pytorch_model.bin": "",
    }
    requests = []

    def download_file(repository, file_name, *, revision, force_download):
        requests.append((file_name, revision))
        if file_name not in contents:
            cause = OSError("Not Found")
            cause.response = SimpleNamespace(status_code=404)
            raise LocalEntryNotFoundError("Check your connection") from cause
        path = tmp_path / "commit" / file_name
        path.parent.mkdir(exist_ok=True)
        path.write_text(contents[file_name])
        return str(path)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download_file)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    checkpoint._locate_checkpoint_cached.cache_clear()
    yield requests
    checkpoint._locate_checkpoint_cached.cache_clear()


@pytest.mark.network
@pytest.mark.slow
def test_offline_error_names_missing_file(incomplete_cache_runs):
    expected = f"Cannot download {incomplete_cache_runs.missing_file_name}"
    assert expected in incomplete_cache_runs.offline_before_download.stderr


@pytest.mark.network
@pytest.mark.slow
def test_missing_file_is_downloaded(incomplete_cache_runs):
    assert incomplete_cache_runs.online.stdout == incomplete_cache_runs.expected_output


@pytest.mark.network
@pytest.mark.slow
def test_completed_cache_resolves_offline(incomplete_cache_runs):
    output = incomplete_cache_runs.offline_after_download.stdout
    assert output == incomplete_cache_runs.expected_output


@pytest.mark.network
@pytest.mark.slow
@pytest.mark.parametrize("variable", ["HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"])
def test_download_accepts_very_large_timeout(tmp_path, variable):
    create_incomplete_cache(tmp_path, WHISPER_TINY_OPTIONS)
    result = resolve_in_subprocess(
        tmp_path, WHISPER_TINY_OPTIONS, "generation_config.json", **{variable: "1500000000"}
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.usefixtures("hub_requests")
def test_only_indexed_shards_are_downloaded(tmp_path):
    checkpoint.locate_checkpoint("lab/sharded", None)
    assert {path.name for path in (tmp_path / "commit").iterdir()} == {
        "config.json",
        "model.safetensors.index.json",
        "model-1.safetensors",
        "model-2.safetensors",
    }


def test_later_requests_are_pinned_to_first_commit(hub_requests):
    checkpoint.locate_checkpoint("lab/sharded", None)
    assert {revision for _, revision in hub_requests[1:]} == {"commit"}


def test_default_checkpoint_is_requested_by_commit(hub_requests):
    checkpoint.locate_checkpoint("openai/whisper-small", None)
    assert hub_requests[0] == ("config.json", "973afd24965f72e36ca33b3055d56a652f456b4d")
