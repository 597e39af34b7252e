"""The manifest: the clips that a config selects from a corpus, identified by content hashes."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from slidcli.corpora.base import Corpus
from slidcli.corpora.feature_table import FeatureTable
from slidcli.corpora.filters import filter_clips
from slidcli.corpora.listing import list_clips, list_clips_and_skipped
from slidcli.corpora.manifest import ManifestCorpus
from slidcli.corpora.manifest_copy import UsedManifestRows
from slidcli.errors import InputError, UnusableClipError, format_count
from slidcli.extraction.clip_hashes import add_audio_hashes, add_table_hashes
from slidcli.extraction.clip_set import CLIP_HASH
from slidcli.extraction.corpus_files import CorpusFileCache
from slidcli.store.cache import Cache
from slidcli.store.keys import compute_key
from slidcli.workers import WorkerPool

# The limit applies to the clips of each label separately.
MAX_UNUSABLE_FRACTION = 0.1
MAX_REPORTED_REASONS = 5


@dataclass(frozen=True)
class Manifest:
    """The filtered and hashed clips of a corpus.

    Attributes:
        corpus: The corpus that was listed.
        clips: A row for each selected clip, including the columns `FILE_HASH` and `CLIP_HASH`.
        skip_reasons: The error of each clip whose file is unreadable, by row index.
        skipped_entries: The `path`, `label` and `reason` of each corpus entry that is not a clip.
        cache_key: The hash of the clips, their metadata and the skipped entries.
        stat_signatures: The stat signature of each file at the time it was hashed, by path.
        unfiltered_labels: All labels that the reader listed, before filters and `corpus.rename`.
        used_rows: The selected rows of the manifest file, for the layout `manifest` only.
    """

    corpus: Corpus
    clips: pd.DataFrame
    skip_reasons: dict[int, str]
    skipped_entries: list[dict[str, str]]
    cache_key: str
    stat_signatures: dict[str, int]
    unfiltered_labels: set[str]
    used_rows: UsedManifestRows | None

    @property
    def readable_clips(self) -> pd.DataFrame:
        return self.clips.drop(list(self.skip_reasons))

    @property
    def content_key(self) -> str:
        """A hash of the clips' audio, labels and speakers, independent of paths and machine."""
        annotations = [self.clips[column].tolist() for column in ("label", "speaker")]
        return compute_key(self.clips[CLIP_HASH].to_numpy(), annotations)

    def select_clips(self, is_selected: pd.Series) -> Self:
        """Return a manifest of the readable clips for which `is_selected` is true."""
        clips = self.readable_clips[is_selected.drop(list(self.skip_reasons))]
        cache_key = compute_key(self.cache_key, clips.index.to_numpy())
        # A feature table keeps its index, which is the row index into its matrix.
        if self.corpus.has_audio:
            clips = clips.reset_index(drop=True)
        return replace(self, clips=clips, skip_reasons={}, cache_key=cache_key)

    def list_skipped_clips(self, skip_reasons: dict[int, str]) -> list[dict[str, str]]:
        """Return `id`, `path`, `label` and `reason` for `skip_reasons` and `skipped_entries`."""
        records = self._build_skipped_clip_table(skip_reasons).to_dict("records")
        return records + [{"id": ""} | entry for entry in self.skipped_entries]

    def check_unusable_fraction(self, skip_reasons: dict[int, str]) -> None:
        """Raise `InputError` if `skip_reasons` covers over `MAX_UNUSABLE_FRACTION` of a label."""
        clip_counts = self.clips["label"].value_counts()
        for label, skipped_clips in self._build_skipped_clip_table(skip_reasons).groupby("label"):
            if len(skipped_clips) > MAX_UNUSABLE_FRACTION * clip_counts[label]:
                reasons = skipped_clips["reason"]
                first_path_by_reason = dict(zip(reasons[::-1], skipped_clips["path"][::-1]))
                reason_lines = "".join(
                    f"  {clip_count} x {reason} (such as {first_path_by_reason[reason]})\n"
                    for reason, clip_count in Counter(reasons).most_common(MAX_REPORTED_REASONS)
                )
                verb = "is" if len(skipped_clips) == 1 else "are"
                raise InputError(
                    f"{len(skipped_clips)} of {format_count(clip_counts[label], 'clip')} with "
                    f"label '{label}' {verb} unusable (maximum: {MAX_UNUSABLE_FRACTION:.0%}):\n"
                    f"{reason_lines}Fix these files or list them in corpus.exclude."
                )

    def _build_skipped_clip_table(self, skip_reasons: dict[int, str]) -> pd.DataFrame:
        row_indices = sorted(skip_reasons)
        clips = self.clips.loc[row_indices, ["id", "path", "label"]]
        return clips.assign(reason=[skip_reasons[row] for row in row_indices])


def read_manifest(corpus: Corpus, seed: int, cache: Cache, workers: WorkerPool) -> Manifest:
    """List, filter and hash the clips of `corpus`.

    Args:
        corpus: An audio corpus or a feature table.
        seed: The seed of the filters that sample clips or partition speakers.
        cache: The cache of file durations, archive listings and digests.
        workers: The pool that probes and hashes audio files.
    """
    if isinstance(corpus, FeatureTable):
        return _read_table_manifest(corpus, seed)
    return _read_audio_manifest(corpus, seed, cache, workers)


def _read_audio_manifest(corpus: Corpus, seed: int, cache: Cache, workers: WorkerPool) -> Manifest:
    """Return the manifest of an audio `corpus`, with its clips indexed from 0."""
    directory_key = compute_key(corpus.directory)
    with cache.hold_lock(directory_key, "reading the same corpus"):
        file_cache = CorpusFileCache(cache.root / "files" / directory_key, workers)
        unfiltered_clips, skipped_entries = list_clips_and_skipped(
            corpus, file_cache.list_archive_members
        )
        clips = filter_clips(unfiltered_clips, corpus, seed, file_cache.get_clip_durations)
        digests = file_cache.get_digests(clips["path"].tolist())
        file_cache.save_new_values()

    used_rows = None
    if isinstance(corpus, ManifestCorpus):
        used_rows = UsedManifestRows(corpus, seed, clips.index.tolist())
    clips = add_audio_hashes(clips, digests).reset_index(drop=True)
    skip_reasons = {
        row: str(digest)
        for row, digest in enumerate(digests)
        if isinstance(digest, UnusableClipError)
    }
    return Manifest(
        corpus=corpus,
        clips=clips,
        skip_reasons=skip_reasons,
        skipped_entries=skipped_entries,
        cache_key=_compute_manifest_key(clips, skip_reasons, skipped_entries, table_schema=None),
        stat_signatures=file_cache.stat_signatures,
        unfiltered_labels=set(unfiltered_clips[corpus.target].unique()),
        used_rows=used_rows,
    )


def _read_table_manifest(table: FeatureTable, seed: int) -> Manifest:
    """Return the manifest of a feature `table`, with its clips indexed by matrix row."""
    unfiltered_clips = list_clips(table)
    # A table has no audio, so every clip has a duration of 0.
    clips = filter_clips(unfiltered_clips, table, seed, lambda clips: np.zeros(len(clips)))
    clips = add_table_hashes(clips, table).assign(duration=0.0)
    table_schema = table.content.feature_names, table.content.dropped_columns
    return Manifest(
        corpus=table,
        clips=clips,
        skip_reasons={},
        skipped_entries=[],
        cache_key=_compute_manifest_key(clips, {}, [], table_schema),
        stat_signatures={},
        unfiltered_labels=set(unfiltered_clips[table.target].unique()),
        used_rows=None,
    )


def _compute_manifest_key(
    clips: pd.DataFrame,
    skip_reasons: dict[int, str],
    skipped_entries: list[dict[str, str]],
    table_schema: tuple[list[str], dict[str, str]] | None,
) -> str:
    """Hash a manifest. `table_schema` is a table's feature names and dropped columns, or None."""
    column_values = [
        column.to_numpy() if pd.api.types.is_numeric_dtype(column) else column.tolist()
        for _, column in clips.items()
    ]
    return compute_key(
        list(clips), column_values, list(skip_reasons.values()), skipped_entries, table_schema
    )
