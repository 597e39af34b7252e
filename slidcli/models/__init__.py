"""Classifiers, their tuning and their calibration."""

from slidcli.options import Registry

# The estimators by kind. Each can also be a member of a fusion or attributes classifier.
ESTIMATOR_IMPORT_PATHS = {
    "lda": "lda:Lda",
    "rf": "forest:Forest",
    "svm": "svm:Svm",
    "knn": "knn:Knn",
    "mlp": "mlp:Mlp",
    "nb": "naive_bayes:NaiveBayes",
    "lm_network": "lm_network:LmNetwork",
    "rnn": "sequence:Rnn",
    "lstm": "sequence:Lstm",
    "cnn": "sequence:Cnn",
}
MEMBER_ESTIMATORS = Registry(__name__, ESTIMATOR_IMPORT_PATHS)
CLASSIFIERS = Registry(
    __name__,
    {**ESTIMATOR_IMPORT_PATHS, "fusion": "fusion:Fusion", "attributes": "attributes:Attributes"},
)
