"""Commands on corpora whose paths are not UTF-8, or not representable in the locale."""

import os
import subprocess
import sys

import pytest

from tests.corpora.builders import (
    DEMO_ROWS,
    append_text,
    copy_demo_clip,
    run_extract,
    write_label_directories,
)
from tests.helpers import SLID_COMMAND, Project, read_csv

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="requires arbitrary bytes in file names"),
]


@pytest.fixture(scope="module")
def latin_1_evaluation(tmp_path_factory):
    """The evaluation result for a corpus with a label directory whose name is in Latin-1."""
    directory = tmp_path_factory.mktemp("latin_1")
    write_label_directories(directory / "corpus")
    (directory / "corpus/fr").rename(directory / "corpus" / os.fsdecode(b"fran\xe7ais"))
    project = Project(directory, corpus={"layout": "folders", "path": "corpus"}, split={"folds": 2})
    return project.run_command("evaluate", features="mfcc_lpc")


def test_non_utf8_file_name_is_extracted(tmp_path):
    write_label_directories(tmp_path / "corpus")
    copy_demo_clip(tmp_path / "corpus/es/july" / os.fsdecode(b"caf\xe9.flac"), DEMO_ROWS[4])
    assert run_extract(tmp_path, "folders")["clips"] == len(DEMO_ROWS) + 1


def test_non_utf8_label_is_decoded_in_predictions(latin_1_evaluation):
    assert "français" in set(read_csv(latin_1_evaluation["predictions"])["label"])


def test_non_utf8_paths_round_trip_through_exported_manifest(tmp_path, latin_1_evaluation):
    result = run_extract(tmp_path, "manifest", f"{latin_1_evaluation['run']}/clips.csv")
    assert result["clips"] == len(DEMO_ROWS)


def test_non_ascii_path_is_read_in_ascii_locale(tmp_path):
    copy_demo_clip(tmp_path / "Größe" / "été.flac")
    append_text(tmp_path / "Größe" / "clips.csv", "path,label\nété.flac,français\n")
    project = Project(tmp_path, corpus={"layout": "manifest", "path": "Größe/clips.csv"})
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    command = [*SLID_COMMAND, *project.build_arguments("extract")]
    output = subprocess.check_output(command, env=environment)
    assert output.startswith(b"The feature matrix has 1 clip and")
