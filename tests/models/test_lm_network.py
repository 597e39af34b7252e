"""The network that is trained by the Levenberg-Marquardt algorithm."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from slidcli.models import levenberg_marquardt, lm_network


def test_levenberg_marquardt_iterates_match_reference():
    inputs = np.array([1.0, 2.0])
    targets = np.array([0.5, 0.8])

    def compute_residuals(weights):
        return np.tanh(weights * inputs) - targets

    def compute_jacobian(weights):
        return (inputs / np.cosh(weights * inputs) ** 2)[:, None]

    iterates = levenberg_marquardt.iter_epoch_weights(
        np.zeros(1), compute_residuals, compute_jacobian
    )
    epoch_weights = np.ravel(list(itertools.islice(iterates, 3)))
    assert_allclose(epoch_weights, [0.419916, 0.533407, 0.549048], atol=1e-6)


def test_jacobian_matches_finite_differences():
    rng = np.random.default_rng(0)
    layer_sizes = [4, 5, 3, 2]
    weights = lm_network.initialise_glorot_weights(layer_sizes, rng) + 0.1
    inputs = rng.standard_normal((6, 4))

    def compute_outputs(flat_weights):
        layers = lm_network.unpack_weights(flat_weights, layer_sizes)
        return lm_network.compute_activations(layers, inputs)[-1].ravel()

    finite_differences = [
        (compute_outputs(weights + perturbation) - compute_outputs(weights - perturbation)) / 2e-6
        for perturbation in 1e-6 * np.eye(len(weights))
    ]
    jacobian = lm_network.compute_jacobian(lm_network.unpack_weights(weights, layer_sizes), inputs)
    assert_allclose(jacobian, np.transpose(finite_differences), atol=1e-7)


def test_memory_check_accepts_small_network():
    lm_network.check_memory([61, 30, 30, 30, 30, 30, 20], 160)


def test_memory_check_rejects_large_network():
    with pytest.raises(lm_network.NetworkTooLargeError, match=r"70\.6 GB.*mlp"):
        lm_network.check_memory([1146, 100, 10], 5250)
