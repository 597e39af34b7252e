"""The audit finding type, and the checks that require only the manifest."""

from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from slidcli.corpora.base import MODEL_LABELLED_COLUMN
from slidcli.errors import format_count, format_names
from slidcli.splits import normalise_ids


class Finding(NamedTuple):
    """A problem that an audit detected in a corpus.

    Attributes:
        code: A stable, machine-readable identifier.
        message: A description of the problem, followed by the recommended fix.
    """

    code: str
    message: str


def count_speakers_by_label(clips: pd.DataFrame) -> pd.Series:
    """Count the distinct non-empty speaker ids of each label in `clips`, after normalisation."""
    speakers_by_label = clips.groupby("label")["speaker"]
    return speakers_by_label.agg(lambda speakers: len(set(normalise_ids(speakers)) - {""}))


def check_labels_and_speakers(clips: pd.DataFrame, *, has_audio: bool = True) -> Iterator[Finding]:
    """Yield findings if `clips` has one label, missing speaker ids or single-speaker labels.

    If `has_audio` is false, `clips` are the rows of a feature table, which needs no speakers.
    """
    speaker_counts = count_speakers_by_label(clips)
    single_speaker_labels = speaker_counts.index[speaker_counts == 1]
    if len(speaker_counts) < 2:
        yield Finding(
            "one_label", "The corpus has only one label (minimum: 2). Add clips of another label."
        )
    if not has_audio and not speaker_counts.any():
        return
    if (clips["speaker"] == "").any():
        yield Finding(
            "unknown_speakers",
            "Speakers are not known for every clip, so scores may be speaker-confounded. "
            "Add a speaker column, a directory for each speaker, or corpus.speaker_pattern.",
        )
    elif len(single_speaker_labels):
        yield Finding(
            "one_voice",
            f"Labels with only one speaker: {format_names(single_speaker_labels)}. Speaker "
            "identity is a confound, so an unbiased score requires a test corpus of unseen "
            "speakers (config key: test).",
        )


def describe_model_labelled_clips(
    clips: pd.DataFrame, plural_noun: str = "clips"
) -> Iterator[Finding]:
    """Yield a finding if any label in `clips` is uncorrected model output.

    Args:
        clips: The manifest clips.
        plural_noun: The term for `clips` in the message, such as "test clips".
    """
    if MODEL_LABELLED_COLUMN not in clips:
        return
    pseudo_labelled_clips = clips[clips[MODEL_LABELLED_COLUMN] == "yes"]
    if len(pseudo_labelled_clips):
        total_text = format_count(len(clips), plural_noun.removesuffix("s"), plural_noun)
        yield Finding(
            "model_labelled",
            "Labels appear to be uncorrected output of slid diarize or slid predict in "
            f"{len(pseudo_labelled_clips)} of {total_text}, such as "
            f"{pseudo_labelled_clips['path'].iloc[0]}. A score on these labels measures agreement "
            "with that model, not accuracy. Correct and save the annotations, or remove the "
            "'probability' column from a corrected manifest.",
        )
