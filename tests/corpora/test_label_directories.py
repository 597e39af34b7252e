"""The `folders` layout, which has a directory for each label."""

import os

import pytest

from slidcli.corpora.listing import list_clips_and_skipped
from tests.corpora.builders import (
    DEMO_ROWS,
    copy_demo_clip,
    create_empty_files,
    parse_corpus,
    read_filtered_clips,
    run_extract,
    write_label_directories,
)
from tests.helpers import read_demo_clip
from tests.recordings import make_recording


def test_speaker_pattern_extracts_speakers_from_file_names(tmp_path):
    for row in DEMO_ROWS:
        copy_demo_clip(tmp_path / row.label / f"{row.speaker}_{row.Index}.flac", row)
    clips = read_filtered_clips(tmp_path, "folders", speaker_pattern="^([a-z]+)_")
    assert clips["speaker"].nunique() == 6


def test_directories_without_audio_are_reported_as_skipped(tmp_path):
    create_empty_files(tmp_path, "de/s1/a.wav")
    (tmp_path / "fr").mkdir()
    (tmp_path / "it").symlink_to(tmp_path / "unmounted")
    (tmp_path / "de/s2").symlink_to(tmp_path / "unmounted")
    _, skipped_entries = list_clips_and_skipped(parse_corpus(tmp_path, "folders"))
    assert {entry["label"] for entry in skipped_entries} == {"de", "fr", "it"}


@pytest.fixture(scope="module")
def mixed_media_result(tmp_path_factory):
    """The extraction result for a corpus with two videos, a raw file and an unlabelled file."""
    directory = tmp_path_factory.mktemp("mixed_media")
    corpus_directory = directory / "corpus"
    write_label_directories(corpus_directory)
    path_by_format = {"MOV": "es/july/a.mov", "MKV": "es/july/b", "WAV": "unlabelled.wav"}
    for format_name, relative_path in path_by_format.items():
        (corpus_directory / relative_path).write_bytes(make_recording(format_name, 2, 8000))
    read_demo_clip().tofile(corpus_directory / "es/july/c.raw")
    return run_extract(directory, "folders")


@pytest.mark.slow
def test_video_files_are_extracted_as_clips(mixed_media_result):
    assert mixed_media_result["clips"] == len(DEMO_ROWS) + 2


@pytest.mark.slow
def test_unusable_audio_files_are_reported_as_skipped(mixed_media_result):
    file_names = [os.path.basename(entry["path"]) for entry in mixed_media_result["skipped"]]
    assert file_names == ["c.raw", "unlabelled.wav"]
