"""The full audit of a corpus after feature extraction."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slidcli.audit import clip_checks
from slidcli.audit.confounds import describe_predictive_confounds, score_confounds
from slidcli.audit.findings import Finding, check_labels_and_speakers, describe_model_labelled_clips
from slidcli.audit.recording_metadata import METADATA_DTYPE, load_or_measure_clips
from slidcli.errors import format_count, format_names
from slidcli.extraction.clip_set import CLIP_HASH, WAVEFORM_HASH
from slidcli.extraction.dataset import Dataset
from slidcli.extraction.source import DatasetSource
from slidcli.scoring.predictions import Predictions
from slidcli.store.cache import Cache
from slidcli.workers import WorkerPool


@dataclass(frozen=True)
class CorpusAudit:
    """The result of `audit_corpus`.

    Attributes:
        findings: The detected problems.
        clips: The manifest clips that were extracted, indexed by clip id.
        measured_clip_count: The number of `clips` whose recording metadata was measured.
        suspected_label_errors: The scored clips, with the most likely label error first.
        audio_defects: One row for each clip and audio defect.
        confounds: One row for each confound that was tested.
        has_audio: False if the clips are the rows of a feature table.
    """

    findings: list[Finding]
    clips: pd.DataFrame
    measured_clip_count: int
    suspected_label_errors: pd.DataFrame
    audio_defects: pd.DataFrame
    confounds: pd.DataFrame
    has_audio: bool = True


def audit_corpus(
    source: DatasetSource,
    dataset: Dataset,
    predictions: Predictions | None,
    cache: Cache,
    workers: WorkerPool,
    max_measured_clips: int | None = None,
) -> CorpusAudit:
    """Check a corpus for confounds, suspected label errors and audio defects.

    Findings refer to manifest clips instead of segments, because `corpus.exclude` lists clips.

    Args:
        source: The manifest and audio options from which `dataset` was extracted.
        dataset: The extracted segments.
        predictions: Held-out predictions for `dataset`. If None, labels are not checked.
        cache: The cache of recording metadata.
        workers: The pool that decodes the audio.
        max_measured_clips: The maximum number of clips to decode. If None, all are decoded.
    """
    corpus = source.manifest.corpus
    samples = dataset.get_training_samples(np.arange(len(dataset)), include_augmentations=False)
    segments = pd.DataFrame(
        {
            "id": dataset.get_source_clip_ids(dataset["id"].tolist()),
            "waveform_hash": dataset[WAVEFORM_HASH],
            "is_speech": samples.quality["is_speech"] | (not dataset.has_audio),
            "group": dataset.get_group_ids(dataset.resolve_unit(corpus.independent_unit)),
        }
    )
    clips = source.manifest.clips.drop_duplicates("id")
    clips = clips[clips["id"].isin(segments["id"])].set_index("id", drop=False).rename_axis(None)

    measured_clips = clips[:0]
    metadata = np.zeros(0, METADATA_DTYPE)
    if dataset.has_audio:
        # Sampling by hash preserves most of the sample when clips are added to the corpus.
        sampled_clips = clips.nsmallest(max_measured_clips or len(clips), CLIP_HASH)
        sampled_clips = sampled_clips.sort_values("path", kind="stable")
        metadata = load_or_measure_clips(
            sampled_clips, source.audio_options.channel, workers, cache, str(corpus.directory)
        )
        is_readable = metadata["rate"] > 0
        measured_clips = sampled_clips[is_readable]
        metadata = metadata[is_readable]
    groups = segments.groupby("id")["group"].first()[measured_clips.index].to_numpy()
    confounds = score_confounds(metadata, measured_clips["label"].to_numpy(), groups)
    audio_defects = clip_checks.find_audio_defects(clips, segments, metadata, measured_clips.index)

    findings = list(describe_predictive_confounds(confounds))
    if corpus.independent_unit == "speaker":
        findings += check_labels_and_speakers(clips, has_audio=dataset.has_audio)
    findings += describe_model_labelled_clips(clips)
    ranked_clips = pd.DataFrame(columns=[*clip_checks.CLIP_IDENTITY_COLUMNS, "predicted"])
    if predictions:
        probabilities = pd.DataFrame(predictions.probabilities, columns=predictions.labels)
        clip_ids = dataset.get_source_clip_ids(predictions.clips["id"])
        clip_probabilities = probabilities.groupby(clip_ids).mean()
        ranked_clips = clip_checks.rank_suspected_label_errors(clips, clip_probabilities)
        findings += clip_checks.describe_label_errors(
            ranked_clips, predictions.is_calibrated, has_audio=dataset.has_audio
        )
    findings += _describe_unchecked_labels(dataset, predictions)
    findings += clip_checks.describe_audio_defects(
        audio_defects, len(clips), has_audio=dataset.has_audio
    )
    findings += _describe_extraction_failures(dataset)
    return CorpusAudit(
        findings,
        clips,
        len(measured_clips),
        ranked_clips,
        audio_defects,
        confounds,
        dataset.has_audio,
    )


def _describe_unchecked_labels(
    dataset: Dataset, predictions: Predictions | None
) -> Iterator[Finding]:
    """Yield a finding if a label of `dataset` is absent from the held-out `predictions`."""
    checked_labels = predictions.labels if predictions else []
    if unchecked_labels := sorted(set(dataset.labels) - set(checked_labels)):
        yield Finding(
            "unchecked_labels",
            f"The clips labelled {format_names(unchecked_labels)} were not checked for label "
            "errors, which requires at least 2 labels with at least 2 recordings each. Add clips, "
            "or merge a misspelt label with corpus.rename.",
        )


def _describe_extraction_failures(dataset: Dataset) -> Iterator[Finding]:
    """Yield findings for the clips of `dataset` that were skipped or partially decoded."""
    if skipped_clips := dataset.info.skipped_clips:
        example = skipped_clips[0]
        yield Finding(
            "skipped",
            f"Skipped {format_count(len(skipped_clips), 'clip')}, such as "
            f"{example['path']}: {example['reason']}. The run directory's skipped.csv gives "
            "the reason for each.",
        )
    if incomplete_clips := dataset.info.incomplete_clips:
        example = incomplete_clips[0]
        yield Finding(
            "incomplete",
            f"Decoding was incomplete for {format_count(len(incomplete_clips), 'clip')}, such as "
            f"{example['path']}: {example['note']}. Restore the files listed in incomplete.csv "
            "from their source.",
        )
