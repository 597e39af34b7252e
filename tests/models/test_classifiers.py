"""The predictions of the classifiers that take a feature matrix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from slidcli.models import CLASSIFIERS, svm
from slidcli.models.inputs import RowOrigins
from tests.helpers import make_synthetic_data

REFERENCE_CLASSIFIERS = {
    "lda": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3),
    "rf": RandomForestClassifier(random_state=0),
    "knn": KNeighborsClassifier(10),
    "nb": GaussianNB(),
    "svm": OneVsRestClassifier(SVC(class_weight="balanced")),
}


def compute_test_scores(options, X_train, y_train, X_test):
    """Fit the classifier that `options` specifies, and return its scores for `X_test`."""
    estimator = CLASSIFIERS.parse_component(options)
    origins = RowOrigins.from_groups(np.arange(len(y_train)))
    return estimator.compute_scores(estimator.fit(X_train.copy(), y_train, origins, 0), X_test)


@pytest.mark.parametrize("feature_count", [30, 300])
@pytest.mark.parametrize(
    "kind", ["lda", pytest.param("rf", marks=pytest.mark.slow), "knn", "nb", "svm"]
)
def test_predictions_match_scikit_learn(kind, feature_count):
    X, y, _ = make_synthetic_data(360, feature_count)
    predictions = compute_test_scores(kind, X[:240], y[:240], X[240:]).argmax(axis=1)
    reference = REFERENCE_CLASSIFIERS[kind].fit(X[:240], y[:240])
    assert_array_equal(predictions, reference.predict(X[240:]))


def test_svm_scores_are_independent_of_kernel_precomputation(monkeypatch):
    X, y, _ = make_synthetic_data()
    precomputed_scores = compute_test_scores("svm", X, y, X)
    monkeypatch.setattr(svm, "MAX_PRECOMPUTED_KERNEL_ROWS", 0)
    assert_allclose(compute_test_scores("svm", X, y, X), precomputed_scores, atol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "options",
    [
        "mlp",
        pytest.param(
            {"kind": "mlp", "hidden": [20, 20], "early_stopping": True, "learning_rate": 0.01},
            id="mlp_early_stopping",
        ),
        "lm_network",
        pytest.param({"kind": "lm_network", "outputs": "index"}, id="lm_network_index_output"),
    ],
)
def test_neural_network_accuracy_exceeds_80_percent(options, class_count):
    X, y, _ = make_synthetic_data(600, 8, informative_count=6, class_count=class_count)
    predictions = compute_test_scores(options, X[:400], y[:400], X[400:]).argmax(axis=1)
    assert (predictions == y[400:]).mean() > 0.8
