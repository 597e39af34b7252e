"""Synthetic feature tables in which few features depend on the label."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from reproduce.corpora import RUNS_DIRECTORY

LABEL_COUNT = 4
SPEAKER_COUNT = 40
INFORMATIVE_FEATURE_COUNT = 10
SPEAKER_OFFSET_STD = 0.3
LABEL_OFFSET_STD = 0.8
MADELON_SHAPES = ((1000, 500), (500, 1000))


def build_synthetic_table(row_count: int, feature_count: int) -> Path:
    """Write a CSV feature table of the given shape unless it exists, and return its path.

    Every feature depends on the speaker.
    """
    path = RUNS_DIRECTORY / "bench_tables" / f"{row_count}x{feature_count}.csv"
    if path.exists():
        return path
    rng = np.random.default_rng(row_count)
    speakers = np.arange(row_count) % SPEAKER_COUNT
    labels = speakers % LABEL_COUNT
    X = rng.standard_normal((row_count, feature_count))
    X += SPEAKER_OFFSET_STD * rng.standard_normal((SPEAKER_COUNT, feature_count))[speakers]
    label_offsets = LABEL_OFFSET_STD * rng.standard_normal((LABEL_COUNT, INFORMATIVE_FEATURE_COUNT))
    X[:, :INFORMATIVE_FEATURE_COUNT] += label_offsets[labels]
    _write_table(path, pd.DataFrame({"label": labels, "speaker": speakers}), X)
    return path


def build_madelon_tables() -> list[Path]:
    """Write two tables like Madelon unless they exist, and return their paths.

    Each class is several clusters at the corners of a hypercube, so its 20 useful features are
    informative mostly in combination. All other features are noise.
    """
    paths = []
    for row_count, feature_count in MADELON_SHAPES:
        path = RUNS_DIRECTORY / "bench_tables" / f"madelon_{row_count}x{feature_count}.csv"
        if not path.exists():
            X, labels = make_classification(
                row_count,
                feature_count,
                n_informative=5,
                n_redundant=15,
                n_clusters_per_class=16,
                class_sep=2,
                random_state=row_count,
            )
            _write_table(path, pd.DataFrame({"label": labels}), X)
        paths.append(path)
    return paths


def _write_table(path: Path, clips: pd.DataFrame, X: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    clips.join(pd.DataFrame(X.round(4)).add_prefix("x")).to_csv(path, index=False)
