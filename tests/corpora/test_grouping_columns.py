"""Columns that group the rows of a feature table without a speaker column."""

import numpy as np
import pandas as pd
import pytest

from slidcli import InputError
from tests.corpora.builders import parse_corpus, read_clips, write_csv_file

SUBJECT_CODES = np.arange(240) // 8
SUBJECTS = [f"P{code}" for code in SUBJECT_CODES]
LABELS = SUBJECT_CODES % 2
VALUES = np.random.default_rng(0).normal(size=240)


def parse_table(directory, added_columns, **options):
    text = pd.DataFrame({"value": VALUES, "label": LABELS, **added_columns}).to_csv(index=False)
    return parse_corpus(write_csv_file(directory, text), "table", **options)


@pytest.mark.parametrize("name", ["subject", "Patient ID", "participant_id", "talker"])
def test_alias_with_repeated_values_is_the_speaker(tmp_path, name):
    assert parse_table(tmp_path, {name: SUBJECTS}).content.clips["speaker"].tolist() == SUBJECTS


def test_alias_array_is_the_speaker(tmp_path):
    np.savez(tmp_path / "table.npz", X=VALUES[:, None], y=LABELS, subject=SUBJECTS)
    assert read_clips(tmp_path / "table.npz", "table")["speaker"].tolist() == SUBJECTS


def test_alias_with_unique_values_is_not_the_speaker(tmp_path):
    assert "speaker" not in parse_table(tmp_path, {"patient_id": range(240)}).content.clips


@pytest.mark.parametrize("option", ["metadata", "keep_columns"])
def test_listed_alias_is_not_the_speaker(tmp_path, option):
    table = parse_table(tmp_path, {"subject": SUBJECTS}, **{option: ["subject"]})
    assert "speaker" not in table.content.clips


def test_alias_in_where_filter_is_the_speaker(tmp_path):
    table = parse_table(tmp_path, {"subject": SUBJECTS}, where={"subject": {"not": ["P0"]}})
    assert table.content.clips["speaker"].tolist() == SUBJECTS


def test_alias_that_a_model_uses_remains_a_feature(tmp_path):
    table = parse_table(tmp_path, {"patient": SUBJECT_CODES % 3})
    assert table.restrict_to_model_features(["patient"]).feature_names == ["patient"]


def test_alias_in_audio_manifest_is_not_the_speaker(tmp_path):
    manifest_path = write_csv_file(tmp_path, "path,label,subject\na.wav,x,P0\nb.wav,x,P0\n")
    assert read_clips(manifest_path, "manifest")["speaker"].tolist() == ["", ""]


@pytest.mark.parametrize(
    "values",
    [SUBJECTS, SUBJECT_CODES, ["P1", *SUBJECTS[1:]], [f"P{index // 2}" for index in range(240)]],
    ids=["text", "integers", "one_mismatch", "pairs"],
)
def test_dropped_grouping_column_raises_input_error(tmp_path, values):
    with pytest.raises(InputError, match=r"'pen_id'.*corpus.columns.speaker.*corpus.metadata"):
        _ = parse_table(tmp_path, {"pen_id": values}).content


@pytest.mark.parametrize(
    "columns",
    [
        {"code": LABELS + 5},
        {"code": [f"name {max(index, 1)}" for index in range(240)]},
        {"code": [f"name {index % 110}" for index in range(240)]},
        {"code": SUBJECT_CODES, "recording": SUBJECTS},
        {"code": SUBJECT_CODES, "speaker": SUBJECTS},
    ],
    ids=["label_copy", "nearly_unique", "across_labels", "recordings", "speakers"],
)
def test_other_dropped_column_raises_no_error(tmp_path, columns):
    assert list(parse_table(tmp_path, columns).content.dropped_columns) == ["code"]


@pytest.mark.parametrize("options", [{"metadata": ["pen"]}, {"columns": {"speaker": "pen"}}])
def test_configured_grouping_column_raises_no_error(tmp_path, options):
    assert parse_table(tmp_path, {"pen": SUBJECTS}, **options).feature_names == ["value"]
