"""Feature tables in ARFF."""

import math

import pytest

from slidcli import InputError
from tests.corpora.builders import parse_corpus

HEADER = """% A comment
@RELATION 'an example'
@attribute\t'petal width'\treal [0, 9]
@attribute count integer
@attribute grade {1, 2, 3}
@attribute kind {'red wine', rosé}
@data
"""
DENSE_ROWS = "0,2.5,1,'red wine'\n% Another comment\n?,0,3,rosé\n"
SPARSE_ROWS = "{1 2.5}\n{0 ?, 2 3, 3 rosé}\n"


def read_content(directory, text):
    path = directory / "table.arff"
    path.write_text(text, encoding="utf-8")
    return parse_corpus(path, "table").content


@pytest.fixture(params=[DENSE_ROWS, SPARSE_ROWS], ids=["dense", "sparse"])
def content(request, tmp_path):
    return read_content(tmp_path, HEADER + request.param)


def test_last_nominal_attribute_is_the_class(content):
    assert content.clips["label"].tolist() == ["red wine", "rosé"]


def test_declared_nominal_attribute_is_encoded(content):
    assert content.feature_names == ["petal width", "count", "grade=3"]


def test_values_are_read(content):
    expected_values = [0, 2.5, 0, math.nan, 0, 1]
    assert content.matrix.ravel().tolist() == pytest.approx(expected_values, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (HEADER + "1,2,1,beer\n", "BadNominalValue in line 8"),
        (HEADER + "1,2\n", "BadDataFormat in line 8"),
        (HEADER.replace("integer", "date"), "line 4: .* has an unsupported type"),
        (HEADER, "has no data rows"),
        ("", "is not a valid ARFF file"),
    ],
    ids=["undeclared_value", "short_row", "date", "no_rows", "empty"],
)
def test_invalid_file_raises_input_error(tmp_path, text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        read_content(tmp_path, text)
