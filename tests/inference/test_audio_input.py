"""Channel selection and decoding errors in the input of `predict`."""

import numpy as np
import pytest

import slidcli
from tests.helpers import MODEL_V1_PATH, run_predict, write_audio
from tests.inference.support import (
    FRENCH_SPEECH,
    SAMPLE_RATE,
    SPANISH_SPEECH,
    TINY_CHECKPOINT_ARGUMENTS,
    stack_channels,
)

pytestmark = pytest.mark.slow

NAN_POSITION_SECONDS = 280


@pytest.fixture(scope="module")
def stereo_path(tmp_path_factory):
    samples = stack_channels(0.3 * SPANISH_SPEECH, FRENCH_SPEECH)
    return write_audio(tmp_path_factory.mktemp("stereo") / "call.wav", samples, SAMPLE_RATE)


@pytest.mark.network
def test_downmix_of_independent_channels_adds_note(stereo_path):
    [prediction] = run_predict(*TINY_CHECKPOINT_ARGUMENTS, stereo_path)
    assert "the channels differ" in prediction["note"]


@pytest.mark.network
@pytest.mark.parametrize(("channel_index", "expected_label"), [(0, "es"), (1, "fr")])
def test_channel_option_selects_one_channel(stereo_path, channel_index, expected_label):
    [prediction] = run_predict(*TINY_CHECKPOINT_ARGUMENTS, "--channel", channel_index, stereo_path)
    assert prediction["label"] == expected_label
    assert prediction["note"] is None


@pytest.fixture(scope="module")
def corrupt_file_prediction(tmp_path_factory):
    samples = np.resize(FRENCH_SPEECH, 400 * SAMPLE_RATE)
    samples[NAN_POSITION_SECONDS * SAMPLE_RATE] = np.nan
    audio_path = tmp_path_factory.mktemp("corrupt") / "long.wav"
    write_audio(audio_path, samples, SAMPLE_RATE, subtype="FLOAT")
    return slidcli.load_model(MODEL_V1_PATH, decline=0).predict(audio_path)


def test_mid_stream_decoding_error_rejects_file(corrupt_file_prediction):
    assert corrupt_file_prediction.label is None
    assert corrupt_file_prediction.reason_code == "unreadable"
    assert "NaN" in corrupt_file_prediction.reason


def test_prediction_ends_before_decoding_error(corrupt_file_prediction):
    assert 0 < corrupt_file_prediction.end <= NAN_POSITION_SECONDS
