"""k nearest neighbours, by Euclidean distance."""

import numpy as np
from pydantic import Field, PositiveInt

from slidcli.models.base import Estimator, compute_class_priors, convert_votes_to_log_posteriors
from slidcli.models.distances import iter_squared_distance_blocks
from slidcli.models.inputs import RowOrigins
from slidcli.store.files import Arrays


class Knn(Estimator):
    """A k-nearest-neighbour classifier, with votes corrected to a flat prior."""

    neighbours: PositiveInt = Field(
        10, description="The number of nearest training clips that vote (k)."
    )

    def fit(self, X: np.ndarray, y: np.ndarray, origins: RowOrigins, seed: int) -> Arrays:
        return {"points": X, "labels": y, "prior": compute_class_priors(y)}

    def compute_scores(self, arrays: Arrays, X: np.ndarray) -> np.ndarray:
        neighbour_count = min(self.neighbours, len(arrays["points"]))
        label_blocks = []
        for distances in iter_squared_distance_blocks(X, arrays["points"]):
            # The copy frees the full partition, which is as large as `distances`.
            indices = np.argpartition(distances, neighbour_count - 1)[:, :neighbour_count].copy()
            label_blocks.append(arrays["labels"][indices])
        neighbour_labels = np.concatenate(label_blocks)
        votes = np.zeros((len(X), len(arrays["prior"])))
        np.add.at(votes, (np.arange(len(X))[:, None], neighbour_labels), 1)
        return convert_votes_to_log_posteriors(votes, arrays["prior"], neighbour_count)
