"""The choice between a search's best mask, its start and all features."""

from types import SimpleNamespace

import numpy as np
import pytest

from slidcli import Experiment
from slidcli.experiment.select import ALL_FEATURES_NOTE
from slidcli.selection.fitness import MaskEvaluation
from slidcli.selection.mask_selection import select_mask
from slidcli.selection.noise_check import choose_mask
from slidcli.selection.options import SelectOptions
from tests.selection.problems import build_shifted_problem

ROW_COUNT = 400
FEATURE_INDICES = np.arange(200)


def make_evaluation(error_count):
    """Misclassify the first rows, so that a gain of n errors is sqrt(n) standard errors."""
    is_misclassified = np.arange(ROW_COUNT) < error_count
    row_weights = np.full(ROW_COUNT, 1 / ROW_COUNT)
    return MaskEvaluation(error_count / ROW_COUNT, is_misclassified, row_weights, 2)


def choose(*, full, start, best, seed=None, changed_count=2, allows_all_features=True):
    """Return the name of the chosen mask, from the error count of each."""
    names_by_size = {200: "full", 20: "start", 20 + changed_count: "best"}
    error_counts = {"full": full, "start": start, "best": best}
    fitness_function = SimpleNamespace(
        evaluate_mask=lambda mask: make_evaluation(error_counts[names_by_size[mask.sum()]])
    )
    ranking_start = SimpleNamespace(
        masks=[FEATURE_INDICES < 20], best_seed_evaluation=make_evaluation(seed or start)
    )
    best_mask = 20 + changed_count > FEATURE_INDICES
    mask, evaluation = choose_mask(
        best_mask, ranking_start, fitness_function, allows_all_features=allows_all_features
    )
    assert evaluation.fitness == fitness_function.evaluate_mask(mask).fitness
    return names_by_size[mask.sum()]


def test_all_features_win_if_every_gain_is_small():
    assert choose(full=100, start=99, best=95) == "full"


def test_start_wins_if_search_gain_is_small():
    assert choose(full=100, start=90, best=85) == "start"


def test_best_mask_wins_with_large_gain():
    assert choose(full=100, start=90, best=70) == "best"


def test_more_changed_features_require_larger_gain():
    assert choose(full=100, start=90, best=70, changed_count=50) == "start"


def test_cross_fitted_loss_vetoes_other_masks():
    assert choose(full=100, start=50, best=10, seed=110) == "full"


def test_start_loses_if_seeds_are_at_chance():
    assert choose(full=195, start=120, best=115, seed=190) == "full"


def test_seeds_at_chance_count_if_all_features_are_worse():
    assert choose(full=230, start=120, best=115, seed=190) == "start"


def test_all_features_are_excluded_with_requested_size():
    assert choose(full=10, start=90, best=89, allows_all_features=False) == "start"


def test_default_search_keeps_all_features_if_all_are_needed():
    problem = build_shifted_problem(600, 300, 300, 0.2)
    assert select_mask(SelectOptions(budget=200), problem, 0).mask.all()


@pytest.mark.parametrize(("noise_check", "keeps_all"), [(None, False), (True, True)])
def test_hs_nmr_is_checked_only_on_request(noise_check, keeps_all):
    options = SelectOptions(method="hs_nmr", budget=100, noise_check=noise_check)
    assert select_mask(options, build_shifted_problem(200, 20, 0, 0), 0).mask.all() == keeps_all


def test_checked_hs_nmr_keeps_large_gain():
    options = SelectOptions(method="hs_nmr", noise_check=True, fitness={"classifier": "knn"})
    assert select_mask(options, build_shifted_problem(200, 150, 2, 2), 0).mask.mean() < 0.5


def test_select_explains_mask_with_all_features(tmp_path):
    y = np.arange(400) % 2
    X = np.random.default_rng(0).standard_normal((400, 2)) + 2 * y[:, None]
    np.savez(tmp_path / "table.npz", X=X, label=y)
    corpus = {"layout": "table", "path": tmp_path / "table.npz"}
    config = {"corpus": corpus, "runs": tmp_path, "select": {"budget": 10}, "compute": {"jobs": 1}}
    assert ALL_FEATURES_NOTE in Experiment(config).select().notes
