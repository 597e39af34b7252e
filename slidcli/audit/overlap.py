"""Detection of train-test overlap in audio, recordings and speakers, for every protocol."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from slidcli.audio.fingerprint import find_near_duplicates
from slidcli.errors import format_count
from slidcli.extraction.clip_set import FILE_HASH, WAVEFORM_HASH, ClipSet
from slidcli.splits import Split


class Overlap(NamedTuple):
    """For each test clip, the index of a matching training row, or -1 if there is none.

    Attributes:
        audio: Matches by file hash, waveform hash or, optionally, acoustic fingerprint.
        recording: Matches by recording id.
        speaker: Matches by speaker id.
    """

    audio: np.ndarray
    recording: np.ndarray
    speaker: np.ndarray


class ClipIdentities:
    """The identifiers of each clip, encoded as integers. An empty id is -1 and matches nothing.

    Args:
        audio_hashes: One array of shape (clips,) for each type of audio hash.
        recordings: The recording id of each clip.
        speakers: The speaker id of each clip.
    """

    def __init__(
        self, audio_hashes: list[np.ndarray], recordings: np.ndarray, speakers: np.ndarray
    ) -> None:
        self._audio_codes = [pd.factorize(hashes)[0] for hashes in audio_hashes]
        self._recording_codes = _encode_ids(recordings)
        self._speaker_codes = _encode_ids(speakers)

    def find_overlap(self, split: Split) -> Overlap:
        """Match each test row of `split` to a training row with the same identifier."""
        audio_matches = [_find_training_matches(codes, split) for codes in self._audio_codes]
        return Overlap(
            audio=np.max(audio_matches, axis=0),
            recording=_find_training_matches(self._recording_codes, split),
            speaker=_find_training_matches(self._speaker_codes, split),
        )


def find_split_overlaps(clip_set: ClipSet, splits: list[Split]) -> list[Overlap]:
    """Return the overlap of each of `splits`. Connected recordings count as one recording."""
    identities = ClipIdentities(
        audio_hashes=[clip_set[FILE_HASH], clip_set[WAVEFORM_HASH]],
        recordings=clip_set.get_group_ids("recording"),
        speakers=clip_set.get_normalised_names("speaker"),
    )
    return [identities.find_overlap(split) for split in splits]


def find_corpus_overlap(
    train_set: ClipSet, test_set: ClipSet, *, match_fingerprints: bool
) -> Overlap:
    """Return the overlap of `test_set` with `train_set`.

    Args:
        train_set: The clips of the training corpus.
        test_set: The clips of the test corpus.
        match_fingerprints: Whether to also match near-duplicates by acoustic fingerprint. This
            requires that both sets were extracted from audio.
    """
    clip_sets = (train_set, test_set)

    def concatenate_column(column_name: str) -> np.ndarray:
        return np.concatenate([clip_set[column_name] for clip_set in clip_sets])

    file_hashes = concatenate_column(FILE_HASH)
    audio_hashes = [file_hashes, concatenate_column(WAVEFORM_HASH)]
    if match_fingerprints:
        audio_hashes.append(find_near_duplicates(concatenate_column("signature"), file_hashes))
    recordings = np.concatenate([_get_explicit_recording_ids(clip_set) for clip_set in clip_sets])
    speakers = np.concatenate([clip_set.get_normalised_names("speaker") for clip_set in clip_sets])
    train_indices = np.arange(len(train_set))
    test_indices = len(train_set) + np.arange(len(test_set))
    identities = ClipIdentities(audio_hashes, recordings, speakers)
    return identities.find_overlap((train_indices, test_indices))


def describe_cross_speaker_duplicates(clip_set: ClipSet) -> str | None:
    """Return a clause that counts the duplicates of another speaker's audio, or None if none."""
    clips = pd.DataFrame({"speaker": clip_set.speaker_codes, "path": clip_set["path"]})
    originals = clips.groupby(clip_set[WAVEFORM_HASH]).transform("first")
    duplicates = clips[clips["speaker"] != originals["speaker"]]
    if duplicates.empty:
        return None
    subject = format_count(len(duplicates), "clip duplicates", "clips duplicate")
    duplicate_path = duplicates["path"].iloc[0]
    original_path = originals["path"][duplicates.index[0]]
    return (
        f"{subject} another speaker's audio, such as {duplicate_path} (original: {original_path})"
    )


def _get_explicit_recording_ids(clip_set: ClipSet) -> np.ndarray:
    """Return the recording id of each clip, or "" where it defaults to the file name.

    Unrelated recordings in two corpora can have the same file name.
    """
    is_file_name = [
        f"/{path}".endswith(f"/{recording}")
        for recording, path in zip(clip_set["recording"].tolist(), clip_set["path"].tolist())
    ]
    return np.where(is_file_name, "", clip_set.get_normalised_names("recording"))


def _encode_ids(ids: np.ndarray) -> np.ndarray:
    """Encode `ids` as integer codes, with -1 for the empty string."""
    return np.where(ids == "", -1, pd.factorize(ids)[0])


def _find_training_matches(codes: np.ndarray, split: Split) -> np.ndarray:
    """Return, for each test row of `split`, a training row with the same code, or -1."""
    train_indices, test_indices = split
    # The extra last element is the entry for code -1, which must match nothing.
    train_index_by_code = np.full(codes.max() + 2, -1)
    train_index_by_code[codes[train_indices]] = train_indices
    train_index_by_code[-1] = -1
    return train_index_by_code[codes[test_indices]]
