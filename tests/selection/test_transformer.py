"""`FeatureSelector` as a scikit-learn transformer."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from slidcli.search import ALL_FEATURES_METHOD, DEFAULT_SEARCH_METHOD
from slidcli.selection.options import FILTER_IMPORT_PATHS
from slidcli.selection.transformer import FeatureSelector
from tests.helpers import make_synthetic_data

# An optimiser sees only the number of features, so its contract tests cover the other optimisers.
CHECKED_METHODS = [
    *FILTER_IMPORT_PATHS,
    *(DEFAULT_SEARCH_METHOD, ALL_FEATURES_METHOD, "hs_nmr", "group_ga"),
]


@pytest.fixture(scope="module")
def pipeline_selector():
    """A selector fitted in a pipeline, with groups, string labels and a scikit-learn classifier."""
    X, y, speakers = make_synthetic_data()
    pipeline = make_pipeline(FeatureSelector("anova", fitness=RidgeClassifier()), RidgeClassifier())
    pipeline.fit(X, np.array(["a", "b", "c"])[y], featureselector__groups=speakers)
    return pipeline[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", CHECKED_METHODS)
def test_selector_passes_estimator_checks(method):
    if method in ("forest", "dnfs"):
        method = {"kind": method, "trees": 2}
    check_estimator(FeatureSelector(method, budget=8, folds=1))


def test_pipeline_selector_retains_informative_features(pipeline_selector):
    assert pipeline_selector.get_support()[:4].all()


def test_transform_reduces_feature_count(pipeline_selector):
    X, _, _ = make_synthetic_data()
    assert pipeline_selector.transform(X).shape[1] < X.shape[1]


@pytest.mark.parametrize("has_groups", [True, False], ids=["with_groups", "without_groups"])
def test_inner_folds_are_speaker_disjoint_only_with_groups(has_groups):
    overlap_flags = []

    class OverlapSpy(DummyClassifier):
        """Records whether a validation row equals a training row, which implies one speaker."""

        def fit(self, X, y):
            self.training_values_ = set(X[:, 0].round(4))
            return super().fit(X, y)

        def predict(self, X):
            overlap_flags.append(bool(self.training_values_ & set(X[:, 0].round(4))))
            return super().predict(X)

    speakers = np.arange(120) % 12
    X = np.random.default_rng(0).standard_normal((12, 5))[speakers]
    selector = FeatureSelector("random", budget=5, fitness=OverlapSpy())
    selector.fit(X, speakers % 3, speakers if has_groups else None)
    assert set(overlap_flags) == {not has_groups}
