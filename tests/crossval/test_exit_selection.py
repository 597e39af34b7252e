"""The selection of exit rules, on synthetic outputs of an early stage and a correct last stage."""

import numpy as np
import pytest

from slidcli.crossval.exit_selection import CascadePlan, HeldOutTrials, select_exit_rules
from slidcli.features.cascade_stages import CandidateStage, compute_exit_costs
from slidcli.models.model import ExitRule, ModelOutput, combine_stage_outputs

SAMPLE_COUNT = 1000
INDICES = np.arange(SAMPLE_COUNT)
IS_AUGMENTED = INDICES % 2 == 1
CHEAP_STAGE = CandidateStage("cheap", np.ones(1, bool), exit_cost=0.1, overhead_cost=0.1)


def make_output(probabilities, p_values=1.0):
    """Return the output of a two-label stage that gives the true label `probabilities`."""
    probabilities = np.broadcast_to(probabilities, SAMPLE_COUNT)
    log_probabilities = np.log(np.column_stack([probabilities, 1 - probabilities]))
    return ModelOutput(log_probabilities, np.broadcast_to(p_values, SAMPLE_COUNT))


LAST_OUTPUT = make_output(0.9999)
REJECTING_OUTPUT = make_output(0.5, p_values=0.0)
# Half of the samples are confident and correct. The others are less confident, and 20% are wrong.
MIXED_PROBABILITIES = np.select([INDICES < 500, INDICES < 900], [0.999, 0.91], 0.09)


def select_rule(
    output, max_accuracy_loss=0.005, out_of_set_output=REJECTING_OUTPUT, stage=CHEAP_STAGE
):
    out_of_set_outputs = [out_of_set_output, REJECTING_OUTPUT]
    trials = HeldOutTrials([output, LAST_OUTPUT], out_of_set_outputs, IS_AUGMENTED)
    [rule] = select_exit_rules(trials, CascadePlan([stage], max_accuracy_loss))
    return rule


@pytest.mark.parametrize(("max_accuracy_loss", "expected_fraction"), [(0.005, 0.5), (0.11, 1)])
def test_exits_are_the_most_that_the_accuracy_limit_allows(max_accuracy_loss, expected_fraction):
    output = make_output(MIXED_PROBABILITIES)
    rule = select_rule(output, max_accuracy_loss)
    assert rule.compute_exit_mask(output).mean() == expected_fraction


def test_accuracy_limit_applies_to_the_augmentations_alone():
    is_wrong = IS_AUGMENTED & (INDICES < 12)  # 1.2% of the augmentations, and 0.6% of all samples
    assert select_rule(make_output(np.where(is_wrong, 0.001, 0.999)), 0.01) is None


def test_too_few_samples_cannot_demonstrate_the_accuracy_limit():
    assert select_rule(make_output(0.999), max_accuracy_loss=0.5 / SAMPLE_COUNT) is None


def test_small_saving_gives_no_cascade():
    probabilities = np.where(INDICES < 150, 0.999, 0.4)  # 15% leave, which saves 5%
    assert select_rule(make_output(probabilities)) is None


def test_rule_excludes_clips_that_only_the_early_stage_accepts_as_in_set():
    output = make_output(0.999, p_values=np.where(INDICES < 600, 0.9, 0.32))
    rule = select_rule(output, out_of_set_output=make_output(0.999, p_values=0.32))
    assert rule.min_in_set_p_value > 0.32


@pytest.mark.parametrize(("exit_cost", "expected_threshold"), [(0.1, 0.25), (0.6, 0.35)])
def test_costlier_stage_has_a_higher_in_set_threshold(exit_cost, expected_threshold):
    stage = CHEAP_STAGE._replace(exit_cost=exit_cost, overhead_cost=0)
    rule = select_rule(make_output(0.999, p_values=INDICES / SAMPLE_COUNT), stage=stage)
    assert rule.min_in_set_p_value == expected_threshold


def test_clip_leaves_at_the_first_stage_whose_two_thresholds_it_reaches():
    rule = ExitRule(min_confidence=0.9, min_in_set_p_value=0.3)
    first_output = make_output(np.where(INDICES == 1, 0.8, 0.95), np.where(INDICES < 2, 0.5, 0.1))
    second_output = make_output(0.99, np.where(INDICES < 3, 0.6, 0.1))
    output = combine_stage_outputs([first_output, second_output, LAST_OUTPUT], [rule, rule])
    assert output.exit_stages[:4].tolist() == [0, 1, 1, 2]
    assert output.in_set_p_values[:4].tolist() == [0.5, 0.6, 0.6, 1]


@pytest.mark.parametrize(("is_active", "expected_cost"), [(True, 1.1), (False, 1)])
def test_last_stage_pays_only_for_active_stages(is_active, expected_cost):
    assert compute_exit_costs([CHEAP_STAGE], [is_active])[-1] == expected_cost
