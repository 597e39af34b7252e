"""Held-out accuracy and mask size of the default search, against HS-NMR and all features."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import run_slid, write_config
from benchmarks.harness import Row, format_percentage, print_table, select_benchmarks
from benchmarks.synthetic_tables import build_madelon_tables
from reproduce.corpora import (
    DATA_DIRECTORY,
    LANGUAGE_SETS,
    Config,
    build_common_voice_config,
    build_manifest_config,
)
from reproduce.tables import CLASSIFIER, describe_missing_tables, find_tables
from slidcli.config.presets import MAX_KNN_FITNESS_ROWS

SEEDS = (0, 1, 2)
METHOD_VARIANTS: dict[str, Config] = {
    method: {"select.method": method} for method in ("all", "hs_nmr", "seeded_hs")
}


def list_tables(collection: str) -> list[Path]:
    """Return the tables of `collection`, with the generated ones if it is "wide"."""
    paths = find_tables(DATA_DIRECTORY, collection)
    if not paths:
        raise SystemExit(describe_missing_tables(DATA_DIRECTORY, collection))
    return paths + build_madelon_tables() if collection == "wide" else paths


def build_corpora(collection: str) -> dict[str, Config]:
    """Return the `corpus` section of each corpus of "speech", "wide" or "uci", by name."""
    if collection != "speech":
        paths = list_tables(collection)
        return {path.stem: {"layout": "table", "path": str(path)} for path in paths}
    corpora = {name: build_common_voice_config(labels) for name, labels in LANGUAGE_SETS.items()}
    return corpora | {"arabic_words": build_manifest_config("arabic_words")}


def compare_variants(
    collection: str, classifiers: list, variants: dict[str, Config], seeds: tuple[int, ...]
) -> pd.DataFrame:
    """Run `slid compare` on `collection` for each of `seeds`, with otherwise default settings.

    Returns:
        The accuracy, balanced accuracy and fraction of features selected, by classifier, corpus
        and variant, as means over the seeds.
    """
    corpora = build_corpora(collection)
    main_name, *other_names = corpora
    other_paths = [str(write_config(name, {"corpus": corpora[name]})) for name in other_names]
    comparison = {"variants": variants, "repeats": 1, "also": other_paths}
    config = {"corpus": corpora[main_name], "classifiers": classifiers, "compare": comparison}
    config_path = write_config(main_name, config)
    folds = pd.concat(
        pd.read_csv(run_slid("compare", config_path, {"seed": seed})["table"]) for seed in seeds
    )
    folds = folds[folds["variant"].isin(variants)]
    folds["selected"] = folds["selected"] / folds.groupby("corpus")["selected"].transform("max")

    def average_folds(group: pd.DataFrame) -> pd.Series:
        values = group[["accuracy", "balanced_accuracy", "selected"]]
        return pd.Series(np.average(values, 0, group["clips"]), values.columns)

    return folds.groupby(["classifier", "corpus", "variant"], sort=False).apply(average_folds)


def format_cells(scores: pd.DataFrame, variants: dict[str, Config]) -> Row:
    """Return the mean of `scores` over corpora, as a cell for each of `variants`."""
    means = scores.groupby("variant").mean().loc[list(variants)]
    return ["; ".join(map(format_percentage, values)) for values in means.to_numpy()]


def compare_methods(collection: str, classifiers: list) -> None:
    """Print the scores of each method by corpus, with each of `classifiers` as the only one."""
    for classifier in classifiers:
        scores = compare_variants(collection, [classifier], METHOD_VARIANTS, SEEDS)
        groups = [*scores.groupby("corpus", sort=False), ("Mean", scores)]
        rows = ([str(name), *format_cells(group, METHOD_VARIANTS)] for name, group in groups)
        print_table([f"{collection}, {classifier}", *METHOD_VARIANTS], rows)


def compare_proxies() -> None:
    """Print the mean scores of slow classifiers on the masks of each fast fitness classifier."""
    for collection in ("speech", "wide", "uci"):
        knn = "knn" if collection == "speech" else CLASSIFIER
        variants: dict[str, Config] = {
            "all": {"select.method": "all"},
            "LDA fitness": {"select.fitness.classifier": "lda"},
            "k-NN fitness": {
                "select.fitness": {"classifier": knn, "max_rows": MAX_KNN_FITNESS_ROWS}
            },
        }
        scores = compare_variants(collection, ["svm", "rf", "nb"], variants, SEEDS[:1])
        groups = scores.groupby("classifier", sort=False)
        rows = ([str(name), *format_cells(group, variants)] for name, group in groups)
        print_table([collection, *variants], rows)


BENCHMARKS: dict[str, Callable[[], None]] = {
    "speech": partial(compare_methods, "speech", ["knn", "lda", "svm", "rf"]),
    "wide": partial(compare_methods, "wide", [CLASSIFIER]),
    "uci": partial(compare_methods, "uci", [CLASSIFIER]),
    "proxies": compare_proxies,
}

if __name__ == "__main__":
    print("Each cell has the accuracy, the balanced accuracy and the features selected, in %.")
    for benchmark in select_benchmarks(BENCHMARKS):
        benchmark()
