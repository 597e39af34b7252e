"""The choice of a fast classifier that represents the configured one on many feature masks."""

from slidcli.models.base import Estimator
from slidcli.models.knn import Knn
from slidcli.models.lda import Lda

PROXY_NEIGHBOUR_COUNT = 5


def select_proxy_classifier(estimator: Estimator, *, prefers_lda: bool) -> Lda | Knn:
    """Return the linear LDA or k-NN that best represents `estimator`.

    Args:
        estimator: The configured estimator. A k-NN keeps its `neighbours`, and an LDA keeps its
            `shrinkage` unless that is "auto".
        prefers_lda: Whether LDA represents the other estimators, instead of k-NN. The two proxies
            are compared in docs/results.md.
    """
    if isinstance(estimator, Knn):
        return Knn.model_validate({"kind": "knn", "neighbours": estimator.neighbours})
    if isinstance(estimator, Lda) and estimator.shrinkage != "auto":
        return Lda.model_validate({"kind": "lda", "shrinkage": estimator.shrinkage})
    if isinstance(estimator, Lda) or prefers_lda:
        return Lda.model_validate({"kind": "lda"})
    return Knn.model_validate({"kind": "knn", "neighbours": PROXY_NEIGHBOUR_COUNT})
