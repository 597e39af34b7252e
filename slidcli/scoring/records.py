"""The search results and timings of one fold. All durations are CPU seconds."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from slidcli.store.stored_names import StoredRecord


@dataclass(frozen=True)
class SelectionRecord(StoredRecord):
    """The result of one feature selection run.

    Attributes:
        mask: A boolean mask of the selected features.
        fitness: The fitness of `mask`.
        fitness_history: The best fitness after each evaluation.
        distinct_candidate_count: The number of distinct masks that were evaluated.
        size_sweep: For a filter, rows of a subset size and its fitness on inner folds.
        seconds: The CPU time of the run.
    """

    mask: np.ndarray
    fitness: float
    fitness_history: np.ndarray
    distinct_candidate_count: int
    size_sweep: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    seconds: float = 0.0

    STORED_NAMES = {
        "mask": "mask",
        "fitness": "fitness",
        "fitness_history": "history",
        "distinct_candidate_count": "distinct",
        "size_sweep": "sweep",
        "seconds": "seconds",
    }


@dataclass(frozen=True)
class TuningRecord(StoredRecord):
    """The result of one hyperparameter search.

    Attributes:
        method: The name of the optimiser.
        options_json: The best option values, as a JSON object.
        fitness_history: The lowest validation error after each evaluation.
        distinct_candidate_count: The number of distinct option sets that were evaluated.
        seconds: The CPU time of the search.
    """

    method: str
    options_json: str
    fitness_history: np.ndarray
    distinct_candidate_count: int
    seconds: float

    STORED_NAMES = {
        "method": "method",
        "options_json": "found",
        "fitness_history": "history",
        "distinct_candidate_count": "distinct",
        "seconds": "seconds",
    }

    @property
    def options(self) -> dict[str, Any]:
        return json.loads(self.options_json)


@dataclass(frozen=True)
class FoldRecord:
    """The searches and timings of one system on one fold.

    Attributes:
        selections: The distinct feature selection runs. Empty if all features are used.
        tuning_records: The hyperparameter searches.
        fit_seconds: The CPU time of training.
        predict_seconds: The CPU time of scoring the test clips.
        is_calibrated: Whether the model has a fitted calibration.
    """

    selections: list[SelectionRecord]
    tuning_records: list[TuningRecord]
    fit_seconds: float
    predict_seconds: float
    is_calibrated: bool

    @property
    def select_seconds(self) -> float:
        return sum(selection.seconds for selection in self.selections)

    @property
    def total_seconds(self) -> float:
        tuning_seconds = sum(tuning.seconds for tuning in self.tuning_records)
        return self.select_seconds + tuning_seconds + self.fit_seconds + self.predict_seconds

    @property
    def evaluation_count(self) -> int:
        return sum(len(selection.fitness_history) for selection in self.selections)
