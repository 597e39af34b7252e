"""The choice of a feature table's class column."""

import numpy as np
import pandas as pd
import pytest

from slidcli import InputError
from tests.corpora.builders import parse_corpus, write_csv_file

RNG = np.random.default_rng(0)
WORDS = ["ALL", "AML"] * 20
CODES = RNG.integers(1, 4, 40)
FLOATS = RNG.normal(size=40).round(3)
IDS = RNG.integers(10**5, 10**7, 40)


def read_content(directory, table, header=True, **options):
    text = pd.DataFrame(table).to_csv(index=False, header=header)
    return parse_corpus(write_csv_file(directory, text), "table", **options).content


@pytest.mark.parametrize("name", ["class", "Target", "y", "diagnosis"])
def test_named_column_precedes_last_column(tmp_path, name):
    content = read_content(tmp_path, {"a": FLOATS, name: WORDS, "b": CODES})
    assert content.clips["label"].tolist() == WORDS


def test_continuous_column_named_y_is_a_feature(tmp_path):
    content = read_content(tmp_path, {"x": FLOATS, "y": -FLOATS, "kind": WORDS})
    assert content.feature_names == ["x", "y"]


def test_note_names_inferred_column(tmp_path):
    content = read_content(tmp_path, {"a": FLOATS, "grade": CODES})
    assert "the column 'grade' (number 2 of 2)" in content.notes[0]


def test_column_named_label_has_no_note(tmp_path):
    assert read_content(tmp_path, {"a": FLOATS, "Label": CODES}).notes == []


@pytest.mark.parametrize("classes", [WORDS, CODES], ids=["text", "integers"])
def test_first_column_is_the_class_if_no_other_can_be(tmp_path, classes):
    content = read_content(tmp_path, {0: classes, 1: FLOATS, 2: -FLOATS}, header=False)
    assert content.clips["label"].tolist() == list(map(str, classes))


def test_id_before_the_class_is_dropped(tmp_path):
    content = read_content(tmp_path, {0: IDS, 1: WORDS, 2: FLOATS}, header=False)
    assert content.dropped_columns == {"x0": "identifies the rows"}


def test_text_first_and_integers_last_is_ambiguous(tmp_path):
    with pytest.raises(InputError, match=r"x0, x2 could be the class.*corpus.columns.label=x0"):
        read_content(tmp_path, {0: WORDS, 1: FLOATS, 2: CODES}, header=False)


@pytest.mark.parametrize("rooms", [CODES, CODES % 2], ids=["three_values", "binary"])
def test_text_first_and_integers_last_is_ambiguous_with_header(tmp_path, rooms):
    with pytest.raises(InputError, match="Cultivar, rooms could be the class"):
        read_content(tmp_path, {"Cultivar": WORDS, "a": FLOATS, "rooms": rooms})


def test_last_of_two_text_columns_is_the_class(tmp_path):
    content = read_content(tmp_path, {"site": ["n"] * 20 + ["s"] * 20, "a": FLOATS, "kind": WORDS})
    assert content.clips["label"].tolist() == WORDS


def test_two_class_names_are_ambiguous(tmp_path):
    with pytest.raises(InputError, match="target, outcome could be the class"):
        read_content(tmp_path, {"a": FLOATS, "target": CODES, "outcome": WORDS})


@pytest.mark.parametrize("target", [FLOATS, IDS], ids=["fractions", "integers"])
def test_regression_target_raises_input_error(tmp_path, target):
    with pytest.raises(InputError, match="price, does not look like a class"):
        read_content(tmp_path, {"area": -FLOATS, "rooms": CODES, "price": target})


def test_configured_column_overrides_column_named_class(tmp_path):
    table = {"class": CODES, "survived": WORDS, "a": FLOATS}
    content = read_content(tmp_path, table, columns={"label": "survived"})
    assert content.feature_names == ["class", "a"]


def test_configured_speaker_column_is_metadata(tmp_path):
    table = {"animal": CODES, "a": FLOATS, "kind": WORDS}
    content = read_content(tmp_path, table, columns={"speaker": "animal"})
    assert content.clips["speaker"].tolist() == list(map(str, CODES))


def test_unknown_configured_column_raises_input_error(tmp_path):
    with pytest.raises(InputError, match=r"corpus.columns.label: .* has no column 'knd'.*kind"):
        read_content(tmp_path, {"a": FLOATS, "kind": WORDS}, columns={"label": "knd"})
