"""Selection of a cascade's exit rules on held-out scores, for the lowest cost within two limits."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from slidcli.features.cascade_stages import CandidateStage, compute_exit_costs
from slidcli.inference.rejection import DEFAULT_REJECTION_RATE
from slidcli.models.model import ExitRule, ModelOutput, find_exit_stages

CONFIDENCE_THRESHOLDS = (0.998, 0.995, 0.99, 0.98, 0.97, 0.95, 0.93, 0.9, 0.85, 0.8, 0.7, 0.5)
P_VALUE_THRESHOLDS = (0.5, 0.4, 0.35, 0.3, 0.25)
# An early stage recognises other languages less reliably than the last one, and clips of the
# training labels reveal only part of that. Its p-value threshold therefore has a lower bound,
# which is interpolated by the stage's cost: a stage that saves less time takes less risk.
BOUND_EXIT_COSTS = (0.15, 1.0)
P_VALUE_BOUNDS = (0.25, 0.4)
# The limit on the additional fraction of out-of-set clips that the early stages accept.
MAX_ACCEPTANCE_INCREASE = 0.05
# A smaller estimated saving may be less than the time to load another checkpoint.
MIN_COST_SAVING = 0.1

ExitRules = list[ExitRule | None]


class CascadePlan(NamedTuple):
    """The early stages that training may use, and the accuracy that they may lose."""

    stages: list[CandidateStage]
    max_accuracy_loss: float


@dataclass(frozen=True)
class HeldOutTrials:
    """The calibrated outputs of every stage on held-out clips and their augmentations.

    Attributes:
        outputs: The output of each stage.
        out_of_set_outputs: The same as if the model lacked each sample's true label.
        is_augmented: Whether each sample is an augmentation instead of an original clip.
    """

    outputs: Sequence[ModelOutput]
    out_of_set_outputs: Sequence[ModelOutput]
    is_augmented: np.ndarray

    def estimate_acceptance(self, exit_rules: ExitRules) -> float:
        """Return the fraction of original clips that would be accepted without their label."""
        leaves_early = find_exit_stages(self.out_of_set_outputs, exit_rules) < len(exit_rules)
        passes_last_stage = self.out_of_set_outputs[-1].in_set_p_values >= DEFAULT_REJECTION_RATE
        return float((leaves_early | passes_last_stage)[~self.is_augmented].mean())

    @cached_property
    def expected_losses(self) -> np.ndarray:
        """The expected additional error of each stage on each sample, of shape (stages, samples).

        It is the last stage's probability of its own label minus that of the stage's label. Unlike
        a count of errors, it is never offset by a stage that is correct by chance.
        """
        probabilities = np.exp(self.outputs[-1].log_probabilities)
        labels = np.array([output.y_pred for output in self.outputs])
        return probabilities.max(axis=1) - probabilities[np.arange(len(probabilities)), labels]


def select_exit_rules(trials: HeldOutTrials, plan: CascadePlan) -> ExitRules:
    """Return a rule or None for each of `plan.stages`. All are None below `MIN_COST_SAVING`.

    Each step of a coordinate descent replaces the rule of one stage by the one that lowers the
    cost most, within the limits on accuracy and on the acceptance of out-of-set clips.
    """
    no_rules: ExitRules = [None] * len(plan.stages)
    max_acceptance = trials.estimate_acceptance(no_rules) + MAX_ACCEPTANCE_INCREASE
    candidates = [
        (index, rule) for index, stage in enumerate(plan.stages) for rule in _list_rules(stage)
    ]

    def compute_feasible_cost(exit_rules: ExitRules) -> float:
        exit_stages = find_exit_stages(trials.outputs, exit_rules)
        if (
            _estimate_accuracy_loss(trials, exit_stages) > plan.max_accuracy_loss
            or trials.estimate_acceptance(exit_rules) > max_acceptance
        ):
            return math.inf
        exit_costs = compute_exit_costs(plan.stages, [bool(rule) for rule in exit_rules])
        return float(exit_costs[exit_stages[~trials.is_augmented]].mean())

    best_rules = no_rules
    best_cost = 1.0
    while True:
        neighbours = [
            [*best_rules[:index], rule, *best_rules[index + 1 :]] for index, rule in candidates
        ]
        costs = [compute_feasible_cost(neighbour) for neighbour in neighbours]
        if min(costs) >= best_cost:
            return best_rules if best_cost <= 1 - MIN_COST_SAVING else no_rules
        best_cost = min(costs)
        best_rules = neighbours[costs.index(best_cost)]


def _list_rules(stage: CandidateStage) -> list[ExitRule]:
    """Return the candidate rules of `stage`, strictest first, so that the strictest wins a tie."""
    min_p_value = np.interp(stage.exit_cost, BOUND_EXIT_COSTS, P_VALUE_BOUNDS)
    return [
        ExitRule(min_confidence=confidence, min_in_set_p_value=p_value)
        for confidence, p_value in product(CONFIDENCE_THRESHOLDS, P_VALUE_THRESHOLDS)
        if p_value >= min_p_value
    ]


def _estimate_accuracy_loss(trials: HeldOutTrials, exit_stages: np.ndarray) -> float:
    """Return the greater of the expected losses on the original and on the augmented samples."""
    losses = trials.expected_losses[exit_stages, np.arange(len(exit_stages))]
    # One additional error among all samples prevents a cascade that too few clips have tested.
    return 1 / len(losses) + max(
        losses[trials.is_augmented == is_augmented].mean()
        for is_augmented in np.unique(trials.is_augmented)
    )
