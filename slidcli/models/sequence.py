"""Estimators for frame sequences. They import torch only for training and scoring."""

from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from slidcli.errors import require_extra
from slidcli.models.base import Estimator
from slidcli.models.inputs import RowOrigins
from slidcli.options import UnitInterval
from slidcli.store.files import Arrays

if TYPE_CHECKING:
    from slidcli.models.sequence_training import NetworkArchitecture


class SequenceNetwork(Estimator):
    """The base class of networks that classify a clip from its frame-level features."""

    hidden: int = Field(
        64, ge=1, le=1024, description="The number of hidden units in each layer and direction."
    )
    layers: int = Field(1, ge=1, le=8, description="The number of recurrent layers.")
    stride: PositiveInt = Field(
        3, description="The number of consecutive frames that are averaged into one time step."
    )
    noise: NonNegativeFloat = Field(
        0.5,
        description="The standard deviation of the Gaussian noise that is added to the "
        "standardised features in training, once per time step and once per clip.",
    )
    label_smoothing: UnitInterval = Field(
        0.1, description="The label smoothing factor of the cross-entropy loss."
    )
    learning_rate: PositiveFloat = Field(4e-3, description="The learning rate of Adam.")
    batch: PositiveInt = Field(32, description="The number of clips in a training batch.")
    epochs: PositiveInt = Field(40, description="The maximum number of training epochs.")
    patience: PositiveInt = Field(
        8, description="The number of epochs without a lower validation loss that stops training."
    )

    uses_frame_features = True
    lazy_imports = ("slidcli.models.sequence_training",)

    @model_validator(mode="after")
    def _require_neural_extra(self) -> Self:
        require_extra("neural", f"The classifier {self.kind}")
        return self

    def fit(self, X: list[np.ndarray], y: np.ndarray, origins: RowOrigins, seed: int) -> Arrays:
        from slidcli.models.sequence_training import TrainingSchedule, train_network

        schedule = TrainingSchedule(**self.model_dump(include=set(TrainingSchedule._fields)))
        return train_network(self._build_architecture(), schedule, X, y, origins, seed)

    def compute_scores(self, arrays: Arrays, X: list[np.ndarray]) -> np.ndarray:
        from slidcli.models.sequence_training import compute_network_scores

        return compute_network_scores(self._build_architecture(), arrays, X)

    def _build_architecture(self) -> "NetworkArchitecture":
        from slidcli.models.sequence_training import NetworkArchitecture

        return NetworkArchitecture(**self.model_dump(include=set(NetworkArchitecture._fields)))


class Rnn(SequenceNetwork):
    """An Elman recurrent network with mean pooling over time."""

    bidirectional: bool = Field(
        False, description="Process each sequence both forwards and backwards in every layer."
    )


class Lstm(Rnn):
    """A long short-term memory network with mean pooling over time."""


class Cnn(SequenceNetwork):
    """A one-dimensional convolutional network with mean pooling over time."""

    hidden: int = Field(48, ge=1, le=1024, description="The number of channels in each layer.")
    layers: int = Field(3, ge=1, le=8, description="The number of convolutional layers.")
    width: int = Field(7, ge=1, le=31, description="The convolution kernel size, in time steps.")
