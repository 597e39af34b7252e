"""Feature tables in MATLAB files."""

import numpy as np
import pytest
from scipy.io import savemat
from scipy.sparse import csc_array

from slidcli import InputError
from tests.corpora.builders import parse_corpus

X = np.array([[0.0, 1.5], [2, 0], [0, 3]])
Y = np.array([[-1.0], [1], [1]])


def read_content(directory, variables, **options):
    savemat(directory / "table.mat", variables)
    return parse_corpus(directory / "table.mat", "table", **options).content


@pytest.mark.parametrize(
    "variables",
    [
        {"X": X, "Y": Y},
        {"X": csc_array(X), "Y": csc_array(Y)},
        {"fea": X, "gnd": Y.T},
        {"X": X, "Y": np.array(["-1", "1", "1"], object)},
    ],
    ids=["dense", "sparse", "fea_gnd", "cell_array"],
)
def test_matrix_and_labels_are_read(tmp_path, variables):
    content = read_content(tmp_path, variables)
    assert content.matrix.tolist() == X.tolist()
    assert content.clips["label"].tolist() == ["-1", "1", "1"]


def test_configured_array_is_the_label(tmp_path):
    content = read_content(tmp_path, {"X": X, "Y": Y, "kind": -Y}, columns={"label": "kind"})
    assert content.clips["label"].tolist() == ["1", "-1", "-1"]


def test_continuous_target_raises_input_error(tmp_path):
    with pytest.raises(InputError, match=r"Y is -0\.5 in row 1"):
        read_content(tmp_path, {"X": X, "Y": Y / 2})


def test_transposed_matrix_raises_input_error(tmp_path):
    with pytest.raises(InputError, match=r"contains X \(2, 3\), Y \(3,\)"):
        read_content(tmp_path, {"X": X.T, "Y": Y})


@pytest.mark.parametrize(
    ("data", "expected_message"),
    [
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM".ljust(400, b"\0"), r"v7\.3 .*'-v7'"),
        (b"<html>Not found</html>" * 20, "is not a valid MATLAB file"),
        (b"", "is not a valid MATLAB file"),
    ],
    ids=["v7.3", "html", "empty"],
)
def test_unreadable_file_raises_input_error(tmp_path, data, expected_message):
    (tmp_path / "table.mat").write_bytes(data)
    with pytest.raises(InputError, match=expected_message):
        _ = parse_corpus(tmp_path / "table.mat", "table").content
