"""The moves and the memory of `seeded_hs`."""

import numpy as np

from slidcli.search.driver import run_search
from slidcli.search.seeded_harmony import SeededHarmonySearch
from slidcli.search.spaces import MaskSpace

INITIAL_MASK = np.arange(1000) < 10


def create_optimiser(**space_options):
    space = MaskSpace(len(INITIAL_MASK), INITIAL_MASK[None], **space_options)
    settings = SeededHarmonySearch.Settings(population=60)
    return SeededHarmonySearch(settings, space, np.random.default_rng(0))


def propose_children(**space_options):
    optimiser = create_optimiser(**space_options)
    optimiser.tell(np.zeros(len(optimiser.ask())))
    return optimiser.ask()


def count_moves(children):
    added_counts = (children & ~INITIAL_MASK).sum(axis=1)
    dropped_counts = (~children & INITIAL_MASK).sum(axis=1)
    return set(zip(added_counts.tolist(), dropped_counts.tolist()))


def test_moves_add_drop_or_swap_one_feature():
    assert count_moves(propose_children()) == {(1, 0), (0, 1), (1, 1)}


def test_fixed_feature_count_allows_only_swaps():
    assert count_moves(propose_children(feature_count=10)) == {(1, 1)}


def test_added_features_follow_priors():
    priors = np.where(np.arange(1000) == 500, 1, 1e-9)
    children = propose_children(bit_priors=priors)
    assert np.flatnonzero(children.any(axis=0) & ~INITIAL_MASK).tolist() == [500]


def test_memory_has_no_duplicates():
    optimiser = create_optimiser()
    run_search(optimiser, lambda masks: masks.sum(axis=1).astype(float), 1000)
    assert len(np.unique(optimiser.members, axis=0)) == len(optimiser.members)
