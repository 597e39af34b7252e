"""The centre of the open-set cosine, and the rejection rate of the detector."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from slidcli.models.inputs import ModelInputs
from slidcli.models.open_set import OpenSetDetector, WhitenedSubspace

FEATURE_COUNT = 40
CLIPS_PER_LANGUAGE = 60
RNG = np.random.default_rng(0)
# The first three languages share a family, which sets them apart from the other languages.
LANGUAGE_MEANS = RNG.normal(0, 0.6, (9, FEATURE_COUNT))
LANGUAGE_MEANS[:3] += RNG.normal(0, 1, FEATURE_COUNT)
Y = np.repeat(np.arange(len(LANGUAGE_MEANS)), CLIPS_PER_LANGUAGE)
X = (LANGUAGE_MEANS[Y] + RNG.standard_normal((len(Y), FEATURE_COUNT))).astype(np.float32)
INPUTS = ModelInputs.from_matrix(X)
BACKGROUND_MEAN = np.zeros(FEATURE_COUNT)


def fit_subspace(label_count, background_mean):
    rows = np.flatnonzero(label_count > Y)
    mask = np.ones(FEATURE_COUNT, bool)
    return WhitenedSubspace.fit(INPUTS.select_rows(rows), Y[rows], mask, background_mean, 0.7)


def compute_rejected_fraction(background_mean):
    """Return the fraction of other languages below the 5% quantile of a two-language model."""
    similarities = fit_subspace(2, background_mean).compute_cosine_similarities(INPUTS).max(axis=1)
    return (similarities[Y >= 3] < np.quantile(similarities[Y < 2], 0.05)).mean()


def test_background_centre_rejects_more_other_languages():
    assert compute_rejected_fraction(BACKGROUND_MEAN) > 0.98 > compute_rejected_fraction(None)


def test_unknown_background_values_leave_the_centre_unchanged():
    subspace = fit_subspace(2, np.full(FEATURE_COUNT, np.nan))
    assert_allclose(subspace.scaler.mean, fit_subspace(2, None).scaler.mean)


@pytest.mark.parametrize("background_mean", [BACKGROUND_MEAN, None], ids=["background", "none"])
def test_excluding_a_label_approximates_training_without_it(background_mean):
    clips = INPUTS.select_rows(np.flatnonzero(Y == 2))
    excluded_labels = np.full(len(clips), 2)
    estimates = fit_subspace(3, background_mean).compute_cosine_similarities(clips, excluded_labels)
    expected = fit_subspace(2, background_mean).compute_cosine_similarities(clips)
    assert estimates.max(axis=1).mean() == pytest.approx(expected.max(axis=1).mean(), abs=0.04)


def test_one_of_two_labels_cannot_be_excluded_without_a_background():
    clips = INPUTS.select_rows(np.flatnonzero(Y < 2))
    assert np.isnan(fit_subspace(2, None).compute_cosine_similarities(clips, Y[Y < 2])).all()


def test_rejection_rate_is_that_of_the_original_clips():
    is_augmented = np.arange(3000) >= 1000
    spreads = np.where(is_augmented, 0.2, 0.05)
    similarities = np.random.default_rng(0).normal(0.5, spreads)[:, None]
    quality_measures = np.zeros((len(similarities), 3))
    detector = OpenSetDetector.fit(similarities, quality_measures, is_augmented)
    p_values = detector.compute_in_set_p_values(similarities, quality_measures)
    assert (p_values[~is_augmented] < 0.1).mean() == pytest.approx(0.1, abs=0.005)
