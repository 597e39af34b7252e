"""Evaluation on a test corpus, which must not overlap the training corpus."""

import shutil
from pathlib import Path

import pytest

from tests.helpers import (
    Project,
    create_speech_project,
    read_csv,
    read_demo_clip,
    read_demo_rows,
    write_audio,
    write_manifest,
)

pytestmark = pytest.mark.slow

TRAINING_SPEAKERS = ["allison", "june", "carlo"]


def write_test_corpus(directory, rows):
    """Write `rows` as a manifest, and return the value of the `test` setting."""
    return {"layout": "manifest", "path": str(write_manifest(directory / "test.csv", rows))}


def create_project_with_equal_file_names(directory):
    """Create training and test corpora with the same relative paths and different audio."""
    for index, row in enumerate(read_demo_rows(2).itertuples()):
        corpus_name = "train" if index % 4 < 2 else "test"
        path = directory / corpus_name / row.label / f"{index % 2}.wav"
        write_audio(path, read_demo_clip(24 * index))
    return Project(
        directory,
        corpus={"layout": "folders", "path": "train"},
        test={"layout": "folders", "path": "test"},
        select={"method": "all"},
    )


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A project on one Spanish and one French speaker."""
    rows = read_demo_rows(8)
    is_training_row = rows["speaker"].isin(TRAINING_SPEAKERS) & (rows["label"] != "it")
    return create_speech_project(tmp_path_factory.mktemp("speech"), rows[is_training_row])


@pytest.fixture(scope="module")
def result(project):
    rows = read_demo_rows(8)
    corpus = write_test_corpus(project.directory, rows[~rows["speaker"].isin(TRAINING_SPEAKERS)])
    return project.run_command("evaluate", test=corpus)


def test_protocol_is_named_test_corpus(result):
    assert result["protocol"] == "test corpus"


def test_labels_absent_from_training_are_counted(result):
    assert result["unknown_labels"] == {"it": 8}


def test_predictions_exclude_unknown_labels(result):
    assert len(read_csv(result["predictions"])) == 16


def test_one_training_speaker_per_label_prevents_calibration(result):
    assert not result["calibrated"]


def test_shared_audio_is_rejected(project, tmp_path):
    rows = read_demo_rows(8)
    rows = rows[rows["speaker"].isin(TRAINING_SPEAKERS)].assign(speaker="new")
    message = project.get_cli_error("evaluate", test=write_test_corpus(tmp_path, rows))
    assert "shares the audio of 16 clips" in message


def test_shared_speakers_are_rejected(project, tmp_path):
    corpus = write_test_corpus(tmp_path, read_demo_rows(2, offset=8))
    message = project.get_cli_error("evaluate", test=corpus)
    assert "shares speakers with corpus: allison, june" in message


class TestEqualFileNames:
    """A recording id defaults to the relative path, which unrelated corpora can have in common."""

    @pytest.fixture
    def project(self, tmp_path):
        return create_project_with_equal_file_names(tmp_path)

    def test_default_recording_ids_collide(self, project):
        with project.open_run() as run:
            plan = run.make_plan()
        assert set(plan.test_dataset["recording"]) == set(plan.dataset["recording"])

    def test_selection_succeeds(self, project):
        assert project.run_command("select")["selected"]

    def test_every_test_clip_is_scored(self, project):
        predictions = read_csv(project.run_command("evaluate")["predictions"])
        expected_paths = sorted((project.directory / "test").rglob("*.wav"))
        assert sorted(map(Path, predictions["path"])) == expected_paths

    def test_only_file_with_equal_audio_is_rejected(self, project):
        shutil.copyfile(project.directory / "train/es/0.wav", project.directory / "test/es/0.wav")
        assert "shares the audio of 1 clip with" in project.get_cli_error("evaluate")
