"""The choice of a stage in a zero-shot cascade, and the alignment of its labels."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax

from slidcli.errors import UnusableClipError
from slidcli.inference.scorer import SegmentScores
from slidcli.inference.zero_shot_cascade import ZeroShotCascade
from tests.features.embeddings import get_whisper_directory
from tests.helpers import WHISPER_TINY_OPTIONS, read_demo_rows, run_predict

LAST_PROBABILITIES = {"de": 0.2, "fr": 0.1, "yue": 0.7}


def make_stage(probabilities, is_speech=True):
    def score(segment, quality_measures):
        if not is_speech:
            raise UnusableClipError("music or noise, not speech", "not_speech")
        return SegmentScores(np.log(list(probabilities.values())))

    attributes = {"name": "stage", "language_names": {}, "is_batched": False}
    return SimpleNamespace(labels=list(probabilities), score_segment=score, **attributes)


def score_after(first_stage):
    return ZeroShotCascade([first_stage, make_stage(LAST_PROBABILITIES)]).score_segment(None, None)


def test_confident_stage_answers_with_the_labels_of_the_last_stage():
    scores = score_after(make_stage({"fr": 0.98, "en": 0.001, "de": 0.019}))
    assert scores.exit_stage == 1
    assert softmax(scores.log_probabilities) == pytest.approx([0.019, 0.98, 0.001])


@pytest.mark.parametrize(
    "first_stage",
    [
        pytest.param(make_stage({"fr": 0.9, "de": 0.1}), id="unsure"),
        pytest.param(make_stage({"fr": 0.01, "en": 0.99}), id="label_that_the_last_stage_lacks"),
        pytest.param(make_stage({"fr": 0.99, "de": 0.01}, is_speech=False), id="not_speech"),
    ],
)
def test_last_stage_answers_otherwise(first_stage):
    scores = score_after(first_stage)
    assert scores.exit_stage == 2
    assert softmax(scores.log_probabilities) == pytest.approx(list(LAST_PROBABILITIES.values()))


def test_stage_does_not_answer_with_a_label_that_was_not_requested():
    cascade = ZeroShotCascade(
        [make_stage({"fr": 0.97, "de": 0.03}), make_stage(LAST_PROBABILITIES)]
    )
    assert cascade.restrict_early_exits(["de", "yue"]).score_segment(None, None).exit_stage == 2


@pytest.mark.network
@pytest.mark.slow
def test_repeated_checkpoint_option_makes_a_cascade():
    checkpoints = (WHISPER_TINY_OPTIONS["checkpoint"], get_whisper_directory())
    options = [f"--checkpoint={checkpoint}" for checkpoint in checkpoints]
    predictions = run_predict(*options, *read_demo_rows(1)["path"])
    expected_stages = [1 if row["probability"] >= 0.95 else 2 for row in predictions]
    assert [row["exit_stage"] for row in predictions] == expected_stages
    assert set(expected_stages) == {1, 2}
