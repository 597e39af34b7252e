"""The interface through which an `Identifier` scores speech segments."""

from collections.abc import Collection
from typing import NamedTuple, Protocol

import numpy as np

from slidcli.audio.front_end import Segment
from slidcli.inference.rejection import AudioLimits


class SegmentScores(NamedTuple):
    """The output of a `Scorer` for one segment.

    Attributes:
        log_probabilities: Each label's log probability up to a constant, with shape (labels,).
        in_set_p_value: The fraction of in-set clips with a lower similarity to their label.
        bias: The input-independent offset that `log_probabilities` includes, for each label.
        exit_stage: The 1-based stage of a cascade that gave these scores, or None without one.
    """

    log_probabilities: np.ndarray
    in_set_p_value: float = 1.0
    bias: np.ndarray | float = 0.0
    exit_stage: int | None = None


class Scorer(Protocol):
    """A model that maps segments to label scores. Its methods must be thread-safe.

    Attributes:
        name: The path of the model file, or the checkpoint name.
        labels: The labels, in the order of the scores.
        language_names: The English name of each label that is a Whisper language code.
        is_calibrated: Whether the probabilities were calibrated on held-out speakers.
        is_batched: Whether concurrent calls are combined into batches.
        has_adjustable_rejection_rate: Whether the in-set p-values were fitted on held-out scores.
        audio_limits: The required preprocessing and the accepted range of audio.
    """

    name: str
    labels: list[str]
    language_names: dict[str, str]
    is_calibrated: bool
    is_batched: bool
    has_adjustable_rejection_rate: bool
    audio_limits: AudioLimits

    def restrict_early_exits(self, labels: Collection[str]) -> "Scorer":
        """Return a scorer whose early stages answer only with one of `labels`.

        Called once by `Identifier`. Whether a segment is in none of the requested labels depends
        on small probabilities, which only the last stage estimates well.
        """

    def score_segment(self, segment: Segment, quality_measures: np.ndarray) -> SegmentScores:
        """Score one segment. Called by `Identifier.predict` and `Identifier.timeline`.

        Args:
            segment: Audio that `audio_limits.front_end` has preprocessed.
            quality_measures: The segment's value for each of `QUALITY_MEASURES`.

        Raises:
            UnusableClipError: If the segment cannot be scored, or is not speech.
        """

    def score_window(self, segment: Segment, quality_measures: np.ndarray) -> SegmentScores:
        """Score one of a series of short windows, in which the VAD has already detected speech.

        Called by `Identifier.diarize`, and by `Identifier.predict` for the subwindows of a
        segment. The arguments and exceptions are those of `score_segment`.
        """
