"""Run one harmony search with each of MAFESE and mealpy, in the .venv-peers environment.

Usage: peers.py DATASET.npz BUDGET NEIGHBOUR_COUNT RESULT.npz
"""

import sys
import time

import numpy as np
from mafese import MhaSelector
from mealpy import HS, BinaryVar
from sklearn.neighbors import KNeighborsClassifier

POPULATION_SIZE = 20
ERROR_WEIGHT = 0.99
SIZE_WEIGHT = 0.01


class CountingKnnClassifier(KNeighborsClassifier):
    """A k-NN classifier that counts the `fit` calls of all its instances."""

    fit_count = 0

    def fit(self, X: np.ndarray, y: np.ndarray) -> "CountingKnnClassifier":
        CountingKnnClassifier.fit_count += 1
        return super().fit(X, y)


def count_epochs(budget: int) -> int:
    """Return the number of epochs that `budget` evaluations allow after the initial population."""
    return budget // POPULATION_SIZE - 1


def run_mafese_search(
    X: np.ndarray,
    y: np.ndarray,
    is_validation: np.ndarray,
    epoch_count: int,
    neighbour_count: int,
    seed: int = 0,
) -> np.ndarray:
    """Return MAFESE's feature mask. It samples a validation set of the size of `is_validation`."""
    selector = MhaSelector(
        estimator=CountingKnnClassifier(neighbour_count),
        optimizer="OriginalHS",
        optimizer_paras={"epoch": epoch_count, "pop_size": POPULATION_SIZE},
        seed=seed,
        verbose=False,
    )
    validation_fraction = float(is_validation.mean())
    selector.fit(X, y, test_size=validation_fraction, fit_weights=(ERROR_WEIGHT, SIZE_WEIGHT))
    return selector.selected_feature_masks


def run_mealpy_search(
    X: np.ndarray, y: np.ndarray, is_validation: np.ndarray, epoch_count: int, neighbour_count: int
) -> np.ndarray:
    """Return mealpy's feature mask, with fitness measured on the rows in `is_validation`."""
    X_train = X[~is_validation]
    X_validation = X[is_validation]
    mask_variable = BinaryVar(n_vars=X.shape[1])

    def compute_fitness(solution: np.ndarray) -> float:
        mask = mask_variable.decode(solution).astype(bool)
        classifier = CountingKnnClassifier(neighbour_count).fit(X_train[:, mask], y[~is_validation])
        accuracy = classifier.score(X_validation[:, mask], y[is_validation])
        return ERROR_WEIGHT * (1 - accuracy) + SIZE_WEIGHT * mask.mean()

    problem = {
        "obj_func": compute_fitness,
        "bounds": mask_variable,
        "minmax": "min",
        "log_to": None,
    }
    best_agent = HS.OriginalHS(epoch_count, POPULATION_SIZE).solve(problem, seed=0)
    return mask_variable.decode(best_agent.solution).astype(bool)


def main(dataset_path: str, budget: int, neighbour_count: int, result_path: str) -> None:
    with np.load(dataset_path) as arrays:
        X = arrays["X"]
        y = arrays["y"]
        is_validation = arrays["is_validation"]
    results = {}
    for peer_name, run_search in {"MAFESE": run_mafese_search, "mealpy": run_mealpy_search}.items():
        CountingKnnClassifier.fit_count = 0
        start_time = time.perf_counter()
        mask = run_search(X, y, is_validation, count_epochs(budget), neighbour_count)
        seconds = time.perf_counter() - start_time
        results[f"{peer_name} mask"] = mask
        # Scale the time to exactly `budget` evaluations.
        results[f"{peer_name} seconds"] = seconds * budget / CountingKnnClassifier.fit_count
    np.savez(result_path, **results)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
