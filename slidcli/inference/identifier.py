"""`Identifier`, which implements `slid predict`, `slid diarize` and their Python interface."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from slidcli.audio.decode import Channel
from slidcli.audio.front_end import Segment
from slidcli.audio.preprocessing import AudioBlock, remove_dc_offset
from slidcli.audio.quality import measure_quality
from slidcli.audio.vad import detector
from slidcli.audio.vad.streaming import SpeechStream
from slidcli.errors import InputError, UnusableClipError, format_names
from slidcli.inference import diarization
from slidcli.inference.audio_input import AudioInput, DecodeReport, join_notes, read_audio_blocks
from slidcli.inference.diarization import Diarization
from slidcli.inference.label_subset import resolve_label_subset
from slidcli.inference.rejection import DEFAULT_REJECTION_RATE, MIN_MULTILINGUAL_SECONDS
from slidcli.inference.scorer import Scorer, SegmentScores
from slidcli.inference.smoothing import ScoredWindow
from slidcli.logs import logger
from slidcli.workers import map_with_prefetch

# A segment is out-of-set if the labels of the subset have a lower total probability than this.
MIN_SUBSET_PROBABILITY = 0.01
# A segment is rescored in subwindows if two or more labels have at least this probability.
MIN_CANDIDATE_LABEL_PROBABILITY = 0.05
# The weight of non-speech in the duration-weighted vote on rejecting a recording. It is below 1
# so that a call with long hold music is accepted, and above 0 so that music with one
# misclassified window is rejected.
NON_SPEECH_VOTE_WEIGHT = 0.1


@dataclass(frozen=True)
class Prediction:
    """The predicted label of a recording or window, or the reason for its rejection.

    Attributes:
        label: The most probable label, or None if the audio is rejected.
        probability: The probability of `label`, or None if the audio is rejected.
        reason: The reason for the rejection as text, or None if the audio is accepted.
        calibrated: Whether the probabilities were calibrated on held-out speakers.
        start: The start of the scored audio, in seconds from the beginning of the recording.
        end: The end of the scored audio, in seconds.
        probabilities: The probability of every label, also after a rejection for bandwidth or as
            out-of-set. Empty if no audio was scored.
        note: A warning about undecodable audio, differing channels or multiple languages, or None.
        lost_seconds: The duration of the audio that could not be decoded, where it is known.
        reason_code: "unreadable", "silent", "too_short", "not_speech", "bandwidth" or
            "unfamiliar" (out-of-set). None if the audio is accepted.
        shares: Each label's fraction of the speech if multiple languages are detected, otherwise
            empty. Out-of-set speech has the key "unknown".
        exit_stage: The stage of a cascade that scored the audio, counted from 1. For several
            windows, it is the highest. None without a cascade, or if no audio was scored.
    """

    label: str | None = None
    probability: float | None = None
    reason: str | None = None
    calibrated: bool = False
    start: float = 0.0
    end: float = 0.0
    probabilities: dict[str, float] = field(default_factory=dict)
    note: str | None = None
    lost_seconds: float = 0.0
    reason_code: str | None = None
    shares: dict[str, float] = field(default_factory=dict)
    exit_stage: int | None = None


class SegmentResult(NamedTuple):
    """The result of processing one segment.

    Attributes:
        prediction: The segment's label or rejection.
        window: The segment's scores, or None if it was rejected before scoring.
        subwindows: The scores of its subwindows, if it may contain multiple languages.
    """

    prediction: Prediction
    window: ScoredWindow | None = None
    subwindows: Sequence[ScoredWindow] = ()


class Identifier:
    """Predicts the label of audio, with rejection. Create one with `slidcli.load_model`.

    An instance is thread-safe.

    Args:
        scorer: The trained or zero-shot model.
        labels: Restricts predictions to these labels, language codes or language names.
            None allows all labels of the model.
        threads: The number of threads that score the windows of one recording.
        decline: The target fraction of in-set clips to reject as out-of-set, in [0, 1). The
            default is 0.04, and 0 disables out-of-set and bandwidth rejection.
        channel: A zero-based channel index, or "mix". None uses the model's setting.

    Attributes:
        labels: The labels that can be predicted.
        name: The path of the model file, or the checkpoint name.
        names: The English language name of each label. Empty for a trained model.
        calibrated: Whether the probabilities were calibrated on held-out speakers.
        threads: The number of threads that score the windows of one recording.

    Raises:
        InputError: If `labels`, `decline` or `channel` is invalid.
    """

    def __init__(
        self,
        scorer: Scorer,
        labels: Sequence[str] | None = None,
        threads: int = 1,
        decline: float | None = None,
        channel: int | str | None = None,
    ) -> None:
        self.labels = scorer.labels if labels is None else resolve_label_subset(scorer, labels)
        self.name = scorer.name
        self.names = scorer.language_names
        self.calibrated = scorer.is_calibrated
        self.threads = threads
        self._scorer = scorer.restrict_early_exits(self.labels)
        self._audio_limits = scorer.audio_limits
        self._label_indices = [scorer.labels.index(label) for label in self.labels]
        self._rejection_rate = _resolve_rejection_rate(scorer, decline)
        default_channel = self._audio_limits.front_end.channel
        self._channel = default_channel if channel is None else _parse_channel(channel)

    def predict(
        self, audio: AudioInput, rate: int | None = None, *, shares: bool = True
    ) -> Prediction:
        """Predict one label for a whole recording.

        Long audio is split into windows of speech, whose probabilities are averaged with their
        durations as weights.

        Args:
            audio: A file path, or an array that has shape (samples,) or has channels on its
                shorter axis. Floating-point samples have a full scale of 1.
            rate: The sample rate in Hz. Required for an array and ignored for a file.
            shares: Whether to detect multiple languages, which can require a second pass.

        Returns:
            The prediction. A missing, unreadable or unusable file gives a rejection with a
            `reason` and raises no exception.

        Raises:
            InputError: If an array has no `rate`, or an invalid shape or dtype.
        """
        report = DecodeReport()
        results = list(self._iter_segment_results(audio, rate, report, include_subwindows=shares))
        for result in results:
            if result.prediction.reason_code == "unreadable":
                return _attach_decode_report(replace(result.prediction, start=0.0), report)
        exit_stages = filter(None, (result.prediction.exit_stage for result in results))
        prediction = replace(
            _attach_decode_report(self._aggregate_results(results), report),
            exit_stage=max(exit_stages, default=None),
        )
        if not shares:
            return prediction

        limits = self._audio_limits
        min_seconds = max(MIN_MULTILINGUAL_SECONDS, 1.5 * limits.window_seconds)
        if len(results) == 1 and min_seconds < prediction.end <= limits.max_unsegmented_seconds:
            # The audio was scored as one segment, but is long enough to contain two languages.
            second_pass = self._iter_segment_results(
                audio, rate, DecodeReport(), force_windows=True, include_subwindows=True
            )
            results = list(second_pass)
        windows: list[ScoredWindow] = []
        for result in results:
            if result.window:
                windows += result.subwindows or [result.window]
        fractions = diarization.estimate_label_fractions(windows, self.labels, self._rejection_rate)
        if len(fractions) < 2:
            return prediction
        summary = diarization.format_label_fractions(fractions)
        note = f"more than one language ({summary}); run slid diarize for timestamps"
        return replace(prediction, shares=fractions, note=join_notes(note, prediction.note))

    def timeline(self, audio: AudioInput, rate: int | None = None) -> Iterator[Prediction]:
        """Predict a label for each window of speech, while the audio is being decoded.

        Args:
            audio: A file path or an array, as for `predict`.
            rate: The sample rate in Hz. Required for an array and ignored for a file.

        Yields:
            A prediction for each window, in time order. The last one has the recording's `note`
            and `lost_seconds`, and is a rejection if decoding failed.

        Raises:
            InputError: If an array has no `rate`, or an invalid shape or dtype.
        """
        report = DecodeReport()
        results = self._iter_segment_results(audio, rate, report, force_windows=True)
        predictions = (result.prediction for result in results)
        for prediction, next_prediction in pairwise(chain(predictions, [None])):
            assert prediction is not None
            yield prediction if next_prediction else _attach_decode_report(prediction, report)

    def diarize(
        self,
        audio: AudioInput,
        rate: int | None = None,
        *,
        progress: Callable[[float], object] = lambda seconds: None,
    ) -> Diarization:
        """Split the speech of a recording into time intervals of one language each.

        Args:
            audio: A file path or an array, as for `predict`.
            rate: The sample rate in Hz. Required for an array and ignored for a file.
            progress: Called periodically with the number of seconds decoded so far.

        Returns:
            The labelled intervals in time order. Non-speech is omitted.

        Raises:
            InputError: If `audio` cannot be read, or the VAD model cannot be downloaded.
        """
        detector.fetch_vad_model()
        front_end = self._audio_limits.front_end
        window_seconds = front_end.duration_seconds or min(
            diarization.WINDOW_SECONDS, self._audio_limits.window_seconds
        )
        hop_seconds = window_seconds * (1 - diarization.WINDOW_OVERLAP_FRACTION)
        speech_stream = SpeechStream(front_end, window_seconds, hop_seconds, self.threads)
        report = DecodeReport()
        blocks = read_audio_blocks(audio, rate, self._channel, report)
        segments = speech_stream.iter_windows(blocks, progress)

        windows = []
        bandwidth_reason = None
        for result in map_with_prefetch(self._process_window, segments, self.threads):
            if result.window:
                windows.append(result.window)
            if result.prediction.reason_code == "bandwidth":
                bandwidth_reason = result.prediction.reason
        stretches = diarization.compute_stretches(
            windows, speech_stream.build_speech_map(), self.labels, self._rejection_rate
        )
        notes = [report.get_note()]
        if bandwidth_reason and any(stretch.label is None for stretch in stretches):
            notes.append(f"some speech has {bandwidth_reason}")
        return Diarization(stretches, speech_stream.processed_seconds, join_notes(*notes))

    def _aggregate_results(self, results: list[SegmentResult]) -> Prediction:
        """Combine segment `results`. Reject the recording if the rejected duration is greater."""
        seconds_by_reason: dict[tuple[str, str | None], float] = defaultdict(float)
        for prediction, *_ in results:
            if prediction.reason:
                seconds = max(prediction.end - prediction.start, 1e-9)
                weight = NON_SPEECH_VOTE_WEIGHT if prediction.reason_code == "not_speech" else 1.0
                seconds_by_reason[prediction.reason, prediction.reason_code] += seconds * weight
        end_seconds = results[-1].prediction.end
        accepted_windows = _get_scored_windows(
            result for result in results if not result.prediction.reason
        )
        accepted_seconds = sum(window.end - window.start for window in accepted_windows)
        if accepted_windows and accepted_seconds >= sum(seconds_by_reason.values()):
            return self._make_prediction(_average_probabilities(accepted_windows), 0.0, end_seconds)

        if scored_windows := _get_scored_windows(results):
            probabilities = _average_probabilities(scored_windows)
            prediction = self._make_prediction(probabilities, 0.0, end_seconds)
        else:
            prediction = Prediction(calibrated=self.calibrated, end=end_seconds)
        reason, reason_code = max(seconds_by_reason, key=seconds_by_reason.__getitem__)
        return _mark_rejected(prediction, reason, reason_code)

    def _iter_segment_results(
        self,
        audio: AudioInput,
        sample_rate: int | None,
        report: DecodeReport,
        *,
        force_windows: bool = False,
        include_subwindows: bool = False,
    ) -> Iterator[SegmentResult]:
        """Yield each segment's result. After a decoding error, the last is a rejection.

        Args:
            audio: A file path, an `AudioSpan` or an array.
            sample_rate: The sample rate in Hz of an array.
            report: Updated in place during decoding.
            force_windows: Whether to split even audio that is short enough to score unsegmented.
            include_subwindows: Whether to score the subwindows of ambiguous segments, if there
                is more than one segment.
        """
        end_seconds = 0.0
        try:
            blocks = read_audio_blocks(audio, sample_rate, self._channel, report)
            segments = self._segment_blocks(blocks, force_windows)
            first_segments = list(islice(segments, 2))
            process_segment: Callable[[Segment], SegmentResult] = partial(
                self._process_segment, score_function=self._scorer.score_segment
            )
            if include_subwindows and len(first_segments) > 1:
                process_segment = self._process_with_subwindows
            all_segments = chain(first_segments, segments)
            for result in map_with_prefetch(process_segment, all_segments, self.threads):
                end_seconds = result.prediction.end
                yield result
        except UnusableClipError as error:
            reason = f"{error}, after the first {end_seconds:.0f} s" if end_seconds else str(error)
            prediction = Prediction(calibrated=self.calibrated, start=end_seconds, end=end_seconds)
            yield SegmentResult(_mark_rejected(prediction, reason, error.reason_code))

    def _segment_blocks(
        self, blocks: Iterator[AudioBlock], force_windows: bool
    ) -> Iterator[Segment]:
        """Segment `blocks` as in training, or into windows if they are long or `force_windows`."""
        limits = self._audio_limits
        buffered_blocks = []
        buffered_seconds = 0.0
        for samples, sample_rate in blocks:
            buffered_blocks.append((samples, sample_rate))
            buffered_seconds += len(samples) / sample_rate
            if buffered_seconds > limits.max_unsegmented_seconds:
                break
        is_long = buffered_seconds > limits.max_unsegmented_seconds

        front_end = limits.front_end
        if is_long or force_windows:
            window_seconds = max(limits.window_seconds, 1.5 * (front_end.duration_seconds or 0))
            front_end = front_end.model_copy(update={"segment_seconds": window_seconds})
        segments = front_end.segment_audio(chain(buffered_blocks, blocks))
        try:
            first_segment = next(segments, None)
        except UnusableClipError:
            if is_long:
                raise
            first_segment = None
        if first_segment is not None:
            return chain([first_segment], segments)
        if is_long:
            raise UnusableClipError(
                f"no speech region is at least {front_end.duration_seconds:g} s long", "too_short"
            )
        # The audio is too short to segment, so it is scored or rejected as a single segment.
        unsegmented_options = {"segment_seconds": None, "duration_seconds": None}
        return front_end.model_copy(update=unsegmented_options).segment_audio(buffered_blocks)

    def _process_with_subwindows(self, segment: Segment) -> SegmentResult:
        """Process `segment`, and also its subwindows if it may contain multiple languages."""
        result = self._process_segment(segment, self._scorer.score_segment)
        subwindow_count = round((segment.end - segment.start) / diarization.WINDOW_SECONDS)
        if not result.window or segment.is_trimmed or subwindow_count < 2:
            return result
        is_candidate = result.window.probabilities >= MIN_CANDIDATE_LABEL_PROBABILITY
        if is_candidate.sum() < 2:
            return result
        time_bounds = np.linspace(segment.start, segment.end, subwindow_count + 1).tolist()
        waveforms = np.array_split(segment.samples, subwindow_count)
        subwindow_results = [
            self._process_window(replace(segment, samples=samples, start=start, end=end))
            for samples, (start, end) in zip(waveforms, pairwise(time_bounds))
        ]
        # Subwindow scores are noisy, so they are restricted to the segment's candidate labels.
        subwindows = [
            _restrict_labels(window, is_candidate)
            for window in _get_scored_windows(subwindow_results)
        ]
        return result._replace(subwindows=subwindows)

    def _process_window(self, segment: Segment) -> SegmentResult:
        return self._process_segment(segment, self._scorer.score_window)

    def _process_segment(
        self, segment: Segment, score_function: Callable[[Segment, np.ndarray], SegmentScores]
    ) -> SegmentResult:
        """Validate `segment`, score it with `score_function`, and apply the rejection rule."""
        limits = self._audio_limits
        sample_rate = limits.front_end.sample_rate
        try:
            # Called for its validation only: it raises for audio that is too short or silent.
            remove_dc_offset(segment.samples, sample_rate, limits.min_seconds)
            quality = measure_quality(segment, sample_rate)
            if not quality["is_speech"]:
                reason = str(segment.get_non_speech_reason(sample_rate))
                raise UnusableClipError(reason, "not_speech")
            scores = score_function(segment, quality["flaws"])
        except UnusableClipError as error:
            prediction = Prediction(
                calibrated=self.calibrated, start=segment.start, end=segment.end
            )
            return SegmentResult(_mark_rejected(prediction, str(error), error.reason_code))

        window = self._make_scored_window(segment, scores)
        prediction = self._make_prediction(window.probabilities, segment.start, segment.end)
        prediction = replace(prediction, exit_stage=scores.exit_stage)
        reason_code = limits.get_rejection_code(
            quality, window.in_set_p_value, self._rejection_rate
        )
        if reason_code is None:
            return SegmentResult(prediction, window)
        if reason_code == "bandwidth":
            reason = str(limits.describe_bandwidth_mismatch(quality))
            window = window._replace(in_set_p_value=0.0)
        elif scores.in_set_p_value >= self._rejection_rate:
            reason = f"out-of-set: none of the requested labels ({format_names(self.labels)})"
        else:
            reason = "out-of-set: low similarity to every label of the model"
        return SegmentResult(_mark_rejected(prediction, reason, reason_code), window)

    def _make_scored_window(self, segment: Segment, scores: SegmentScores) -> ScoredWindow:
        """Normalise `scores` over `self.labels`, and lower the p-value if those are improbable."""
        logits = scores.log_probabilities
        unbiased_odds = np.exp(logits - scores.bias - logits.max())
        subset_probability = float(unbiased_odds[self._label_indices].sum() / unbiased_odds.sum())
        # Scaled so that MIN_SUBSET_PROBABILITY maps to the p-value threshold for rejection.
        subset_p_value = self._rejection_rate * subset_probability / MIN_SUBSET_PROBABILITY
        subset_logits = logits[self._label_indices]
        odds = np.exp(subset_logits - subset_logits.max())
        in_set_p_value = min(scores.in_set_p_value, subset_p_value)
        return ScoredWindow(segment.start, segment.end, odds / odds.sum(), in_set_p_value)

    def _make_prediction(self, probabilities: np.ndarray, start: float, end: float) -> Prediction:
        probability_by_label = dict(zip(self.labels, probabilities.tolist()))
        label = self.labels[int(probabilities.argmax())]
        return Prediction(
            label=label,
            probability=probability_by_label[label],
            calibrated=self.calibrated,
            start=start,
            end=end,
            probabilities=probability_by_label,
        )


def _get_scored_windows(results: Iterable[SegmentResult]) -> list[ScoredWindow]:
    return [result.window for result in results if result.window]


def _restrict_labels(window: ScoredWindow, is_allowed: np.ndarray) -> ScoredWindow:
    """Renormalise the probabilities of `window` over the labels in the mask `is_allowed`."""
    odds = window.probabilities * is_allowed + 1e-12
    return window._replace(probabilities=odds / odds.sum())


def _average_probabilities(windows: list[ScoredWindow]) -> np.ndarray:
    """Return the duration-weighted mean of the probabilities of `windows`."""
    durations = [window.end - window.start for window in windows]
    return np.average([window.probabilities for window in windows], axis=0, weights=durations)


def _resolve_rejection_rate(scorer: Scorer, decline: float | None) -> float:
    """Validate and return `decline`, or return `DEFAULT_REJECTION_RATE` if it is None."""
    if decline is None:
        return DEFAULT_REJECTION_RATE
    if not 0 <= decline < 1:
        raise InputError(f"decline must be at least 0 and below 1, such as 0.1, not {decline:g}.")
    if decline and not scorer.has_adjustable_rejection_rate:
        logger.warning(
            "%s has no held-out scores for setting a rejection rate, so decline %g has the same "
            "effect as the default.",
            scorer.name,
            decline,
        )
    return decline


def _parse_channel(channel: int | str) -> Channel:
    if channel == "mix":
        return "mix"
    if not str(channel).isdecimal():
        raise InputError(f"channel must be a zero-based index or 'mix', not '{channel}'.")
    return int(channel)


def _mark_rejected(prediction: Prediction, reason: str, reason_code: str | None) -> Prediction:
    return replace(prediction, label=None, probability=None, reason=reason, reason_code=reason_code)


def _attach_decode_report(prediction: Prediction, report: DecodeReport) -> Prediction:
    return replace(prediction, note=report.get_note(), lost_seconds=report.losses.lost_seconds)
