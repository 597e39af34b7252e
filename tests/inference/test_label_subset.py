"""Restriction of predictions to a subset of the labels with `--labels`."""

import numpy as np
import pytest

import slidcli
from tests.helpers import DEMO_DIRECTORY, MODEL_V1_PATH, get_cli_error, run_predict
from tests.inference.support import (
    FRENCH_CLIP_PATH,
    FRENCH_SPEECH,
    SAMPLE_RATE,
    TINY_CHECKPOINT_ARGUMENTS,
    load_zero_shot_model,
)


@pytest.fixture(scope="module")
def subset_probabilities():
    label_arguments = ("--labels", "German, zh-CN,", "--labels", "IT")
    [prediction] = run_predict(*TINY_CHECKPOINT_ARGUMENTS, *label_arguments, FRENCH_CLIP_PATH)
    return prediction["probabilities"]


@pytest.mark.network
def test_label_aliases_resolve_to_language_codes(subset_probabilities):
    assert list(subset_probabilities) == ["de", "it", "zh"]


@pytest.mark.network
def test_subset_probabilities_sum_to_one(subset_probabilities):
    assert sum(subset_probabilities.values()) == pytest.approx(1)


@pytest.mark.network
@pytest.mark.parametrize(
    ("labels", "expected_message"),
    [
        pytest.param("fr,Germn", "Did you mean 'German'?", id="misspelling"),
        pytest.param("fr,French", "at least two", id="single_distinct_label"),
        pytest.param("yue,zh", "--checkpoint openai/whisper-large-v3-turbo", id="cantonese"),
    ],
)
def test_invalid_label_subset_is_rejected(labels, expected_message):
    arguments = (*TINY_CHECKPOINT_ARGUMENTS, "--labels", labels, FRENCH_CLIP_PATH)
    assert expected_message in get_cli_error("predict", *arguments)


@pytest.mark.network
def test_out_of_subset_speech_is_rejected():
    [prediction] = run_predict(*TINY_CHECKPOINT_ARGUMENTS, "--labels", "ja,ta", FRENCH_CLIP_PATH)
    assert prediction["label"] is None
    assert prediction["reason_code"] == "unfamiliar"
    assert prediction["reason"] == "out-of-set: none of the requested labels (ja, ta)"


@pytest.mark.network
def test_zero_rejection_rate_accepts_out_of_subset_speech():
    options = ("--labels", "ja,ta", "--decline", "0")
    [prediction] = run_predict(*TINY_CHECKPOINT_ARGUMENTS, *options, FRENCH_CLIP_PATH)
    assert prediction["label"] in ("ja", "ta")


@pytest.mark.network
@pytest.mark.slow
def test_diarize_labels_out_of_subset_speech_unknown():
    model = load_zero_shot_model(labels=["ja", "ta"])
    assert model.diarize(FRENCH_SPEECH, SAMPLE_RATE).shares == {"unknown": 1}


def test_trained_model_probabilities_are_renormalised_over_subset():
    arguments = ("-m", MODEL_V1_PATH, DEMO_DIRECTORY / "es/july/conf-leaderhasleft.flac")
    [full_prediction] = run_predict(*arguments)
    [subset_prediction] = run_predict(*arguments, "--labels", "june,paola")
    odds = np.array([full_prediction["probabilities"][label] for label in ("june", "paola")])
    assert list(subset_prediction["probabilities"].values()) == pytest.approx(odds / odds.sum())


@pytest.mark.slow
def test_trained_model_accepts_label_aliases(speech_project):
    model_path = speech_project.run_command("train", select__method="all")["models"]["lda"]
    assert slidcli.load_model(model_path, labels=["fra", "Italian"]).labels == ["fr", "it"]
