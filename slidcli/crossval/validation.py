"""Validation that a corpus can be split as configured, without train/test leakage."""

from itertools import chain

import numpy as np

from slidcli.audit import overlap
from slidcli.config.schema import Config
from slidcli.errors import InputError, format_count, format_names, suggest_name
from slidcli.extraction.clip_set import DISTINCT_ROW, ClipSet
from slidcli.splits import Split, find_single_group_labels

TRAINING_PARTITIONS = ("train", "training", "dev", "valid", "validation", "val")
SPLIT_ERROR_ADVICE = (
    "Set test to evaluate on another corpus, or set split.by: recording, "
    "whose result is labelled speaker-confounded."
)


class SplitError(InputError):
    """The corpus cannot be split as `config.split` specifies."""


def check_manifest_clips(
    config: Config, clip_set: ClipSet, test_clip_set: ClipSet | None = None
) -> None:
    """Run the label and split checks that need no features, to fail before feature extraction."""
    check_labels(config, clip_set)
    if test_clip_set is not None:
        check_corpora_disjoint(config, clip_set, test_clip_set, match_fingerprints=False)
    elif config.split_by == "given":
        get_predefined_split(clip_set)
    # The `duration` column exists only after segmentation.
    elif config.split_by != "duration":
        get_validated_groups(config, clip_set)


def check_labels(config: Config, clip_set: ClipSet) -> None:
    """Raise `InputError` unless `clip_set` has at least 2 labels and all of `evaluate.tsne`."""
    labels = clip_set.labels
    if len(labels) < 2:
        raise InputError(f"The corpus has only the label '{labels[0]}' (minimum: 2 labels).")
    for label in chain.from_iterable(config.evaluate.tsne):
        if label not in labels:
            raise InputError(
                f"evaluate.tsne: the corpus has no label '{label}'. {suggest_name(label, labels)}"
            )


def check_corpora_disjoint(
    config: Config, clip_set: ClipSet, test_clip_set: ClipSet, *, match_fingerprints: bool
) -> None:
    """Check that `test_clip_set` is a valid test set for a model trained on `clip_set`.

    If `match_fingerprints` is true, near-duplicates also count as shared audio.

    Raises:
        InputError: If the corpora share audio, speakers or recordings, or share no label.
    """
    assert config.test is not None
    corpus_overlap = overlap.find_corpus_overlap(
        clip_set, test_clip_set, match_fingerprints=match_fingerprints
    )
    duplicate_rows = np.flatnonzero(corpus_overlap.audio >= 0)
    if len(duplicate_rows):
        test_path = test_clip_set["path"][duplicate_rows[0]]
        training_path = clip_set["path"][corpus_overlap.audio[duplicate_rows[0]]]
        if test_path == training_path:
            example = f"{test_path} is in both"
        else:
            example = f"{test_path} is a duplicate of {training_path}"
        raise InputError(
            f"test shares the audio of {format_count(len(duplicate_rows), 'clip')} with corpus: "
            f"{example}. Remove the duplicates from test or from corpus."
        )
    if not np.isin(test_clip_set["label"], clip_set.labels).any():
        raise InputError(
            f"test has the labels {format_names(test_clip_set.labels)}, and corpus has "
            f"{format_names(clip_set.labels)}. Map them to common labels with test.rename."
        )

    test_speakers = test_clip_set.get_normalised_names("speaker")
    shared_speakers = sorted(set(test_speakers[corpus_overlap.speaker >= 0]))
    if (
        shared_speakers
        and config.corpus.independent_unit == "speaker"
        and not config.test.separate_speakers
    ):
        raise InputError(
            f"test shares speakers with corpus: {format_names(shared_speakers, 3)}. Remove them "
            "from test or from corpus. If equal ids denote different speakers, set "
            "test.separate_speakers: true."
        )

    test_recordings = test_clip_set.get_normalised_names("recording")
    shared_recordings = sorted(set(test_recordings[corpus_overlap.recording >= 0]))
    if shared_recordings and not config.test.separate_recordings:
        raise InputError(
            f"test shares recordings with corpus: {format_names(shared_recordings, 3)}. Remove "
            "them from test or from corpus. If equal ids denote different recordings, set "
            "test.separate_recordings: true."
        )


def get_validated_groups(config: Config, clip_set: ClipSet) -> np.ndarray:
    """Return the group id of each clip under `split.by`.

    Raises:
        InputError: If `split.by` is not a column of `clip_set`.
        SplitError: If the column has blank values, a label has only one group, or `split.folds`
            conflicts with `split.by`.
    """
    column = config.split_by
    if config.split.folds == "each_speaker" and not config.split.test_size and column != "speaker":
        raise SplitError(f"split.folds: each_speaker requires split.by: speaker, not {column}.")
    if config.split.folds != "each_speaker" and clip_set.resolve_split_column(column) != column:
        return _get_validated_row_groups(clip_set)
    if column not in clip_set.clips:
        suggestion = suggest_name(column, [*clip_set.clips, "given"])
        raise InputError(f"split.by: the corpus has no column '{column}'. {suggestion}")

    advice = SPLIT_ERROR_ADVICE
    if clip_set.is_speakerless_table:
        advice = "Remove the split section to get stratified folds."
    if column == "recording":
        advice = "Add recordings, or exclude the label with corpus.labels."
    if "split" in clip_set.clips and column != "split":
        advice += " To use the corpus's predefined split, set split.by: given."

    is_blank = (clip_set.clips[column] == "").to_numpy()
    if is_blank.all():
        raise SplitError(
            f"No {column} is known for any clip, so the corpus cannot be split by {column}. "
            f"{advice}"
        )
    if is_blank.any():
        example_path = clip_set["path"][is_blank][0]
        raise SplitError(
            f"No {column} is known for {format_count(is_blank.sum(), 'clip')}, such as "
            f"{example_path}. Add the missing values, or exclude those clips with "
            f"corpus.where: {{{column}: {{not: ''}}}}. {advice}"
        )

    groups = clip_set.get_group_ids(column)
    single_group_labels = find_single_group_labels(clip_set.y, groups)
    if len(single_group_labels):
        label_names = format_names(repr(clip_set.labels[index]) for index in single_group_labels)
        subject = "The label" if len(single_group_labels) == 1 else "Each of the labels"
        explanation = _explain_merged_groups(clip_set, column, single_group_labels[0])
        raise SplitError(
            f"{subject} {label_names} has only one {column}{explanation}, so it cannot be in both "
            f"the training and the test set. {advice}"
        )
    return groups


def _get_validated_row_groups(clip_set: ClipSet) -> np.ndarray:
    """Return the `DISTINCT_ROW` group of each row, or raise `SplitError` if a label has one."""
    groups = clip_set.get_group_ids(DISTINCT_ROW)
    label_indices = find_single_group_labels(clip_set.y, groups)
    if len(label_indices):
        label_names = format_names(repr(clip_set.labels[index]) for index in label_indices)
        raise SplitError(
            f"A label needs 2 or more rows that differ in their features and recording, to be in "
            f"both the training and the test set. These have only one: {label_names}. Add rows, "
            "merge labels with corpus.rename, or list the other labels in corpus.labels."
        )
    return groups


def _explain_merged_groups(clip_set: ClipSet, column: str, label_index: int) -> str:
    """Return a parenthesis on why a label's `column` values form one group; "" for one value."""
    if clip_set.clips[column][clip_set.y == label_index].nunique() == 1:
        return ""
    if duplicates_description := overlap.describe_cross_speaker_duplicates(clip_set):
        return f" (its {column} values count as one group, since {duplicates_description})"
    return f" (its {column} values share recordings or identical audio, and count as one group)"


def get_predefined_split(clip_set: ClipSet) -> Split:
    """Return the training and test row indices that the corpus's `split` column defines.

    Raises:
        SplitError: If the column is missing, no clip is a test clip, or a label has no training
            clips.
        InputError: If the column has an invalid value, or a recording is in both partitions.
    """
    if "split" not in clip_set.clips:
        raise SplitError("split.by: given requires a column 'split' with values train and test.")
    partitions = clip_set.clips["split"].str.lower().to_numpy()
    if invalid_values := set(partitions) - {*TRAINING_PARTITIONS, "test"}:
        raise InputError(
            f"The column 'split' has invalid values: {format_names(map(repr, invalid_values))}. "
            "Use train, dev or test."
        )
    train_rows = np.flatnonzero(partitions != "test")
    test_rows = np.flatnonzero(partitions == "test")
    if not len(test_rows):
        raise SplitError("split.by is given, but no clip has the value test in column 'split'.")
    if missing_labels := set(clip_set.labels) - set(clip_set["label"][train_rows].tolist()):
        raise SplitError(
            "split.by is given, but the predefined split has no training clips for "
            f"{format_names(map(repr, sorted(missing_labels)))}."
        )
    (split_overlap,) = overlap.find_split_overlaps(clip_set, [(train_rows, test_rows)])
    leaked_rows = test_rows[split_overlap.recording >= 0]
    if len(leaked_rows):
        raise InputError(
            "split.by is given, but the training set shares a recording or identical audio with "
            f"{format_count(len(leaked_rows), 'test clip')}, such as "
            f"{clip_set['path'][leaked_rows[0]]}. Move those clips to one partition or remove them."
        )
    return train_rows, test_rows
