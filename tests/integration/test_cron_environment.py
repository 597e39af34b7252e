"""`evaluate --quiet` with the C locale, no home directory and no stdin, as under cron."""

import subprocess

import pytest

from tests.helpers import SLID_COMMAND, create_speech_project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    evaluate_options = {"audit": False, "heard_voices": False}
    return create_speech_project(
        tmp_path_factory.mktemp("cron"), features="mfcc_lpc", evaluate=evaluate_options
    )


@pytest.fixture(scope="module")
def process(project):
    arguments = project.build_arguments(
        "evaluate", corpus__rename={"es": "español"}, classifiers=["lda", "mlp"], compute__jobs=2
    )
    return subprocess.run(
        [*SLID_COMMAND, *arguments, "--quiet"],
        env={"LC_ALL": "C", "HOME": "/nonexistent"},
        cwd="/",
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )


def test_quiet_command_succeeds_without_output(process):
    assert (process.returncode, process.stdout, process.stderr) == (0, b"", b"")


@pytest.mark.usefixtures("process")
def test_report_is_utf8_in_c_locale(project):
    report_path = project.runs_directory / "config/latest/report.html"
    assert "español" in report_path.read_text(encoding="utf-8")
