"""The bundled `css10.yaml`, run on a small corpus in the CSS10 layout."""

import pytest

from tests.corpora.builders import write_css10
from tests.helpers import REPOSITORY_ROOT, get_cli_error, invoke_cli

COMMANDS = ["extract", "select", "train", "evaluate", "compare"]
FAST_OVERRIDES = [
    "--set=select.budget=25",
    "--set=classifiers.mlp.epochs=3",
    "--set=compare.vary.classifiers=[nb]",
    "--set=compute.jobs=1",
]


@pytest.fixture(scope="module")
def result_by_command(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    write_css10(directory / "css10")
    arguments = ["--config", "css10.yaml", f"--set=runs={directory / 'runs'}", *FAST_OVERRIDES]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(REPOSITORY_ROOT)
        monkeypatch.setenv("SLID_DATA", str(directory))
        return {command: invoke_cli(command, *arguments) for command in COMMANDS}


@pytest.fixture
def missing_corpus_error(tmp_path, monkeypatch):
    monkeypatch.chdir(REPOSITORY_ROOT)
    monkeypatch.setenv("SLID_DATA", str(tmp_path / "missing"))
    return get_cli_error("extract", "--config", "css10.yaml", f"--set=runs={tmp_path / 'runs'}")


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_command_succeeds(result_by_command, command):
    result = result_by_command[command]
    assert result.exit_code == 0, result.output


@pytest.mark.slow
def test_comparison_is_marked_speaker_confounded(result_by_command):
    assert "speaker-confounded" in result_by_command["compare"].stdout


@pytest.mark.slow
def test_comparison_marks_reconstructed_methods(result_by_command):
    assert "reconstruction" in result_by_command["compare"].stdout


def test_missing_corpus_error_includes_download_url(missing_corpus_error):
    assert "github.com/Kyubyong/css10" in missing_corpus_error


def test_missing_corpus_error_includes_resolved_path(missing_corpus_error):
    assert "missing/css10" in missing_corpus_error
