"""The stability of feature selection (Nogueira, Sechidis and Brown 2018), and its chance level."""

import numpy as np

from slidcli.scoring.intervals import SIGNIFICANCE_LEVEL


def compute_stability(masks: np.ndarray) -> float:
    """Return the stability index of boolean `masks`, of shape (selections, features).

    It is 1 for identical masks and about 0 for random masks. It is NaN for fewer than two masks,
    or if all masks are full or all are empty.
    """
    if len(masks) < 2 or masks.all() or not masks.any():
        return np.nan
    selected_fraction = masks.mean()
    chance_variance = selected_fraction * (1 - selected_fraction)
    return float(1 - masks.var(axis=0, ddof=1).mean() / chance_variance)


def compute_chance_rate_range(masks: np.ndarray, family_sizes: np.ndarray) -> np.ndarray:
    """Return the 95% range of each family's selection rate in one random mask.

    The range is not narrowed by the number of masks, because folds share most training rows.

    Args:
        masks: Boolean masks, with the features on the last axis. The random mask has their mean
            size.
        family_sizes: The number of features in each family.

    Returns:
        The lower and upper rates, of shape (2, families).
    """
    from scipy.stats import hypergeom

    feature_count = masks.shape[-1]
    selected_count = round(masks.mean() * feature_count)
    counts = hypergeom.interval(1 - SIGNIFICANCE_LEVEL, feature_count, selected_count, family_sizes)
    return np.array(counts) / family_sizes
