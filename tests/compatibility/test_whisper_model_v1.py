"""The predictions and rejections of a Whisper model file of format version 1."""

import json

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose

import slidcli
from slidcli.audio.vad import detector
from slidcli.errors import InputError
from slidcli.models.open_set import FixedThresholdDetector
from tests.helpers import REPOSITORY_ROOT, WHISPER_MODEL_V1_PATH, read_demo_rows, synthesise_melody
from tests.inference.support import SAMPLE_RATE, SHORT_FRENCH_SPEECH

EXPECTED_PROBABILITIES = json.loads(WHISPER_MODEL_V1_PATH.with_suffix(".json").read_text())


@pytest.fixture(scope="module")
def model():
    return slidcli.load_model(WHISPER_MODEL_V1_PATH)


@pytest.mark.network
@pytest.mark.slow
@pytest.mark.parametrize("clip_path", EXPECTED_PROBABILITIES)
def test_version_1_whisper_model_keeps_its_probabilities(model, clip_path):
    probabilities = model.predict(REPOSITORY_ROOT / clip_path).probabilities
    expected = EXPECTED_PROBABILITIES[clip_path]
    assert_allclose(list(probabilities.values()), list(expected.values()), atol=2e-5)


@pytest.fixture(scope="module")
def non_declining_model():
    return slidcli.load_model(WHISPER_MODEL_V1_PATH, decline=0)


def test_fixed_threshold_is_relaxed_for_short_clips():
    open_set_detector = FixedThresholdDetector(max_cosine_distance=0.7, unused_distance_threshold=0)
    similarities = np.array([[0.2], [0.2]])
    quality_measures = np.array([[0.4, 0, 0], [0.7, 0, 0]])
    p_values = open_set_detector.compute_in_set_p_values(similarities, quality_measures)
    assert p_values.tolist() == [0, 1]


@pytest.mark.network
@pytest.mark.slow
def test_migrated_model_rejects_music(non_declining_model):
    assert (
        non_declining_model.predict(synthesise_melody(6), SAMPLE_RATE).reason_code == "not_speech"
    )


@pytest.mark.network
@pytest.mark.slow
def test_migrated_model_skips_leading_music(non_declining_model):
    samples = np.concatenate([synthesise_melody(10), SHORT_FRENCH_SPEECH])
    expected_label = non_declining_model.predict(SHORT_FRENCH_SPEECH, SAMPLE_RATE).label
    assert non_declining_model.predict(samples, SAMPLE_RATE).label == expected_label


@pytest.mark.network
@pytest.mark.slow
def test_migrated_model_predicts_without_vad_model(monkeypatch):
    def raise_download_error():
        raise InputError("no network")

    monkeypatch.setattr(detector, "fetch_vad_model", raise_download_error)
    samples, sample_rate = soundfile.read(read_demo_rows(1)["path"][0])
    assert slidcli.load_model(WHISPER_MODEL_V1_PATH, decline=0).predict(samples, sample_rate).label
