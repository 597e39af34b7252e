"""The `select` section of a config."""

import importlib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from slidcli.options import Component, Options, Registry, make_validation_error
from slidcli.search import ALL_FEATURES_METHOD, DEFAULT_SEARCH_METHOD, MASK_OPTIMISERS
from slidcli.search.plugin_loader import PluginSettings
from slidcli.selection.filters.base import Filter
from slidcli.selection.fitness import FitnessOptions

# These are part of the cache keys. Increment one when a change to its module alters the results.
RANKING_START_VERSION = 1
NOISE_CHECK_VERSION = 1

FILTER_IMPORT_PATHS = {
    "stepwise": "stepwise:Stepwise",
    "forest": "forest:ForestImportance",
    "dnfs": "forest:Dnfs",
    "relieff": "relieff:ReliefF",
    "nca": "nca:NeighbourhoodComponents",
    "anova": "univariate:Anova",
    "mutual_info": "univariate:MutualInformation",
    "l1": "linear:Lasso",
    "rfe": "linear:RecursiveElimination",
    "random_subset": "univariate:RandomSubset",
    "length_free": "univariate:LengthFree",
}


class _SelectionMethodRegistry(Registry):
    """A registry that also accepts a plugin optimiser, specified as `file.py:ClassName`."""

    def parse_component(self, value: Any, context: dict[str, Any] | None = None) -> Any:
        config = {"kind": value} if isinstance(value, str) else value
        if isinstance(config, dict) and ".py:" in str(config.get("kind")):
            base_directory = (context or {}).get("config_directory", Path())
            return PluginSettings.from_config(config, base_directory)
        return super().parse_component(value, context)


SELECTION_METHODS = _SelectionMethodRegistry("slidcli.selection.filters", FILTER_IMPORT_PATHS)
SELECTION_METHODS.entries = MASK_OPTIMISERS.entries | SELECTION_METHODS.entries


class SelectOptions(Options):
    """Options of feature selection."""

    method: Annotated[Component, SELECTION_METHODS.make_validator()] = Field(
        DEFAULT_SEARCH_METHOD,
        validate_default=True,
        description="Search, filter or plugin (./file.py:ClassName) that selects the features; "
        "for pretrained features the default is all, which disables selection.",
    )
    budget: PositiveInt = Field(
        1200, description="Maximum number of fitness evaluations per search; filters ignore it."
    )
    keep: PositiveInt | None = Field(
        None,
        description="Number of features to select; by default it is chosen on the inner folds.",
    )
    over: Literal["columns", "groups"] | None = Field(
        None,
        description="Unit of selection, individual features (columns) or feature groups (groups); "
        "the default is groups for group_ga and columns for other methods.",
    )
    start: Literal["random", "rankings", "stepwise"] | None = Field(
        None,
        description="Initial population of a search: random masks, the top features of two "
        "rankings, or the masks of stepwise selection; the default is rankings for seeded_hs and "
        "random for other searches.",
    )
    noise_check: bool | None = Field(
        None,
        description="Whether a search returns its start or all features if its gain over them is "
        "within noise; the default is true only for seeded_hs from rankings.",
    )
    fitness: FitnessOptions = Field(
        {}, validate_default=True, description="Options of the fitness function that scores a mask."
    )

    @model_validator(mode="after")
    def _validate_fitness_classifier(self) -> Self:
        if self.fitness.classifier.tune:
            raise make_validation_error(
                "fitness.classifier.tune",
                "the fitness classifier does not support hyperparameter tuning; remove this key",
            )
        if getattr(self.fitness.classifier, "shrinkage", None) == "auto":
            raise make_validation_error(
                "fitness.classifier.shrinkage",
                "the fitness classifier does not support 'auto'; set a number in (0, 1]",
            )
        return self

    @property
    def method_name(self) -> str:
        """The method's registry name, or the class name of a plugin."""
        return self.method.kind.rpartition(":")[2]

    @property
    def selects_groups(self) -> bool:
        """Whether the method selects feature groups instead of individual features."""
        return self.over == "groups" or (self.over is None and self.method.kind == "group_ga")

    @property
    def starts_from_rankings(self) -> bool:
        """Whether the method is a search whose effective `start` is "rankings"."""
        if self.start is None:
            return self.method.kind == DEFAULT_SEARCH_METHOD
        return self.start == "rankings" and self.is_search

    @property
    def checks_noise(self) -> bool:
        """Whether the method is a search whose effective `noise_check` is true."""
        if self.noise_check is None:
            return self.method.kind == DEFAULT_SEARCH_METHOD and self.starts_from_rankings
        return self.noise_check and self.is_search

    @property
    def initialisation_filter(self) -> Filter | None:
        """The filter whose masks initialise the search, or None if there is none."""
        if self.start != "stepwise" or not self.is_search:
            return None
        return SELECTION_METHODS.parse_component(self.start)

    @property
    def selects_features(self) -> bool:
        """Whether selection is enabled, which it is for every method except "all"."""
        return self.method.kind != ALL_FEATURES_METHOD

    @property
    def is_search(self) -> bool:
        """Whether the method is an optimiser, as opposed to a filter or "all"."""
        return not isinstance(self.method, Filter) and self.selects_features

    def load_libraries(self) -> None:
        """Import lazy dependencies and compile the k-NN kernels, to exclude both from timings."""
        for module_name in ("scipy.linalg", "joblib"):
            importlib.import_module(module_name)
        self.method.load_libraries()
        self.fitness.classifier.load_libraries()
        if self.fitness.classifier.kind == "knn":
            importlib.import_module("slidcli.selection.fitness.knn").compile_kernels()

    def get_cache_identity(self) -> dict[str, Any]:
        """Return the options that determine the result, for use in cache keys.

        Options that the method ignores are omitted, so that changing them invalidates no entry.
        """
        return {
            "method": self.method.get_cache_identity(),
            "own": self._get_method_specific_identity(),
            "groups": self.selects_groups,
            "fitness": self.fitness.get_cache_identity(),
        }

    def _get_method_specific_identity(self) -> Any:
        """Return the values of `budget`, `start`, `noise_check` and `keep` that the method uses."""
        if not self.selects_features:
            return None
        if not self.is_search:
            return self.keep
        start_identity: Any = "random"
        if self.starts_from_rankings:
            start_identity = {"rankings": RANKING_START_VERSION}
        elif start_filter := self.initialisation_filter:
            start_identity = start_filter.get_cache_identity()
        search_identity = [self.budget, start_identity]
        if self.checks_noise:
            search_identity.append({"noise_check": NOISE_CHECK_VERSION})
        return [search_identity, self.keep] if self.keep else search_identity
