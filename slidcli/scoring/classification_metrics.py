"""Metrics of hard decisions. Confusion matrices have true classes in rows, and 0/0 gives 0."""

import numpy as np


def divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide elementwise, with a result of 0 where `denominator` is 0."""
    quotient = np.zeros(np.shape(numerator))
    return np.divide(numerator, denominator, out=quotient, where=np.asarray(denominator) != 0)


def compute_confusion_matrix(
    y_true: np.ndarray, y_pred: np.ndarray, class_count: int
) -> np.ndarray:
    """Count the pairs of class indices in `y_true` (rows) and `y_pred` (columns)."""
    counts = np.bincount(y_true * class_count + y_pred, minlength=class_count**2)
    return counts.reshape(class_count, class_count)


def compute_accuracy(confusion_matrix: np.ndarray) -> float:
    return float(np.trace(confusion_matrix) / confusion_matrix.sum())


def compute_balanced_accuracy(confusion_matrix: np.ndarray) -> float:
    """Return the mean recall of the classes that have at least one test clip."""
    class_sizes = confusion_matrix.sum(axis=1)
    recalls = divide_or_zero(np.diag(confusion_matrix), class_sizes)
    return float(recalls[class_sizes > 0].mean())


def compute_per_class_metrics(confusion_matrix: np.ndarray) -> dict[str, np.ndarray]:
    """Return one-vs-rest metrics by name, each of shape (classes,)."""
    tp = np.diag(confusion_matrix).astype(float)
    fn = confusion_matrix.sum(axis=1) - tp
    fp = confusion_matrix.sum(axis=0) - tp
    tn = confusion_matrix.sum() - tp - fn - fp
    precision = divide_or_zero(tp, tp + fp)
    recall = divide_or_zero(tp, tp + fn)
    specificity = divide_or_zero(tn, tn + fp)
    mcc_denominator = np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))
    return {
        "precision": precision,
        "recall": recall,
        "f1": divide_or_zero(2 * precision * recall, precision + recall),
        "specificity": specificity,
        "fpr": divide_or_zero(fp, fp + tn),
        "fnr": divide_or_zero(fn, fn + tp),
        "fdr": divide_or_zero(fp, fp + tp),
        "npv": divide_or_zero(tn, tn + fn),
        "one_vs_rest_accuracy": (tp + tn) / confusion_matrix.sum(),
        "mcc": divide_or_zero(tp * tn - fp * fn, mcc_denominator),
        "g_mean": np.sqrt(recall * specificity),
        "hard_auc": (recall + specificity) / 2,
    }


def compute_multiclass_mcc(confusion_matrix: np.ndarray) -> float:
    """Return the multiclass Matthews correlation coefficient, in [-1, 1]."""
    true_counts = confusion_matrix.sum(axis=1).astype(float)
    predicted_counts = confusion_matrix.sum(axis=0).astype(float)
    clip_count = true_counts.sum()
    covariance = np.trace(confusion_matrix) * clip_count - predicted_counts @ true_counts
    predicted_variance = clip_count**2 - predicted_counts @ predicted_counts
    true_variance = clip_count**2 - true_counts @ true_counts
    return float(divide_or_zero(covariance, np.sqrt(predicted_variance * true_variance)))
