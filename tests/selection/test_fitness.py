"""The fitness function of a mask, and the predictions of its fold evaluators."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from slidcli.models.inputs import ModelInputs
from slidcli.selection.fitness import FitnessFunction, FitnessOptions
from tests.helpers import make_synthetic_data


def create_fitness_function(classifier, X, y, train_count):
    """Create a fitness function with one split, which trains on the first `train_count` rows."""
    row_indices = np.arange(len(y))
    splits = [(row_indices[:train_count], row_indices[train_count:])]
    options = FitnessOptions(classifier=classifier)
    return FitnessFunction(options, ModelInputs.from_matrix(X), y, row_indices, splits, 0)


def create_uniform_prior_lda(shrinkage):
    return LinearDiscriminantAnalysis(solver="lsqr", shrinkage=shrinkage, priors=np.ones(3) / 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("train_count", "feature_count"), [(700, 150), (60, 400)], ids=["tall", "wide"]
)
@pytest.mark.parametrize(
    ("classifier", "reference", "max_mismatch_count"),
    [
        pytest.param("lda", create_uniform_prior_lda(0.3), 1, id="lda"),
        pytest.param(
            {"kind": "lda", "shrinkage": 0.01},
            create_uniform_prior_lda(0.01),
            0,
            id="lda_low_shrinkage",
        ),
        pytest.param({"kind": "knn", "neighbours": 1}, KNeighborsClassifier(1), 0, id="knn_1"),
        pytest.param({"kind": "knn", "neighbours": 10}, KNeighborsClassifier(10), 0, id="knn_10"),
        pytest.param(
            {"kind": "sklearn", "estimator": "sklearn.linear_model.RidgeClassifier"},
            RidgeClassifier(),
            0,
            id="ridge",
        ),
    ],
)
def test_fold_predictions_match_scikit_learn(
    classifier, reference, max_mismatch_count, train_count, feature_count
):
    X, y, _ = make_synthetic_data(train_count + 300, feature_count)
    y[:15] = 0  # makes the classes imbalanced
    mask_densities = np.array([0.05, 0.5, 0.9, 0.9, 0.9, 1])
    masks = np.random.default_rng(0).random((6, feature_count)) < mask_densities[:, None]
    evaluator = create_fitness_function(classifier, X, y, train_count).fold_evaluators[0]
    for mask, predictions in zip(masks, evaluator.predict(masks), strict=True):
        X_selected = X[:, mask].astype(float)
        pipeline = make_pipeline(StandardScaler(), reference)
        pipeline.fit(X_selected[:train_count], y[:train_count])
        expected_predictions = pipeline.predict(X_selected[train_count:])
        assert (predictions != expected_predictions).sum() <= max_mismatch_count


@pytest.mark.slow
@pytest.mark.parametrize("neighbour_count", [1, 4, 30, 500])
@pytest.mark.parametrize(("train_count", "feature_count"), [(5, 3), (97, 2), (300, 41), (33, 900)])
@pytest.mark.parametrize("distribution", ["normal", "ties", "near_ties", "outliers"])
def test_knn_matches_brute_force_for_any_batch_size(
    distribution, train_count, feature_count, neighbour_count
):
    rng = np.random.default_rng(train_count)
    X = rng.standard_normal((train_count + 25, feature_count))
    y = np.arange(len(X)) % 4
    if distribution == "ties":
        X = X.round()
    elif distribution == "near_ties":  # distances differ by less than the quantisation error
        X = X[rng.integers(3, size=len(X))] + 1e-5 * X
    elif distribution == "outliers":
        X[[0, -1, -2]] *= [[30], [1e6], [200]]
    classifier = {"kind": "knn", "neighbours": neighbour_count}
    fitness_function = create_fitness_function(classifier, X.astype(np.float32), y, train_count)
    evaluator = fitness_function.fold_evaluators[0]
    masks = rng.random((11, feature_count)) < rng.random((11, 1))
    masks[:, 0] = True
    for mask, batch_predictions in zip(masks, evaluator.predict(masks), strict=True):
        X_validation = evaluator.X_validation[:, None, mask].astype(float)
        differences = X_validation - evaluator.X_train[:, mask]
        # Unlike `sum`, `cumsum` adds in feature order.
        squared_distances = (differences**2).cumsum(axis=2)[..., -1]
        neighbour_indices = squared_distances.argsort(kind="stable")[:, :neighbour_count]
        expected_predictions = [np.bincount(y[indices]).argmax() for indices in neighbour_indices]
        assert batch_predictions.tolist() == expected_predictions
        assert evaluator.predict(mask[None])[0].tolist() == expected_predictions


@pytest.fixture
def fitness_function():
    X, y, _ = make_synthetic_data()
    return create_fitness_function("lda", X, y, 150)


def compute_balanced_error(fitness_function, mask):
    [evaluator] = fitness_function.fold_evaluators
    [targets] = fitness_function.validation_targets
    return 1 - balanced_accuracy_score(targets, evaluator.predict(mask[None])[0])


def test_default_error_weight_is_99_percent(fitness_function):
    mask = np.arange(30) % 3 == 0
    expected = 0.99 * compute_balanced_error(fitness_function, mask) + 0.01 / 3
    assert fitness_function(mask[None]) == pytest.approx([expected])


def test_lower_error_weight_increases_size_penalty(fitness_function):
    mask = np.arange(30) % 3 == 0
    fitness_function.error_weight = 0.9
    expected = 0.9 * compute_balanced_error(fitness_function, mask) + 0.1 / 3
    assert fitness_function(mask[None]) == pytest.approx([expected])
