"""Levenberg-Marquardt least squares, with the damping schedule of MATLAB's `trainlm`."""

from collections.abc import Callable, Iterator

import numpy as np

INITIAL_DAMPING = 1e-3
MIN_DAMPING = 1e-20
MAX_DAMPING = 1e10
DAMPING_FACTOR = 10
MIN_GRADIENT_NORM = 1e-7  # of the mean squared error

WeightsFunction = Callable[[np.ndarray], np.ndarray]


def iter_epoch_weights(
    weights: np.ndarray, compute_residuals: WeightsFunction, compute_jacobian: WeightsFunction
) -> Iterator[np.ndarray]:
    """Yield the weights after each epoch, until no step reduces the sum of squared residuals.

    Args:
        weights: The initial weight vector.
        compute_residuals: Maps a weight vector to the residual vector.
        compute_jacobian: Maps a weight vector to the Jacobian, of shape (residuals, weights).
    """
    from scipy.linalg import LinAlgError, cho_factor, cho_solve

    damping = INITIAL_DAMPING
    residuals = compute_residuals(weights)
    while residuals.any():
        J = compute_jacobian(weights)
        gradient = J.T @ residuals
        if 2 * np.linalg.norm(gradient) / len(residuals) < MIN_GRADIENT_NORM:
            return
        # With fewer residuals than weights, the equivalent dual system is smaller.
        uses_dual_form = J.shape[0] < J.shape[1]
        gram_matrix = J @ J.T if uses_dual_form else J.T @ J
        right_hand_side = residuals if uses_dual_form else gradient
        while True:
            damped_gram = gram_matrix.copy()
            damped_gram[np.diag_indices_from(damped_gram)] += damping
            try:
                cholesky_factor = cho_factor(damped_gram.T, overwrite_a=True, check_finite=False)
                solution = cho_solve(cholesky_factor, right_hand_side, check_finite=False)
                trial_weights = weights - (J.T @ solution if uses_dual_form else solution)
                trial_residuals = compute_residuals(trial_weights)
                if trial_residuals @ trial_residuals < residuals @ residuals:
                    break
            except LinAlgError:
                pass
            damping *= DAMPING_FACTOR
            if damping > MAX_DAMPING:
                return
        weights = trial_weights
        residuals = trial_residuals
        damping = max(damping / DAMPING_FACTOR, MIN_DAMPING)
        # Free these matrices before the next epoch allocates new ones.
        del J, gram_matrix, damped_gram, cholesky_factor
        yield weights
