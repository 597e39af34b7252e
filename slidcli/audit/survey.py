"""The audit of a corpus sample that `slid init` runs, which requires no feature extraction."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from slidcli.audio.decode import Channel
from slidcli.audio.fingerprint import find_near_duplicates
from slidcli.audit.confounds import describe_predictive_confounds, score_confounds
from slidcli.audit.findings import (
    Finding,
    check_labels_and_speakers,
    count_speakers_by_label,
    describe_model_labelled_clips,
)
from slidcli.audit.recording_metadata import METADATA_DTYPE, measure_clip, measure_clips
from slidcli.corpora.base import Corpus, get_audio_spans
from slidcli.corpora.filters import filter_clips
from slidcli.corpora.listing import list_clips_and_skipped
from slidcli.errors import InputError, format_count
from slidcli.splits import find_connected_groups, normalise_ids
from slidcli.workers import WorkerPool

MAX_SAMPLE_CLIPS = 3000
MAX_SAMPLE_BYTES = 2**30  # measuring a file's exact duration reads all of its bytes
MIN_SAMPLE_CLIPS_PER_LABEL = 20  # takes precedence over both maxima


@dataclass(frozen=True)
class CorpusSurvey:
    """The result of `survey_corpus`.

    Attributes:
        corpus: The corpus options.
        clips: The listed clips. If `labels`, `rename`, `where` or `exclude` is set, every filter
            but `seconds` is applied.
        sampled_clips: The subset of `clips` that was decoded.
        recording_metadata: The `METADATA_DTYPE` record of each of `sampled_clips`.
        skipped_entries: The `path` and `reason` of each file or row that is not a clip.
        channel: The audio channel that was decoded.
    """

    corpus: Corpus
    clips: pd.DataFrame
    sampled_clips: pd.DataFrame
    recording_metadata: np.ndarray
    skipped_entries: list[dict[str, str]]
    channel: Channel

    @property
    def _is_readable(self) -> np.ndarray:
        """Whether each of `sampled_clips` was decoded successfully."""
        return self.recording_metadata["rate"] > 0

    @property
    def is_speakerless_table(self) -> bool:
        return not self.corpus.has_audio and bool((self.clips["speaker"] == "").all())

    @property
    def clip_seconds(self) -> pd.Series:
        """The duration of each readable sampled clip, indexed by label."""
        durations = pd.Series(self.recording_metadata["seconds"], self.sampled_clips["label"])
        return durations[self._is_readable]

    def summarise_labels(self) -> pd.DataFrame:
        """Return each label's clip count, speaker count, and hours estimated from the sample."""
        clip_counts = self.clips.groupby("label").size()
        if self.is_speakerless_table:
            return clip_counts.reset_index(name="clips")
        hours = clip_counts * self.clip_seconds.groupby("label").mean() / 3600
        speaker_counts = count_speakers_by_label(self.clips)
        columns = {"clips": clip_counts, "hours": hours, "speakers": speaker_counts}
        return pd.DataFrame(columns).reset_index()

    def collect_findings(self) -> list[Finding]:
        """Check the labels, speakers, unusable entries, confounds and duplicates."""
        findings = [
            *check_labels_and_speakers(self.clips, has_audio=self.corpus.has_audio),
            *describe_model_labelled_clips(self.clips),
            *self._describe_unusable_entries(),
        ]
        clips = self.sampled_clips[self._is_readable]
        metadata = self.recording_metadata[self._is_readable]
        if len(clips):
            is_speaker_unknown = clips["speaker"] == ""
            speakers = np.where(is_speaker_unknown, clips["path"], normalise_ids(clips["speaker"]))
            groups = find_connected_groups(speakers, clips["path"])
            confound_table = score_confounds(metadata, clips["label"].to_numpy(), groups)
            findings += describe_predictive_confounds(confound_table)
            findings += _describe_duplicates(clips, metadata)
        return findings

    def _describe_unusable_entries(self) -> Iterator[Finding]:
        unreadable_clips = self.sampled_clips[~self._is_readable]
        if len(unreadable_clips):
            reason = _diagnose_read_failure(unreadable_clips, self.channel)
            yield Finding(
                "unreadable",
                f"{len(unreadable_clips)} of {format_count(len(self.sampled_clips), 'clip')} "
                f"cannot be read, such as {unreadable_clips['path'].iloc[0]}: {reason}.",
            )
        if self.skipped_entries:
            example = self.skipped_entries[0]
            count_text = format_count(len(self.skipped_entries), "file or row", "files or rows")
            yield Finding(
                "no_clip",
                f"Skipped {count_text} without a valid clip, such as {example['path']}: "
                f"{example['reason']}.",
            )


def survey_corpus(corpus: Corpus, channel: Channel, workers: WorkerPool) -> CorpusSurvey:
    """List the clips of `corpus`, and measure `channel` of a sample of them on `workers`."""
    clips, skipped_entries = list_clips_and_skipped(corpus)
    if corpus.labels or corpus.rename or corpus.where or corpus.exclude:
        # Disable the duration filter, because no duration has been measured yet.
        filter_options = corpus.model_copy(update={"seconds": None})
        clips = filter_clips(clips, filter_options, 0, lambda clips: np.zeros(len(clips)))
    if not corpus.has_audio:
        return CorpusSurvey(corpus, clips, clips[:0], np.zeros(0, METADATA_DTYPE), [], channel)
    sampled_clips = _sample_clips(clips)
    metadata = measure_clips(sampled_clips, channel, workers)
    return CorpusSurvey(corpus, clips, sampled_clips, metadata, skipped_entries, channel)


def _sample_clips(clips: pd.DataFrame) -> pd.DataFrame:
    """Sample `clips`, dividing `MAX_SAMPLE_CLIPS` and `MAX_SAMPLE_BYTES` equally among labels."""
    label_count = clips["label"].nunique()
    max_clips_per_label = max(MIN_SAMPLE_CLIPS_PER_LABEL, MAX_SAMPLE_CLIPS // label_count)
    sampled_clips = clips.sample(frac=1, random_state=0).groupby("label").head(max_clips_per_label)
    paths = sampled_clips["path"]
    file_sizes = paths.map(lambda path: os.path.getsize(path) if os.path.isfile(path) else 0)
    sizes_by_label = file_sizes.mask(paths.duplicated(), 0).groupby(sampled_clips["label"])
    is_within_size_limit = sizes_by_label.cumsum() < MAX_SAMPLE_BYTES / label_count
    is_required = sizes_by_label.cumcount() < MIN_SAMPLE_CLIPS_PER_LABEL
    return sampled_clips[is_within_size_limit | is_required].sort_index()


def _diagnose_read_failure(unreadable_clips: pd.DataFrame, channel: Channel) -> str:
    """Decode the first of `unreadable_clips` again, and return the error message."""
    try:
        measure_clip(*get_audio_spans(unreadable_clips[:1], channel))
    except (InputError, OSError) as error:
        return str(error)
    return "the file was modified during reading"


def _describe_duplicates(clips: pd.DataFrame, metadata: np.ndarray) -> Iterator[Finding]:
    """Yield a finding if any of `clips` match by waveform hash and duration, or by fingerprint."""
    row_indices = np.arange(len(clips))
    match_keys = pd.DataFrame(
        {"waveform_hash": metadata["sound"], "seconds": metadata["seconds"].round(2)}
    )
    is_exact_duplicate = match_keys.duplicated().to_numpy()
    is_near_duplicate = find_near_duplicates(metadata["signature"], row_indices) != row_indices
    duplicates = clips[is_exact_duplicate | is_near_duplicate]
    if len(duplicates):
        yield Finding(
            "duplicates",
            f"Duplicate or near-duplicate audio in {format_count(len(duplicates), 'clip')}, such "
            f"as {duplicates['path'].iloc[0]}. Duplicates never cross a train-test split, but are "
            "counted twice. Run slid audit to list them.",
        )
