"""The `tune` option of a classifier, and the dimensions of its hyperparameter search space.

An optimiser proposes points in the unit hypercube. Every dimension class has three methods:

- `get_level_counts` returns the number of discrete values of each of its coordinates, or None for
  a continuous coordinate.
- `decode_point` converts the leading coordinates of `point` to an option value.
- `get_validation_values` returns the values that the option must accept when a config is loaded.
"""

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, PositiveInt, field_validator

from slidcli.options import Options, make_validation_error, parse_scalar
from slidcli.search import POINT_OPTIMISERS
from slidcli.search.base import Optimiser

MAX_LAYER_COUNT = 32


def _decode_coordinate(values: Any, coordinate: float) -> Any:
    """Map `coordinate` in [0, 1] to an element of `values`, through bins of equal width."""
    return values[min(math.floor(coordinate * len(values)), len(values) - 1)]


@dataclass(frozen=True)
class CategoricalDimension:
    """A list of choices, or a range of integers."""

    values: list[Any] | range

    def get_level_counts(self) -> list[int | None]:
        return [len(self.values)]

    def decode_point(self, point: list[float]) -> Any:
        return _decode_coordinate(self.values, point[0])

    def get_validation_values(self) -> list[Any]:
        return self.values if isinstance(self.values, list) else [self.values[0], self.values[-1]]


@dataclass(frozen=True)
class ContinuousDimension:
    """The real interval from `low` to `high`, on a linear or logarithmic scale."""

    low: float
    high: float
    is_log_scale: bool

    def get_level_counts(self) -> list[int | None]:
        return [None]

    def decode_point(self, point: list[float]) -> float:
        if self.is_log_scale:
            return self.low * (self.high / self.low) ** point[0]
        return self.low + (self.high - self.low) * point[0]

    def get_validation_values(self) -> list[Any]:
        # A fractional interior value detects an option that accepts only integers.
        return [self.low, self.high, self.decode_point([0.37])]


@dataclass(frozen=True)
class ArchitectureDimension:
    """Hidden layer sizes: one coordinate for the layer count, then one for each layer's size."""

    layer_counts: range
    unit_counts: range

    def get_level_counts(self) -> list[int | None]:
        return [len(self.layer_counts), *[len(self.unit_counts)] * self.layer_counts[-1]]

    def decode_point(self, point: list[float]) -> list[int]:
        layer_count = _decode_coordinate(self.layer_counts, point[0])
        size_coordinates = point[1 : 1 + layer_count]
        return [_decode_coordinate(self.unit_counts, coordinate) for coordinate in size_coordinates]

    def get_validation_values(self) -> list[Any]:
        return [
            [self.unit_counts[0]] * self.layer_counts[0],
            [self.unit_counts[-1]] * self.layer_counts[-1],
        ]


SearchDimension = CategoricalDimension | ContinuousDimension | ArchitectureDimension


def parse_dimension(spec: Any) -> SearchDimension:
    """Parse `spec`, the value of one key of `tune.space`.

    Raises:
        ValueError: If `spec` has an unsupported form or invalid bounds.
    """
    match spec:
        case [int(low), int(high)] if low < high and not isinstance(low, bool):
            return CategoricalDimension(range(low, high + 1))
        case [int(low) | float(low), int(high) | float(high)] if not isinstance(low, bool):
            if low < high:
                return ContinuousDimension(low, high, is_log_scale=False)
        case {"log": [int(low) | float(low), int(high) | float(high)]} if len(spec) == 1:
            if 0 < low < high:
                return ContinuousDimension(low, high, is_log_scale=True)
        case {
            "layers": [int(min_layers), int(max_layers)],
            "units": [int(min_units), int(max_units)],
        } if len(spec) == 2:
            if 1 <= min_layers <= max_layers <= MAX_LAYER_COUNT and 1 <= min_units <= max_units:
                layer_counts = range(min_layers, max_layers + 1)
                return ArchitectureDimension(layer_counts, range(min_units, max_units + 1))
        case {"choices": [_, *_] as choices} if len(spec) == 1:
            return CategoricalDimension(list(choices))
        case [_, *_]:
            return CategoricalDimension(spec)
    raise ValueError(
        "expected a range [low, high], {log: [low, high]}, {choices: [a, b]}, "
        "or {layers: [1, 5], units: [1, 30]}"
    )


class Tuning(Options):
    """A hyperparameter search for one estimator, on inner folds of the training set."""

    method: Annotated[Optimiser.Settings, POINT_OPTIMISERS.make_validator()] = Field(
        "random", validate_default=True, description="The optimiser that searches the space."
    )
    space: dict[str, Any] = Field(
        min_length=1,
        description="The values to search for each option: [low, high], {log: [low, high]}, "
        "{choices: [a, b]}, or {layers: [low, high], units: [low, high]} for hidden.",
    )
    budget: PositiveInt = Field(260, description="The maximum number of objective evaluations.")
    folds: int = Field(
        3, ge=1, description="The number of inner folds; 1 uses a single 25% hold-out split."
    )
    objective: Literal["balanced_accuracy", "accuracy", "accuracy_precision"] = Field(
        "balanced_accuracy",
        description="The metric to maximise; accuracy_precision is the mean of accuracy and "
        "macro-averaged precision.",
    )

    @field_validator("space")
    @classmethod
    def _validate_space(cls, space: dict[str, Any]) -> dict[str, Any]:
        space = parse_scalar(space)
        for option, spec in space.items():
            try:
                parse_dimension(spec)
            except ValueError as error:
                raise make_validation_error(option, str(error)) from None
        return space

    def parse_dimensions(self) -> dict[str, SearchDimension]:
        """Return the dimension of each option in `space`, sorted by option name."""
        return {option: parse_dimension(self.space[option]) for option in sorted(self.space)}

    def get_level_counts(self) -> tuple[int | None, ...]:
        """Return the number of discrete values of each coordinate, or None if it is continuous."""
        return tuple(
            level_count
            for dimension in self.parse_dimensions().values()
            for level_count in dimension.get_level_counts()
        )

    def decode_point(self, point: np.ndarray) -> dict[str, Any]:
        """Convert `point` in the unit hypercube to option values by name."""
        option_values = {}
        coordinates = point.tolist()
        for option, dimension in self.parse_dimensions().items():
            option_values[option] = dimension.decode_point(coordinates)
            coordinates = coordinates[len(dimension.get_level_counts()) :]
        return option_values
