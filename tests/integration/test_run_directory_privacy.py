"""A run directory contains only the manifest rows that the run used, and can be rerun from them."""

import re
import shutil
from pathlib import Path

import pytest

from slidcli import Experiment
from tests.helpers import (
    Project,
    get_cli_error,
    read_csv,
    read_demo_clip,
    read_demo_rows,
    write_audio,
    write_manifest,
)

CORPUS_FILTERS = {
    "where_only": {},
    "labels": {"corpus__labels": ["es", "fr"]},
    "part": {"corpus__part": "1/2"},
    "per_label_with_seconds": {"corpus__per_label": 6, "corpus__seconds": [2.5, 9]},
    "exclude": {"corpus__exclude": [read_demo_rows(12)["path"][1]]},
}


def create_consent_project(directory):
    """Return a project whose rows have unique names. `corpus.where` removes every fourth row."""
    rows = read_demo_rows(12)
    rows = rows.assign(
        name=[f"person-{index}-name" for index in rows.index],
        consent=["yes" if index % 4 else "no" for index in rows.index],
        speaker=rows["speaker"] + (rows.index % 3).astype(str),
    )
    write_manifest(directory / "clips.csv", rows)
    corpus = {"layout": "manifest", "path": "clips.csv", "where": {"consent": "yes"}}
    return Project(
        directory, corpus=corpus, features="mfcc_lpc", split={"folds": 2}, select={"method": "all"}
    )


def run_then_delete_manifest(directory, command, **settings):
    """Run `command` in a new project, so that only the run directory retains manifest rows."""
    result = create_consent_project(directory).run_command(command, **settings)
    (directory / "clips.csv").unlink()
    return result


def find_person_names(directory):
    """Return the values of the manifest column `name` that occur in any file under `directory`."""
    names = set()
    for path in directory.rglob("*"):
        if path.is_file():
            names.update(re.findall(rb"person-\d+-name", path.read_bytes()))
    return {name.decode() for name in names}


@pytest.fixture(scope="module", params=CORPUS_FILTERS)
def extraction_result(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("extraction")
    return run_then_delete_manifest(directory, "extract", **CORPUS_FILTERS[request.param])


@pytest.mark.slow
def test_run_directory_contains_only_selected_rows(extraction_result):
    expected_names = set(read_csv(extraction_result["manifest"])["name"])
    assert find_person_names(Path(extraction_result["run"])) == expected_names


@pytest.mark.slow
def test_copied_run_directory_reproduces_manifest(extraction_result, tmp_path):
    copied_directory = shutil.copytree(extraction_result["run"], tmp_path / "run")
    rerun_result = Experiment(copied_directory / "config.yaml", {"compute.jobs": 1}).extract()
    assert rerun_result.manifest_file.read_text() == Path(extraction_result["manifest"]).read_text()


@pytest.fixture(scope="module")
def comparison_result(tmp_path_factory):
    return run_then_delete_manifest(
        tmp_path_factory.mktemp("comparison"),
        "compare",
        compare={"vary": {"corpus.part": ["1/2", "2/2"]}, "repeats": 1},
        split__by="recording",
    )


@pytest.mark.slow
def test_copied_comparison_reproduces_accuracies(comparison_result, tmp_path):
    table_path = Path(comparison_result["table"])
    copied_directory = shutil.copytree(table_path.parent, tmp_path / "comparison")
    rerun_result = Experiment(copied_directory / "config.yaml", {"compute.jobs": 1}).compare()
    expected_accuracies = read_csv(table_path)["accuracy"].tolist()
    assert rerun_result.table["accuracy"].tolist() == pytest.approx(expected_accuracies)


@pytest.mark.slow
def test_comparison_directory_omits_filtered_rows(comparison_result):
    assert "person-0-name" not in find_person_names(Path(comparison_result["run"]))


def test_manifest_copy_cannot_be_repartitioned(tmp_path):
    result = run_then_delete_manifest(tmp_path, "extract", corpus__part="1/2")
    config_path = Path(result["run"]) / "config.yaml"
    message = get_cli_error("extract", "-c", config_path, "--set=corpus.part=2/2")
    assert "Restore the complete manifest" in message


def test_skipped_entries_omit_filtered_rows(tmp_path):
    for speaker in ("kept", "withdrawn"):
        write_audio(tmp_path / f"corpus/{speaker}/a.wav", read_demo_clip())
        (tmp_path / f"corpus/{speaker}/a.TextGrid").write_text(
            '"ooTextFile" "TextGrid" 0 2 <exists> 1 "IntervalTier" "language" 0 2 2 '
            '0 1 "es" 1 2 "unknown"'
        )
    corpus = {"layout": "textgrid", "path": "corpus", "where": {"speaker": "kept"}}
    [skipped_entry] = Project(tmp_path, corpus=corpus).run_command("extract")["skipped"]
    assert skipped_entry["path"].endswith("kept/a.wav")
