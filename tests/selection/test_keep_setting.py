"""`select.keep`, the number of features that a search must select."""

import numpy as np
import pytest

from slidcli.search import MASK_OPTIMISERS
from slidcli.selection.transformer import FeatureSelector
from tests.helpers import make_synthetic_data


@pytest.mark.parametrize("method", sorted(set(MASK_OPTIMISERS.entries) - {"all"}))
def test_search_selects_requested_feature_count(method):
    X, y, _ = make_synthetic_data()
    assert FeatureSelector(method, keep=5, budget=80).fit(X, y).support_.sum() == 5


def test_search_with_keep_selects_informative_features():
    X, y, _ = make_synthetic_data(informative_count=3)
    assert FeatureSelector(keep=3).fit(X, y).get_support(indices=True).tolist() == [0, 1, 2]


def test_group_search_rounds_keep_up_to_whole_groups():
    X, y, _ = make_synthetic_data()
    selector = FeatureSelector(keep=4, budget=60, column_groups=np.arange(30) // 3)
    assert selector.fit(X, y).support_.sum() == 6


def test_changed_keep_invalidates_cached_search(table_project):
    results = [table_project.run_command("select", select__keep=keep) for keep in (3, 7)]
    assert [result["selected"] for result in results] == [3, 7]
