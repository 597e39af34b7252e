"""Selection of the LDA shrinkage on validation folds."""

import numpy as np

from slidcli.models.lda import Lda


def make_fold(row_count, feature_count, correlated_noise_scale):
    """Return training and validation data in which the first four features are informative."""
    rng = np.random.default_rng(0)
    y = np.arange(row_count) % 2
    X = rng.standard_normal((2, row_count, feature_count))
    X += correlated_noise_scale * rng.normal(size=(2, row_count, 1))
    X[:, :, :4] += y[:, None]
    X_train, X_validation = X
    return X_train, y, X_validation, y


def select_shrinkage(folds):
    return Lda(shrinkage="auto", scoring="cosine").select_hyperparameters(folds).shrinkage


def test_shrinkage_is_low_for_large_sample_with_correlated_features():
    fold = make_fold(row_count=2000, feature_count=8, correlated_noise_scale=5)
    assert select_shrinkage([fold]) <= 0.3


def test_shrinkage_is_high_for_small_sample_with_independent_features():
    fold = make_fold(row_count=100, feature_count=60, correlated_noise_scale=0)
    assert select_shrinkage([fold]) >= 0.7


def test_shrinkage_falls_back_to_default_without_folds():
    assert select_shrinkage([]) == 0.8
