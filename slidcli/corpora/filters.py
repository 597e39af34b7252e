"""The `corpus` filters, which select the clips to use from a clip table."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from slidcli.corpora.base import CHANNEL_COLUMN, CLIP_COLUMNS, Corpus
from slidcli.corpora.exclusions import compute_exclusion_mask
from slidcli.corpora.listing import list_clips, matches_where_filter
from slidcli.corpora.manifest_copy import FILTER_KEYS_COLUMN, select_saved_rows
from slidcli.corpora.relocation import FORMER_RELATIVE_PATH_COLUMN, get_relative_paths
from slidcli.errors import InputError, format_count, format_names, suggest_name
from slidcli.logs import logger
from slidcli.splits import assign_folds, encode_values, normalise_ids
from slidcli.store.keys import SeedName, derive_seed

# Maps a clip table to the duration of each clip in seconds, or NaN if the clip is unreadable.
DurationReader = Callable[[pd.DataFrame], np.ndarray]

# Columns that slid adds to its output tables. Corpus columns with these names get a prefix.
RESERVED_COLUMNS = ("fold", "declined", "predicted", "duration", "audio", "sound", "unit", "digest")
MAX_NAME_LENGTH = 1000  # characters; a features file pads each string to the longest in its column
MIN_DURATION_BATCH_SIZE = 64  # clips


def filter_clips(
    clips: pd.DataFrame, corpus: Corpus, seed: int, read_durations: DurationReader
) -> pd.DataFrame:
    """Return the rows of `clips` that pass the filters of `corpus`, with their index unchanged.

    Args:
        clips: The clip table from `list_clips`.
        corpus: The corpus whose filter options apply.
        seed: The seed for `corpus.part` and `corpus.per_label`.
        read_durations: Called only if `corpus.seconds` is set.

    Returns:
        A table that starts with `CLIP_COLUMNS`, with an id and a recording for each clip.

    Raises:
        InputError: A filter is invalid, or removes all clips of the corpus or of a selected label.
    """
    is_manifest_copy = FILTER_KEYS_COLUMN in clips
    if is_manifest_copy:
        clips = select_saved_rows(clips, corpus, seed)
    unfiltered_clips = clips
    clips = _apply_where_filter(clips, corpus)
    if corpus.target == "speaker":
        if (clips["speaker"] == "").any():
            raise InputError("corpus.target is speaker, but some clips have no speaker id.")
        clips = clips.assign(original_label=clips["label"], label=clips["speaker"])
    clips = _select_and_rename_labels(clips, corpus, is_manifest_copy)
    if corpus.part and not is_manifest_copy:
        clips = _select_partition(clips, corpus.part, seed)
    # Exclusions apply after partitioning, so that they move no speaker to another partition.
    if corpus.exclude:
        clips = _drop_excluded_clips(clips, unfiltered_clips, corpus, is_manifest_copy)
    if corpus.per_label or corpus.seconds:
        samples = [
            _sample_label_clips(label_clips, corpus, seed, read_durations)
            for _, label_clips in clips.groupby("label")
        ]
        clips = pd.concat(samples).sort_index()
    if clips.empty:
        raise InputError(f"No clip of {corpus.path} passes the corpus filters.")
    if missing_labels := _find_missing_labels(clips, corpus):
        raise InputError(f"No clip of {format_names(missing_labels)} passes the corpus filters.")
    return _finalise_columns(clips, corpus)


def _apply_where_filter(clips: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    for column in corpus.where:
        if column not in clips:
            raise InputError(
                f"corpus.where: no column '{column}'. {suggest_name(column, clips.columns)}"
            )
        values = clips[column].unique()
        allowed_values = [value for value in values if matches_where_filter(corpus, column, value)]
        if not allowed_values:
            raise InputError(
                f"corpus.where.{column} matches no clip. The column contains: "
                f"{format_names(map(repr, values))}."
            )
        clips = clips[clips[column].isin(allowed_values)]
    return clips


def _select_and_rename_labels(
    clips: pd.DataFrame, corpus: Corpus, is_manifest_copy: bool
) -> pd.DataFrame:
    """Apply `corpus.labels` and `corpus.rename` to `clips`."""
    new_label_by_old = {label: corpus.rename.get(label, label) for label in clips["label"].unique()}
    known_labels = {*new_label_by_old, *new_label_by_old.values()}
    if corpus.labels:
        _check_labels_exist("labels", corpus.labels, known_labels, corpus)
        selected_labels = [
            old_label
            for old_label, new_label in new_label_by_old.items()
            if old_label in corpus.labels or new_label in corpus.labels
        ]
        clips = clips[clips["label"].isin(selected_labels)]
    elif not is_manifest_copy:
        _check_labels_exist("rename", corpus.rename, known_labels, corpus)
    clips = clips.assign(label=clips["label"].map(new_label_by_old))

    labels = pd.Series(sorted(clips["label"].unique()), dtype=object)
    case_variants = labels[labels.str.casefold().duplicated(keep=False)]
    if len(case_variants):
        logger.warning(
            "Labels differ only in case: %s. Use corpus.rename to merge them.",
            format_names(case_variants),
        )
    return clips


def _check_labels_exist(
    option_name: str, labels: Iterable[str], known_labels: set[str], corpus: Corpus
) -> None:
    """Raise `InputError` if one of the `labels` in `option_name` is not in `known_labels`."""
    for label in labels:
        if label in known_labels:
            continue
        unrestricted_corpus = corpus.model_copy(update={"labels": None})
        corpus_labels = list_clips(unrestricted_corpus)[corpus.target].unique()
        if label in corpus_labels:
            raise InputError(f"No clip of {label} passes corpus.where.")
        raise InputError(
            f"corpus.{option_name}: there is no label '{label}'. "
            f"{suggest_name(label, corpus_labels)}"
        )


def _find_missing_labels(clips: pd.DataFrame, corpus: Corpus) -> list[str]:
    """Return the `corpus.labels` that `clips` lacks, both before and after `corpus.rename`."""
    if not corpus.labels:
        return []
    present_labels = set(clips["label"].unique())
    return [
        label
        for label in corpus.labels
        if label not in present_labels and corpus.rename.get(label) not in present_labels
    ]


def _select_partition(clips: pd.DataFrame, partition: str, seed: int) -> pd.DataFrame:
    """Return the `clips` in the speaker-disjoint `partition`, which has the form "2/6"."""
    partition_number, partition_count = map(int, partition.split("/"))
    speaker_codes = encode_values(normalise_ids(clips["speaker"]))
    if (clips["speaker"] == "").any() or speaker_codes.max() + 1 < partition_count:
        raise InputError(
            f"corpus.part is {partition}, which needs a speaker for every clip, and "
            f"{partition_count} or more speakers."
        )
    partition_indices = assign_folds(
        encode_values(clips["label"]),
        speaker_codes,
        np.ones(partition_count),
        derive_seed(seed, SeedName.CORPUS_PARTITION),
    )
    return clips[partition_indices == partition_number - 1]


def _drop_excluded_clips(
    clips: pd.DataFrame, unfiltered_clips: pd.DataFrame, corpus: Corpus, is_manifest_copy: bool
) -> pd.DataFrame:
    """Drop from `clips` the rows of `unfiltered_clips` that `corpus.exclude` matches."""
    clip_ids = _finalise_columns(unfiltered_clips, corpus)["id"]
    is_excluded = compute_exclusion_mask(unfiltered_clips, clip_ids, corpus, is_manifest_copy)
    remaining_clips = clips.drop(unfiltered_clips.index[is_excluded], errors="ignore")
    # Detect an unedited suspects.csv, which lists all clips except the unreadable ones.
    if len(remaining_clips) <= len(clips) / 10:
        raise InputError(
            f"corpus.exclude leaves {len(remaining_clips)} of {format_count(len(clips), 'clip')}, "
            "which is 10% or less. An audit's suspects.csv ranks all clips: keep only the rows "
            "to exclude."
        )
    return remaining_clips


def _sample_label_clips(
    clips: pd.DataFrame, corpus: Corpus, seed: int, read_durations: DurationReader
) -> pd.DataFrame:
    """Apply `corpus.per_label` and `corpus.seconds` to the `clips` of one label.

    Durations are read in batches, and only until the sample is complete.
    """
    sample_size = corpus.per_label or len(clips)
    if sample_size < len(clips):
        clips = _order_for_sampling(clips, corpus, seed)
    if corpus.seconds is None:
        return clips.iloc[:sample_size]

    min_seconds, max_seconds = corpus.seconds
    selected_indices: list[int] = []
    offset = 0
    while len(selected_indices) < sample_size and offset < len(clips):
        batch_size = max(sample_size - len(selected_indices), MIN_DURATION_BATCH_SIZE)
        durations = read_durations(clips.iloc[offset : offset + batch_size])
        # An unreadable clip (NaN) is kept, so that extraction reports it with its reason.
        is_out_of_range = (durations < min_seconds) | (durations > max_seconds)
        selected_indices += (offset + np.flatnonzero(~is_out_of_range)).tolist()
        offset += len(durations)
    if not selected_indices:
        raise InputError(
            f"corpus.seconds: no clip of {clips['label'].iloc[0]} has a duration of "
            f"{min_seconds:g} to {max_seconds:g} s."
        )
    return clips.iloc[selected_indices[:sample_size]]


def _order_for_sampling(clips: pd.DataFrame, corpus: Corpus, seed: int) -> pd.DataFrame:
    """Return `clips` in a pseudorandom order that is round-robin over speakers.

    The order depends on a hash of each clip's path and start, so that most of a sample is
    unchanged when clips are added to the corpus.
    """
    hash_key = f"{derive_seed(seed, SeedName.CLIP_SAMPLING):016x}"
    sampling_keys = _build_sampling_keys(clips, corpus)
    hashes = pd.util.hash_array(sampling_keys, hash_key=hash_key, categorize=False)
    clips = clips.iloc[np.argsort(hashes, kind="stable")]
    rank_within_speaker = clips.groupby("speaker", sort=False).cumcount().to_numpy()
    return clips.iloc[np.argsort(rank_within_speaker, kind="stable")]


def _build_sampling_keys(clips: pd.DataFrame, corpus: Corpus) -> np.ndarray:
    """Return an ASCII string for each of `clips`: its relative path, and the start of a span."""
    spans = zip(get_relative_paths(corpus, clips), clips["start"].tolist(), clips["end"].tolist())
    keys = [f"{path}@{start:.3f}" if start or end > 0 else path for path, start, end in spans]
    return np.array([key if key.isascii() else ascii(key) for key in keys], object)


def _finalise_columns(clips: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    """Fill in the ids and recordings of `clips`, rename reserved columns, and order the columns."""
    relative_paths = np.array(get_relative_paths(corpus, clips), object)
    clips = clips.drop(columns=FORMER_RELATIVE_PATH_COLUMN, errors="ignore")
    recordings = np.where(clips["recording"] == "", relative_paths, clips["recording"])
    clips = clips.assign(recording=recordings)
    if "id" not in clips or not clips["id"].is_unique or (clips["id"] == "").any():
        clips = clips.assign(id=_generate_clip_ids(clips, relative_paths))
    for column in ("label", "speaker", "path", "recording", "id"):
        longest_value = max(clips[column].tolist(), key=len)
        if len(longest_value) > MAX_NAME_LENGTH:
            raise InputError(
                f"{corpus.path}: the {column} {longest_value[:40]!r}... has {len(longest_value)} "
                f"characters, which exceeds the limit of {MAX_NAME_LENGTH}."
            )
    conflicting_columns = [
        column for column in clips if column in RESERVED_COLUMNS or column.startswith("p:")
    ]
    clips = clips.rename(columns={column: f"corpus_{column}" for column in conflicting_columns})
    extra_columns = [column for column in clips if column not in CLIP_COLUMNS]
    return clips[[*CLIP_COLUMNS, *extra_columns]]


def _generate_clip_ids(clips: pd.DataFrame, relative_paths: np.ndarray) -> list[str]:
    """Return an id of the form `path[@start-end][#channel]` for each of `clips`."""
    clip_ids = [
        f"{path}@{start:.3f}-{end:.3f}" if start or end > 0 else path
        for path, start, end in zip(relative_paths, clips["start"], clips["end"])
    ]
    if CHANNEL_COLUMN not in clips:
        return clip_ids
    return [
        f"{clip_id}#{channel}" if channel else clip_id
        for clip_id, channel in zip(clip_ids, clips[CHANNEL_COLUMN])
    ]
