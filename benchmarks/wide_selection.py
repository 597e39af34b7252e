"""The default search and the filters on wide input, against HS-NMR and other libraries."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from benchmarks.commands import PEER_PYTHON, build_command, time_command, write_config
from benchmarks.harness import Row
from benchmarks.selection_accuracy import SEEDS, list_tables
from benchmarks.selection_speed import KNN_CONFIG, NEIGHBOUR_COUNT, extract_benchmark_features
from benchmarks.synthetic_tables import build_synthetic_table
from reproduce.corpora import REPOSITORY_ROOT, RUNS_DIRECTORY
from slidcli import Experiment
from slidcli.selection.filters.base import FilterInput
from slidcli.selection.options import SELECTION_METHODS
from slidcli.selection.transformer import FeatureSelector
from slidcli.splits import encode_values
from slidcli.threads import limit_to_one_thread

WORK_DIRECTORY = RUNS_DIRECTORY / "bench_wide"
FILTER_SUBSET_SIZE = 100
FOLD_COUNT = 3


def build_timed_tables() -> dict[str, Path]:
    return {
        "7000 by 1113": extract_benchmark_features(),
        "200 by 10,000": build_synthetic_table(200, 10_000),
    }


def load_table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the features and the class indices of the table `path`."""
    config = {"corpus": {"layout": "table", "path": path}, "runs": WORK_DIRECTORY}
    with np.load(Experiment(config).extract().features) as arrays:
        return arrays["X"], encode_values(arrays["label"])


def measure_seconds(function: Callable[[], object]) -> float:
    """Return the CPU time of the second of two calls, which excludes imports and compilation."""
    function()
    start_time = time.process_time()
    function()
    return time.process_time() - start_time


def measure_default_search() -> Iterator[Row]:
    """Time `slid select` on one core with one hold-out split, against the same with HS-NMR."""
    for shape, path in build_timed_tables().items():
        config = {"corpus": {"layout": "table", "path": str(path)}, "runs": str(WORK_DIRECTORY)}
        config_path = write_config(
            "bench_wide", config | {"split": {"test_size": 0.25}, "compute": {"jobs": 1}}
        )
        seconds = []
        for settings in ({}, {"select.method": "hs_nmr"}):
            shutil.rmtree(WORK_DIRECTORY, ignore_errors=True)
            Experiment(config_path).extract()
            command = [*build_command("select", config_path, settings), "--quiet"]
            seconds.append(time_command(command)[0])
        yield [
            f"Default `select` on {shape}, against HS-NMR",
            f"{seconds[0]:.1f} s; {seconds[1]:.1f} s",
            f"{seconds[1] / seconds[0]:.1f} x as fast",
        ]


def measure_filter_speed() -> Iterator[Row]:
    """Time one fit of each filter, against fastcan and scikit-learn where they have the method."""
    from fastcan import FastCan

    for shape, path in build_timed_tables().items():
        X, y = load_table(path)
        X = StandardScaler().fit_transform(X)
        targets = np.eye(y.max() + 1)[y]
        peers = {
            "stepwise": partial(FastCan(FILTER_SUBSET_SIZE, verbose=0).fit, X, targets),
            "forest": partial(RandomForestClassifier(random_state=0).fit, X, y),
        }
        with limit_to_one_thread():
            for method in ("stepwise", "forest", "relieff", "nca"):
                seconds = measure_seconds(partial(_fit_filter, method, X, y))
                row = [f"`{method}` on {shape}", f"{seconds:.2f} s", ""]
                if method in peers:
                    peer_seconds = measure_seconds(peers[method])
                    row[1] += f"; {peer_seconds:.2f} s"
                    row[2] = f"{peer_seconds / seconds:.1f} x as fast"
                yield row


def _fit_filter(method: str, X: np.ndarray, y: np.ndarray) -> None:
    filter_input = FilterInput(X.copy(), y, np.zeros(len(y)), np.zeros(X.shape[1], bool), 0)
    sizes = np.array([FILTER_SUBSET_SIZE])
    SELECTION_METHODS.parse_component(method).select_subsets(filter_input, sizes)


def measure_accuracy_in_equal_time() -> Iterator[Row]:
    """Score the default search and MAFESE's methods, whose searches get the same time per fold."""
    FeatureSelector(budget=1, fitness=KNN_CONFIG).fit(np.eye(6), np.arange(6) % 2)  # compiles
    folds = []
    with tempfile.TemporaryDirectory() as directory, limit_to_one_thread():
        fold_paths = []
        for table_name, X_train, y_train, X_test, y_test in _iter_wide_folds():
            start_time = time.process_time()
            mask = FeatureSelector(fitness=KNN_CONFIG).fit(X_train, y_train).support_
            fold_paths.append(f"{directory}/{len(folds)}.npz")
            np.savez(fold_paths[-1], X=X_train, y=y_train, seconds=time.process_time() - start_time)
            folds.append((table_name, mask, partial(_score_mask, X_train, y_train, X_test, y_test)))
        result_path = f"{directory}/masks.npz"
        script_path = REPOSITORY_ROOT / "benchmarks/peer_selectors.py"
        subprocess.run([PEER_PYTHON, script_path, result_path, *fold_paths], check=True)
        peer_results = dict(np.load(result_path))

    scores = pd.DataFrame(
        [
            [score_mask(mask) for mask in (slid_mask, *peer_results[f"arr_{index}"])]
            for index, (_, slid_mask, score_mask) in enumerate(folds)
        ],
        index=[table_name for table_name, *_ in folds],
        columns=["slid", *peer_results["methods"]],
    )
    peer_scores = scores.drop(columns="slid").groupby(level=0).mean()
    accuracies = peer_scores.mean().sort_values(ascending=False).to_dict()
    accuracies["The best method of each table"] = peer_scores.max(axis=1).mean()
    for name, accuracy in accuracies.items():
        yield [f"Wide tables: MAFESE, {name}", f"{scores['slid'].mean():.1%}; {accuracy:.1%}", ""]


def _iter_wide_folds() -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield the table's name, and the standardised training and test data of each fold."""
    for path in list_tables("wide"):
        X, y = load_table(path)
        for seed in SEEDS:
            splitter = StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=seed)
            for train_rows, test_rows in splitter.split(X, y):
                scaled = StandardScaler().fit(X[train_rows]).transform(X)
                yield path.stem, scaled[train_rows], y[train_rows], scaled[test_rows], y[test_rows]


def _score_mask(
    X_train: np.ndarray,
    y_train: np.ndarray,
    X_test: np.ndarray,
    y_test: np.ndarray,
    mask: np.ndarray,
) -> float:
    """Return the test accuracy of k-NN on `mask`, or on all features if it is empty."""
    mask = mask if mask.any() else ~mask
    classifier = KNeighborsClassifier(NEIGHBOUR_COUNT).fit(X_train[:, mask], y_train)
    return classifier.score(X_test[:, mask], y_test)
