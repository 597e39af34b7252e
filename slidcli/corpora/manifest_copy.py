"""The manifest copy in a run directory, which contains only the rows that the run used.

A filter such as `corpus.part` would select different rows from the copy than from the complete
manifest. An extra column therefore lists, for each row, the keys of the filters that selected it.
"""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from slidcli.corpora.base import Corpus
from slidcli.corpora.manifest import ManifestCorpus
from slidcli.errors import InputError
from slidcli.store.keys import compute_key
from slidcli.store.spreadsheet import escape_formula

FILTER_KEYS_COLUMN = "slid:filter_keys"
_FILTER_OPTION_NAMES = {"labels", "rename", "where", "seconds", "per_label", "part", "target"}


class UsedManifestRows(NamedTuple):
    """The manifest rows that the filters of one corpus selected.

    Attributes:
        corpus: The manifest and its filter options.
        seed: The seed that the filters used.
        row_indices: Indices into the result of `corpus.read_clip_table`.
    """

    corpus: ManifestCorpus
    seed: int
    row_indices: Sequence[int]


def compute_filter_key(corpus: Corpus, seed: int) -> str:
    """Return a hash of the filter options of `corpus`, and of `seed` if a filter depends on it.

    `corpus.exclude` is omitted, because its paths differ between machines.
    """
    is_seeded = corpus.part or corpus.per_label
    filter_options = corpus.model_dump(mode="json", include=_FILTER_OPTION_NAMES)
    digest = compute_key(filter_options, seed if is_seeded else None)
    # The prefix prevents a spreadsheet from parsing the key as a number.
    return f"f{digest[:8]}"


def format_manifest_copy(selections: Iterable[UsedManifestRows]) -> bytes:
    """Return the header of one manifest and its rows in any of `selections`, in file order."""
    cells_by_line: dict[int, list[str]] = {}
    filter_keys_by_line: dict[int, set[str]] = defaultdict(set)
    for corpus, seed, row_indices in selections:
        table = corpus.delimited_table
        filter_key = compute_filter_key(corpus, seed)
        for line_number, cells in corpus.get_source_rows(row_indices).items():
            cells_by_line[line_number] = cells
            filter_keys_by_line[line_number].add(filter_key)

    column_indices = [
        index for index, column in enumerate(table.columns) if column != FILTER_KEYS_COLUMN
    ]
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=table.delimiter, lineterminator="\n")
    header = [escape_formula(table.columns[index]) for index in column_indices]
    writer.writerow([*header, FILTER_KEYS_COLUMN])
    for line_number in sorted(cells_by_line):
        cells = [escape_formula(cells_by_line[line_number][index]) for index in column_indices]
        writer.writerow([*cells, " ".join(sorted(filter_keys_by_line[line_number]))])
    return buffer.getvalue().encode("utf-8", "backslashreplace")


def select_saved_rows(clips: pd.DataFrame, corpus: Corpus, seed: int) -> pd.DataFrame:
    """Return the rows of the manifest copy `clips` that were saved for `corpus` and `seed`.

    If the copy was saved with other filters, all rows are returned.

    Raises:
        InputError: The copy was saved with other filters, and `corpus.part` is set.
    """
    filter_key = compute_filter_key(corpus, seed)
    is_selected = clips[FILTER_KEYS_COLUMN].str.contains(filter_key, regex=False)
    if is_selected.any():
        clips = clips[is_selected]
    elif corpus.part:
        raise InputError(
            f"{corpus.source_path} contains only the rows that a saved run used, so corpus.part "
            "cannot be applied with another seed or other filters. Restore the complete manifest."
        )
    return clips.drop(columns=FILTER_KEYS_COLUMN)
