"""A tanh network trained by Levenberg-Marquardt (Namburi and Satya Sai Ram 2022)."""

from itertools import islice, pairwise
from typing import Literal

import numpy as np
from pydantic import Field, PositiveInt

from slidcli.errors import InputError, format_count
from slidcli.models import levenberg_marquardt
from slidcli.models.base import Estimator, LayerSizes, split_for_early_stopping
from slidcli.models.inputs import RowOrigins
from slidcli.models.mlp import deserialise_layers, serialise_layers
from slidcli.store.files import Arrays

MAX_TRAINING_BYTES = 10**9

# The weight matrix, of shape (inputs, units), and the bias vector of each layer.
NetworkLayers = list[tuple[np.ndarray, np.ndarray]]


class NetworkTooLargeError(InputError):
    """Training would exceed `MAX_TRAINING_BYTES`. Tuning assigns such a trial the maximum error."""


class LmNetwork(Estimator):
    """A feedforward tanh network, trained by Levenberg-Marquardt with early stopping."""

    hidden: LayerSizes = Field([10], description="The number of units in each hidden layer.")
    outputs: Literal["one_hot", "index"] = Field(
        "one_hot",
        description="The target encoding: one_hot has one output per class, and index has the "
        "paper's single output, rounded to a class index.",
    )
    epochs: PositiveInt = Field(1000, description="The maximum number of training epochs.")
    patience: PositiveInt = Field(
        6, description="The number of epochs without a lower validation error that stops training."
    )

    is_probabilistic = False
    lazy_imports = ("scipy.linalg",)

    def fit(self, X: np.ndarray, y: np.ndarray, origins: RowOrigins, seed: int) -> Arrays:
        class_count = y.max() + 1
        targets = np.eye(class_count)[y] if self.outputs == "one_hot" else y[:, None].astype(float)
        layer_sizes = [X.shape[1], *self.hidden, targets.shape[1]]
        train_indices, validation_indices = split_for_early_stopping(y, origins, seed)
        check_memory(layer_sizes, len(train_indices))

        # Scale each feature to [-1, 1].
        minima = X.min(axis=0).astype(float)
        maxima = X.max(axis=0).astype(float)
        midpoints = (maxima + minima) / 2
        half_ranges = np.where(maxima > minima, (maxima - minima) / 2, 1)
        inputs = (X - midpoints) / half_ranges

        def compute_residuals(
            weights: np.ndarray, row_indices: np.ndarray = train_indices
        ) -> np.ndarray:
            layers = unpack_weights(weights, layer_sizes)
            outputs = compute_activations(layers, inputs[row_indices])[-1]
            return (outputs - targets[row_indices]).ravel()

        def compute_training_jacobian(weights: np.ndarray) -> np.ndarray:
            return compute_jacobian(unpack_weights(weights, layer_sizes), inputs[train_indices])

        best_weights = initialise_glorot_weights(layer_sizes, np.random.default_rng(seed))
        best_error = np.inf
        epochs_without_improvement = 0
        epoch_weights = levenberg_marquardt.iter_epoch_weights(
            best_weights, compute_residuals, compute_training_jacobian
        )
        for weights in islice(epoch_weights, self.epochs):
            error = float(np.square(compute_residuals(weights, validation_indices)).sum())
            if error < best_error:
                best_weights = weights
                best_error = error
                epochs_without_improvement = 0
            else:
                epochs_without_improvement += 1
            if epochs_without_improvement >= self.patience:
                break
        weight_matrices, biases = zip(*unpack_weights(best_weights, layer_sizes))
        return {
            **serialise_layers(list(weight_matrices), list(biases)),
            "centre": midpoints,
            "reach": half_ranges,
            "classes": np.arange(class_count),
        }

    def compute_scores(self, arrays: Arrays, X: np.ndarray) -> np.ndarray:
        inputs = (X - arrays["centre"]) / arrays["reach"]
        outputs = compute_activations(deserialise_layers(arrays), inputs)[-1]
        return outputs if self.outputs == "one_hot" else -((outputs - arrays["classes"]) ** 2)


def check_memory(layer_sizes: list[int], clip_count: int) -> None:
    """Check that the float64 Jacobian and Gram matrix fit in `MAX_TRAINING_BYTES`.

    Args:
        layer_sizes: The number of inputs, then the number of units in each layer.
        clip_count: The number of training clips.

    Raises:
        NetworkTooLargeError: If they exceed the limit.
    """
    weight_count = sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise(layer_sizes))
    residual_count = clip_count * layer_sizes[-1]
    required_bytes = 8 * (residual_count * weight_count + min(residual_count, weight_count) ** 2)
    if required_bytes > MAX_TRAINING_BYTES:
        architecture = "-".join(map(str, layer_sizes))
        raise NetworkTooLargeError(
            f"lm_network {architecture} on {format_count(clip_count, 'clip')} requires "
            f"{required_bytes / 1e9:.1f} GB for Levenberg-Marquardt (maximum: "
            f"{MAX_TRAINING_BYTES / 1e9:g} GB). Use fewer features, clips or hidden units, or the "
            "classifier mlp, which is trained by Adam."
        )


def initialise_glorot_weights(layer_sizes: list[int], rng: np.random.Generator) -> np.ndarray:
    """Return a flat vector of Glorot-uniform weights and zero biases for `layer_sizes`."""
    parameter_blocks = []
    for fan_in, fan_out in pairwise(layer_sizes):
        bound = np.sqrt(6 / (fan_in + fan_out))
        parameter_blocks.append(rng.uniform(-1, 1, fan_in * fan_out) * bound)
        parameter_blocks.append(np.zeros(fan_out))
    return np.concatenate(parameter_blocks)


def unpack_weights(weights: np.ndarray, layer_sizes: list[int]) -> NetworkLayers:
    """Split the flat vector `weights` into the weight matrix and bias of each layer."""
    layers = []
    for fan_in, fan_out in pairwise(layer_sizes):
        layer_parameters, weights = np.split(weights, [(fan_in + 1) * fan_out])
        weight_matrix = layer_parameters[:-fan_out].reshape(fan_in, fan_out)
        layers.append((weight_matrix, layer_parameters[-fan_out:]))
    return layers


def compute_activations(layers: NetworkLayers, inputs: np.ndarray) -> list[np.ndarray]:
    """Return `inputs`, the tanh activations of each hidden layer, and the linear outputs."""
    activations = [inputs]
    for layer_number, (weights, bias) in enumerate(layers, 1):
        preactivations = activations[-1] @ weights + bias
        is_output_layer = layer_number == len(layers)
        activations.append(preactivations if is_output_layer else np.tanh(preactivations))
    return activations


def compute_jacobian(layers: NetworkLayers, inputs: np.ndarray) -> np.ndarray:
    """Backpropagate all outputs, and return the Jacobian of shape (clips * outputs, weights)."""
    *layer_inputs, outputs = compute_activations(layers, inputs)
    clip_count, output_count = outputs.shape
    offset = sum(weights.size + bias.size for weights, bias in layers)
    J = np.empty((clip_count, output_count, offset))
    delta = np.broadcast_to(np.eye(output_count), (clip_count, output_count, output_count))
    for (weights, bias), layer_input in zip(layers[::-1], layer_inputs[::-1]):
        J[:, :, offset - bias.size : offset] = delta
        offset -= bias.size + weights.size
        # The reshaped slice is a view, so the product is written directly into J.
        weight_columns = J[:, :, offset : offset + weights.size]
        weight_gradients = weight_columns.reshape(clip_count, output_count, *weights.shape)
        np.multiply(layer_input[:, None, :, None], delta[:, :, None, :], out=weight_gradients)
        if offset:
            delta = delta @ weights.T * (1 - layer_input[:, None] ** 2)
    return J.reshape(clip_count * output_count, -1)
