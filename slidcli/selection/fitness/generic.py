"""Fitness evaluation with any classifier, which is refitted for each mask."""

import importlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from slidcli.models.base import Estimator
from slidcli.models.inputs import ModelInputs, RowOrigins
from slidcli.models.model import FittedEstimator
from slidcli.options import make_validation_error, parse_scalar
from slidcli.store.files import Arrays


@dataclass(frozen=True)
class GenericFoldEvaluator:
    """A `FoldEvaluator` that refits `classifier` on the training rows for each mask."""

    classifier: Estimator
    train_inputs: ModelInputs
    y_train: np.ndarray
    train_groups: np.ndarray
    validation_inputs: ModelInputs
    seed: int

    def predict(self, masks: np.ndarray) -> np.ndarray:
        return np.stack([self._predict_with_mask(mask) for mask in masks])

    def _predict_with_mask(self, mask: np.ndarray) -> np.ndarray:
        origins = RowOrigins.from_groups(self.train_groups)
        fitted_estimator = FittedEstimator.fit(
            self.classifier, self.train_inputs, self.y_train, origins, mask, self.seed
        )
        return fitted_estimator.compute_scores(self.validation_inputs).argmax(axis=1)


class ScikitLearnClassifier(Estimator):
    """Any scikit-learn classifier. Valid only for fitness, as it cannot be serialised to arrays."""

    estimator: Any = Field(
        description="Import path of a classifier class, such as "
        "sklearn.linear_model.RidgeClassifier."
    )
    params: dict[str, Any] = Field(
        {}, description="Keyword arguments for the constructor of the classifier."
    )

    is_probabilistic = False

    @field_validator("params")
    @classmethod
    def _parse_params(cls, params: dict[str, Any]) -> dict[str, Any]:
        return parse_scalar(params)

    @model_validator(mode="after")
    def _validate_estimator(self) -> Self:
        from sklearn.base import is_classifier

        try:
            if not is_classifier(self._build_classifier()):
                raise TypeError("the estimator is not a classifier")
        except (ImportError, AttributeError, TypeError, ValueError) as error:
            message = f"cannot use {self.estimator} as the fitness classifier: {error}"
            raise make_validation_error("estimator", message) from None
        return self

    def _build_classifier(self) -> Any:
        """Return an unfitted classifier from `estimator`, an import path or an instance."""
        from sklearn.base import clone

        if not isinstance(self.estimator, str):
            return clone(self.estimator).set_params(**self.params)
        module_name, _, class_name = self.estimator.rpartition(".")
        return getattr(importlib.import_module(module_name), class_name)(**self.params)

    def fit(self, X: np.ndarray, y: np.ndarray, origins: RowOrigins, seed: int) -> Arrays:
        """Fit a new classifier on `X` and `y`, with `seed` for each unset `random_state`."""
        classifier = self._build_classifier()
        seed_params = {
            name: seed
            for name, value in classifier.get_params().items()
            if name.endswith("random_state") and value is None
        }
        return {"classifier": classifier.set_params(**seed_params).fit(X, y)}

    def compute_scores(self, arrays: Any, X: np.ndarray) -> np.ndarray:
        """Return the one-hot predictions for `X`, of shape (row_count, class_count)."""
        classifier = arrays["classifier"]
        return np.eye(len(classifier.classes_))[classifier.predict(X)]
