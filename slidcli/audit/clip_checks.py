"""Clip-level checks: suspected label errors from held-out predictions, and audio defects."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from slidcli.audit.findings import Finding
from slidcli.errors import format_count

CLIP_IDENTITY_COLUMNS = ["id", "path", "start", "end", "label", "speaker"]
# A suspected label error meets both probability thresholds.
MIN_OTHER_LABEL_PROBABILITY = 0.7
MAX_ANNOTATED_LABEL_PROBABILITY = 0.1
MIN_CLASSIFIER_ACCURACY = 0.8
WEAK_CLASSIFIER_CODE = "weak_classifier"
# A mostly silent clip exceeds both silence thresholds.
MAX_SILENT_FRACTION = 0.85
MIN_SILENCE_SECONDS = 3.0

_EXCLUSION_ADVICE = (
    "To exclude such clips, copy their rows of flawed.csv to a file and set corpus.exclude to it."
)
# The description and the advice, by audio defect code.
DEFECT_MESSAGES = {
    "duplicates": (
        "Duplicate or near-duplicate audio",
        f"Duplicates never cross a train-test split, but are counted twice. {_EXCLUSION_ADVICE}",
    ),
    "conflicting_labels": (
        "Duplicate audio with conflicting labels",
        "Review these clips, and list the mislabelled ones in corpus.exclude.",
    ),
    "not_speech": ("Non-speech audio (music, noise or a tone)", _EXCLUSION_ADVICE),
    "mostly_silent": (
        f"Over {MAX_SILENT_FRACTION:.0%} silence",
        f"Check that enough speech remains. {_EXCLUSION_ADVICE}",
    ),
    "clipped": (
        "Amplitude clipping",
        "A few cases are harmless. If most have the same label, reduce its recording gain. "
        + _EXCLUSION_ADVICE,
    ),
}
TABLE_DEFECT_DESCRIPTIONS = {
    "duplicates": "Features identical to those of another row",
    "conflicting_labels": "Identical features with conflicting labels",
}


def rank_suspected_label_errors(clips: pd.DataFrame, probabilities: pd.DataFrame) -> pd.DataFrame:
    """Sort clips by the log ratio of the annotated label's probability to the highest other.

    Args:
        clips: The manifest clips, indexed by clip id.
        probabilities: Held-out probabilities, indexed by clip id, with a column for each label.

    Returns:
        One row for each clip in `probabilities`, with the most likely label error first. The
        `doubtful` column flags the suspected label errors.
    """
    clips = clips.loc[probabilities.index, CLIP_IDENTITY_COLUMNS]
    posteriors = probabilities.to_numpy()
    is_target = clips["label"].to_numpy()[:, None] == probabilities.columns.to_numpy()
    target_probabilities = posteriors[is_target]
    non_target_probabilities = np.where(is_target, 0, posteriors).max(axis=1)
    is_other_label_likely = non_target_probabilities >= MIN_OTHER_LABEL_PROBABILITY
    is_annotated_label_unlikely = target_probabilities <= MAX_ANNOTATED_LABEL_PROBABILITY
    table = clips.assign(
        predicted=probabilities.idxmax(axis=1),
        p_label=target_probabilities,
        p_predicted=posteriors.max(axis=1),
        doubtful=is_other_label_likely & is_annotated_label_unlikely,
    )
    log_ratios = np.log(target_probabilities + 1e-300) - np.log(non_target_probabilities + 1e-300)
    return table.iloc[np.argsort(log_ratios, kind="stable")].reset_index(drop=True)


def describe_label_errors(
    ranked_clips: pd.DataFrame, is_calibrated: bool, *, has_audio: bool = True
) -> Iterator[Finding]:
    """Yield a finding for suspected label errors, or for a classifier too weak to detect them.

    Args:
        ranked_clips: The result of `rank_suspected_label_errors`.
        is_calibrated: Whether the held-out probabilities were calibrated.
        has_audio: False if the clips are the rows of a feature table.
    """
    accuracy = np.mean(ranked_clips["label"] == ranked_clips["predicted"])
    suspected_errors = ranked_clips[ranked_clips["doubtful"]]
    if accuracy < MIN_CLASSIFIER_ACCURACY:
        advice = " For language labels, audit with features: [whisper]." if has_audio else ""
        yield Finding(
            WEAK_CLASSIFIER_CODE,
            f"Held-out accuracy is only {accuracy:.0%} (minimum: {MIN_CLASSIFIER_ACCURACY:.0%}), "
            f"so most suspected label errors are classifier errors.{advice}",
        )
    elif len(suspected_errors):
        example = suspected_errors.iloc[0]
        caveat = ""
        if not is_calibrated:
            cause = "With too few speakers for calibration" if has_audio else "Without calibration"
            caveat = f"{cause}, the classifier is often overconfident. "
        yield Finding(
            "doubtful_labels",
            f"Suspected label errors in {len(suspected_errors)} of "
            f"{format_count(len(ranked_clips), 'clip')}, such as {example['id']} (labelled "
            f"'{example['label']}', predicted '{example['predicted']}'). {caveat}"
            "Review them and correct the wrong labels, or copy their rows of suspects.csv to a "
            "file and set corpus.exclude to it. Excluding correctly labelled clips would inflate "
            "the score.",
        )


def find_audio_defects(
    clips: pd.DataFrame, segments: pd.DataFrame, metadata: np.ndarray, measured_ids: pd.Index
) -> pd.DataFrame:
    """Return one row for each clip and audio defect, with the defect code in `flaw`.

    Args:
        clips: The manifest clips, indexed by clip id.
        segments: One row for each segment, with the `id` of its clip, its `waveform_hash` and
            `is_speech`.
        metadata: A `METADATA_DTYPE` record for each of `measured_ids`.
        measured_ids: The ids of the clips whose audio was measured.
    """
    original_id_by_duplicate = _find_duplicate_clips(segments)
    duplicate_ids = original_id_by_duplicate.index
    labels = clips["label"]
    has_label_conflict = duplicate_ids.map(labels) != original_id_by_duplicate.map(labels)
    conflicting_originals = original_id_by_duplicate[has_label_conflict]
    # The correct label is unknown, so the original and all its duplicates are listed.
    conflicting_duplicate_ids = duplicate_ids[original_id_by_duplicate.isin(conflicting_originals)]
    conflicting_ids = conflicting_duplicate_ids.union(conflicting_originals.unique())

    has_speech = segments.groupby("id")["is_speech"].any()
    non_speech_ids = has_speech.index[~has_speech]
    silent_fractions = metadata["silent_share"]
    silent_seconds = silent_fractions * metadata["seconds"]
    is_silent = (silent_fractions > MAX_SILENT_FRACTION) & (silent_seconds > MIN_SILENCE_SECONDS)
    clip_ids_by_defect = {
        "duplicates": duplicate_ids.difference(conflicting_ids),
        "conflicting_labels": conflicting_ids,
        "not_speech": non_speech_ids,
        "mostly_silent": measured_ids[is_silent],
        "clipped": measured_ids[metadata["is_clipped"]].difference(non_speech_ids),
    }
    defect_table = pd.concat(
        clips.loc[clip_ids, CLIP_IDENTITY_COLUMNS].assign(flaw=defect_code)
        for defect_code, clip_ids in clip_ids_by_defect.items()
    )
    original_ids = original_id_by_duplicate.reindex(defect_table.index).fillna("")
    return defect_table.assign(copy_of=original_ids.to_numpy()).reset_index(drop=True)


def _find_duplicate_clips(segments: pd.DataFrame) -> pd.Series:
    """Return the id of the original clip, indexed by the id of each duplicate clip.

    A clip is a duplicate if more than half of its `segments` first occur in another clip.
    """
    clip_ids = segments["id"]
    first_clip_ids = segments.groupby("waveform_hash")["id"].transform("first")
    is_duplicate_segment = first_clip_ids != clip_ids
    is_duplicate_clip = is_duplicate_segment.groupby(clip_ids).mean() > 0.5
    original_ids = first_clip_ids[is_duplicate_segment].groupby(clip_ids).first()
    return original_ids.reindex(is_duplicate_clip.index[is_duplicate_clip])


def describe_audio_defects(
    defect_table: pd.DataFrame, clip_count: int, *, has_audio: bool = True
) -> Iterator[Finding]:
    """Yield a finding for each defect code in `defect_table`, for a corpus of `clip_count`."""
    for defect_code, defective_clips in defect_table.groupby("flaw", sort=False):
        description, advice = DEFECT_MESSAGES[defect_code]
        if not has_audio:
            description = TABLE_DEFECT_DESCRIPTIONS[defect_code]
        yield Finding(
            defect_code,
            f"{description} in {len(defective_clips)} of {format_count(clip_count, 'clip')}, "
            f"such as {defective_clips['id'].iloc[0]}. {advice}",
        )
