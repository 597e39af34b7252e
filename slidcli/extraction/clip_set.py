"""The labels, speakers and hashes of a set of clips: the metadata required to split a corpus."""

from functools import cached_property

import numpy as np
import pandas as pd

from slidcli.corpora.base import IndependentUnit
from slidcli.splits import encode_values, find_connected_groups, normalise_ids

# The array names, in a features file, of the three hashes that identify a clip.
# The hash of the bytes of the clip's file.
FILE_HASH = "digest"
# The hash of the file, time span and channel. It is the lookup key of the feature cache.
CLIP_HASH = "audio"
# The hash of the decoded samples. A near-duplicate has the hash of its original.
WAVEFORM_HASH = "sound"

# The grouping of a feature table without speakers, in which rows with equal features form a group.
# It is accepted wherever a column name is, and reads as a noun in messages.
DISTINCT_ROW = "distinct row"
# The value of `split.by` with which rows of such a table are independent even if they are equal.
ROW_ID = "id"


class ClipSet:
    """A table of clips with their labels and groups.

    A subclass provides `clips`, `has_audio` and `__getitem__`.

    Attributes:
        clips: The metadata, with a row for each clip.
    """

    clips: pd.DataFrame

    def __init__(self) -> None:
        self._normalised_names_by_column: dict[str, np.ndarray] = {}
        self._group_ids_by_column: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        """Return the column or hash array `name`. Called on every access to labels or hashes."""
        raise NotImplementedError

    @property
    def has_audio(self) -> bool:
        """Whether the clips are audio, and not the rows of a feature table."""
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self[CLIP_HASH])

    @cached_property
    def labels(self) -> list[str]:
        """The distinct labels, sorted."""
        return np.unique(self["label"]).tolist()

    @cached_property
    def y(self) -> np.ndarray:
        """The index in `labels` of each clip's label."""
        return np.searchsorted(self.labels, self["label"])

    @cached_property
    def has_speakers(self) -> bool:
        """Whether every clip has a speaker id."""
        return bool((self["speaker"] != "").all())

    @cached_property
    def is_speakerless_table(self) -> bool:
        """Whether this is a feature table without any speaker id, such as a benchmark table."""
        return not self.has_audio and bool((self["speaker"] == "").all())

    @cached_property
    def speaker_codes(self) -> np.ndarray:
        """The integer code of each clip's normalised speaker id."""
        return encode_values(self.get_normalised_names("speaker"))

    def get_normalised_names(self, column: str) -> np.ndarray:
        """Return the values of `column`, with equivalent spellings normalised to one."""
        if column == DISTINCT_ROW:
            column = "recording"
        if column not in self._normalised_names_by_column:
            self._normalised_names_by_column[column] = normalise_ids(self.clips[column])
        return self._normalised_names_by_column[column]

    def resolve_split_column(self, column: str) -> str:
        """Return `column`, or `DISTINCT_ROW` in place of the speakers that a table lacks."""
        return DISTINCT_ROW if column == "speaker" and self.is_speakerless_table else column

    def ignores_row_hashes(self, column: str) -> bool:
        """Return whether a split by `column` ignores waveform hashes that are row hashes."""
        return (
            column == ROW_ID
            and self.is_speakerless_table
            # A table that was extracted from audio has real waveform hashes, which still apply.
            and np.array_equal(self[WAVEFORM_HASH], self[CLIP_HASH])
        )

    def resolve_unit(self, unit: IndependentUnit) -> str:
        """Return `unit`, or the strictest other grouping if the speakers are unknown."""
        if self.is_speakerless_table:
            return DISTINCT_ROW
        return unit if self.has_speakers else "recording"

    def get_group_ids(self, column: str) -> np.ndarray:
        """Return the integer group id of each clip. A split by `column` must not divide a group.

        A group is a connected component of the clips that share a value of `column`, a recording,
        a file hash or a waveform hash. With `DISTINCT_ROW`, so are rows with equal features.
        """
        if column not in self._group_ids_by_column:
            values = (
                self[CLIP_HASH] if column == DISTINCT_ROW else self.get_normalised_names(column)
            )
            identifiers = [values, self.get_normalised_names("recording"), self[FILE_HASH]]
            if not self.ignores_row_hashes(column):
                identifiers.append(self[WAVEFORM_HASH])
            self._group_ids_by_column[column] = find_connected_groups(*identifiers)
        return self._group_ids_by_column[column]

    def get_group_names(self, column: str) -> np.ndarray:
        """Return the first `column` value in each clip's group, to match groups across corpora."""
        names = pd.Series(self.get_normalised_names(column), dtype=object)
        return names.groupby(self.get_group_ids(column)).transform("first").to_numpy()


class ManifestClipSet(ClipSet):
    """The clips of a manifest, for validating splits before feature extraction.

    A split that is infeasible here is also infeasible after extraction.

    Args:
        clips: The readable clips of the manifest.
        first_hash: The first placeholder hash. It must be at least the clip count of any set that
            this set is compared with, so that their hashes are distinct.
    """

    def __init__(self, clips: pd.DataFrame, first_hash: int = 0) -> None:
        super().__init__()
        self._has_audio = WAVEFORM_HASH not in clips  # audio gets this hash only in extraction
        # Identical files must not merge groups yet: extraction may skip them as empty, silent or
        # too short.
        placeholder_hashes = np.arange(len(clips)) + first_hash
        self._hashes = dict.fromkeys([CLIP_HASH, FILE_HASH, WAVEFORM_HASH], placeholder_hashes)
        self.clips = clips.drop(columns=list(self._hashes), errors="ignore")

    @property
    def has_audio(self) -> bool:
        return self._has_audio

    def __getitem__(self, name: str) -> np.ndarray:
        return self._hashes[name] if name in self._hashes else self.clips[name].to_numpy()
