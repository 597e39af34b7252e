"""The choice of the classifier that scores the feature families."""

import pytest

from slidcli.crossval.importance import estimate_knn_cost, select_importance_classifier
from slidcli.selection.fitness import FITNESS_CLASSIFIERS


@pytest.mark.parametrize(
    ("kind", "has_audio", "row_count", "expected_kind"),
    [
        ("rf", False, 1000, "knn"),
        ("rf", False, 50_000, "lda"),
        ("rf", True, 1000, "lda"),
        ("knn", True, 50_000, "knn"),
        ("lda", False, 1000, "lda"),
    ],
)
def test_classifier_depends_on_corpus_type_and_size(kind, has_audio, row_count, expected_kind):
    classifier = FITNESS_CLASSIFIERS.parse_component(kind)
    knn_cost = estimate_knn_cost(row_count**2, family_count=13, feature_count=13)
    assert select_importance_classifier(classifier, has_audio, knn_cost).kind == expected_kind
