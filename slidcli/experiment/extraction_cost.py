"""Measurement of the feature extraction time that the final model's mask saves."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from slidcli.audio.decode import decode_audio
from slidcli.audio.front_end import FrontEnd, Segment
from slidcli.corpora.base import get_audio_spans
from slidcli.errors import UnusableClipError
from slidcli.experiment.run import Run
from slidcli.experiment.train import get_model_path
from slidcli.extraction.dataset import Dataset
from slidcli.features.base import FeatureSet
from slidcli.features.combination import split_by_feature_set
from slidcli.inference.model_file import read_model
from slidcli.report import extraction_cost
from slidcli.report.extraction_cost import ExtractionCost, Timing, UnmeasuredReason
from slidcli.report.page import Section
from slidcli.store.keys import compute_key

CACHE_KIND = "timings"
MAX_SEGMENT_COUNT = 5  # for each duration
MAX_REPEAT_COUNT = 3
# The timings of one feature set stop after this CPU time, once each duration has one segment.
BUDGET_SECONDS = 0.5
WARM_UP_SECONDS = 1


def build_extraction_cost_sections(run: Run) -> list[Section]:
    """Return the report section on the time that the mask of the first trained model saves.

    There is no section for a feature table, or if `run` selects no features.
    """
    config = run.config
    if not (config.corpus.has_audio and config.select.selects_features):
        return []
    mask = read_model(get_model_path(run, config.classifiers[0].display_name)).model.mask
    feature_sets = run.dataset_source.feature_sets
    required_masks = split_by_feature_set(mask, feature_sets)
    costs = [
        measure_extraction_cost(run, feature_set, required_mask)
        for feature_set, required_mask in zip(feature_sets, required_masks)
    ]
    return [extraction_cost.build_section(costs)]


def measure_extraction_cost(
    run: Run, feature_set: FeatureSet, required_mask: np.ndarray
) -> ExtractionCost:
    """Time `feature_set` with and without `required_mask`, unless the timings are cached."""
    cost = ExtractionCost(feature_set.kind, int(required_mask.sum()), len(required_mask))
    if required_mask.any() and not feature_set.can_skip_computation(required_mask):
        return replace(cost, unmeasured_reason=UnmeasuredReason.NO_SAVING)
    if feature_set.is_batched:
        return replace(cost, unmeasured_reason=UnmeasuredReason.GPU)

    cache = run.workspace.cache
    cache_key = compute_key(
        run.dataset_source.cache_key, feature_set.get_cache_identity(), required_mask.tolist()
    )
    if arrays := cache.get(CACHE_KIND, cache_key):
        return replace(cost, timings=[Timing(*row) for row in arrays["timings"].tolist()])
    timings = _time_durations(
        run.workspace.get_dataset(run.dataset_source), feature_set, required_mask
    )
    if not timings:
        return replace(cost, unmeasured_reason=UnmeasuredReason.NO_AUDIO)
    cache.put(CACHE_KIND, cache_key, {"timings": timings})
    return replace(cost, timings=timings)


def _time_durations(
    dataset: Dataset, feature_set: FeatureSet, required_mask: np.ndarray
) -> list[Timing]:
    """Return a timing for each segment duration of `dataset` that has readable audio."""
    front_end = dataset.info.front_end
    assert front_end is not None
    durations = np.unique(dataset["duration"]).tolist()
    timings = []
    for duration in durations:
        segments = list(iter_sample_segments(dataset, front_end, duration))
        if not segments:
            continue
        with suppress(UnusableClipError):  # the audio has changed since its extraction
            seconds = _time_segments(
                feature_set,
                required_mask,
                segments,
                front_end.sample_rate,
                BUDGET_SECONDS / len(durations),
            )
            timings.append(Timing(duration, *seconds.mean(axis=0).tolist()))
    return timings


def iter_sample_segments(
    dataset: Dataset, front_end: FrontEnd, duration: float
) -> Iterator[Segment]:
    """Decode up to `MAX_SEGMENT_COUNT` evenly spaced rows of `duration`, if they are readable."""
    clips = dataset.clips[dataset["duration"] == duration]
    row_indices = np.unique(np.linspace(0, len(clips) - 1, MAX_SEGMENT_COUNT).astype(int))
    # The span of a row is already one segment.
    span_front_end = front_end.model_copy(update={"segment_seconds": None})
    for span in get_audio_spans(clips.iloc[row_indices], front_end.channel):
        with suppress(UnusableClipError):
            for segment in islice(span_front_end.segment_audio(decode_audio(*span)), 1):
                yield replace(segment, is_trimmed=bool(duration))


def _time_segments(
    feature_set: FeatureSet,
    required_mask: np.ndarray,
    segments: list[Segment],
    sample_rate: int,
    budget_seconds: float,
) -> np.ndarray:
    """Time `segments` repeatedly until `budget_seconds` of CPU time have passed.

    Returns:
        A row for each timed segment: its minimum CPU seconds with all features, and with the mask.
    """

    def time_extraction(segment: Segment, mask: np.ndarray | None) -> float:
        if mask is not None and not mask.any():
            return 0.0  # a model does not run a feature set of which it uses no feature
        start_time = time.thread_time()
        feature_set.extract_features(segment, sample_rate, mask)
        return time.thread_time() - start_time

    masks = (None, required_mask)
    noise = np.random.default_rng(0).normal(0, 0.1, WARM_UP_SECONDS * sample_rate)
    for mask in masks:  # the first call loads libraries and networks
        time_extraction(replace(segments[0], samples=noise), mask)

    min_seconds = np.full((len(segments), len(masks)), np.inf)
    deadline = time.thread_time() + budget_seconds
    for index in list(range(len(segments))) * MAX_REPEAT_COUNT:
        seconds = [time_extraction(segments[index], mask) for mask in masks]
        min_seconds[index] = np.minimum(min_seconds[index], seconds)
        if time.thread_time() > deadline:
            break
    return min_seconds[np.isfinite(min_seconds[:, 0])]
