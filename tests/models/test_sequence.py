"""The sequence classifiers, on clips whose label depends only on the order of their frames."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from slidcli.models import CLASSIFIERS
from slidcli.models.inputs import RowOrigins
from tests.helpers import require_module

pytestmark = [pytest.mark.slow, require_module("torch")]

LABELS = np.arange(120) % 2
TRAIN_COUNT = 90
TRAINING_OPTIONS = {"hidden": 8, "stride": 2, "noise": 0.1, "learning_rate": 0.03, "epochs": 15}


def fit_estimator(estimator, clips):
    origins = RowOrigins.from_groups(np.arange(TRAIN_COUNT))
    return estimator.fit(clips[:TRAIN_COUNT], LABELS[:TRAIN_COUNT], origins, 0)


@pytest.fixture(scope="module")
def clips():
    """Noisy ramps of two features, which ascend for label 0 and descend for label 1."""
    rng = np.random.default_rng(0)
    ramps = [np.linspace(-2, 2, rng.integers(6, 14))[:: 1 - 2 * label] for label in LABELS]
    return [
        (ramp[:, None] + 0.1 * rng.standard_normal((len(ramp), 2))).astype(np.float32)
        for ramp in ramps
    ]


@pytest.fixture(
    scope="module",
    params=[{"kind": "rnn"}, {"kind": "cnn"}, {"kind": "lstm", "layers": 2, "bidirectional": True}],
    ids=["rnn", "cnn", "bidirectional_lstm"],
)
def estimator(request):
    return CLASSIFIERS.parse_component(request.param | TRAINING_OPTIONS)


@pytest.fixture(scope="module")
def fitted_estimator(estimator, clips):
    return fit_estimator(estimator, clips)


@pytest.fixture(scope="module")
def batch_scores(estimator, fitted_estimator, clips):
    return estimator.compute_scores(fitted_estimator, clips[TRAIN_COUNT:])


def test_classifier_learns_frame_order(batch_scores):
    assert (batch_scores.argmax(axis=1) == LABELS[TRAIN_COUNT:]).mean() > 0.9


def test_scores_are_independent_of_batch(estimator, fitted_estimator, clips, batch_scores):
    clip_scores = [
        estimator.compute_scores(fitted_estimator, [clip]) for clip in clips[TRAIN_COUNT:]
    ]
    assert_allclose(np.vstack(clip_scores), batch_scores, atol=1e-4)


def test_training_is_deterministic(estimator, clips, batch_scores):
    scores = estimator.compute_scores(fit_estimator(estimator, clips), clips[TRAIN_COUNT:])
    assert_allclose(scores, batch_scores, atol=1e-4)
