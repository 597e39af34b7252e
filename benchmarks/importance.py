"""How often the summary of `slid evaluate` names exactly the planted feature families.

Each table has eight families of ten Gaussian features. Two planted families either have independent
signals or are noisy copies of each other. The folds, tests and sentence are computed by slid.

Usage: python -m benchmarks.importance [TRIAL_COUNT] [SCENARIO_INDEX ...]
"""

import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import Row, print_table
from slidcli.config.load import ConfigSource
from slidcli.crossval.aggregation import CrossValidation, run_cross_validations
from slidcli.crossval.importance import measure_importance
from slidcli.crossval.tasks import System
from slidcli.experiment.run import prepare_run
from slidcli.experiment.workspace import open_workspace
from slidcli.features.families import find_feature_families
from slidcli.report.importance import describe_important_families

FAMILY_COUNT = 8
FAMILY_SIZE = 10
PLANTED_FAMILIES = (2, 5)
DEFAULT_TRIAL_COUNT = 40
# The mask is larger than the planted families, so it always includes noise features.
FILTER_SETTINGS = {"select.method": "anova", "select.keep": 30}


class Scenario(NamedTuple):
    """The design of a simulated table.

    Attributes:
        title: The row heading.
        row_count: The number of rows.
        label_weights: The relative frequency of each label.
        speaker_count: The number of speakers, each with one label, or 0 for no speaker column.
        speaker_deviation: The standard deviation of each speaker's feature offsets.
        settings: Config overrides.
    """

    title: str
    row_count: int
    label_weights: tuple[int, ...] = (1, 1, 1)
    speaker_count: int = 0
    speaker_deviation: float = 0.0
    settings: dict[str, Any] | None = None


SCENARIOS = [
    Scenario("60 rows, 2 labels", 60, (1, 1)),
    Scenario("300 rows", 300),
    Scenario("3000 rows, 2 labels", 3000, (1, 1)),
    Scenario("300 rows, labels 9:1", 300, (9, 1)),
    Scenario("300 rows, 30 speakers", 300, speaker_count=30),
    Scenario("240 rows, 12 speakers with offsets", 240, (1, 1, 1), 12, 0.5),
    Scenario("600 rows, 60 speakers with offsets, labels 4:1:1", 600, (4, 1, 1), 60, 1.0),
    Scenario("300 rows, one hold-out split", 300, settings={"split.test_size": 0.3}),
    Scenario("300 rows, k-NN", 300, settings={"classifiers": "knn"}),
    Scenario("300 rows, ANOVA keeps 30", 300, settings=FILTER_SETTINGS),
    Scenario(
        "300 rows, ANOVA keeps 30, k-NN", 300, settings=FILTER_SETTINGS | {"classifiers": "knn"}
    ),
]


def write_table(path: Path, scenario: Scenario, signal: str, seed: int) -> None:
    """Write a table whose `signal` is "none", "independent" or "redundant" to the `.npz` `path`."""
    rng = np.random.default_rng(seed)
    speakers = np.arange(scenario.row_count) % (scenario.speaker_count or scenario.row_count)
    label_count = len(scenario.label_weights)
    label_cycle = np.repeat(np.arange(label_count), scenario.label_weights)
    y = label_cycle[speakers % len(label_cycle)]
    X = rng.standard_normal((scenario.row_count, FAMILY_COUNT, FAMILY_SIZE))
    X += scenario.speaker_deviation * rng.standard_normal(X.shape)[speakers]
    if signal != "none":
        for family_index in PLANTED_FAMILIES:
            X[:, family_index] += y[:, None] == np.arange(FAMILY_SIZE) % label_count
    if signal == "redundant":
        original, duplicate = PLANTED_FAMILIES
        X[:, duplicate] = X[:, original] + 0.1 * rng.standard_normal(X[:, original].shape)
    names = [f"fam{family}_{index}" for family, index in np.ndindex(X.shape[1:])]
    row_order = rng.permutation(scenario.row_count)
    arrays: dict[str, Any] = {"X": X.reshape(len(X), -1)[row_order], "label": y[row_order]}
    if scenario.speaker_count:
        arrays["speaker"] = speakers[row_order]
    np.savez(path, columns=names, **arrays)


def find_named_families(scenario: Scenario, signal: str, seed: int) -> set[int]:
    """Return the index of each family that the summary sentence names on one simulated table."""
    with tempfile.TemporaryDirectory() as directory:
        table_path = Path(directory) / "table.npz"
        write_table(table_path, scenario, signal, seed)
        source = ConfigSource.from_mapping(
            {
                "corpus": {"layout": "table", "path": str(table_path)},
                "runs": directory,
                "select": {"method": "all"},
                "compute": {"jobs": 1},
            }
        )
        config = source.apply_overrides(scenario.settings or {}).build_config()
        with open_workspace(config, False) as workspace:
            plan = prepare_run(config, workspace).make_plan()
            system = System(config.classifiers[0], config.select)
            validation = CrossValidation.from_plan(plan, plan.protocols[0], system)
            system_predictions = run_cross_validations([validation], workspace.runner)
            families = find_feature_families(
                plan.dataset["columns"].tolist(), plan.dataset["column_family"].tolist()
            )
            importance = measure_importance(
                validation, system_predictions, families, config.corpus.has_audio, workspace.runner
            )
    sentence = describe_important_families(importance)
    return {index for index in range(FAMILY_COUNT) if f"fam{index}" in sentence}


def compute_row(scenario: Scenario, trial_count: int) -> Row:
    """Return the number of trials of `scenario` with each outcome."""
    results = {
        signal: [find_named_families(scenario, signal, seed) for seed in range(trial_count)]
        for signal in ("none", "independent", "redundant")
    }
    expected = set(PLANTED_FAMILIES)
    counts = [
        sum(map(bool, results["none"])),
        results["independent"].count(expected),
        results["redundant"].count(expected),
        sum(bool(named - expected) for named in results["independent"] + results["redundant"]),
    ]
    return [scenario.title, *map(str, counts)]


def main() -> None:
    trial_count, *scenario_indices = map(int, sys.argv[1:] or [str(DEFAULT_TRIAL_COUNT)])
    scenarios = [SCENARIOS[index] for index in scenario_indices] or SCENARIOS
    header = ["Table", "Noise: any named", "Independent: exact", "Redundant: exact"]
    header.append("Planted: a noise family named")
    print_table(header, (compute_row(scenario, trial_count) for scenario in scenarios))


if __name__ == "__main__":
    main()
