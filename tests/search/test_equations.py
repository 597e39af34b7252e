"""The optimisers' update equations, against reference values computed by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from slidcli.search import MASK_OPTIMISERS, bat, gravitational, operators, transfer
from slidcli.search.base import select_fittest
from slidcli.search.grasshopper import compute_social_force, compute_swarm_step
from slidcli.search.mole_rat import compute_breeder_trial, compute_worker_trial
from slidcli.search.ring_harmony import compute_ring_move
from tests.search.objectives import create_mask_optimiser

STEP_SIZES = np.array([0.8, 0.6, 0.5, 0.3])
WORKER_TRIAL = np.array([0.2, 0.6, 1.5, -0.3])


def parse_bits(text, dtype=bool):
    return np.array([digit == "1" for digit in text], dtype)


def assert_close(actual, expected):
    assert_allclose(actual, expected, atol=1e-4)


@pytest.fixture
def particle_swarm():
    """A swarm of one particle with one unset bit, whose random draws are fixed."""
    optimiser = create_mask_optimiser("bpso", bit_count=1)
    random_draws = iter([0.25, 0.5, 0.86])
    optimiser.sample_uniform = lambda: next(random_draws)
    optimiser.members = np.array([[False]])
    optimiser.velocity = np.array([[0.4]])
    optimiser.personal_best = 1
    optimiser.best = 1
    return optimiser


def test_s_transfer_matches_reference():
    assert_close(transfer.apply_s_transfer(np.array([0, 1, -1])), [0.5, 0.7311, 0.2689])


def test_v_transfer_matches_reference():
    assert_close(transfer.apply_v_transfer(np.array([0, 1, -2])), [0, 0.7071, 0.8944])


@pytest.mark.parametrize(
    ("rule", "expected_bits"), [("steep", "0110"), ("s", "1110"), ("v", "0010"), ("sign", "1110")]
)
def test_binarisation_rule_matches_reference(rule, expected_bits):
    mask = transfer.binarise_trial(rule, WORKER_TRIAL, parse_bits("1010"), np.full(4, 0.52))
    assert_array_equal(mask, parse_bits(expected_bits))


def test_mole_rat_worker_trial_matches_reference():
    positions = [parse_bits(text, float) for text in ("1010", "0110", "1001")]
    assert_close(compute_worker_trial(*positions, STEP_SIZES), WORKER_TRIAL)


@pytest.mark.parametrize(
    ("rule", "expected_trial"),
    [("printed", [0.2, -0.2, 0.5, 0]), ("convex", [1, 0.4, 0.5, 0])],
    ids=["printed", "convex"],
)
def test_mole_rat_breeder_trial_matches_reference(rule, expected_trial):
    positions = [parse_bits(text, float) for text in ("1100", "1010")]
    assert_close(compute_breeder_trial(*positions, STEP_SIZES, rule), expected_trial)


def test_select_fittest_returns_lowest_fitness_in_ascending_order():
    _, fitness = select_fittest(3, np.eye(6), np.array([0.2, 0.3, 0.5, 0.4, 0.1, 0.6]))
    assert_close(fitness, [0.1, 0.2, 0.3])


def test_gravitational_flip_probability_matches_reference():
    assert_close(gravitational.compute_flip_probability(1.0), 0.7616)


def test_gravitational_masses_match_reference():
    assert_close(gravitational.compute_masses(np.array([0.1, 0.2, 0.4])), [0.6, 0.4, 0])


def test_bat_flip_probability_matches_reference():
    assert_close(bat.compute_flip_probability(1.0), 0.6391)


def test_levy_scale_matches_reference():
    assert_close(operators.compute_levy_scale(1.5), 0.6966)


def test_levy_step_matches_reference():
    assert_close(operators.compute_levy_scale(1.5) / 0.5 ** (1 / 1.5), 1.1057)


def test_firefly_attraction_matches_reference():
    assert_close(MASK_OPTIMISERS.parse_component("bffa").compute_attraction(0.5), 0.6852)


def test_encircling_move_matches_reference():
    moves = operators.compute_encircling_move(np.array([1, 1, 0]), 0, 0.5, 1.0)
    assert_close(moves.mean(), 0.3333)


def test_grey_wolf_bit_probability_matches_reference():
    moves = operators.compute_encircling_move(np.array([1, 1, 0]), 0, 0.5, 1.0)
    assert_close(transfer.apply_s_transfer(10 * (moves.mean() - 0.5)), 0.1589)


def test_spiral_move_matches_reference():
    assert_close(operators.compute_spiral_move(1, 0, 0.5), -0.6487)


@pytest.mark.parametrize(("uses_product", "expected_bits"), [(True, "0010"), (False, "0000")])
def test_ring_move_matches_reference(uses_product, expected_bits):
    masks = [parse_bits(text) for text in ("1010", "1100", "0110", "1001")]
    assert_array_equal(compute_ring_move(*masks, uses_product), parse_bits(expected_bits))


def test_particle_velocity_matches_reference(particle_swarm):
    particle_swarm.propose_candidates()
    assert_close(particle_swarm.velocity.item(), 1.7)


def test_particle_flip_probability_matches_reference(particle_swarm):
    particle_swarm.propose_candidates()
    assert_close(transfer.apply_v_transfer(particle_swarm.velocity).item(), 0.8619)


def test_particle_bit_flips_if_draw_is_below_flip_probability(particle_swarm):
    assert particle_swarm.propose_candidates().all()


def test_grasshopper_social_force_matches_reference():
    assert_close(compute_social_force(np.array([2, 2.5, 3])), [-0.0035, 0.0124, 0.0179])


def test_grasshopper_swarm_step_matches_reference():
    assert_close(compute_swarm_step(np.array([[0.2], [0.7]]), 0.2, 0.5).ravel(), [0.2015, 0.1985])
