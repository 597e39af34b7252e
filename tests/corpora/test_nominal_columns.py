"""Text columns of a feature table."""

import numpy as np
import pandas as pd
import pytest

from slidcli import InputError
from tests.corpora.builders import parse_corpus, run_extract, write_csv_file
from tests.helpers import load_npz

LABELS = ["a", "b"] * 12
COLORS = ["red", "green", "blue"] * 8
VALUES = np.random.default_rng(0).normal(size=24).round(3)


def parse_table(directory, **columns):
    text = pd.DataFrame({"label": LABELS, "value": VALUES, **columns}).to_csv(index=False)
    return parse_corpus(write_csv_file(directory, text), "table")


def test_nominal_column_is_one_hot_encoded(tmp_path):
    content = parse_table(tmp_path, color=COLORS).content
    assert content.feature_names[1:] == ["color=blue", "color=green", "color=red"]
    assert content.matrix[:3, 1:].tolist() == [[0, 0, 1], [0, 1, 0], [1, 0, 0]]


def test_two_values_give_one_feature(tmp_path):
    assert parse_table(tmp_path, vote=["n", "n", "y"] * 8).feature_names == ["value", "vote=y"]


def test_unicode_forms_of_a_value_are_one_category(tmp_path):
    names = parse_table(tmp_path, wine=["ros\u00e9", "rose\u0301", "red"] * 8).feature_names
    assert names == ["value", "wine=ros\u00e9"]


def test_missing_category_is_missing_in_every_feature(tmp_path):
    content = parse_table(tmp_path, color=["?", *COLORS[1:]]).content
    assert np.isnan(content.matrix[0, 1:]).all()


def test_numbers_mixed_with_a_repeated_word_are_nominal(tmp_path):
    names = parse_table(tmp_path, doors=["2", "4", "more"] * 8).feature_names
    assert names[1:] == ["doors=2", "doors=4", "doors=more"]


def test_mistyped_number_raises_input_error(tmp_path):
    with pytest.raises(InputError, match="row 2: count is '1O'"):
        _ = parse_table(tmp_path, count=["1O", *[1, 2, 3, 4] * 5, 1, 2, 3]).content


def test_free_text_is_dropped(tmp_path):
    content = parse_table(tmp_path, name=[f"name {index % 13}" for index in range(24)]).content
    assert content.dropped_columns == {"name": "holds text with 13 distinct values"}


def test_nominal_column_that_determines_the_label_is_dropped(tmp_path):
    content = parse_table(tmp_path, kind=["?", "B", *["A", "B"] * 11]).content
    assert content.dropped_columns == {"kind": "determines the label"}


def test_features_of_a_nominal_column_form_one_group(tmp_path):
    table = parse_table(tmp_path, color=COLORS)
    arrays = load_npz(run_extract(tmp_path, "table", table.path.name)["features"])
    assert arrays["column_group"].tolist() == ["value", "color", "color", "color"]


def test_text_column_beside_speakers_raises_input_error(tmp_path):
    with pytest.raises(InputError, match=r"color is 'red'.*corpus\.metadata"):
        _ = parse_table(tmp_path, speaker=["s1", "s2"] * 12, color=COLORS).content


def test_scored_table_gets_the_categories_of_the_model(tmp_path):
    model_names = ["value", "color=green", "color=pink"]
    content = parse_table(tmp_path, color=COLORS).restrict_to_model_features(model_names).content
    assert content.feature_names == model_names
    assert content.matrix[:3, 1:].tolist() == [[0, 0], [1, 0], [0, 0]]
