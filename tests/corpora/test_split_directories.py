"""Detection of train and test directories in the `folders` layout."""

import pytest

from slidcli import InputError
from tests.corpora.builders import create_empty_files, get_distinct_rows, read_clips


@pytest.mark.parametrize(
    "template",
    ["{split}/{label}/{speaker}", "{label}/{split}/{speaker}", "{label}/{speaker}/{split}"],
    ids=["top_level", "below_label", "below_speaker"],
)
@pytest.mark.parametrize(
    "directory_names",
    [
        ("train", "test"),
        ("Training", "EVAL"),
        ("train-clean-100", "test_set"),
        ("trainval", "held_out"),
        ("cv_train", "cv_test"),
    ],
    ids="-".join,
)
def test_split_directory_sets_only_the_split_column(tmp_path, template, directory_names):
    expected = set()
    for label in ("de", "fr"):
        for directory_name, split in zip(directory_names, ("train", "test")):
            speaker = f"{label}{len(expected)}"
            directory = template.format(split=directory_name, label=label, speaker=speaker)
            create_empty_files(tmp_path, f"{directory}/a.wav")
            expected.add((label, speaker, split))
    clips = read_clips(tmp_path, "folders")
    assert get_distinct_rows(clips, "label", "speaker", "split") == expected


def test_split_directories_without_speakers_leave_speaker_empty(tmp_path):
    create_empty_files(
        tmp_path, "de/train/a.wav", "de/test/b.wav", "de/other/c.wav", "fr/dev/d.wav"
    )
    expected = {("", split) for split in ("train", "test", "other", "dev")}
    assert get_distinct_rows(read_clips(tmp_path, "folders"), "speaker", "split") == expected


@pytest.mark.parametrize(
    "speakers", [("Dev", "Val"), ("test", "s1"), ("Tristan", "contest")], ids="-".join
)
def test_speaker_containing_split_keyword_is_preserved(tmp_path, speakers):
    create_empty_files(tmp_path, *(f"hi/{speaker}/a.wav" for speaker in speakers))
    assert set(read_clips(tmp_path, "folders")["speaker"]) == set(speakers)


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        pytest.param(("bus", "train"), {}, id="single_keyword"),
        pytest.param(("de_train", "de_test"), {"rename": {"de_train": "de"}}, id="renamed"),
        pytest.param(
            ("train", "test", "yes", "no"),
            {"labels": ["yes", "no", "train", "test"]},
            id="listed_with_other_labels",
        ),
        pytest.param(("train", "test"), {"labels": ["train", "test"]}, id="listed"),
    ],
)
def test_label_containing_split_keyword_is_preserved(tmp_path, labels, options):
    create_empty_files(tmp_path, *(f"{label}/s1/a.wav" for label in labels))
    assert set(read_clips(tmp_path, "folders", **options)["label"]) == set(labels)


@pytest.mark.parametrize(
    "template",
    ["{label}_{split}/{speaker}", "{label}/{split}_{speaker}"],
    ids=["label_suffix", "speaker_prefix"],
)
def test_split_is_parsed_from_compound_directory_name(tmp_path, template):
    expected = {
        ("de", "a", "train"),
        ("de", "b", "test"),
        ("fr", "c", "train"),
        ("fr", "c", "test"),
    }
    for label, speaker, split in expected:
        directory = template.format(label=label, speaker=speaker, split=split)
        create_empty_files(tmp_path, f"{directory}/a.wav")
    clips = read_clips(tmp_path, "folders")
    assert get_distinct_rows(clips, "label", "speaker", "split") == expected


@pytest.mark.parametrize("partitions", [("train", "unseen"), ("fold1", "fold2")], ids="-".join)
def test_nonstandard_partition_name_is_not_a_speaker(tmp_path, partitions):
    for label in ("de", "fr"):
        create_empty_files(tmp_path, *(f"{label}/{partition}/a.wav" for partition in partitions))
    assert set(read_clips(tmp_path, "folders")["speaker"]) == {""}


@pytest.fixture
def ambiguous_corpus(tmp_path):
    """A corpus whose top level has both split directories and another directory."""
    create_empty_files(tmp_path, "train/de/a.wav", "test/de/b.wav", "noise/cafe/c.wav")
    return tmp_path


def test_ambiguous_top_level_directories_raise_input_error(ambiguous_corpus):
    with pytest.raises(InputError, match="may be splits or labels"):
        read_clips(ambiguous_corpus, "folders")


def test_labels_option_disambiguates_top_level_directories(ambiguous_corpus):
    clips = read_clips(ambiguous_corpus, "folders", labels=["de"])
    assert set(clips["split"]) == {"train", "test"}


@pytest.mark.parametrize(
    ("audio_path", "symlink_path"),
    [("test/de/a.wav", "train"), ("de/test/a.wav", "de/train")],
    ids=["top_level", "below_label"],
)
def test_dangling_split_symlink_raises_input_error(tmp_path, audio_path, symlink_path):
    create_empty_files(tmp_path, audio_path)
    (tmp_path / symlink_path).symlink_to("unmounted")
    with pytest.raises(InputError, match="train is missing"):
        read_clips(tmp_path, "folders")
