"""Single-core speed of feature selection, against MAFESE, mealpy and direct LAPACK calls."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from scipy.linalg import lapack
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from benchmarks.commands import PEER_PYTHON, build_command, run_slid, time_command, write_config
from benchmarks.expanded_corpus import build_expanded_corpus
from benchmarks.harness import Row
from benchmarks.synthetic_tables import build_synthetic_table
from reproduce.corpora import REPOSITORY_ROOT
from slidcli.models.inputs import ModelInputs
from slidcli.selection.fitness.lda import LdaFoldEvaluator
from slidcli.selection.mask_selection import select_mask
from slidcli.selection.options import SelectOptions
from slidcli.selection.problem import SelectionProblem
from slidcli.splits import encode_values, make_holdout_split
from slidcli.threads import limit_to_one_thread

EVALUATION_BUDGET = 600
NEIGHBOUR_COUNT = 5
LDA_SHRINKAGE = 0.3
TIMED_MASK_COUNT = 300
PEER_NAMES = ("MAFESE", "mealpy")
KNN_CONFIG = {"kind": "knn", "neighbours": NEIGHBOUR_COUNT}


@cache
def extract_benchmark_features() -> Path:
    """Extract the default features of 7000 clips (the paper's size), and return the file's path."""
    corpus_config = {"layout": "manifest", "path": str(build_expanded_corpus(7000))}
    config_path = write_config("bench_7000", {"corpus": corpus_config})
    return Path(run_slid("extract", config_path)["features"])


@cache
def load_benchmark_dataset() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Load the benchmark features, and split them by speaker.

    Returns:
        `X`, `y`, the mask of the search's validation rows, and the mask of the test rows.
    """
    with np.load(extract_benchmark_features()) as arrays:
        X = arrays["X"]
        y = encode_values(arrays["label"])
        speakers = encode_values(arrays["speaker"])
    outer_split = make_holdout_split(y, speakers, 0.25, 0)
    assert outer_split is not None
    train_indices, test_indices = outer_split
    inner_split = make_holdout_split(y[train_indices], speakers[train_indices], 0.2, 0)
    assert inner_split is not None
    validation_indices = train_indices[inner_split[1]]
    row_indices = np.arange(len(y))
    return X, y, np.isin(row_indices, validation_indices), np.isin(row_indices, test_indices)


def measure_search_speed() -> Iterator[Row]:
    """Time one HS-NMR search against the peers' harmony search, and score the selected masks."""
    X, y, is_validation, is_test = load_benchmark_dataset()
    X = (X - X[~is_test].mean(axis=0)) / X[~is_test].std(axis=0)
    X_train = X[~is_test]
    y_train = y[~is_test]
    is_validation = is_validation[~is_test]

    peer_results = _run_peer_searches(X_train, y_train, is_validation)
    seconds_by_peer = {name: float(peer_results[f"{name} seconds"]) for name in PEER_NAMES}
    fastest_peer = min(PEER_NAMES, key=seconds_by_peer.__getitem__)
    peer_times = ", ".join(f"{name} {seconds:.0f} s" for name, seconds in seconds_by_peer.items())

    def format_test_accuracies(mask: np.ndarray) -> str:
        knn = KNeighborsClassifier(NEIGHBOUR_COUNT)
        lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=LDA_SHRINKAGE)
        knn_accuracy, lda_accuracy = (
            classifier.fit(X_train[:, mask], y_train).score(X[is_test][:, mask], y[is_test])
            for classifier in (knn, lda)
        )
        return f"k-NN {knn_accuracy:.1%}, LDA {lda_accuracy:.1%}"

    problem = _build_selection_problem(X_train, y_train, is_validation)
    classifiers_by_description = {
        "k-NN fitness like the peers'": KNN_CONFIG,
        "LDA fitness where the peers have k-NN": "lda",
    }
    for description, classifier in classifiers_by_description.items():
        search = {"method": "hs_nmr", "fitness": {"classifier": classifier}}
        with limit_to_one_thread():
            # The peers' times exclude imports, so a warm-up search triggers slid's lazy imports.
            select_mask(SelectOptions.model_validate(search | {"budget": 1}), problem, 0)
            start_time = time.perf_counter()
            options = SelectOptions.model_validate(search | {"budget": EVALUATION_BUDGET})
            mask = select_mask(options, problem, 0).mask
            seconds = time.perf_counter() - start_time
        peer_mask = peer_results[f"{fastest_peer} mask"]
        yield [
            f"HS-NMR, {description}, against the faster peer",
            f"{seconds:.1f} s; {peer_times}. "
            f"Accuracy on unseen speakers, slid's mask: {format_test_accuracies(mask)}; "
            f"{fastest_peer}'s: {format_test_accuracies(peer_mask)}",
            f"{seconds_by_peer[fastest_peer] / seconds:.1f} x as fast",
        ]


def measure_repeated_searches() -> Iterator[Row]:
    """Time 30 searches on a small table against MAFESE, as whole processes.

    slid's time includes its baselines and its report.
    """
    table_path = build_synthetic_table(500, 40)
    repeat_count = 30
    budget = 1200
    config = {
        "corpus": {"layout": "table", "path": str(table_path)},
        "split": {"test_size": 0.2},
        "select": {"budget": budget, "fitness": {"classifier": KNN_CONFIG, "folds": 1}},
        "classifiers": [KNN_CONFIG],
        "compare": {"vary": {"select.method": ["hs_nmr"]}, "repeats": repeat_count},
        "compute": {"jobs": 1},
    }
    command = build_command("compare", write_config("bench_small", config))
    # Use the median of three runs, because the first may include JIT compilation.
    run_seconds = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as runs_directory:
            seconds, _ = time_command([*command, "--quiet", f"--set=runs={runs_directory}"])
        run_seconds.append(seconds)
    slid_seconds = np.median(run_seconds)

    script_path = REPOSITORY_ROOT / "benchmarks/peer_study.py"
    arguments = map(str, (table_path, repeat_count, budget, NEIGHBOUR_COUNT))
    with limit_to_one_thread():
        peer_seconds, [peer_fit_count] = time_command([PEER_PYTHON, script_path, *arguments])
    # Discount the peer's evaluations in excess of the budget.
    peer_seconds *= min(1, repeat_count * budget / int(peer_fit_count))
    yield [
        f"`compare` of {repeat_count} k-NN searches on 500 by 40, against MAFESE",
        f"{slid_seconds:.1f} s; {peer_seconds:.0f} s",
        f"{peer_seconds / slid_seconds:.1f} x as fast",
    ]


def measure_lda_fitness_speed() -> Iterator[Row]:
    """Time `LdaFoldEvaluator.predict` against only its Cholesky solve and matrix product."""
    X, y, is_validation, is_test = load_benchmark_dataset()
    X = scale(X.astype(float)).astype(np.float32)
    is_train = ~is_validation & ~is_test
    train_inputs = ModelInputs.from_matrix(X[is_train])
    validation_inputs = ModelInputs.from_matrix(X[is_validation])
    evaluator = LdaFoldEvaluator(train_inputs, y[is_train], validation_inputs, LDA_SHRINKAGE)
    slid_seconds = 0.0
    lapack_seconds = 0.0
    with limit_to_one_thread():
        for mask in np.random.default_rng(0).random((TIMED_MASK_COUNT, X.shape[1])) < 0.5:
            ridge = LDA_SHRINKAGE * np.eye(mask.sum(), dtype=np.float32)
            scatter = np.asfortranarray(evaluator.scatter_or_residuals[np.ix_(mask, mask)] + ridge)
            class_means = np.asfortranarray(evaluator.class_means[:, mask].T)
            X_validation = np.ascontiguousarray(X[is_validation][:, mask])

            start_time = time.perf_counter()
            _, weights, _ = lapack.sposv(
                scatter, class_means, lower=True, overwrite_a=True, overwrite_b=True
            )
            np.matmul(X_validation, weights)
            lapack_seconds += time.perf_counter() - start_time

            start_time = time.perf_counter()
            evaluator.predict(mask[None])
            slid_seconds += time.perf_counter() - start_time
    slid_milliseconds = 1000 * slid_seconds / TIMED_MASK_COUNT
    lapack_milliseconds = 1000 * lapack_seconds / TIMED_MASK_COUNT
    yield [
        "LDA fitness of one mask, against direct LAPACK and BLAS calls",
        f"{slid_milliseconds:.2f} ms; {lapack_milliseconds:.2f} ms",
        f"{slid_seconds / lapack_seconds:.2f} x",
    ]


def _run_peer_searches(
    X: np.ndarray, y: np.ndarray, is_validation: np.ndarray
) -> dict[str, np.ndarray]:
    """Run peers.py, and return the arrays "<peer> mask" and "<peer> seconds" of each peer."""
    with tempfile.TemporaryDirectory() as directory:
        dataset_path = f"{directory}/dataset.npz"
        result_path = f"{directory}/peers.npz"
        np.savez(dataset_path, X=X, y=y, is_validation=is_validation)
        script_path = REPOSITORY_ROOT / "benchmarks/peers.py"
        arguments = [dataset_path, str(EVALUATION_BUDGET), str(NEIGHBOUR_COUNT), result_path]
        with limit_to_one_thread():
            subprocess.run([PEER_PYTHON, script_path, *arguments], check=True)
        return dict(np.load(result_path))


def _build_selection_problem(
    X: np.ndarray, y: np.ndarray, is_validation: np.ndarray
) -> SelectionProblem:
    """Build a problem with one validation split, one duration, and no row or feature groups."""
    row_count, feature_count = X.shape
    row_indices = np.arange(row_count)
    return SelectionProblem(
        inputs=ModelInputs.from_matrix(X),
        y=y,
        groups=row_indices,
        splits=[(row_indices[~is_validation], row_indices[is_validation])],
        has_training_duration=np.ones(row_count, bool),
        durations=np.zeros(row_count, int),
        feature_groups=np.arange(feature_count),
        is_length_dependent=np.zeros(feature_count, bool),
    )
