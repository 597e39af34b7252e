"""Non-speech rejection, approximations and bias correction in the zero-shot Whisper scorer."""

import numpy as np
import pytest

from slidcli.audio.front_end import FrontEnd
from slidcli.audio.vad import detector
from slidcli.features.base import SegmentFeatures
from slidcli.inference import zero_shot_scorer
from slidcli.inference.languages import LANGUAGE_NAME_BY_CODE
from tests.helpers import (
    WHISPER_TINY_OPTIONS,
    get_cli_error,
    read_resampled_demo_clip,
    resolve_feature_set,
    synthesise_melody,
)
from tests.inference.support import (
    FRENCH_CLIP_PATH,
    SAMPLE_RATE,
    TINY_CHECKPOINT,
    concatenate_demo_clips,
    load_zero_shot_model,
)

# Substituted for `WHISPER_SMALL_LAYER_COUNT`, so that whisper-tiny takes whisper-small's code path.
TINY_LAYER_COUNT = 4


@pytest.fixture(scope="module")
def model():
    return load_zero_shot_model(backend="onnx")


@pytest.mark.network
@pytest.mark.slow
@pytest.mark.parametrize(
    ("samples", "expected_code"),
    [
        pytest.param(np.zeros(32_000), "silent", id="silence"),
        pytest.param(read_resampled_demo_clip()[4000:8000], "too_short", id="short_speech"),
        pytest.param(np.random.default_rng(0).normal(0, 0.1, 32_000), "not_speech", id="noise"),
    ],
)
def test_unusable_audio_is_rejected_with_reason_code(model, samples, expected_code):
    prediction = model.predict(samples, SAMPLE_RATE)
    assert prediction.label is None
    assert prediction.reason_code == expected_code
    assert prediction.probabilities == {}


@pytest.mark.network
@pytest.mark.slow
def test_music_is_rejected_as_non_speech(model):
    assert model.predict(synthesise_melody(6), SAMPLE_RATE).reason == "music or noise, not speech"


@pytest.mark.network
@pytest.mark.slow
def test_missing_file_is_rejected_as_unreadable(model, tmp_path):
    assert model.predict(tmp_path / "missing.wav").reason_code == "unreadable"


@pytest.fixture(scope="module")
def call_with_hold_music():
    return np.concatenate([synthesise_melody(40), np.zeros(24_000), concatenate_demo_clips(100, 5)])


@pytest.mark.network
@pytest.mark.slow
def test_timeline_assigns_no_label_to_hold_music(model, call_with_hold_music):
    windows = model.timeline(call_with_hold_music, SAMPLE_RATE)
    assert all(window.start > 39 for window in windows if window.label)


@pytest.mark.network
@pytest.mark.slow
def test_long_hold_music_does_not_cause_rejection(model, call_with_hold_music):
    assert model.predict(call_with_hold_music, SAMPLE_RATE).label == "fr"


@pytest.fixture(scope="module")
def predictions_by_mode(model):
    """The predictions for a short and a long clip, by approximation mode and then by length."""
    clips = {"short": read_resampled_demo_clip(), "long": concatenate_demo_clips(100, 5)}

    def predict_clips(identifier):
        return {name: identifier.predict(samples, SAMPLE_RATE) for name, samples in clips.items()}

    predictions = {"exact": predict_clips(model)}
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(zero_shot_scorer, "WHISPER_SMALL_LAYER_COUNT", TINY_LAYER_COUNT)
        monkeypatch.setattr("slidcli.features.whisper.WHISPER_SMALL_LAYER_COUNT", TINY_LAYER_COUNT)
        approximate_model = load_zero_shot_model()
        monkeypatch.setattr(zero_shot_scorer, "MIN_SUBSAMPLING_SECONDS", 30)
        predictions["pooled_padding"] = predict_clips(approximate_model)
        monkeypatch.setattr(zero_shot_scorer, "MIN_SUBSAMPLING_SECONDS", 6)
        predictions["subsampled"] = predict_clips(approximate_model)
    return predictions


@pytest.mark.network
@pytest.mark.slow
@pytest.mark.parametrize("mode", ["exact", "pooled_padding", "subsampled"])
def test_label_is_independent_of_approximation_mode(predictions_by_mode, mode):
    assert {prediction.label for prediction in predictions_by_mode[mode].values()} == {"fr"}


@pytest.mark.network
@pytest.mark.slow
def test_whisper_small_uses_pooled_padding(predictions_by_mode):
    assert predictions_by_mode["pooled_padding"]["short"] != predictions_by_mode["exact"]["short"]


@pytest.mark.network
@pytest.mark.slow
def test_short_clip_is_not_subsampled(predictions_by_mode):
    expected = predictions_by_mode["pooled_padding"]["short"]
    assert predictions_by_mode["subsampled"]["short"] == expected


@pytest.mark.network
@pytest.mark.slow
def test_long_clip_is_subsampled(predictions_by_mode):
    full_rate_prediction = predictions_by_mode["pooled_padding"]["long"]
    assert predictions_by_mode["subsampled"]["long"] != full_rate_prediction


@pytest.mark.network
@pytest.mark.slow
def test_checkpoint_without_language_tokens_is_rejected(tmp_path):
    checkpoint_directory = resolve_feature_set(WHISPER_TINY_OPTIONS).resolved_checkpoint.directory
    for file_name in ("config.json", "model.safetensors"):
        (tmp_path / file_name).symlink_to(checkpoint_directory / file_name)
    message = get_cli_error("predict", "--checkpoint", tmp_path, FRENCH_CLIP_PATH)
    assert "no language tokens" in message


def compute_english_margin():
    """Return the English logit minus the French logit for one window of French speech."""
    scorer = zero_shot_scorer.ZeroShotScorer(TINY_CHECKPOINT, "onnx", None)
    [segment] = FrontEnd().segment_audio([(read_resampled_demo_clip(), SAMPLE_RATE)])
    logits = dict(zip(scorer.labels, scorer.score_window(segment, None).log_probabilities))
    return logits["en"] - logits["fr"]


@pytest.mark.network
@pytest.mark.slow
def test_whisper_small_window_scores_subtract_english_bias(monkeypatch):
    monkeypatch.setattr(zero_shot_scorer, "WHISPER_SMALL_LAYER_COUNT", TINY_LAYER_COUNT)
    corrected_margin = compute_english_margin()
    monkeypatch.setattr(zero_shot_scorer, "ENGLISH_LOGIT_BIAS", 0)
    assert compute_english_margin() - corrected_margin == pytest.approx(1)


@pytest.mark.network
@pytest.mark.slow
def test_english_bias_does_not_prevent_out_of_subset_rejection(monkeypatch):
    # In the order of the token names, such as "<|haw|>".
    labels = sorted(set(LANGUAGE_NAME_BY_CODE) - {"yue"}, key=lambda code: f"{code}|")
    logits = np.full(len(labels) + 1, -20.0)  # the last is the no-speech logit
    logits[[labels.index("hi"), labels.index("en")]] = np.log([0.98, 0.02])
    monkeypatch.setattr(
        zero_shot_scorer, "create_extractor", lambda *_: lambda segment: SegmentFeatures(logits)
    )
    monkeypatch.setattr(zero_shot_scorer, "WHISPER_SMALL_LAYER_COUNT", TINY_LAYER_COUNT)
    model = load_zero_shot_model(labels=["en", "de"])
    assert model.predict(FRENCH_CLIP_PATH).reason_code == "unfamiliar"


@pytest.mark.parametrize(
    ("language_odds", "no_speech_odds", "vad_speech_seconds", "is_speech_expected"),
    [
        pytest.param([60, 20], 20, 0, True, id="whisper_overrides_vad"),
        pytest.param([40, 20], 40, 0.5, False, id="ambiguous_with_insufficient_speech"),
        pytest.param([40, 20], 40, 2, True, id="ambiguous_with_short_utterance"),
        pytest.param([10, 10], 80, 5, True, id="vad_overrides_whisper"),
        pytest.param([10, 10], 80, 2, False, id="no_speech_with_short_utterance"),
    ],
)
def test_speech_decision_combines_whisper_with_vad(
    monkeypatch, language_odds, no_speech_odds, vad_speech_seconds, is_speech_expected
):
    speech_mask = np.ones(int(vad_speech_seconds * SAMPLE_RATE))
    monkeypatch.setattr(detector, "run_vad_model", lambda _: speech_mask)
    logits = np.log([*language_odds, no_speech_odds])
    assert zero_shot_scorer._is_speech(np.zeros(10 * SAMPLE_RATE), logits) == is_speech_expected
