"""The zero-shot scorer, which uses the logits of Whisper's language tokens."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from slidcli.audio.front_end import FrontEnd, Segment
from slidcli.audio.vad import detector
from slidcli.audio.vad.energy import remove_silence
from slidcli.errors import InputError, UnusableClipError
from slidcli.features.neural.pretrained import ENCODER_SAMPLE_RATE
from slidcli.features.whisper import DEFAULT_CHECKPOINT, WHISPER_SMALL_LAYER_COUNT, Whisper
from slidcli.inference.batcher import create_extractor
from slidcli.inference.languages import LANGUAGE_NAME_BY_CODE
from slidcli.inference.rejection import MIN_MULTILINGUAL_SECONDS, AudioLimits
from slidcli.inference.scorer import SegmentScores

# There is no bandwidth limit, because Whisper was trained on audio of all bandwidths.
ZERO_SHOT_AUDIO_LIMITS = AudioLimits(
    front_end=FrontEnd(sample_rate=ENCODER_SAMPLE_RATE, speech_only=True),
    min_seconds=0.5,
    max_unsegmented_seconds=MIN_MULTILINGUAL_SECONDS,
    window_seconds=10,
)
NO_SPEECH_TOKEN = "nospeech"
# If the no-speech token has at least this probability, the VAD checks the segment again.
NO_SPEECH_PROBABILITY_THRESHOLD = 0.3
# The speech that the VAD must then detect: see `_is_speech`.
MIN_VAD_SPEECH_FRACTION = 0.4
MIN_VAD_SPEECH_SECONDS = 1

# With more speech than this, subsampling the frames by 2 costs whisper-small no accuracy.
MIN_SUBSAMPLING_SECONDS = 6
SUBSAMPLE_AFTER_LAYER = 0
# whisper-small is biased towards English on all speech, most strongly in 3 s windows. For those,
# subtracting this value from the English logit lowers the log loss on ten Common Voice languages.
ENGLISH_LOGIT_BIAS = 1.0


class _WhisperWithNoSpeechLogit(Whisper):
    """Whisper features whose language logits are followed by the logit of the no-speech token."""

    def get_language_tokens(self) -> dict[str, int]:
        token_ids = super().get_language_tokens()
        generation_config = self.resolved_checkpoint.read_json("generation_config.json")
        if not token_ids or "no_timestamps_token_id" not in generation_config:
            raise InputError(
                f"{self.checkpoint} has no language tokens in generation_config.json, which "
                "zero-shot prediction requires. Use a multilingual Whisper checkpoint, such as "
                f"{DEFAULT_CHECKPOINT}."
            )
        return token_ids | {NO_SPEECH_TOKEN: generation_config["no_timestamps_token_id"] - 1}


class ZeroShotScorer:
    """A `Scorer` that returns the language logits of a pretrained Whisper checkpoint.

    Args:
        checkpoint: A Hugging Face model name or a directory. None selects `DEFAULT_CHECKPOINT`.
        backend: The inference backend. None selects "auto".
        precision: The floating-point precision. None selects "auto".

    Raises:
        InputError: If the checkpoint cannot be loaded, or has no language tokens.
    """

    audio_limits = ZERO_SHOT_AUDIO_LIMITS
    is_calibrated = False
    has_adjustable_rejection_rate = False

    def __init__(self, checkpoint: str | None, backend: str | None, precision: str | None) -> None:
        options = {
            "kind": "whisper",
            "checkpoint": checkpoint or DEFAULT_CHECKPOINT,
            "layers": [],
            "decoder": False,
            "keep_silence": True,  # silence is removed before feature extraction
            "backend": backend or "auto",
            "precision": precision or "auto",
        }
        whisper = _WhisperWithNoSpeechLogit.model_validate(
            options, context={"config_directory": Path.cwd()}
        )
        whisper = whisper.resolve_defaults()
        self.name = whisper.checkpoint
        self.labels = list(whisper.get_language_tokens())[:-1]
        self.language_names = {
            code: LANGUAGE_NAME_BY_CODE[code]
            for code in self.labels
            if code in LANGUAGE_NAME_BY_CODE
        }
        self.is_batched = whisper.is_batched
        layer_count = whisper.resolved_checkpoint.config["encoder_layers"]
        is_whisper_small = layer_count == WHISPER_SMALL_LAYER_COUNT
        self._exact_extractor = create_extractor(whisper, ENCODER_SAMPLE_RATE, None)
        self._fast_extractor = self._exact_extractor
        if is_whisper_small:
            subsampled_whisper = whisper.model_copy(update={"thin_after": SUBSAMPLE_AFTER_LAYER})
            self._fast_extractor = create_extractor(subsampled_whisper, ENCODER_SAMPLE_RATE, None)
        self._logit_bias = is_whisper_small * ENGLISH_LOGIT_BIAS * (np.array(self.labels) == "en")
        detector.fetch_vad_model()  # so that a failed download is reported at load time

    def restrict_early_exits(self, labels: Collection[str]) -> Self:
        return self

    def score_segment(self, segment: Segment, quality_measures: np.ndarray) -> SegmentScores:
        """Score `segment` after silence removal. Raise `UnusableClipError` if it is not speech."""
        speech = remove_silence(segment.samples - segment.samples.mean(), ENCODER_SAMPLE_RATE)
        can_subsample = len(speech) > MIN_SUBSAMPLING_SECONDS * ENCODER_SAMPLE_RATE
        extractor = self._fast_extractor if can_subsample else self._exact_extractor
        logits = extractor(replace(segment, samples=speech)).vector.astype(float)
        if not _is_speech(segment.samples, logits):
            raise UnusableClipError("music or noise, not speech", "not_speech")
        return SegmentScores(logits[:-1], bias=self._logit_bias)

    def score_window(self, segment: Segment, quality_measures: np.ndarray) -> SegmentScores:
        """Score `segment` with subsampled frames, for which adjacent windows compensate."""
        return SegmentScores(self._fast_extractor(segment).vector[:-1] - self._logit_bias)


def _is_speech(samples: np.ndarray, logits: np.ndarray) -> bool:
    """Return whether a segment that passed the front end is speech according to Whisper or the VAD.

    This second check is required because Whisper predicts a language for any input.

    Args:
        samples: The segment's waveform at `ENCODER_SAMPLE_RATE`.
        logits: The language logits, followed by the no-speech logit.
    """
    odds = np.exp(logits - logits.max())
    no_speech_odds = odds[-1]
    if no_speech_odds < NO_SPEECH_PROBABILITY_THRESHOLD * odds.sum():
        return True
    speech_seconds = detector.run_vad_model(samples).sum() / ENCODER_SAMPLE_RATE
    if speech_seconds >= MIN_VAD_SPEECH_FRACTION * len(samples) / ENCODER_SAMPLE_RATE:
        return True
    # Accept a short utterance in a segment that is mostly non-speech.
    return speech_seconds >= MIN_VAD_SPEECH_SECONDS and no_speech_odds < odds[:-1].sum()
