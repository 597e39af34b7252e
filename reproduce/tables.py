"""Every selection method with 5-NN on the standard benchmark tables, UCI and wide."""

import sys
from functools import partial
from pathlib import Path

import pandas as pd

from reproduce.corpora import DATA_DIRECTORY, Config
from reproduce.optimum import MAX_EXHAUSTIVE_FEATURES, measure_distances, summarise_distances
from reproduce.study import (
    COMMAND_LINE_SETTINGS,
    IS_SAMPLE_RUN,
    RUN_NAME_SUFFIX,
    Study,
    get_runs_directory,
)
from slidcli import CompareResult, Experiment
from slidcli.config.load import escape_variables
from slidcli.config.yaml_text import format_yaml
from slidcli.errors import format_count
from slidcli.report.column_formats import (
    P_VALUE_FORMAT,
    PERCENTAGE_FORMAT,
    SUMMARY_COLUMN_FORMATS,
    NumberFormat,
)
from slidcli.report.tables import Table
from slidcli.selection.options import SELECTION_METHODS
from slidcli.store.files import write_text

# The title and the download instructions of each collection, by the name of its directory.
COLLECTIONS = {
    "uci": (
        "UCI tables",
        "the 18 CSV files of https://github.com/ZongSingHuang/"
        "Binary-Hybrid-algorithm-of-particle-swarm-optimization-and-Grey-Wolf-optimizer",
    ),
    "wide": (
        "Wide tables",
        "colon.mat, leukemia.mat, Yale.mat and warpAR10P.mat from skfeature/data in "
        "https://github.com/jundongl/scikit-feature",
    ),
}
TABLE_SUFFIXES = (".csv", ".data", ".arff", ".mat")
# These need segment durations or feature groups, which a table does not have.
INAPPLICABLE_METHODS = ("dnfs", "length_free", "group_ga")
CLASSIFIER = {"kind": "knn", "neighbours": 5}
BUDGET = 1200
SAMPLE_BUDGET = 120
SAMPLE_TABLE_COUNT = 2
SAMPLE_REDUCTIONS = [
    f"the {SAMPLE_TABLE_COUNT} smallest files of each collection",
    f"a budget of {SAMPLE_BUDGET}, not {BUDGET}",
]
P_VALUE_COLUMN_FORMATS = dict.fromkeys(["p", "Wilcoxon p", "Holm p"], P_VALUE_FORMAT)
DISTANCE_FORMAT = NumberFormat(decimals=4)


def find_tables(data_directory: Path, collection: str) -> list[Path]:
    """Return the tables in tables/`collection` of `data_directory`, or else in `collection`."""
    for directory in (data_directory / "tables" / collection, data_directory / collection):
        paths = [path for path in directory.glob("[!.]*") if path.suffix.lower() in TABLE_SUFFIXES]
        if paths:
            return sorted(paths)
    return []


def describe_missing_tables(data_directory: Path, collection: str) -> str:
    title, source = COLLECTIONS[collection]
    return (
        f"{title}: none found in {data_directory / 'tables' / collection} or "
        f"{data_directory / collection}. Download {source} to either directory, or set SLID_DATA."
    )


def build_variants() -> dict[str, Config]:
    """Return the overrides of each compared system, by name."""
    variants: dict[str, Config] = {
        name: {"select.method": name}
        for name in SELECTION_METHODS.entries
        if name not in INAPPLICABLE_METHODS
    }
    variants["hs_nmr from rankings"] = {"select.method": "hs_nmr", "select.start": "rankings"}
    return variants


def create_experiment(table_paths: list[Path], config_directory: Path) -> Experiment:
    """Create the comparison on `table_paths`, with a file in `config_directory` for each table."""
    # Each table's file has its own split section, which an override would not reach.
    split_settings = {
        key.removeprefix("split."): value
        for key, value in COMMAND_LINE_SETTINGS.items()
        if key.startswith("split.")
    }
    config_paths = []
    for path in table_paths:
        corpus = {"layout": "table", "path": escape_variables(str(path))}
        config_paths.append(config_directory / f"{path.stem}.yaml")
        write_text(config_paths[-1], format_yaml({"corpus": corpus, "split": split_settings}))
    settings = {
        "classifiers": [CLASSIFIER],
        "select.budget": SAMPLE_BUDGET if IS_SAMPLE_RUN else BUDGET,
        "select.fitness.classifier": CLASSIFIER,
        "compare.variants": build_variants(),
        "compare.also": list(map(str, config_paths[1:])),
        "compare.repeats": 1,
        **COMMAND_LINE_SETTINGS,
        "runs": get_runs_directory(),
    }
    return Experiment(config_paths[0], settings, progress=sys.stderr.isatty())


def compare_selectors(collection: str, table_paths: list[Path], study: Study) -> None:
    """Add the ranking and the rank tests on `table_paths`, and the distances from the optimum."""
    title, _ = COLLECTIONS[collection]
    print(f"{study.name}: {title}", file=sys.stderr)
    if IS_SAMPLE_RUN:
        table_paths = sorted(table_paths, key=lambda path: path.stat().st_size)[:SAMPLE_TABLE_COUNT]
    config_directory = get_runs_directory() / f".table_configs{RUN_NAME_SUFFIX}" / collection
    experiment = create_experiment(table_paths, config_directory)
    result = experiment.compare()
    study.step_reports.append((title, str(result.report)))
    study.corpus_descriptions.append(f"{title}: {', '.join(path.stem for path in table_paths)}.")

    tables = build_ranking_tables(collection, result)
    distances = measure_distances(experiment.config)
    if len(distances):
        tables += build_distance_tables(collection, distances)
    study.add_section(title, *tables, text=result.verdict)


def build_ranking_tables(collection: str, result: CompareResult) -> list[Table]:
    """Copy the ranking, the rank tests and the pairwise tests from the report of `result`."""
    title, _ = COLLECTIONS[collection]
    captions = {
        "summary": "systems in rank order",
        "rank_tests": "rank tests",
        "pairwise": f"{result.winner} against the other systems",
    }
    return [
        Table(
            f"{collection}_{name}",
            f"{title}: {caption}",
            result.tables[name],
            " ".join(result.remarks) if name == "summary" else "",
            is_collapsed=name == "pairwise",
            default_format=PERCENTAGE_FORMAT,
            column_formats=SUMMARY_COLUMN_FORMATS | P_VALUE_COLUMN_FORMATS,
        )
        for name, caption in captions.items()
        if name in result.tables
    ]


def build_distance_tables(collection: str, distances: pd.DataFrame) -> list[Table]:
    """Build the mean distance from the optimum by system, and by system and table."""
    table_count_text = format_count(distances["table"].nunique(), "table")
    title = (
        f"Distance from the optimum fitness, on the {table_count_text} with at most "
        f"{MAX_EXHAUSTIVE_FEATURES} features"
    )
    note = (
        "A distance is a fitness minus that of the best of all masks on the same inner folds. "
        "A search may return all features instead of the best mask that it found."
    )
    by_table = distances.pivot_table("best found", "system", "table").rename_axis(columns=None)
    build_table = partial(Table, default_format=DISTANCE_FORMAT)
    return [
        build_table(
            f"{collection}_optimum",
            title,
            summarise_distances(distances),
            note,
            column_formats={"optimum found %": PERCENTAGE_FORMAT},
        ),
        build_table(
            f"{collection}_optimum_by_table",
            "Distance of the best mask found, by table",
            by_table.reset_index(),
            is_collapsed=True,
        ),
    ]


def main() -> None:
    steps = []
    missing_notes = []
    for collection in COLLECTIONS:
        if table_paths := find_tables(DATA_DIRECTORY, collection):
            steps.append(partial(compare_selectors, collection, table_paths))
        else:
            missing_notes.append(describe_missing_tables(DATA_DIRECTORY, collection))
    if not steps:
        sys.exit("\n".join(missing_notes))
    study = Study(
        "tables",
        "Selection methods on benchmark tables",
        SAMPLE_REDUCTIONS,
        introduction=["The classifier and the fitness function use 5-NN.", *missing_notes],
    )
    study.run_steps(*steps)


if __name__ == "__main__":
    main()
