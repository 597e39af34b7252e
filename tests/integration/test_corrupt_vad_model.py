"""Recovery of `diarize` from a truncated VAD model in the Hugging Face cache."""

import os
import subprocess

import pytest

from slidcli.audio.vad import detector
from tests.helpers import MODEL_V2_PATH, SLID_COMMAND, read_demo_rows

pytestmark = [pytest.mark.network, pytest.mark.slow]


def run_diarize(cache_directory, **variables):
    environment = os.environ | {"HF_HUB_CACHE": str(cache_directory)} | variables
    command = [*SLID_COMMAND, "diarize", "-m", MODEL_V2_PATH, read_demo_rows(1)["path"][0]]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture
def cache_directory(tmp_path):
    """A hub cache whose VAD model is truncated."""
    intact_path = detector.fetch_vad_model()
    truncated_path = tmp_path.joinpath(*intact_path.parts[-5:])
    truncated_path.parent.mkdir(parents=True)
    truncated_path.write_bytes(intact_path.read_bytes()[:100_000])
    return tmp_path


def test_truncated_vad_model_is_downloaded_again(cache_directory):
    result = run_diarize(cache_directory)
    assert result.returncode == 0, result.stderr


def test_offline_error_names_truncated_vad_model(cache_directory):
    result = run_diarize(cache_directory, HF_HUB_OFFLINE="1")
    assert result.returncode == 2
    assert f"corrupt file {cache_directory}" in result.stderr
