"""The accuracy of each feature family alone and without it, and which families matter."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import pandas as pd

from slidcli.features.families import FeatureFamily
from slidcli.scoring.intervals import (
    SIGNIFICANCE_LEVEL,
    ScoreEstimate,
    compute_accuracy_interval,
    compute_accuracy_p_value,
    compute_pairwise_margins,
    compute_pairwise_p_values,
)
from slidcli.scoring.predictions import Predictions
from slidcli.scoring.protocol_title import ProtocolTitle
from slidcli.scoring.rank_tests import apply_holm_correction
from slidcli.store.stored_names import StoredRecord

# The tests are one-sided, so this level corresponds to one bound of a 95% interval.
ONE_SIDED_LEVEL = SIGNIFICANCE_LEVEL / 2
# The columns of the loss from removing a family from all features, and from the selected ones.
LOSS_COLUMN = "loss"
SELECTED_LOSS_COLUMN = "selected loss"


@dataclass(frozen=True)
class SubsetOutcomes(StoredRecord):
    """Whether each held-out clip is classified correctly. The last axis of each array is the clip.

    Attributes:
        all_features: The outcomes with all features.
        selected: The outcomes with the fold's selected features.
        alone: The outcomes with each family alone, of shape (families, clips).
        without: The outcomes without each family, of shape (families, clips).
        selected_without: The outcomes with the selected features that are not in each family, of
            shape (families, clips). If none remains, the value is the accuracy of guessing.
        ranked: The outcomes with the top-ranked features, of shape (sizes, clips).
        random: The outcomes with random features, of shape (sizes, subsets, clips).
    """

    all_features: np.ndarray
    selected: np.ndarray
    alone: np.ndarray
    without: np.ndarray
    selected_without: np.ndarray
    ranked: np.ndarray
    random: np.ndarray

    STORED_NAMES = {
        "all_features": "all_features",
        "selected": "selected",
        "alone": "alone",
        "without": "without",
        "selected_without": "selected_without",
        "ranked": "ranked",
        "random": "random",
    }

    @classmethod
    def concatenate(cls, folds: Sequence[Self], clip_order: np.ndarray) -> Self:
        """Join the clips of `folds`, and reorder them by the indices `clip_order`."""
        arrays = (
            np.concatenate([getattr(fold, field.name) for fold in folds], axis=-1)
            for field in fields(cls)
        )
        return cls(*(array[..., clip_order] for array in arrays))


@dataclass(frozen=True)
class FeatureImportance:
    """The results on which features matter. Scores are balanced accuracies in percent.

    Attributes:
        families: A row for each family. `docs/importance.md` defines the columns.
        curve: A row for each subset: its `subset` type, its size in `columns`, and its score.
        leading_grouping: The grouping that best localises the information about the label, or None
            if no family matters or no grouping excludes any feature.
        is_label_predictable: Whether an evaluated system, or the classifier of the analysis with
            all or the selected features, is significantly better than chance.
        all_features_score: The score with all features.
        chance_score: The score of guessing.
        classifier_description: The classifier that produced all scores.
        protocol_title: The protocol of the held-out clips.
    """

    families: pd.DataFrame
    curve: pd.DataFrame
    leading_grouping: str | None
    is_label_predictable: bool
    all_features_score: float
    chance_score: float
    classifier_description: str
    protocol_title: ProtocolTitle

    @property
    def is_tested(self) -> bool:
        """Whether there are enough test speakers for intervals and p-values."""
        return bool(self.families["significant"].notna().all())

    @property
    def loss_columns(self) -> list[str]:
        """The columns of `families` that hold a loss. Each has `low`, `high` and `p` columns."""
        return [name for name in (LOSS_COLUMN, SELECTED_LOSS_COLUMN) if name in self.families]


def summarise_importance(
    outcomes: SubsetOutcomes,
    system_predictions: Sequence[Predictions],
    families: list[FeatureFamily],
    curve_sizes: np.ndarray,
    classifier_description: str,
) -> FeatureImportance:
    """Compute the scores, intervals and tests of `outcomes`.

    A family matters if it beats chance alone, or if its removal lowers the score. The first test
    finds families that are redundant with each other, and the second those that help only in
    combination. With selection, a third test removes the family from the selected features, because
    irrelevant features can mask a combination. Holm's correction covers all tests of all families.

    Args:
        outcomes: The outcomes of the clips of the first of `system_predictions`, in the same order.
        system_predictions: The predictions of each evaluated system. The first provides the labels,
            speakers, folds and selected masks.
        families: The families in the order of `outcomes`.
        curve_sizes: The subset sizes in the order of `outcomes`.
        classifier_description: The classifier that produced `outcomes`.
    """
    predictions = system_predictions[0]
    chance = _compute_chance(predictions)
    full_estimate = predictions.estimate_balanced_score(outcomes.all_features[None])
    alone_estimates = list(map(predictions.estimate_balanced_score, outcomes.alone[:, None]))
    without_estimates = list(map(predictions.estimate_balanced_score, outcomes.without[:, None]))

    columns = {
        **_build_score_columns("alone", alone_estimates),
        "alone p": np.array(
            [compute_accuracy_p_value(estimate, chance) for estimate in alone_estimates]
        ),
        **_build_score_columns("without", without_estimates),
        **_build_loss_columns(LOSS_COLUMN, full_estimate, without_estimates),
    }
    subset_estimates = [full_estimate]
    if predictions.selects_features:
        selected_estimate = predictions.estimate_balanced_score(outcomes.selected[None])
        reduced_estimates = list(
            map(predictions.estimate_balanced_score, outcomes.selected_without[:, None])
        )
        columns |= _build_loss_columns(SELECTED_LOSS_COLUMN, selected_estimate, reduced_estimates)
        subset_estimates.append(selected_estimate)

    p_columns = [name for name in columns if name.endswith(" p")]
    p_values = np.array([columns[name] for name in p_columns])
    p_values = apply_holm_correction(p_values.ravel()).reshape(p_values.shape)
    columns.update(zip(p_columns, p_values))
    is_important = (p_values < ONE_SIDED_LEVEL).any(axis=0)
    family_table = pd.DataFrame(
        {
            "grouping": [family.grouping for family in families],
            "family": [family.name for family in families],
            "columns": [int(family.mask.sum()) for family in families],
            "significant": pd.Series(is_important, dtype="boolean").mask(np.isnan(p_values[0])),
            **columns,
        }
    )
    return FeatureImportance(
        families=family_table,
        curve=_build_curve_table(outcomes, predictions, curve_sizes),
        leading_grouping=_select_leading_grouping(
            families, is_important, outcomes.alone, predictions, chance
        ),
        is_label_predictable=_is_label_predictable(subset_estimates, system_predictions),
        all_features_score=100 * full_estimate.mean,
        chance_score=100 * chance,
        classifier_description=classifier_description,
        protocol_title=predictions.protocol_title,
    )


def _compute_chance(predictions: Predictions) -> float:
    """Return the balanced accuracy of guessing among the labels of the test clips."""
    return 1 / len(np.unique(predictions.y_true))


def _is_label_predictable(
    subset_estimates: list[ScoreEstimate], system_predictions: Sequence[Predictions]
) -> bool:
    """Return whether any subset or evaluated system beats chance, after Holm's correction."""
    estimates = subset_estimates + [
        predictions.estimate_balanced_score(predictions.is_correct[None])
        for predictions in system_predictions
    ]
    chance = _compute_chance(system_predictions[0])
    p_values = np.array([compute_accuracy_p_value(estimate, chance) for estimate in estimates])
    return bool((apply_holm_correction(p_values) < ONE_SIDED_LEVEL).any())


def _build_loss_columns(
    name: str, baseline: ScoreEstimate, estimates: list[ScoreEstimate]
) -> dict[str, np.ndarray]:
    """Return the points that `estimates` lose against `baseline`, with bounds and raw p-values."""
    losses = baseline.mean - np.array([estimate.mean for estimate in estimates])
    paired_estimates = [baseline, *estimates]
    margins = compute_pairwise_margins(paired_estimates, comparison_count=1)[0, 1:]
    return {
        name: 100 * losses,
        f"{name} low": 100 * (losses - margins),
        f"{name} high": 100 * (losses + margins),
        f"{name} p": compute_pairwise_p_values(paired_estimates)[0, 1:],
    }


def _build_score_columns(name: str, estimates: list[ScoreEstimate]) -> dict[str, np.ndarray]:
    """Return the scores of `estimates` and their 95% bounds, as percentage columns."""
    intervals = [compute_accuracy_interval(estimate) or (np.nan, np.nan) for estimate in estimates]
    lower_bounds, upper_bounds = 100 * np.array(intervals).T
    return {
        f"{name} %": 100 * np.array([estimate.mean for estimate in estimates]),
        f"{name} low %": lower_bounds,
        f"{name} high %": upper_bounds,
    }


def _build_curve_table(
    outcomes: SubsetOutcomes, predictions: Predictions, sizes: np.ndarray
) -> pd.DataFrame:
    """Return the score of the ranked and random subsets of `sizes`, the selection and all."""
    subsets = [
        *(("anova", size, is_correct[None]) for size, is_correct in zip(sizes, outcomes.ranked)),
        *(("random", size, is_correct) for size, is_correct in zip(sizes, outcomes.random)),
        ("all", predictions.masks.shape[-1], outcomes.all_features[None]),
    ]
    if predictions.selects_features:
        mean_size = predictions.masks.any(axis=1).sum(axis=1).mean()
        subsets.append(("selected", mean_size, outcomes.selected[None]))
    subset_types, subset_sizes, subset_outcomes = zip(*subsets)
    estimates = list(map(predictions.estimate_balanced_score, subset_outcomes))
    return pd.DataFrame(
        {
            "subset": subset_types,
            "columns": np.array(subset_sizes, float),
            **_build_score_columns("balanced accuracy", estimates),
        }
    )


def _select_leading_grouping(
    families: list[FeatureFamily],
    is_important: np.ndarray,
    alone_outcomes: np.ndarray,
    predictions: Predictions,
    chance: float,
) -> str | None:
    """Return the grouping whose important families contain the fewest features.

    Groupings overlap: if only pitch is informative, every statistic of pitch matters too. A
    grouping qualifies only if the features that it excludes show no sign of information.
    """
    masks = np.array([family.mask for family in families])
    groupings = np.array([family.grouping for family in families])
    is_in_unimportant_family = masks[~is_important].any(axis=0)
    feature_counts = {}
    for grouping in dict.fromkeys(groupings[is_important].tolist()):
        is_member = groupings == grouping
        is_included = masks[is_member & is_important].any(axis=0)
        if is_included.all() or not (is_included | is_in_unimportant_family).all():
            continue
        # Families that are too weak to be significant separately can be significant on average.
        excluded_outcomes = alone_outcomes[is_member & ~is_important]
        if len(excluded_outcomes):
            estimate = predictions.estimate_balanced_score(excluded_outcomes)
            if compute_accuracy_p_value(estimate, chance) < ONE_SIDED_LEVEL:
                continue
        feature_counts[grouping] = is_included.sum()
    return min(feature_counts, key=feature_counts.__getitem__, default=None)
