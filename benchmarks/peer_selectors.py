"""Select features with several of MAFESE's methods, in the .venv-peers environment.

Usage: peer_selectors.py RESULT.npz FOLD.npz [FOLD.npz ...]

Each fold has the standardised arrays `X` and `y`, and `seconds`, the time limit of a search. The
result has an array of masks for each fold, and their names in `methods`.
"""

import sys
import warnings
from collections.abc import Iterator

import numpy as np
from mafese import FilterSelector, LassoSelector, MhaSelector, RecursiveSelector, TreeSelector
from mafese.utils.mealpy_util import FeatureSelectionProblem
from sklearn.neighbors import KNeighborsClassifier

OPTIMISERS = ("BaseGA", "OriginalGWO", "OriginalHS")
SUBSET_SIZES = (10, 20, 50, 200)


class AccuracyMetric:
    """Accuracy for MAFESE, whose own metric fails if its validation set lacks a predicted class."""

    def __init__(self, y_true: np.ndarray, y_predicted: np.ndarray) -> None:
        self.accuracy = np.mean(y_true == y_predicted)

    def get_metric_by_name(self, name: str, **_: object) -> dict[str, float]:
        return {name: self.accuracy}


def create_problem(**options: object) -> FeatureSelectionProblem:
    return FeatureSelectionProblem(**options | {"metric_class": AccuracyMetric})


def iter_masks(X: np.ndarray, y: np.ndarray, seconds: float) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name and the mask of each method. Rankings are cut at each of `SUBSET_SIZES`."""
    for optimiser in OPTIMISERS:
        search = MhaSelector(
            estimator=KNeighborsClassifier(5),
            optimizer=optimiser,
            optimizer_paras={"epoch": 100, "pop_size": 20},
            termination={"max_time": max(seconds, 0.1)},
            seed=0,
            verbose=False,
        )
        search.fit(X, y, fit_weights=(0.99, 0.01), fs_problem=create_problem)
        yield optimiser, search.selected_feature_masks

    selectors = {
        "lasso": LassoSelector(estimator_paras={"alpha": 0.05}),
        "forest": TreeSelector(estimator="rf", estimator_paras={"random_state": 0}),
    }
    for size in SUBSET_SIZES:
        selectors[f"ANOVA, {size} features"] = FilterSelector(method="ANOVA", n_features=size)
        selectors[f"RFE, {size} features"] = RecursiveSelector(
            estimator="svm", estimator_paras={"kernel": "linear"}, n_features=size, step=0.1
        )
    for name, selector in selectors.items():
        selector.fit(X, y)
        yield name, selector.selected_feature_masks
    # This is what `TreeSelector` selects with `max_features`, without refitting the forest.
    importances = selectors["forest"].selector.estimator_.feature_importances_
    for size in SUBSET_SIZES:
        yield f"forest, {size} features", np.argsort(np.argsort(-importances)) < size


def main(result_path: str, *fold_paths: str) -> None:
    warnings.simplefilter("ignore")
    masks_by_fold = []
    for path in fold_paths:
        with np.load(path) as arrays:
            masks = dict(iter_masks(arrays["X"], arrays["y"], float(arrays["seconds"])))
        masks_by_fold.append(np.array(list(masks.values()), bool))
    np.savez(result_path, *masks_by_fold, methods=list(masks))


if __name__ == "__main__":
    main(*sys.argv[1:])
