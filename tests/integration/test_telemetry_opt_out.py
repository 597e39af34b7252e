"""Telemetry of third-party libraries is disabled in every process that imports `slidcli`."""

import os
import shutil
import subprocess
import sys

import pytest
from huggingface_hub.constants import HF_HOME

from tests.helpers import SLID_COMMAND
from tests.inference.support import (
    FRENCH_CLIP_PATH,
    TINY_CHECKPOINT_ARGUMENTS,
    load_zero_shot_model,
)

pytestmark = pytest.mark.slow

NETWORK_ISOLATION_COMMAND = ["unshare", "--map-root-user", "--net"]
INHERITED_VARIABLES = ("PATH", "PYTHONPATH", "HF_HUB_CACHE")


def can_isolate_network():
    if not shutil.which("unshare"):
        return False
    return subprocess.run([*NETWORK_ISOLATION_COMMAND, "true"], capture_output=True).returncode == 0


@pytest.mark.network
@pytest.mark.skipif(not can_isolate_network(), reason="needs network namespaces")
def test_predict_writes_no_device_id_to_home_directory(tmp_path):
    load_zero_shot_model()  # populates the model cache
    environment = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
    environment |= {"HOME": str(tmp_path), "HF_HOME": HF_HOME}
    command = [*SLID_COMMAND, "predict", *TINY_CHECKPOINT_ARGUMENTS, FRENCH_CLIP_PATH]

    stdout = subprocess.check_output([*NETWORK_ISOLATION_COMMAND, *command], env=environment)

    assert b"French" in stdout
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@pytest.mark.parametrize("variable_name", ["ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"])
def test_submodule_import_disables_telemetry(variable_name):
    script = f"import os, slidcli.errors; print(os.environ['{variable_name}'])"
    environment = os.environ | {variable_name: "0"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment).strip() == b"1"
