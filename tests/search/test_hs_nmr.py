"""The variant of HS-NMR that follows its authors' published code."""

from typing import NamedTuple

import numpy as np
import pytest

from tests.search.objectives import HS_NMR_CODE_VARIANT, compute_mask_fitness, create_mask_optimiser


class HarmonyStep(NamedTuple):
    memory: np.ndarray
    batch: np.ndarray
    harmony_fitness: float
    fitness_before: list[float]
    fitness_after: list[float]


@pytest.fixture
def optimiser():
    return create_mask_optimiser(HS_NMR_CODE_VARIANT)


@pytest.fixture
def harmony_steps(optimiser):
    """The 20 steps of the first harmony phase of `optimiser`."""
    optimiser.tell(compute_mask_fitness(optimiser.ask()))
    steps = []
    for _ in range(20):
        memory = optimiser.members.copy()
        fitness_before = sorted(optimiser.fitness)
        batch = optimiser.ask()
        fitness = compute_mask_fitness(batch)
        optimiser.tell(fitness)
        fitness_after = optimiser.fitness.tolist()
        steps.append(HarmonyStep(memory, batch, fitness[0], fitness_before, fitness_after))
    return steps


def test_initial_masks_select_at_most_half_of_bits():
    optimiser = create_mask_optimiser(HS_NMR_CODE_VARIANT | {"population": 2000}, bit_count=20)
    assert set(optimiser.ask().sum(axis=1)) == set(range(1, 11))


def test_harmony_batch_contains_one_mask(harmony_steps):
    assert {len(step.batch) for step in harmony_steps} == {1}


def test_harmony_copies_every_bit_from_memory(harmony_steps):
    for step in harmony_steps:
        assert (step.memory == step.batch).any(axis=0).all()


def test_harmony_replaces_worst_member_only_if_fitter(harmony_steps):
    for step in harmony_steps:
        *retained_fitness, worst_fitness = step.fitness_before
        expected_fitness = sorted([*retained_fitness, min(worst_fitness, step.harmony_fitness)])
        assert step.fitness_after == expected_fitness


def test_harmony_phase_replaces_at_least_one_member(harmony_steps):
    assert any(step.harmony_fitness < step.fitness_before[-1] for step in harmony_steps)


@pytest.mark.usefixtures("harmony_steps")
def test_mole_rat_batch_follows_harmony_phase(optimiser):
    assert len(optimiser.ask()) >= 16
