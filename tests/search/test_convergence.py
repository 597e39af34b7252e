"""The fitness that each mask optimiser reaches on a synthetic objective, over fixed seeds."""

import numpy as np
import pytest

from slidcli.search.driver import run_search
from tests.search.objectives import compute_mask_fitness, create_mask_optimiser, format_method_id

MIN_MARGIN_OVER_RANDOM_SEARCH = 0.03
# The searches are seeded, so the tolerance can be less than the difference between two variants
# of one optimiser. A deliberate change to an optimiser requires a new reference value.
FITNESS_TOLERANCE = 0.0005
REFERENCE_FITNESS = [
    ("bgwo", 0.0112),
    ("hs", 0.0188),
    ("bwo", 0.0250),
    ("balo", 0.0268),
    ("bgsa", 0.0292),
    ("bffa", 0.0294),
    ("hs_nmr", 0.0366),
    ("bmfo", 0.0448),
    ("abbsf", 0.0504),
    ("bkha", 0.0634),
    ("bpso", 0.0688),
    ("rths", 0.0726),
    ("bga", 0.0772),
    ("bdfa", 0.0804),
    ("bcs", 0.0870),
    ("bba", 0.0916),
    ("bnmr", 0.1222),
    ({"kind": "hs_nmr", "transfer": "v"}, 0.0316),
    ({"kind": "hs_nmr", "transfer": "s"}, 0.0464),
    ({"kind": "hs_nmr", "transfer": "sign"}, 0.0618),
    ({"kind": "bnmr", "breeder": "convex"}, 0.0732),
]
GENETIC_VARIANTS = [
    {"kind": "group_ga", "selection": "roulette"},
    {"kind": "group_ga", "selection": "tournament"},
    {"kind": "group_ga", "selection": "hybrid"},
    {"kind": "group_ga", "crossover": "one_point"},
    {"kind": "group_ga", "crossover": "two_point"},
]


@pytest.fixture(scope="module")
def measure_mean_fitness():
    """A memoised function that returns a method's mean best fitness over five seeds."""
    fitness_by_method_id = {}

    def measure_fitness(method):
        method_id = format_method_id(method)
        if method_id not in fitness_by_method_id:
            results = [
                run_search(create_mask_optimiser(method, seed), compute_mask_fitness, 1200)
                for seed in range(5)
            ]
            fitness_by_method_id[method_id] = np.mean([result.fitness for result in results])
        return fitness_by_method_id[method_id]

    return measure_fitness


@pytest.mark.parametrize(
    ("method", "expected_fitness"),
    REFERENCE_FITNESS,
    ids=[format_method_id(method) for method, _ in REFERENCE_FITNESS],
)
def test_mean_fitness_matches_reference(measure_mean_fitness, method, expected_fitness):
    assert measure_mean_fitness(method) == pytest.approx(expected_fitness, abs=FITNESS_TOLERANCE)


@pytest.mark.parametrize(
    "method", [method for method, _ in REFERENCE_FITNESS] + GENETIC_VARIANTS, ids=format_method_id
)
def test_optimiser_outperforms_random_search(measure_mean_fitness, method):
    margin = measure_mean_fitness("random") - measure_mean_fitness(method)
    assert margin > MIN_MARGIN_OVER_RANDOM_SEARCH
