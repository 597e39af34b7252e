"""A scikit-learn transformer for every feature selection method."""

from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from slidcli.models.inputs import ModelInputs
from slidcli.search import DEFAULT_SEARCH_METHOD
from slidcli.selection.mask_selection import select_mask
from slidcli.selection.options import SelectOptions
from slidcli.selection.problem import SelectionProblem
from slidcli.splits import encode_values, make_inner_splits
from slidcli.threads import limit_to_one_thread


class FeatureSelector(SelectorMixin, BaseEstimator):
    """Transformer that selects features with a metaheuristic search or a filter method.

    A feature mask is scored by cross-validation on inner folds of the training data. Lower
    fitness is better::

        fitness = weight * balanced_error_rate + (1 - weight) * selected_feature_fraction

    Args:
        method: Any value of the config key `select.method`: a name such as "seeded_hs", "hs_nmr" or
            "anova", or a dict with the name under "kind" and the method's options, such as
            `{"kind": "hs_nmr", "population": 10}`.
        budget: The maximum number of fitness evaluations of a search. Filters ignore it.
        keep: The number of features to select. If None, it is chosen by fitness on the inner
            folds. With `column_groups`, the last selected group may exceed it.
        fitness: The classifier that scores a mask: a name such as "lda" or "knn", a dict with the
            name under "kind" and the classifier's options, or a scikit-learn classifier, which is
            cloned for each fit.
        folds: The number of inner folds. 1 means a single hold-out of 25% of the samples.
        weight: The weight of the balanced error rate in the fitness, in [0, 1].
        start: The initial population of a search. "random", "rankings" or "stepwise". If None, it
            is "rankings" for "seeded_hs" and "random" for other searches. Filters ignore it.
        noise_check: Whether a search returns its start or all features if its gain over them is
            within noise. If None, it is true only for "seeded_hs" from rankings.
        column_groups: An array-like of shape (n_features,) with the group label of each feature.
            A group is selected or dropped as a whole. If None, features are selected individually.
        n_jobs: The number of threads. None means 1, except in a `joblib.parallel_config` context,
            and -1 means all processors. It does not affect the result.
        random_state: An int, a `numpy.random.RandomState` or None, which seeds the inner folds,
            the method and the classifier. An int gives the same result in every call to `fit`.

    Attributes:
        support_: The boolean mask of selected features, of shape (n_features_in_,).
        fitness_: The fitness of `support_` on the inner folds. The selection minimises it, so it
            is an optimistic estimate of the test error.
        history_: The best fitness after each evaluation, of shape (n_evaluations,). For a filter,
            every element equals `fitness_`. After a noise check, `fitness_` can exceed the last.
        n_features_in_: The number of features seen during `fit`.
        feature_names_in_: The feature names seen during `fit`, of shape (n_features_in_,). Defined
            only if `X` has feature names that are all strings.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> from slidcli.selection.transformer import FeatureSelector
        >>> X, y = load_iris(return_X_y=True)
        >>> selector = FeatureSelector("anova", keep=2).fit(X, y)
        >>> selector.get_support()
        array([False, False,  True,  True])
        >>> selector.transform(X).shape
        (150, 2)
    """

    def __init__(
        self,
        method: str | dict[str, Any] = DEFAULT_SEARCH_METHOD,
        *,
        budget: int = 1200,
        keep: int | None = None,
        fitness: Any = "lda",
        folds: int = 3,
        weight: float = 0.99,
        start: str | None = None,
        noise_check: bool | None = None,
        column_groups: Any = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.budget = budget
        self.keep = keep
        self.fitness = fitness
        self.folds = folds
        self.weight = weight
        self.start = start
        self.noise_check = noise_check
        self.column_groups = column_groups
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Select features from `X` and `y`.

        Args:
            X: The training features, an array-like of shape (n_samples, n_features). NaN is
                imputed during selection, and `transform` preserves it.
            y: The class labels, an array-like of shape (n_samples,).
            groups: The group label of each sample, such as its speaker, of shape (n_samples,). No
                group is split between the training and validation sets of an inner fold. If None,
                each sample is a separate group.

        Returns:
            The fitted selector.

        Raises:
            ValueError: If a parameter or an input is invalid, or `y` contains only one class.
        """
        X, y = validate_data(
            self, X, y, dtype=np.float32, ensure_min_samples=2, ensure_all_finite="allow-nan"
        )
        check_classification_targets(y)
        check_consistent_length(X, groups)
        check_consistent_length(X.T, self.column_groups)
        y = encode_values(y)
        if not y.any():
            raise ValueError("y contains only one class; feature selection requires at least 2.")
        options = self._build_options()
        seed = int(check_random_state(self.random_state).randint(2**31))

        sample_count, feature_count = X.shape
        groups = np.arange(sample_count) if groups is None else encode_values(groups)
        if self.column_groups is None:
            feature_groups = np.arange(feature_count)
        else:
            feature_groups = encode_values(self.column_groups)
        problem = SelectionProblem(
            ModelInputs.from_matrix(X),
            y,
            groups,
            make_inner_splits(y, groups, self.folds, seed),
            has_training_duration=np.ones(sample_count, bool),
            durations=np.zeros(sample_count),
            feature_groups=feature_groups,
            is_length_dependent=np.zeros(feature_count, bool),
        )
        with limit_to_one_thread():
            thread_count = effective_n_jobs(self.n_jobs)
            selection = select_mask(options, problem, seed, thread_count=thread_count)
        self.support_ = selection.mask
        self.fitness_ = selection.fitness
        self.history_ = selection.fitness_history
        return self

    def _build_options(self) -> SelectOptions:
        """Validate the estimator's parameters as a `select` config section."""
        classifier = self.fitness
        if not isinstance(classifier, str | dict):
            classifier = {"kind": "sklearn", "estimator": classifier}
        return SelectOptions.model_validate(
            {
                "method": self.method,
                "budget": self.budget,
                "keep": self.keep,
                "start": self.start,
                "noise_check": self.noise_check,
                "over": "groups",
                "fitness": {"classifier": classifier, "folds": self.folds, "weight": self.weight},
            }
        )

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
