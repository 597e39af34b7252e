"""Single-core run time of the main selection methods, each classifier and report."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.commands import build_command, time_command, write_config
from benchmarks.harness import Row, print_table, select_benchmarks
from benchmarks.selection_speed import extract_benchmark_features
from benchmarks.synthetic_tables import build_synthetic_table
from reproduce.corpora import RUNS_DIRECTORY, Config
from slidcli import Experiment, InputError

WORK_DIRECTORY = RUNS_DIRECTORY / "bench_study"
BASE_CONFIG: Config = {
    "runs": str(WORK_DIRECTORY),
    "split": {"test_size": 0.25},
    "select": {"budget": 200},
    "compute": {"jobs": 1},
}
CLASSIFIER_KINDS = ("lda", "knn", "nb", "svm", "rf", "mlp", "lm_network")
# The other searches cost as much as hs_nmr, since fitness evaluation dominates their time.
SELECTION_METHODS = ("seeded_hs", "hs_nmr", "anova", "nca", "relieff", "stepwise", "forest")
TABLE_SHAPES = ["500 by 40", "7000 by 1113", "200 by 10,000"]


def build_feature_tables() -> list[Path]:
    """Return the path of a feature table for each of `TABLE_SHAPES`."""
    return [
        build_synthetic_table(500, 40),
        extract_benchmark_features(),
        build_synthetic_table(200, 10_000),
    ]


def time_api_call(step: str, config_path: Path, settings: Config) -> float:
    start_time = time.perf_counter()
    getattr(Experiment(config_path, settings), step)()
    return time.perf_counter() - start_time


def time_cli_call(step: str, config_path: Path, settings: Config) -> float:
    seconds, _ = time_command([*build_command(step, config_path, settings), "--quiet"])
    return seconds


def time_both_interfaces(step: str, config_path: Path, settings: Config) -> str:
    """Time `step` without cached results, and format the times as "<API>; <CLI>" in seconds."""
    formatted_times = []
    for time_call in (time_api_call, time_cli_call):
        for subdirectory in (".finished", "bench_study"):
            shutil.rmtree(WORK_DIRECTORY / subdirectory, ignore_errors=True)
        formatted_times.append(f"{time_call(step, config_path, settings):.1f}")
    return "; ".join(formatted_times)


def measure_step(title: str, step: str, settings: Config) -> Row:
    """Return a row with the times of `step` on each feature table."""
    cells = [title]
    for table_path in build_feature_tables():
        corpus_config = {"layout": "table", "path": str(table_path)}
        config_path = write_config("bench_study", BASE_CONFIG | {"corpus": corpus_config})
        try:
            # Cache the table first, so that neither time includes parsing it.
            Experiment(config_path).extract()
            cells.append(time_both_interfaces(step, config_path, settings))
        except InputError:
            # The table exceeds the method's size limit.
            cells.append("unsupported")
    return cells


def measure_selectors() -> Iterator[Row]:
    for method in SELECTION_METHODS:
        yield measure_step(f"`select` by `{method}`", "select", {"select.method": method})


def measure_classifiers() -> Iterator[Row]:
    for kind in CLASSIFIER_KINDS:
        settings = {"select.method": "all", "classifiers": kind}
        yield measure_step(f"`train` of `{kind}`", "train", settings)


def measure_reports() -> Iterator[Row]:
    yield measure_step("`evaluate` without a search", "evaluate", {"select.method": "all"})
    yield measure_step("`compare` of five methods", "compare", {"select.budget": 20})


BENCHMARKS = {
    "selectors": measure_selectors,
    "classifiers": measure_classifiers,
    "reports": measure_reports,
}

if __name__ == "__main__":
    rows = (row for benchmark in select_benchmarks(BENCHMARKS) for row in benchmark())
    print_table(["Seconds: Python API; CLI", *TABLE_SHAPES], rows)
    shutil.rmtree(WORK_DIRECTORY)
