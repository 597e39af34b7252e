"""The `voxforge` layout."""

import pytest

from slidcli.corpora.layout_detection import detect_layout
from slidcli.corpora.listing import list_clips
from tests.corpora.builders import copy_demo_clip, create_empty_files, read_filtered_clips

SUBMISSION_NAMES = [
    "reader-20070803",
    "reader-20070827_de10",
    "Reader-20071220-de34",
    "READER-20080101de",
    "other-one-20090101-abc",
    "anonymous-20090101-abc",
    "Anonymous-20090102-xyz",
]
MIRROR_FORMAT_DIRECTORIES = [
    "Main/8kHz_16bit",
    "Main/16kHz_16bit",
    "Original/48kHz_16bit",
    "MFCC/16kHz_16bit",
]


@pytest.fixture
def corpus_directory(tmp_path):
    for submission_name in SUBMISSION_NAMES:
        copy_demo_clip(tmp_path / "de" / submission_name / "wav" / "a.wav")
    return tmp_path


@pytest.fixture
def mirror_directory(tmp_path):
    """A mirror of the VoxForge repository, with one submission in several formats."""
    for format_directory in MIRROR_FORMAT_DIRECTORIES:
        submission = f"de/Trunk/Audio/{format_directory}/user-20100101-abc"
        create_empty_files(tmp_path, f"{submission}/wav/a.wav", f"{submission}/etc/README")
    return tmp_path


def test_user_name_variants_map_to_one_speaker(corpus_directory):
    clips = read_filtered_clips(corpus_directory, "voxforge")
    assert clips["speaker"].value_counts().tolist() == [4, 1, 1, 1]


def test_speaker_filter_matches_all_user_name_variants(corpus_directory):
    conditions = {"speaker": {"not": "Reader"}}
    assert len(read_filtered_clips(corpus_directory, "voxforge", where=conditions)) == 3


def test_mirror_is_detected_as_voxforge(mirror_directory):
    assert detect_layout(mirror_directory).layout == "voxforge"


def test_mirror_lists_only_16_khz_audio(mirror_directory):
    [audio_path] = list_clips(detect_layout(mirror_directory))["path"]
    assert "/Main/16kHz_16bit/" in audio_path
