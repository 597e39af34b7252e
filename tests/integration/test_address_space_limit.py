"""Reading a corpus under a limit on virtual memory."""

import resource
import subprocess
import sys

import pytest

from tests.helpers import SLID_COMMAND

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="RLIMIT_AS is enforced only on Linux"),
]

MAX_ADDRESS_SPACE_BYTES = 10**9


def limit_address_space():
    resource.setrlimit(resource.RLIMIT_AS, (MAX_ADDRESS_SPACE_BYTES, MAX_ADDRESS_SPACE_BYTES))


def test_small_table_is_extracted_within_address_space_limit(table_project):
    command = [*SLID_COMMAND, *table_project.build_arguments("extract")]
    output = subprocess.check_output(command, preexec_fn=limit_address_space)
    assert output.startswith(b"The feature matrix has 240 clips")
