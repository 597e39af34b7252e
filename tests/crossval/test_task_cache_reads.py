"""The number of times that the task runner reads a cached result."""

from collections import Counter

import pytest

from slidcli.store.cache import Cache
from tests.helpers import create_table_project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def hit_counts(tmp_path_factory):
    """The cache hits by key, for an `evaluate` with a cold cache and one with a warm cache."""
    project = create_table_project(tmp_path_factory.mktemp("cache_reads"))
    original_get = Cache.get
    hit_counts = {"cold": Counter(), "warm": Counter()}

    def count_hits(cache, kind, key):
        arrays = original_get(cache, kind, key)
        hit_counts[cache_state][key] += bool(arrays)
        return arrays

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(Cache, "get", count_hits)
        for cache_state in hit_counts:
            project.run_command("evaluate", name=cache_state)
    return hit_counts


def test_computed_result_is_not_reread(hit_counts):
    assert max(hit_counts["cold"].values()) == 0


def test_cached_result_is_read_once(hit_counts):
    assert max(hit_counts["warm"].values()) == 1
