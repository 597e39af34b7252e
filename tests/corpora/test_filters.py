"""The corpus options that select clips: labels, rename, where, part, per_label and seconds."""

from types import SimpleNamespace

import numpy as np
import pytest

from slidcli import InputError
from tests.corpora.builders import append_text, read_filtered_clips, write_common_voice


@pytest.fixture(scope="module")
def corpus_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("common_voice")
    write_common_voice(directory)
    return directory


@pytest.fixture(scope="module")
def speakers_by_partition(corpus_directory):
    return [
        set(read_filtered_clips(corpus_directory, "common_voice", part=partition)["speaker"])
        for partition in ("1/2", "2/2")
    ]


@pytest.fixture(scope="module")
def sampling(tmp_path_factory):
    """A sample of 150 from 20,000 clips, and the paths whose durations the filter read.

    One speaker has 99% of the clips. Files that end in `000.mp3` are outside the duration range.
    """
    directory = tmp_path_factory.mktemp("imbalanced")
    rows = [f"{'dominant' if index % 100 else index}\t{index}.mp3\n" for index in range(20_000)]
    append_text(directory / "de" / "validated.tsv", "client_id\tpath\n" + "".join(rows))
    measured_paths = []

    def read_durations(clips):
        measured_paths.extend(clips["path"])
        return np.array([3.0 if path.endswith("000.mp3") else 5.0 for path in clips["path"]])

    clips = read_filtered_clips(
        directory, "common_voice", read_durations, per_label=150, seconds=[4, 6]
    )
    return SimpleNamespace(clips=clips, measured_paths=measured_paths)


def test_rename_merges_labels(corpus_directory):
    rename = {"es": "iberian", "fr": "iberian"}
    clips = read_filtered_clips(corpus_directory, "common_voice", rename=rename, labels=["iberian"])
    assert clips["label"].tolist() == ["iberian"] * 16


def test_where_selects_matching_rows(corpus_directory):
    conditions = {"speaker": {"not": "june"}, "segment": ""}
    assert len(read_filtered_clips(corpus_directory, "common_voice", where=conditions)) == 20


def test_partitions_have_equal_speaker_counts(speakers_by_partition):
    assert [len(speakers) for speakers in speakers_by_partition] == [3, 3]


def test_partitions_are_speaker_disjoint(speakers_by_partition):
    assert not set.intersection(*speakers_by_partition)


def test_unknown_label_error_suggests_closest_label(corpus_directory):
    with pytest.raises(InputError, match=r"no label 'fra'\. Did you mean 'fr'"):
        read_filtered_clips(corpus_directory, "common_voice", labels=["es", "fra"])


def test_unknown_where_column_error_suggests_closest_column(corpus_directory):
    with pytest.raises(InputError, match="Did you mean 'segment'"):
        read_filtered_clips(corpus_directory, "common_voice", where={"segmnt": ""})


def test_per_label_sets_sample_size(sampling):
    assert len(sampling.clips) == 150


def test_sample_maximises_speaker_count(sampling):
    assert sampling.clips["speaker"].nunique() == 150


def test_sampling_reads_durations_lazily(sampling):
    assert len(sampling.measured_paths) < 300


def test_sample_excludes_clips_outside_duration_range(sampling):
    assert not sampling.clips["path"].str.endswith("000.mp3").any()


def test_oversized_speaker_id_raises_input_error(tmp_path):
    rows = [
        f"{'ab'[index % 2]},{'x' * 5000 if index == 7 else 'short'},{index % 3}\n"
        for index in range(2000)
    ]
    append_text(tmp_path / "table.csv", "label,speaker,value\n" + "".join(rows))
    with pytest.raises(InputError, match=r"speaker 'x+'\.\.\. has 5000 characters"):
        read_filtered_clips(tmp_path / "table.csv", "table")
