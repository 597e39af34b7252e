"""Verification of the invariants of each protocol, before any model is fitted."""

from collections.abc import Iterator

import numpy as np

from slidcli.audit import overlap
from slidcli.config.schema import Config
from slidcli.crossval.protocols import Protocol
from slidcli.errors import format_names
from slidcli.extraction.dataset import Dataset


def check_protocols(config: Config, dataset: Dataset, protocols: list[Protocol]) -> None:
    """Check that `protocols`, which split `dataset`, satisfy the invariants of `Protocol`.

    Raises:
        RuntimeError: If an invariant is violated, which indicates a bug in a protocol factory.
    """
    names = [protocol.name for protocol in protocols]
    short_names = [protocol.title.short_name for protocol in protocols]
    for protocol, short_name in zip(protocols, short_names):
        violations = set(_iter_violations(config, dataset, protocol))
        if names.count(protocol.name) > 1 or short_names.count(short_name) > 1:
            violations.add("name or title.short_name is not unique")
        if violations:
            raise RuntimeError(
                f"Protocol '{protocol.name}' is invalid: {format_names(sorted(violations))}."
            )


def _iter_violations(config: Config, dataset: Dataset, protocol: Protocol) -> Iterator[str]:
    """Yield a description of each invariant that `protocol.splits` violates."""
    partitions = [partition for split in protocol.splits for partition in split]
    if not partitions or not all(map(_is_index_array, partitions)):
        yield "splits must be pairs of non-empty integer arrays of row indices"
        return
    held_out_rows = np.concatenate([test_rows for _, test_rows in protocol.splits])
    if len(np.unique(held_out_rows)) < len(held_out_rows):
        yield "a clip is held out twice"

    must_be_speaker_disjoint = (
        protocol.is_speaker_disjoint and config.corpus.independent_unit == "speaker"
    )
    split_column = config.split_by if dataset.ignores_row_hashes(config.split_by) else "recording"
    groups = dataset.get_group_ids(split_column)
    split_overlaps = overlap.find_split_overlaps(dataset, protocol.splits)
    for (train_rows, test_rows), split_overlap in zip(protocol.splits, split_overlaps):
        if len(np.unique(dataset.y[train_rows])) < len(dataset.labels):
            yield "a label is missing from the training set"
        if np.isin(test_rows, train_rows).any():
            yield "a clip is in both the training and the test set"
        elif not protocol.is_leaky and np.isin(groups[test_rows], groups[train_rows]).any():
            yield "a recording or a waveform is in both the training and the test set"
        if must_be_speaker_disjoint and (split_overlap.speaker >= 0).any():
            yield "a speaker is in both the training and the test set"


def _is_index_array(value: object) -> bool:
    """Return whether `value` is a non-empty NumPy array of signed integers."""
    return isinstance(value, np.ndarray) and value.dtype.kind == "i" and len(value) > 0
