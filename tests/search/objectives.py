"""Synthetic objective functions, and a factory of optimisers that minimise them."""

import numpy as np

from slidcli.search import MASK_OPTIMISERS, POINT_OPTIMISERS
from slidcli.search.spaces import MaskSpace, PointSpace

MASK_SEARCH_METHODS = [name for name in MASK_OPTIMISERS.entries if name != "all"]
HS_NMR_CODE_VARIANT = {"kind": "hs_nmr", "follows": "code"}


def compute_mask_fitness(masks):
    """Score `masks`, of which only the first 10% of bits are informative. The minimum is 0.01."""
    informative_count = masks.shape[1] // 10
    recall = masks[:, :informative_count].mean(axis=1)
    false_positive_rate = masks[:, informative_count:].mean(axis=1)
    error = 0.5 * (1 - recall) + 0.1 * false_positive_rate
    return 0.9 * error + 0.1 * masks.mean(axis=1)


def compute_point_fitness(points):
    """Score `points` with a sphere function whose minimum is at 0.3 in every coordinate."""
    return ((points - 0.3) ** 2).sum(axis=1)


def create_mask_optimiser(method, seed=0, bit_count=200):
    return _create_optimiser(MASK_OPTIMISERS, method, MaskSpace(bit_count), seed)


def create_point_optimiser(method, seed=0):
    space = PointSpace((None,) * 3, np.ndarray.tobytes)
    return _create_optimiser(POINT_OPTIMISERS, method, space, seed)


def format_method_id(method):
    """Return a pytest id for `method`, which is a name or a dictionary of options."""
    return method if isinstance(method, str) else "-".join(map(str, method.values()))


def _create_optimiser(registry, method, space, seed):
    settings = registry.parse_component(method)
    optimiser_class = registry.load_class(settings.kind)
    return optimiser_class(settings, space, np.random.default_rng(seed))
