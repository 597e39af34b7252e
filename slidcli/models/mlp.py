"""A ReLU network trained by Adam, through scikit-learn."""

import copy

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from slidcli.models.base import (
    Estimator,
    LayerSizes,
    compute_class_priors,
    split_for_early_stopping,
)
from slidcli.models.inputs import RowOrigins
from slidcli.store.files import Arrays

MIN_LOSS_IMPROVEMENT = 1e-4


class Mlp(Estimator):
    """A multilayer perceptron with ReLU activations."""

    hidden: LayerSizes = Field([100], description="The number of units in each hidden layer.")
    alpha: NonNegativeFloat = Field(1e-4, description="The strength of the L2 weight penalty.")
    learning_rate: PositiveFloat = Field(1e-3, description="The learning rate of Adam.")
    epochs: PositiveInt = Field(200, description="The maximum number of training epochs.")
    patience: PositiveInt = Field(
        10, description="The number of epochs without improvement that stops training."
    )
    early_stopping: bool = Field(
        False,
        description="Measure improvement by accuracy on held-out speakers instead of by the "
        "training loss, and keep the weights of the best epoch.",
    )

    lazy_imports = ("sklearn.neural_network",)

    def fit(self, X: np.ndarray, y: np.ndarray, origins: RowOrigins, seed: int) -> Arrays:
        from sklearn.neural_network import MLPClassifier

        network = MLPClassifier(
            self.hidden,
            alpha=self.alpha,
            learning_rate_init=self.learning_rate,
            # With an integer seed, every call to partial_fit would repeat the same shuffle.
            random_state=np.random.RandomState(seed),
        )
        if self.early_stopping:
            train_indices, validation_indices = split_for_early_stopping(y, origins, seed)
            X_train = X[train_indices]
            y_train = y[train_indices]
        else:
            X_train = X
            y_train = y
        best_loss = np.inf
        epochs_without_improvement = 0
        for _ in range(self.epochs):
            network.partial_fit(X_train, y_train, classes=np.unique(y))
            if self.early_stopping:
                loss = -network.score(X[validation_indices], y[validation_indices])
            else:
                loss = network.loss_
            has_improved = loss < best_loss - MIN_LOSS_IMPROVEMENT
            epochs_without_improvement = 0 if has_improved else epochs_without_improvement + 1
            if has_improved or not self.early_stopping:
                weights, biases = copy.deepcopy((network.coefs_, network.intercepts_))
            best_loss = min(best_loss, loss)
            if epochs_without_improvement >= self.patience:
                break
        if y.max() == 1:
            # scikit-learn uses one output for two classes. Add a zero logit for class 0.
            weights[-1] = np.pad(weights[-1], ((0, 0), (1, 0)))
            biases[-1] = np.pad(biases[-1], (1, 0))
        biases[-1] = biases[-1] - np.log(compute_class_priors(y_train))
        return serialise_layers(weights, biases)

    def compute_scores(self, arrays: Arrays, X: np.ndarray) -> np.ndarray:
        *hidden_layers, (output_weights, output_bias) = deserialise_layers(arrays)
        activations = X
        for weights, bias in hidden_layers:
            activations = np.maximum(activations @ weights + bias, 0)
        return activations @ output_weights + output_bias


def serialise_layers(weights: list[np.ndarray], biases: list[np.ndarray]) -> Arrays:
    """Return the layer parameters under the keys weights0, weights1, ..., bias0, bias1, ..."""
    return {
        f"{prefix}{index}": array
        for prefix, arrays in (("weights", weights), ("bias", biases))
        for index, array in enumerate(arrays)
    }


def deserialise_layers(arrays: Arrays) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the weights and bias of each layer that `serialise_layers` stored in `arrays`."""
    layer_count = sum(name.startswith("weights") for name in arrays)
    return [(arrays[f"weights{index}"], arrays[f"bias{index}"]) for index in range(layer_count)]
