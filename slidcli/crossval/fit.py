"""Model fitting from arrays and options, for fold models and saved models alike."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from slidcli.features.background import Background
from slidcli.models.base import Estimator
from slidcli.models.inputs import ModelInputs, RowOrigins
from slidcli.models.lda import Lda
from slidcli.models.model import EarlyStage, FittedEstimator, Model
from slidcli.models.open_set import WhitenedSubspace

# The shrinkage is fixed, because selecting it would take longer than the fit.
EARLY_STAGE_LDA = Lda.model_validate({"kind": "lda", "shrinkage": 0.7, "scoring": "cosine"})


class TrainingData(NamedTuple):
    """The samples on which a model is fitted.

    Attributes:
        inputs: The features of each sample.
        y: The label index of each sample.
        origins: The group of each sample, and whether the sample is an augmentation.
    """

    inputs: ModelInputs
    y: np.ndarray
    origins: RowOrigins


class ResolvedSubEstimator(NamedTuple):
    """One estimator of a model, after feature selection and hyperparameter tuning.

    Attributes:
        estimator: The unfitted estimator, with its final hyperparameters.
        target_classes: The target class of each label, or None to predict the labels.
        mask: The selected features, as a boolean array.
        seed: The random seed of the fit.
    """

    estimator: Estimator
    target_classes: np.ndarray | None
    mask: np.ndarray
    seed: int


def fit_model(
    labels: list[str],
    sub_estimators: list[ResolvedSubEstimator],
    training_data: TrainingData,
    *,
    soft_decoding: bool = False,
) -> Model:
    """Fit a scaler and an estimator for each of `sub_estimators` on `training_data`.

    If `soft_decoding` is true, an attribute model decodes `labels` from attribute probabilities
    instead of binary decisions.
    """
    inputs, label_indices, origins = training_data
    fitted_estimators = []
    attribute_targets = []
    for estimator, target_classes, mask, seed in sub_estimators:
        y = label_indices
        if target_classes is not None:
            y = target_classes[label_indices]
            attribute_targets.append(target_classes)
        fitted_estimators.append(FittedEstimator.fit(estimator, inputs, y, origins, mask, seed))
    attribute_matrix = np.column_stack(attribute_targets) if attribute_targets else None
    return Model(labels, fitted_estimators, attribute_matrix, soft_decoding)


def fit_whitened_subspaces(
    model: Model,
    training_data: TrainingData,
    language_logit_mask: np.ndarray,
    background: Background,
) -> Model:
    """Return `model` with the subspaces for open-set detection, fitted on `training_data`.

    The first subspace spans all selected features. Without a `background`, an encoder's
    language logits are what best identifies other languages, so they form a second subspace if
    over a third of `language_logit_mask` is selected and other features are selected too.
    """
    masks = [model.mask]
    selected_logit_mask = model.mask & language_logit_mask
    has_logit_subspace = (
        model.mask.sum() > selected_logit_mask.sum() > language_logit_mask.sum() / 3
    )
    if has_logit_subspace and background.mean is None:
        masks.append(selected_logit_mask)
    inputs, y, _ = training_data
    subspaces = [
        WhitenedSubspace.fit(inputs, y, mask, background.mean, background.weight) for mask in masks
    ]
    return replace(model, subspaces=subspaces)


def fit_early_stage(
    labels: list[str],
    training_data: TrainingData,
    open_set_mask: np.ndarray,
    background: Background,
) -> EarlyStage:
    """Fit an uncalibrated stage of a cascade.

    Args:
        labels: The label names.
        training_data: Samples whose inputs have the features of the cascade.
        open_set_mask: As in `CandidateStage`.
        background: Its `cascade_mean` centres the open-set score.
    """
    feature_count = len(open_set_mask)
    inputs = training_data.inputs.to_cascade_inputs(feature_count)
    estimator = ResolvedSubEstimator(EARLY_STAGE_LDA, None, np.ones(feature_count, bool), seed=0)
    model = fit_model(labels, [estimator], training_data._replace(inputs=inputs))
    mean = None if background.cascade_mean is None else background.cascade_mean[:feature_count]
    subspace = WhitenedSubspace.fit(inputs, training_data.y, open_set_mask, mean, background.weight)
    return EarlyStage(replace(model, subspaces=[subspace]))
