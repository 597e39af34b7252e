"""Confound detection: how well each recording property predicts the label on unseen speakers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from slidcli.audit.findings import Finding
from slidcli.extraction.bandwidth_selection import detect_narrowband_clips
from slidcli.models.inputs import ModelInputs, RowOrigins, Scaler
from slidcli.models.lda import Lda
from slidcli.scoring.detection import compute_auc
from slidcli.splits import encode_values, find_single_group_labels, make_group_folds

MIN_CLIPS_PER_LABEL = 10  # labels with fewer clips are not tested
_FOLD_COUNT = 5
_LDA_SHRINKAGE = 0.5
# The bin indices that divide the noise spectrum into logarithmically spaced bands.
_BAND_BOUNDARY_BINS = np.unique(np.geomspace(1, 512, 24).astype(int)) - 1


class Confound(NamedTuple):
    """A recording property that can predict the label independently of the speech.

    Attributes:
        name: The name in tables and messages.
        auc_threshold: A finding is reported if any label's one-vs-rest AUC reaches this value.
        advice: The recommended fix.
    """

    name: str
    auc_threshold: float
    advice: str


# Background noise and clip length vary somewhat between labels even in an unconfounded corpus, so
# their thresholds are higher than those of the file format.
CONFOUNDS = {
    "room": Confound(
        "The background noise",
        0.87,
        "A model can exploit the room acoustics, the recording device or mains hum. Record every "
        "label in the same rooms with the same equipment, or evaluate on an independent test "
        "corpus (config key: test).",
    ),
    "bandwidth": Confound(
        "The sample rate or bandwidth",
        0.75,
        "audio.sample_rate: auto limits all clips to the same bandwidth, but other channel "
        "differences remain. Evaluate on an independent test corpus (config key: test).",
    ),
    "codec": Confound(
        "The codec",
        0.75,
        "Codec artefacts remain after conversion to WAV. Re-encode all clips with the "
        "lowest-quality codec in the corpus, or evaluate on an independent test corpus (config "
        "key: test).",
    ),
    "length": Confound(
        "The clip duration", 0.9, "Set audio.durations to cut segments of equal duration."
    ),
}
CONFOUND_TABLE_COLUMNS = [
    "code",
    "cue",
    "clips",
    "balanced accuracy %",
    "chance %",
    "most separable label",
    "AUC",
]


def score_confounds(metadata: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> pd.DataFrame:
    """Cross-validate a classifier on each confound alone.

    Args:
        metadata: The `METADATA_DTYPE` record of each clip.
        labels: The label name of each clip.
        groups: The speaker group of each clip, for group-disjoint folds.

    Returns:
        A table with `CONFOUND_TABLE_COLUMNS`, and one row for each confound that could be tested.
    """
    if not len(metadata):
        return pd.DataFrame(columns=CONFOUND_TABLE_COLUMNS)
    rows = []
    for code, X in _compute_confound_features(metadata, labels).items():
        is_tested = np.isfinite(X).all(axis=1)
        clip_counts = pd.Series(labels[is_tested]).value_counts()
        is_tested &= np.isin(labels, clip_counts.index[clip_counts >= MIN_CLIPS_PER_LABEL])
        label_names, y = np.unique(labels[is_tested], return_inverse=True)
        if len(label_names) < 2:
            continue
        margins = _compute_held_out_margins(X[is_tested], y, groups[is_tested])
        if margins is None:
            continue
        recalls = np.bincount(y, margins.argmax(axis=1) == y) / np.bincount(y)
        label_aucs = [
            compute_auc(margins[y == label, label], margins[y != label, label])
            for label in range(len(label_names))
        ]
        rows.append(
            (
                code,
                CONFOUNDS[code].name,
                len(y),
                100 * recalls.mean(),
                100 / len(label_names),
                label_names[np.argmax(label_aucs)],
                max(label_aucs),
            )
        )
    return pd.DataFrame(rows, columns=CONFOUND_TABLE_COLUMNS)


def describe_predictive_confounds(confound_table: pd.DataFrame) -> Iterator[Finding]:
    """Yield a finding for each row of `confound_table` whose AUC reaches its threshold."""
    for row in confound_table.itertuples(index=False):
        code, name, _, accuracy_percent, chance_percent, label, auc = row
        if auc >= CONFOUNDS[code].auc_threshold:
            yield Finding(
                code,
                f"{name} is a confound: it alone predicts the label with {accuracy_percent:.0f}% "
                f"balanced accuracy (chance: {chance_percent:.0f}%), most strongly for '{label}' "
                f"(AUC {auc:.2f}). {CONFOUNDS[code].advice}",
            )


def _compute_confound_features(metadata: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    """Return a (clips, features) matrix for each confound code."""
    is_narrowband = detect_narrowband_clips(labels, metadata["rate"], metadata["edges"])
    # Durations are encoded by radial basis functions, spaced by a factor of sqrt(2).
    log_durations = 2 * np.log2(np.maximum(metadata["seconds"], 1e-3))
    rbf_centres = np.unique(log_durations.round())
    return {
        "room": _compute_noise_features(metadata["pauses"].astype(np.float32)),
        "bandwidth": _encode_one_hot(metadata["rate"] * 2 + is_narrowband),
        "codec": _encode_one_hot(metadata["codec"]),
        "length": np.exp(-((log_durations[:, None] - rbf_centres) ** 2)),
    }


def _encode_one_hot(values: np.ndarray) -> np.ndarray:
    return (values[:, None] == np.unique(values)).astype(float)


def _compute_noise_features(spectra_db: np.ndarray) -> np.ndarray:
    """Return the mean level, relative band levels and per-bin peak prominence of `spectra_db`."""
    band_sums = np.add.reduceat(spectra_db, _BAND_BOUNDARY_BINS[:-1], axis=1)
    band_levels_db = band_sums / np.diff(_BAND_BOUNDARY_BINS)
    padded_spectra = np.pad(spectra_db, ((0, 0), (2, 2)), "reflect")
    prominences_db = spectra_db - (padded_spectra[:, :-4] + padded_spectra[:, 4:]) / 2
    mean_levels_db = band_levels_db.mean(axis=1, keepdims=True)
    return np.hstack([mean_levels_db, band_levels_db - mean_levels_db, prominences_db])


def _compute_held_out_margins(
    X: np.ndarray, y: np.ndarray, groups: np.ndarray
) -> np.ndarray | None:
    """Cross-validate LDA, and return each label's score minus the highest other score.

    Folds are disjoint in `groups`, except that a label with a single group is split by clip.

    Returns:
        Margins of shape (clips, labels), or None if the clips cannot be split into folds.
    """
    groups = encode_values(groups)
    has_single_group_label = np.isin(y, find_single_group_labels(y, groups))
    fold_groups = np.where(has_single_group_label, -1 - np.arange(len(y)), groups)
    splits = make_group_folds(y, fold_groups, _FOLD_COUNT, seed=0)
    if splits is None:
        return None
    lda = Lda.model_validate({"shrinkage": _LDA_SHRINKAGE})
    inputs = ModelInputs.from_matrix(X)
    scores = np.empty((len(y), y.max() + 1))
    for train_indices, test_indices in splits:
        scaler, X_train = Scaler.fit_transform(inputs.select_rows(train_indices))
        origins = RowOrigins.from_groups(groups[train_indices])
        arrays = lda.fit(X_train, y[train_indices], origins, seed=0)
        X_test = scaler.transform(inputs.select_rows(test_indices))
        scores[test_indices] = lda.compute_scores(arrays, X_test)
    sorted_scores = np.sort(scores, axis=1)
    top_scores = sorted_scores[:, [-1]]
    second_scores = sorted_scores[:, [-2]]
    return scores - np.where(scores == top_scores, second_scores, top_scores)
