"""A features file of format version 1, read as a `table` corpus."""

import pytest

from tests.corpora.builders import parse_corpus
from tests.helpers import STORED_DIRECTORY, load_npz

FEATURES_PATH = STORED_DIRECTORY / "features_v1.npz"


@pytest.fixture(scope="module")
def table_content():
    return parse_corpus(FEATURES_PATH, "table").content


def test_stored_file_has_format_version_1():
    assert load_npz(FEATURES_PATH)["version"] == 1


def test_feature_names_are_loaded(table_content):
    assert table_content.feature_names == ["a", "b"]


def test_metadata_column_is_loaded(table_content):
    assert table_content.clips["room"].tolist() == ["küche"] * 4 + ["hall"] * 4


def test_feature_matrix_is_loaded(table_content):
    assert table_content.matrix.tolist() == [[index % 2 + 0.5, index / 4] for index in range(8)]
