"""Measurement of the extraction time of a cascade's stages, for the evaluation report."""

import time
from contextlib import suppress

import numpy as np

from slidcli.audio.front_end import Segment
from slidcli.errors import UnusableClipError
from slidcli.experiment.extraction_cost import CACHE_KIND, iter_sample_segments
from slidcli.experiment.run import Run
from slidcli.features.base import FeatureSet
from slidcli.features.cascade_stages import describe_candidate_stages
from slidcli.features.whisper import Whisper
from slidcli.report.cascade import CascadeSummary
from slidcli.scoring.predictions import Predictions
from slidcli.store.keys import compute_key


def summarise_cascade(run: Run, predictions: Predictions) -> CascadeSummary | None:
    """Return the results of the cascade that made `predictions`, or None if they have no stages."""
    if predictions.stage_predictions is None:
        return None
    source = run.dataset_source
    last_stage = source.feature_sets[0]
    assert isinstance(last_stage, Whisper)
    seconds = [] if last_stage.is_batched else _load_or_measure_seconds(run)
    stages = describe_candidate_stages(last_stage, source.cascade_feature_sets, seconds)
    return CascadeSummary(
        predictions,
        predictions.stage_predictions,
        stages,
        last_stage.display_name,
        seconds[0] if seconds else None,
    )


def _load_or_measure_seconds(run: Run) -> list[float]:
    """Return the mean CPU time of each of `all_feature_sets`; empty if no audio is readable."""
    source = run.dataset_source
    cache = run.workspace.cache
    cache_key = compute_key(source.cache_key, "cascade")
    if arrays := cache.get(CACHE_KIND, cache_key):
        return arrays["seconds"].tolist()
    dataset = run.workspace.get_dataset(source)
    front_end = dataset.info.front_end
    assert front_end is not None
    timings: list[list[float]] = []
    for segment in iter_sample_segments(dataset, front_end, dataset["duration"][0]):
        with suppress(UnusableClipError):  # the audio has changed since its extraction
            if not timings:  # the first call loads the networks
                _time_feature_sets(source.all_feature_sets, segment, front_end.sample_rate)
            timings.append(
                _time_feature_sets(source.all_feature_sets, segment, front_end.sample_rate)
            )
    if not timings:
        return []
    seconds = np.mean(timings, axis=0)
    cache.put(CACHE_KIND, cache_key, {"seconds": seconds})
    return seconds.tolist()


def _time_feature_sets(
    feature_sets: list[FeatureSet], segment: Segment, sample_rate: int
) -> list[float]:
    timestamps = [time.thread_time()]
    for feature_set in feature_sets:
        feature_set.extract_features(segment, sample_rate)
        timestamps.append(time.thread_time())
    return np.diff(timestamps).tolist()
