"""Duplicate and near-duplicate audio is never in both the training and the test set."""

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr

from tests.helpers import (
    create_speech_project,
    read_csv,
    read_demo_clip,
    read_demo_rows,
    write_audio,
    write_manifest,
)
from tests.recordings import encode_tracks

pytestmark = pytest.mark.slow

SETTINGS = {"select__method": "all", "audio__sample_rate": 8000}


def write_near_duplicates(directory, rows):
    """Write an MP3, Opus, resampled or attenuated version of each clip, with a new speaker id."""
    paths = []
    for index, source_path in enumerate(rows["path"]):
        samples, _ = soundfile.read(source_path)
        path = directory / f"duplicate{index}.wav"
        transform = ("MP3/piped", "Opus", "resample", "attenuate")[index % 4]
        if transform == "resample":
            write_audio(path, 0.9 * soxr.resample(samples, 8000, 22_050), 22_050)
        elif transform == "attenuate":
            write_audio(path, np.pad(0.1 * samples, 800))
        else:
            track = soxr.resample(samples, 8000, 16_000)[:, None]
            path.write_bytes(encode_tracks(transform, [track]))
        paths.append(str(path))
    return rows.assign(path=paths, speaker=[f"other{index}" for index in range(len(rows))])


@pytest.fixture(scope="module")
def exact_duplicate_project(tmp_path_factory):
    """A project whose 48 demo clips are followed by duplicates of the first 8."""
    directory = tmp_path_factory.mktemp("duplicates")
    paths = [
        str(write_audio(directory / f"{index}.wav", read_demo_clip(index))) for index in range(8)
    ]
    rows = read_demo_rows(8)
    duplicate_rows = rows[:8].assign(path=paths, speaker="other")
    return create_speech_project(
        tmp_path_factory.mktemp("speech"), pd.concat([rows, duplicate_rows])
    )


@pytest.fixture(scope="module")
def near_duplicate_project(tmp_path_factory):
    """A project whose 48 demo clips are followed by near-duplicates of those at even indices."""
    rows = read_demo_rows(8)
    duplicate_rows = write_near_duplicates(tmp_path_factory.mktemp("duplicates"), rows[::2])
    return create_speech_project(
        tmp_path_factory.mktemp("speech"), pd.concat([rows, duplicate_rows])
    )


@pytest.fixture(scope="module", params=["speaker_split", "recording_split", "features_file"])
def near_duplicate_result(request, near_duplicate_project):
    settings = dict(SETTINGS)
    if request.param == "recording_split":
        settings["split__by"] = "recording"
    elif request.param == "features_file":
        features_path = near_duplicate_project.run_command("extract", **SETTINGS)["features"]
        settings["corpus"] = {"layout": "table", "path": features_path}
    return near_duplicate_project.run_command("evaluate", **settings)


@pytest.fixture(scope="module")
def overlap_error(tmp_path_factory):
    """The error for a test corpus of 6 near-duplicates of training clips."""
    project = create_speech_project(tmp_path_factory.mktemp("speech"))
    duplicate_rows = write_near_duplicates(project.directory, read_demo_rows(1))
    write_manifest(project.directory / "test.csv", duplicate_rows)
    return project.get_cli_error("evaluate", test={"layout": "manifest", "path": "test.csv"})


@pytest.mark.parametrize("split_column", ["speaker", "recording"])
def test_exact_duplicates_share_fold_with_originals(exact_duplicate_project, split_column):
    result = exact_duplicate_project.run_command(
        "evaluate", split__by=split_column, select__method="all"
    )
    folds = read_csv(result["predictions"])["fold"]
    assert folds[48:].tolist() == folds[:8].tolist()


def test_near_duplicates_share_fold_with_originals(near_duplicate_result):
    folds = read_csv(near_duplicate_result["predictions"])["fold"]
    assert folds[48:].tolist() == folds[:48:2].tolist()


def test_note_counts_cross_speaker_duplicates(near_duplicate_result):
    assert "24 clips duplicate another speaker's" in " ".join(near_duplicate_result["notes"])


def test_corpus_overlap_error_counts_near_duplicates(overlap_error):
    assert "audio of 6 clips" in overlap_error


def test_corpus_overlap_error_names_a_near_duplicate(overlap_error):
    assert "duplicate0.wav is a duplicate of" in overlap_error
