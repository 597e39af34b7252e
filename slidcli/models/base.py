"""Base classes of classifiers, and helper functions that estimators have in common."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, ValidationError, model_validator

from slidcli.errors import suggest_name
from slidcli.models import MEMBER_ESTIMATORS
from slidcli.models.inputs import RowOrigins
from slidcli.models.search_space import Tuning
from slidcli.options import Component, OneOrMore, make_validation_error
from slidcli.store.files import Arrays

EARLY_STOPPING_VALIDATION_FRACTION = 0.15

LayerSizes = OneOrMore[Annotated[int, Field(ge=1, le=4096)]]


class SubEstimatorSpec(NamedTuple):
    """One estimator of a classifier, and its training targets.

    Attributes:
        estimator: The estimator to fit.
        target_classes: The target class of each label, of shape (labels,). If None, the targets
            are the labels.
        attribute_name: The attribute that the estimator predicts, if any.
    """

    estimator: "Estimator"
    target_classes: np.ndarray | None = None
    attribute_name: str = ""


class InnerFold(NamedTuple):
    """A speaker-disjoint split of the training set, with standardised features."""

    X_train: np.ndarray
    y_train: np.ndarray
    X_validation: np.ndarray
    y_validation: np.ndarray


class Classifier(Component):
    """An entry of `classifiers`: one estimator, or several whose scores are combined."""

    name: str | None = Field(
        None,
        pattern=r"^\w[\w+-]{0,63}$",
        description="The name in tables and file names, which allows one kind to be listed "
        "twice; by default, the kind.",
    )

    @property
    def display_name(self) -> str:
        return self.name or self.kind

    def get_cache_identity(self) -> dict[str, Any]:
        """Return the options that affect results, which exclude `name`."""
        return super().get_cache_identity() | {"name": None}

    def build_sub_estimator_specs(self, labels: list[str]) -> list[SubEstimatorSpec]:
        """Build one spec for each estimator to fit. Called when training tasks are planned.

        Args:
            labels: The label names, in class index order.
        """
        raise NotImplementedError

    def get_estimators(self) -> list["Estimator"]:
        """Return the configured estimators. Called on the config, before labels are known."""
        raise NotImplementedError


class Estimator(Classifier):
    """A classifier whose fitted state is a dict of numeric arrays.

    A subclass declares its options as fields, and implements `fit` and `compute_scores`. A model
    file stores only the fields and the arrays, so `compute_scores` must depend on nothing else.
    Instances are frozen and shared between threads, and all randomness must derive from `seed`.
    Import a slow library inside the methods, and list it in `lazy_imports`.

    Attributes:
        uses_frame_features: Whether `X` is a list of frame sequences instead of a matrix.
        is_probabilistic: Whether the scores are log posteriors, up to an additive constant.
        is_cheap_to_fit: Whether the estimator is fast enough to be refitted on several folds,
            which improves the calibration.
    """

    tune: Tuning | None = Field(
        None,
        description="A hyperparameter search on inner folds; by default, no option is tuned.",
    )

    uses_frame_features: ClassVar[bool] = False
    is_probabilistic: ClassVar[bool] = True
    is_cheap_to_fit: ClassVar[bool] = False

    @model_validator(mode="after")
    def _validate_tuning_space(self) -> Self:
        """Check that `tune.space` names existing options, and only values that they accept."""
        if self.tune is None:
            return self
        tunable_options = [
            name for name in type(self).model_fields if name not in ("kind", "name", "tune")
        ]
        for option, dimension in self.tune.parse_dimensions().items():
            config_key = f"tune.space.{option}"
            if option not in tunable_options:
                suggestion = suggest_name(option, tunable_options)
                raise make_validation_error(config_key, f"unknown option. {suggestion}")
            for value in dimension.get_validation_values():
                try:
                    self.replace_options({option: value})
                except ValidationError as error:
                    message = f"invalid value {value}: {error.errors()[0]['msg']}"
                    raise make_validation_error(config_key, message) from None
        return self

    def get_cache_identity(self) -> dict[str, Any]:
        tuner_identity = {"tuner": self.tune.method.get_cache_identity()} if self.tune else {}
        return super().get_cache_identity() | tuner_identity

    def replace_options(self, option_values: dict[str, Any]) -> Self:
        """Return a validated copy with `option_values` applied and `tune` set to None."""
        return self.model_validate({**self.to_dict(), "tune": None, **option_values})

    def build_sub_estimator_specs(self, labels: list[str]) -> list[SubEstimatorSpec]:
        return [SubEstimatorSpec(self)]

    def get_estimators(self) -> list["Estimator"]:
        return [self]

    def select_hyperparameters(self, inner_folds: Iterable[InnerFold]) -> Self:
        """Return the estimator with its `auto` options resolved. Called after tuning, before `fit`.

        Args:
            inner_folds: Splits of the training set. Empty if no speaker can be held out.
        """
        return self

    def fit(self, X: Any, y: np.ndarray, origins: RowOrigins, seed: int) -> Arrays:
        """Fit the estimator. Called once for each training set, including inner folds.

        Args:
            X: Standardised float32 features, of shape (clips, features). With
                `uses_frame_features`, a list with one (frames, features) array for each clip.
            y: Class indices, of shape (clips,). Every index from 0 to the maximum occurs.
            origins: The group of each row, for validation splits such as early stopping.
            seed: The seed of all random draws.

        Returns:
            The fitted state, as numeric arrays by name.
        """
        raise NotImplementedError

    def compute_scores(self, arrays: Arrays, X: Any) -> np.ndarray:
        """Score clips under a flat class prior. Called on held-out clips and at inference.

        Args:
            arrays: The fitted state that `fit` returned.
            X: Standardised features, in the same format as for `fit`.

        Returns:
            Scores of shape (clips, classes), where higher is more likely.
        """
        raise NotImplementedError


MemberEstimator = Annotated[Estimator, MEMBER_ESTIMATORS.make_validator()]


def compute_class_priors(y: np.ndarray) -> np.ndarray:
    """Return the relative frequency of each class index in `y`."""
    return np.bincount(y) / len(y)


def convert_votes_to_log_posteriors(
    votes: np.ndarray, class_priors: np.ndarray, voter_count: int
) -> np.ndarray:
    """Convert vote counts to log posteriors under a flat prior.

    Additive smoothing gives a class with no votes a finite log posterior.

    Args:
        votes: Vote counts, of shape (clips, classes).
        class_priors: The class frequencies of the training set, of shape (classes,).
        voter_count: The number of trees or neighbours.
    """
    balanced_votes = votes / class_priors
    posteriors = balanced_votes / balanced_votes.sum(axis=1, keepdims=True)
    return np.log(posteriors + 1 / (voter_count * len(class_priors)))


def split_for_early_stopping(
    y: np.ndarray, origins: RowOrigins, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Hold out about 15% of the clips for validation, speaker-disjoint where possible.

    An augmented row is never a validation row, and is excluded from training if its source clip
    is held out.

    Args:
        y: Class indices, of shape (rows,).
        origins: The group of each row, and whether it is augmented.
        seed: The seed of the split.

    Returns:
        The training and validation row indices. If there are too few clips to split, all rows
        are used for training and all original clips for validation.
    """
    from slidcli.splits import make_holdout_split

    groups, is_augmented = origins
    row_indices = np.arange(len(y))
    clip_indices = np.flatnonzero(~is_augmented)
    class_count = y.max() + 1
    # Only the group links an augmented row to its source clip, so a split by row would leak.
    groupings = [groups] if is_augmented.any() else [groups, row_indices]
    for grouping in groupings:
        split = make_holdout_split(
            y[clip_indices], grouping[clip_indices], EARLY_STOPPING_VALIDATION_FRACTION, seed
        )
        if split is None:
            continue
        train_indices = clip_indices[split[0]]
        validation_indices = clip_indices[split[1]]
        has_enough_classes = len(np.unique(y[validation_indices])) > 0.5 * class_count
        if has_enough_classes and len(validation_indices) < len(clip_indices) / 3:
            augmented_indices = row_indices[is_augmented & np.isin(groups, groups[train_indices])]
            return np.union1d(train_indices, augmented_indices), validation_indices
    return row_indices, clip_indices
