"""Builders of selection problems without speakers, durations or feature groups."""

import numpy as np

from slidcli.models.inputs import ModelInputs
from slidcli.selection.problem import SelectionProblem
from slidcli.splits import make_inner_splits


def build_problem(X, y):
    row_count, feature_count = X.shape
    rows = np.arange(row_count)
    return SelectionProblem(
        ModelInputs.from_matrix(X.astype(np.float32)),
        y,
        rows,
        make_inner_splits(y, rows, 3, 0),
        np.ones(row_count, bool),
        np.zeros(row_count),
        np.arange(feature_count),
        np.zeros(feature_count, bool),
    )


def build_shifted_problem(row_count, feature_count, informative_count, shift, seed=0):
    """Build two classes whose means differ by `shift` in the first `informative_count` features."""
    y = np.arange(row_count) % 2
    X = np.random.default_rng(seed).standard_normal((row_count, feature_count))
    X[:, :informative_count] += shift * y[:, None]
    return build_problem(X, y)
