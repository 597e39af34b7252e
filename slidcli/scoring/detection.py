"""Detection and calibration metrics, as in the NIST language recognition evaluations.

`posteriors` has shape (clips, classes) and assumes a flat prior. `y_true` has the class index of
each clip. A trial is a pair of a clip and a class, and is a target trial if the class is correct.
"""

import numpy as np


def compute_log_likelihood_ratios(posteriors: np.ndarray) -> np.ndarray:
    """Return the log-likelihood ratio of each trial, in nats and of shape (clips, classes)."""
    posteriors = np.clip(posteriors, 1e-12, 1 - 1e-12)
    return np.log(posteriors) - np.log((1 - posteriors) / (posteriors.shape[1] - 1))


def compute_trial_scores(
    y_true: np.ndarray, posteriors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log-likelihood ratios of the target trials, and of the non-target trials."""
    log_likelihood_ratios = compute_log_likelihood_ratios(posteriors)
    is_target = y_true[:, None] == np.arange(posteriors.shape[1])
    return log_likelihood_ratios[is_target], log_likelihood_ratios[~is_target]


def compute_auc(target_scores: np.ndarray, non_target_scores: np.ndarray) -> float:
    """Return the area under the ROC curve. A tied pair of scores counts as one half."""
    non_target_scores = np.sort(non_target_scores)
    lower_counts = np.searchsorted(non_target_scores, target_scores, "left")
    lower_or_equal_counts = np.searchsorted(non_target_scores, target_scores, "right")
    return float((lower_counts + lower_or_equal_counts).mean() / (2 * len(non_target_scores)))


def compute_macro_auc(y_true: np.ndarray, posteriors: np.ndarray) -> float:
    """Return the mean one-vs-rest AUC of the classes in `y_true`, or NaN with only one class."""
    test_labels = np.unique(y_true)
    if len(test_labels) < 2:
        return np.nan
    class_aucs = [
        compute_auc(posteriors[y_true == label, label], posteriors[y_true != label, label])
        for label in test_labels
    ]
    return float(np.mean(class_aucs))


def compute_equal_error_rate(target_scores: np.ndarray, non_target_scores: np.ndarray) -> float:
    """Return the interpolated miss rate at the threshold where it equals the false alarm rate."""
    thresholds = np.append(np.unique(np.append(target_scores, non_target_scores)), np.inf)
    miss_rates = np.searchsorted(np.sort(target_scores), thresholds) / len(target_scores)
    true_negative_counts = np.searchsorted(np.sort(non_target_scores), thresholds)
    false_alarm_rates = 1 - true_negative_counts / len(non_target_scores)
    return float(np.interp(0, miss_rates - false_alarm_rates, miss_rates))


def compute_cllr(target_scores: np.ndarray, non_target_scores: np.ndarray) -> float:
    """Return the log-likelihood-ratio cost in bits, for scores that are log ratios in nats."""
    target_cost = np.logaddexp(0, -target_scores).mean()
    non_target_cost = np.logaddexp(0, non_target_scores).mean()
    return float((target_cost + non_target_cost) / (2 * np.log(2)))


def compute_cavg(y_true: np.ndarray, posteriors: np.ndarray) -> float:
    """Return the closed-set average detection cost, with a target prior of 0.5.

    The average is over the classes in `y_true`. With only one class, the result is NaN.
    """
    test_labels = np.unique(y_true)
    if len(test_labels) < 2:
        return np.nan
    is_accepted = compute_log_likelihood_ratios(posteriors)[:, test_labels] > 0
    acceptance_rates = np.stack(
        [is_accepted[y_true == label].mean(axis=0) for label in test_labels]
    )
    hit_rates = np.diag(acceptance_rates)
    false_alarm_rates = (acceptance_rates.sum(axis=0) - hit_rates) / (len(test_labels) - 1)
    return float(np.mean(1 - hit_rates + false_alarm_rates) / 2)


def compute_calibration_error(y_true: np.ndarray, posteriors: np.ndarray) -> float:
    """Return the expected calibration error of `posteriors`, of shape (clips, labels)."""
    return compute_confidence_error(posteriors.argmax(axis=1) == y_true, posteriors.max(axis=1))


def compute_confidence_error(
    is_correct: np.ndarray, confidences: np.ndarray, bin_count: int = 15
) -> float:
    """Return the expected calibration error, over `bin_count` confidence bins of equal width."""
    bin_edges = np.linspace(0, 1, bin_count + 1)[1:-1]
    bin_indices = np.searchsorted(bin_edges, confidences - 1e-12)
    bin_errors = np.bincount(bin_indices, is_correct - confidences)
    return float(np.abs(bin_errors).sum() / len(is_correct))
