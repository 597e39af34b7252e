"""The background of a run: the included statistics, or the mean features of a corpus."""

from dataclasses import replace

import numpy as np

from slidcli.audio.bandwidth import WIDEBAND_SAMPLE_RATE
from slidcli.crossval.train_set import TrainingDuration
from slidcli.errors import InputError
from slidcli.experiment.run import Run
from slidcli.extraction.bandwidth_selection import FrequencyBand
from slidcli.extraction.dataset import Dataset
from slidcli.features.background import NO_BACKGROUND, Background, load_included_mean

# The open-set score is sensitive to any change of recording conditions towards the background's.
# Augmentation lets the whitening discount such changes, so the background has less weight without.
AUGMENTED_WEIGHT = 0.7
UNAUGMENTED_WEIGHT = 0.3
# The included statistics are of wideband clips of 5 s. From narrowband or much shorter training
# clips they differ mostly in those respects, and the model would reject most longer audio.
MIN_MEDIAN_SECONDS = 3


def load_background(run: Run, duration: TrainingDuration) -> Background:
    """Return the background of a model of `duration`, extracting a corpus if necessary."""
    source = run.dataset_source
    dataset = run.workspace.get_dataset(source)
    front_end = dataset.info.front_end
    if front_end is None:
        return NO_BACKGROUND
    augmentations = tuple(spec for spec in source.augmentations if not spec.is_condition)
    weight = AUGMENTED_WEIGHT if augmentations else UNAUGMENTED_WEIGHT
    if run.background_manifest:
        background_source = replace(
            source,
            manifest=run.background_manifest,
            augmentations=augmentations,
            fixed_band=FrequencyBand.from_front_end(front_end),
        )
        try:
            background_dataset = run.workspace.get_dataset(background_source)
        except InputError as error:
            message = str(error).replace("corpus.exclude", "background.exclude")
            raise InputError(f"background: {message}") from None
        return compute_background(background_dataset)._replace(weight=weight)

    median_seconds = duration.seconds or np.median(dataset["end"] - dataset["start"])
    has_similar_audio = (
        front_end.sample_rate >= WIDEBAND_SAMPLE_RATE and median_seconds >= MIN_MEDIAN_SECONDS
    )
    # Other languages say nothing about other speakers of the same language.
    if not (run.config.background and has_similar_audio) or run.config.corpus.target == "speaker":
        return NO_BACKGROUND
    return Background(
        load_included_mean(source.feature_sets),
        load_included_mean(source.cascade_feature_sets),
        weight,
    )


def compute_background(dataset: Dataset) -> Background:
    """Return the mean features of `dataset` and its augmentations, with labels weighted equally."""
    samples = dataset.get_training_samples(np.arange(len(dataset)))
    y = dataset.y[samples.parent_indices]
    inputs = samples.inputs
    row_weights = np.zeros(len(inputs.X), np.float32)
    row_weights[inputs.row_indices] = 1 / (np.bincount(y)[y] * len(dataset.labels))
    cascade_mean = None if inputs.cascade_X is None else row_weights @ inputs.cascade_X
    return Background(row_weights @ inputs.X, cascade_mean)
