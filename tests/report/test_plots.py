"""The Pareto front of feature count against accuracy."""

import numpy as np

from slidcli.report.plots import find_pareto_front


def test_pareto_front_excludes_dominated_points():
    assert find_pareto_front(np.array([5, 1, 3, 3]), np.array([8, 6, 9, 7])).tolist() == [1, 2]
