"""The significance tests of feature families, on constructed outcomes."""

import numpy as np
import pandas as pd
import pytest

from slidcli.features.families import build_families
from slidcli.report.importance import describe_important_families
from slidcli.scoring.importance import SubsetOutcomes, summarise_importance
from slidcli.scoring.predictions import Predictions

CLIP_COUNT = 200


def summarise_families(correct_counts, groupings, selected_counts=None):
    """Return the importance if each family alone classifies that many of the clips correctly.

    `selected_counts` has the count with the selected features, and then that without each family.
    """
    clip_indices = np.arange(CLIP_COUNT)
    families = [family for item in groupings.items() for family in build_families(*item)]
    predictions = Predictions(
        labels=["a", "b"],
        clips=pd.DataFrame({"fold": np.zeros(CLIP_COUNT, int)}),
        y_true=clip_indices % 2,
        probabilities=np.ones((CLIP_COUNT, 2)),
        selects_features=selected_counts is not None,
        speakers=clip_indices,
        masks=np.ones((1, 1, len(families[0].mask)), bool),
    )
    alone = clip_indices < np.array(correct_counts)[:, None]
    without = np.broadcast_to(alone[0], alone.shape)
    selected = clip_indices < np.array(selected_counts or [0])[:, None]
    outcomes = SubsetOutcomes(
        alone[0], selected[0], alone, without, selected[1:], alone[:1], alone[None, :1]
    )
    return summarise_importance(outcomes, [predictions], families, np.array([1]), "LDA")


def test_marginal_family_matters_among_two():
    importance = summarise_families([120, 100], {"name": list("ab")})
    assert importance.families["significant"].tolist() == [True, False]


def test_marginal_family_does_not_matter_among_ten():
    importance = summarise_families([120] + [100] * 9, {"name": list("abcdefghij")})
    assert not importance.families["significant"].any()


def test_loss_from_the_selected_features_makes_a_family_significant():
    importance = summarise_families([100, 100], {"name": list("ab")}, [190, 100, 190])
    assert importance.families["significant"].tolist() == [True, False]


def test_holm_correction_includes_the_tests_of_the_selected_features():
    p_values = [
        summarise_families([120, 100], {"name": list("ab")}, counts).families["alone p"][0]
        for counts in (None, [100, 100, 100])
    ]
    assert p_values[1] == pytest.approx(p_values[0] * 6 / 4)


def test_sentence_names_a_loss_from_the_selected_features():
    groupings = {"name": list("aabb"), "suffix": list("xyxy")}
    importance = summarise_families([160] * 4, groupings, [190, 190, 150, 190, 190])
    assert describe_important_families(importance).endswith("falls most without b (name).")


@pytest.mark.parametrize(
    ("selected_count", "expected"), [(190, "inconclusive"), (100, "No feature family matters")]
)
def test_sentence_without_significant_families_depends_on_the_selected_score(
    selected_count, expected
):
    importance = summarise_families([100, 100], {"name": list("ab")}, [selected_count] * 3)
    assert expected in describe_important_families(importance)


def test_grouping_does_not_lead_if_its_excluded_families_are_weakly_informative():
    groupings = {"name": list("aaabbb"), "suffix": list("xyzxyz")}
    importance = summarise_families([160, 100, 130, 116, 116], groupings)
    assert importance.families["significant"].tolist() == [True, False, True, False, False]
    assert importance.leading_grouping == "name"
