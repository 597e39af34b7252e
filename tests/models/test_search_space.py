"""The decoding of a search point into hyperparameters."""

import numpy as np
import pytest

from slidcli.models.search_space import Tuning

POINT = np.array([0.5, 0.61, 0.75, 0.75, 0, 1])


@pytest.mark.parametrize(
    ("point", "expected_layer_sizes"),
    [(POINT, [19, 23, 23]), (1 - POINT, [12, 8, 8])],
    ids=["point", "opposite_point"],
)
def test_point_decodes_to_layer_sizes(point, expected_layer_sizes):
    tuning = Tuning(space={"hidden": {"layers": [1, 5], "units": [1, 30]}})
    assert tuning.decode_point(point)["hidden"] == expected_layer_sizes
