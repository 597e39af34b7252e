"""Scoring of a test corpus through `Identifier.predict`, so that `evaluate` matches `predict`."""

import math
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from slidcli.corpora.base import get_audio_spans
from slidcli.extraction.dataset import Dataset
from slidcli.extraction.manifest import Manifest
from slidcli.inference.identifier import Identifier
from slidcli.inference.trained_scorer import TrainedScorer
from slidcli.scoring.selective_prediction import SelectivePredictions
from slidcli.workers import map_with_prefetch, resolve_core_count


def predict_manifest_clips(
    model_path: Path, manifest: Manifest, dataset: Dataset, job_count: int
) -> pd.DataFrame:
    """Predict every in-set clip of `manifest`, including those that extraction skipped.

    Args:
        model_path: The model file.
        manifest: The test clips. Their audio is decoded again.
        dataset: The features of `manifest`, which are reused for segments with the same waveform.
        job_count: The value of `compute.jobs`.

    Returns:
        The contents of `answers.csv`, with one row for each clip. `predicted` is the most probable
        label, even for a rejected clip. `declined` is the reason code, or "" if it is accepted.
    """
    inputs = dataset.inputs
    X = inputs.X
    if inputs.cascade_X is not None:
        X = np.hstack([X, inputs.cascade_X[: len(X)]])
    cached_features = dict(zip(dataset.waveform_hashes.tolist(), X))
    scorer = TrainedScorer(
        model_path, backend=None, precision=None, cached_features=cached_features
    )
    clips = manifest.clips[manifest.clips["label"].isin(scorer.labels)]
    audio_spans = get_audio_spans(clips, scorer.audio_limits.front_end.channel)
    predict_span = partial(Identifier(scorer).predict, shares=False)
    predictions = list(map_with_prefetch(predict_span, audio_spans, resolve_core_count(job_count)))
    distributions = [prediction.probabilities for prediction in predictions]
    return clips[["id", "path", "start", "end", "label"]].assign(
        predicted=[
            max(distribution, key=distribution.__getitem__, default="")
            for distribution in distributions
        ],
        probability=[
            max(distribution.values(), default=math.nan) for distribution in distributions
        ],
        declined=[prediction.reason_code or "" for prediction in predictions],
    )


def to_selective_predictions(prediction_table: pd.DataFrame) -> SelectivePredictions:
    """Convert the output of `predict_manifest_clips` to the inputs of the coverage metrics."""
    is_correct = prediction_table["predicted"] == prediction_table["label"]
    is_accepted = prediction_table["declined"] == ""
    confidences = prediction_table["probability"].fillna(0).to_numpy()
    return SelectivePredictions(is_correct.to_numpy(), is_accepted.to_numpy(), confidences)
