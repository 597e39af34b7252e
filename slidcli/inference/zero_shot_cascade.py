"""Zero-shot scoring with several Whisper checkpoints, of which the first confident one answers."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from copy import copy
from typing import Self

import numpy as np

from slidcli.audio.front_end import Segment
from slidcli.errors import UnusableClipError
from slidcli.inference.scorer import SegmentScores
from slidcli.inference.zero_shot_scorer import ZeroShotScorer

# The probability of one language, among all of a checkpoint's, at which a clip leaves its stage.
MIN_EXIT_PROBABILITY = 0.95


class ZeroShotCascade:
    """A `Scorer` that tries `stages` in order. It has the labels of the last one."""

    audio_limits = ZeroShotScorer.audio_limits
    is_calibrated = False
    has_adjustable_rejection_rate = False

    def __init__(self, stages: Sequence[ZeroShotScorer]) -> None:
        self._stages = stages
        self.name = ", ".join(stage.name for stage in stages)
        self.labels = stages[-1].labels
        self._exit_labels = set(self.labels)
        self.language_names = stages[-1].language_names
        self.is_batched = stages[-1].is_batched

    def restrict_early_exits(self, labels: Collection[str]) -> Self:
        scorer = copy(self)
        scorer._exit_labels = set(labels)
        return scorer

    def score_segment(self, segment: Segment, quality_measures: np.ndarray) -> SegmentScores:
        return self._score_in_order(lambda stage: stage.score_segment(segment, quality_measures))

    def score_window(self, segment: Segment, quality_measures: np.ndarray) -> SegmentScores:
        return self._score_in_order(lambda stage: stage.score_window(segment, quality_measures))

    def _score_in_order(self, score: Callable[[ZeroShotScorer], SegmentScores]) -> SegmentScores:
        for number, stage in enumerate(self._stages[:-1], 1):
            with suppress(UnusableClipError):  # only the last stage rejects a segment
                scores = score(stage)
                odds = np.exp(scores.log_probabilities - scores.log_probabilities.max())
                is_confident = MIN_EXIT_PROBABILITY * odds.sum() <= 1
                if is_confident and stage.labels[odds.argmax()] in self._exit_labels:
                    return self._align_labels(scores, stage.labels)._replace(exit_stage=number)
        return score(self._stages[-1])._replace(exit_stage=len(self._stages))

    def _align_labels(self, scores: SegmentScores, stage_labels: list[str]) -> SegmentScores:
        """Reorder `scores` as `self.labels`. A label that the stage lacks gets its lowest score."""
        index_by_label = {label: index for index, label in enumerate(stage_labels)}
        lowest_index = int(scores.log_probabilities.argmin())
        indices = [index_by_label.get(label, lowest_index) for label in self.labels]
        bias = np.broadcast_to(scores.bias, len(stage_labels))
        return SegmentScores(scores.log_probabilities[indices], bias=bias[indices])
