"""Coverage of confidence intervals and false positive rate of rankings, on simulated corpora.

A corpus has three labels. Each speaker has a random feature offset and 4 to 30 clips. Each system
is LDA on a separate set of 12 features, so all systems have equal expected accuracy and independent
errors, which is the worst case. One better system has 24 features. The folds, intervals and
significance tests are computed by slid.
"""

import sys
from collections.abc import Iterator
from itertools import batched, cycle, product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.harness import Row, format_percentage, print_table
from slidcli.scoring.predictions import Predictions
from slidcli.scoring.ranking import SystemRanking
from slidcli.splits import limit_fold_count, make_group_folds

LABEL_COUNT = 3
FEATURE_COUNT = 12
SYSTEM_COUNT = 28
CORPUS_COUNT = 8  # per trial
DEFAULT_TRIAL_COUNT = 250
MAX_COMPARISONS_PER_TRIAL = 4  # of each size
# Speakers per label. The corpora of a trial cycle through one list.
SPEAKER_COUNT_CYCLES = ([2], [3], [5], [20], [2, 20])
SIGNAL_STRENGTHS = {"none": 0.0, "weak": 0.8, "strong": 1.5}
COMPARISON_SIZES = ((2, 1), (8, 1), (28, 1), (2, 3), (8, 4), (28, 8))  # (systems, corpora)

# Observations by metric name, or by comparison size for false positives.
TrialResult = dict[str | tuple[int, int], list]


def compute_lda_scores(X: np.ndarray, y: np.ndarray, X_test: np.ndarray) -> np.ndarray:
    """Fit LDA with slid's default shrinkage for all systems at once, and score `X_test`.

    Args:
        X: The training features, of shape (systems, clips, features).
        y: The class index of each training clip.
        X_test: The test features, of shape (systems, test clips, features).

    Returns:
        Scores of shape (systems, test clips, labels).
    """
    feature_count = X.shape[2]
    means = np.stack([X[:, y == label].mean(axis=1) for label in range(LABEL_COUNT)], axis=1)
    residuals = X - means[:, y]
    covariance = residuals.mT @ residuals / len(y)
    mean_variance = np.trace(covariance, axis1=1, axis2=2)[:, None, None] / feature_count
    shrunk_covariance = 0.7 * covariance + 0.3 * mean_variance * np.eye(feature_count)
    weights = np.linalg.solve(shrunk_covariance, means.mT)
    return X_test @ weights - (weights * means.mT).sum(axis=1, keepdims=True) / 2


def simulate_corpus(
    rng: np.random.Generator, speakers_per_label: int, signal_strength: float, corpus_index: int
) -> list[Predictions]:
    """Simulate a corpus, and return the cross-validated predictions of each system.

    The first `SYSTEM_COUNT` systems are equivalent, and the last is the better system.
    `corpus_index` makes the speaker IDs unique across corpora.
    """
    speaker_count = LABEL_COUNT * speakers_per_label
    speakers = np.repeat(np.arange(speaker_count), rng.integers(4, 31, speaker_count))
    y = speakers % LABEL_COUNT
    speaker_offsets = rng.standard_normal((SYSTEM_COUNT, speaker_count, FEATURE_COUNT))
    class_means = signal_strength * (np.arange(FEATURE_COUNT) % LABEL_COUNT == y[:, None])
    X = class_means + speaker_offsets[:, speakers]
    X += rng.standard_normal(X.shape)
    X_better = np.hstack([X[0], X[1]])[None]

    fold_count = limit_fold_count(y, speakers, 5)
    splits = make_group_folds(y, speakers, fold_count, int(rng.integers(2**31)))
    assert splits
    scores = np.zeros((SYSTEM_COUNT + 1, len(y), LABEL_COUNT))
    fold_indices = np.zeros(len(y), int)
    for fold_index, (train_rows, test_rows) in enumerate(splits):
        fold_indices[test_rows] = fold_index
        fold_scores = [
            compute_lda_scores(features[:, train_rows], y[train_rows], features[:, test_rows])
            for features in (X, X_better)
        ]
        scores[:, test_rows] = np.vstack(fold_scores)

    clips = pd.DataFrame({"id": np.arange(len(y)), "label": y, "fold": fold_indices})
    return [
        Predictions(
            labels=["a", "b", "c"],
            clips=clips,
            y_true=y,
            probabilities=system_scores,
            speakers=speakers + 1000 * corpus_index,
        )
        for system_scores in scores
    ]


def detect_false_positives(corpora: list[list[Predictions]], system_count: int) -> list[bool]:
    """Rank the first `system_count` systems, which are equivalent, on `corpora`.

    Returns:
        One element: whether any difference is significant, which is a false positive. No element
        if there are too few speakers for a significance test.
    """
    predictions_by_corpus = {
        str(corpus_index): {str(index): [systems[index]] for index in range(system_count)}
        for corpus_index, systems in enumerate(corpora)
    }
    ranking = SystemRanking(predictions_by_corpus)
    first_difference = next(iter(ranking.differences_from_best.values()))
    if np.isnan(first_difference.margin):
        return []
    return [bool(ranking.significant_pairs)]


def run_trial(seed: int, speaker_counts: list[int], signal_strength: float) -> TrialResult:
    """Simulate `CORPUS_COUNT` corpora, and collect the observations of every metric."""
    rng = np.random.default_rng([seed, *speaker_counts, round(100 * signal_strength)])
    corpora = [
        simulate_corpus(rng, speakers_per_label, signal_strength, corpus_index)
        for corpus_index, speakers_per_label in zip(range(CORPUS_COUNT), cycle(speaker_counts))
    ]
    result: TrialResult = {"accuracy": [], "interval": [], "difference": [], "is_detected": []}
    for *equivalent_systems, better_system in corpora:
        reference_system = equivalent_systems[0]
        result["accuracy"].append(np.mean([system.accuracy for system in equivalent_systems]))
        if reference_system.accuracy_interval:
            result["interval"].append(reference_system.accuracy_interval)
        difference = better_system.balanced_accuracy - reference_system.balanced_accuracy
        result["difference"].append(difference)
        ranking = SystemRanking({"": {"reference": [reference_system], "better": [better_system]}})
        result["is_detected"].append(("better", "reference") in ranking.significant_pairs)
    for system_count, corpus_count in COMPARISON_SIZES:
        batches = [batch for batch in batched(corpora, corpus_count) if len(batch) == corpus_count]
        result[system_count, corpus_count] = [
            is_false_positive
            for batch in batches[:MAX_COMPARISONS_PER_TRIAL]
            for is_false_positive in detect_false_positives(list(batch), system_count)
        ]
    return result


def compute_rows(trial_count: int) -> Iterator[Row]:
    """Yield a row for each signal strength and speaker count, pooled over `trial_count` trials."""
    conditions = product(SIGNAL_STRENGTHS.items(), SPEAKER_COUNT_CYCLES)
    for (signal_name, signal_strength), speaker_counts in conditions:
        trials = Parallel(n_jobs=-1)(
            delayed(run_trial)(seed, speaker_counts, signal_strength) for seed in range(trial_count)
        )
        observations = {
            key: np.array([value for trial in trials for value in trial[key]]) for key in trials[0]
        }
        condition_cells = [signal_name, " and ".join(map(str, speaker_counts))]
        if len(speaker_counts) > 1:
            # The other rows already cover comparisons on a single corpus.
            false_positive_cells = [
                _format_mean(observations[system_count, corpus_count]) if corpus_count > 1 else ""
                for system_count, corpus_count in COMPARISON_SIZES
            ]
            yield [*condition_cells, "", "", "", *false_positive_cells, ""]
            continue

        true_accuracy = 1 / LABEL_COUNT
        power_cell = ""
        if signal_strength:
            true_accuracy = observations["accuracy"].mean()
            power = _format_mean(observations["is_detected"])
            power_cell = f"{power} ({_format_mean(observations['difference'])})"
        lower_bounds, upper_bounds = observations["interval"].reshape(-1, 2).T
        yield [
            *condition_cells,
            format_percentage(true_accuracy, 0),
            _format_mean((lower_bounds <= true_accuracy) & (true_accuracy <= upper_bounds)),
            _format_mean(upper_bounds - lower_bounds),
            *(_format_mean(observations[size]) for size in COMPARISON_SIZES),
            power_cell,
        ]


def _format_mean(values: np.ndarray) -> str:
    """Format the mean of `values` as a percentage, or "none" if `values` is empty."""
    return format_percentage(values.mean()) if len(values) else "none"


def main() -> None:
    trial_count = int(sys.argv[1]) if sys.argv[1:] else DEFAULT_TRIAL_COUNT
    header = ["Signal", "Speakers per label", "Accuracy", "Coverage", "Width"]
    header += [
        f"False positives, {system_count} on {corpus_count}"
        for system_count, corpus_count in COMPARISON_SIZES
    ]
    print_table([*header, "Power (difference)"], compute_rows(trial_count))


if __name__ == "__main__":
    main()
