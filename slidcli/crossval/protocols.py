"""Evaluation protocols: named lists of train/test splits."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from slidcli.audit import overlap
from slidcli.config.schema import Config, PublishedSplit
from slidcli.crossval.validation import (
    SplitError,
    check_corpora_disjoint,
    get_predefined_split,
    get_validated_groups,
)
from slidcli.errors import InputError
from slidcli.extraction.clip_set import DISTINCT_ROW
from slidcli.extraction.dataset import Dataset
from slidcli.scoring.protocol_title import ProtocolCaveat, ProtocolTitle
from slidcli.splits import (
    Split,
    limit_fold_count,
    make_group_folds,
    make_holdout_split,
    make_splits,
)
from slidcli.store.keys import SeedName, derive_seed

DEFAULT_FOLD_COUNT = 5


@dataclass(frozen=True)
class Protocol:
    """A named list of train/test splits. `check_protocols` enforces the invariants below.

    Each split is a pair of NumPy arrays of row indices: the training rows, which contain every
    label, and one or more held-out rows. No row is held out twice. Unless `is_leaky` is true, the
    two partitions share no recording and no waveform hash; splits that keep the groups of
    `Dataset.get_group_ids` intact guarantee this.

    Attributes:
        name: A unique name, used in file names and in the seeds of the fits.
        title: The title in results. Its caveat declares what the two partitions may share.
        splits: The training and held-out row indices of each fold.
        test_dataset: The dataset of the held-out rows, if that is not the training corpus.
    """

    name: str
    title: ProtocolTitle
    splits: list[Split]
    test_dataset: Dataset | None = None

    @property
    def is_main(self) -> bool:
        return self.name == SeedName.MAIN_PROTOCOL

    @property
    def is_speaker_disjoint(self) -> bool:
        """Whether the training and test rows share no value of `corpus.independent_unit`."""
        return self.title.caveat is None

    @property
    def is_leaky(self) -> bool:
        """Whether the held-out rows are also the validation set of the search."""
        return self.title.caveat is ProtocolCaveat.LEAKY


def make_fold_protocol(config: Config, dataset: Dataset) -> Protocol:
    """Return the protocol that splits `dataset` as `config.split` specifies."""
    if config.split_by == "given":
        splits = [get_predefined_split(dataset)]
        description = "given split"
    else:
        splits = _make_outer_splits(config, dataset)
        description = f"split by {config.split_by}"

    if dataset.resolve_split_column(config.split_by) == DISTINCT_ROW:
        short_name = "stratified hold-out" if config.split.test_size else "stratified folds"
        title = ProtocolTitle(
            short_name, "identical rows kept together", unit=get_unit_noun(dataset)
        )
    elif dataset.is_speakerless_table:
        title = ProtocolTitle(description, unit=get_unit_noun(dataset))
    elif config.corpus.independent_unit == "recording":
        title = ProtocolTitle("new recordings", description)
    elif not dataset.has_speakers:
        title = ProtocolTitle(description, caveat=ProtocolCaveat.SPEAKERS_UNKNOWN)
    elif compute_seen_speaker_fraction(dataset, splits):
        title = ProtocolTitle(description, caveat=ProtocolCaveat.SPEAKER_CONFOUNDED)
    else:
        title = ProtocolTitle("new voices", description)
    return Protocol(SeedName.MAIN_PROTOCOL, title, splits)


def make_test_corpus_protocol(config: Config, dataset: Dataset, test_dataset: Dataset) -> Protocol:
    """Return the protocol that trains on all of `dataset` and tests on all of `test_dataset`."""
    name_pairs = zip_longest(dataset["columns"].tolist(), test_dataset["columns"].tolist())
    for number, (name, test_name) in enumerate(name_pairs, 1):
        if name != test_name:
            raise InputError(
                "test must have the same feature columns as corpus, in the same order. "
                f"Feature {number} is {name or 'absent'} in corpus "
                f"and {test_name or 'absent'} in test."
            )
    check_corpora_disjoint(
        config, dataset, test_dataset, match_fingerprints=config.corpus.has_audio
    )
    splits = [(np.arange(len(dataset)), np.arange(len(test_dataset)))]
    title = ProtocolTitle("test corpus", unit=get_unit_noun(test_dataset))
    return Protocol(SeedName.MAIN_PROTOCOL, title, splits, test_dataset)


def make_seen_speakers_protocol(
    config: Config, dataset: Dataset, main_protocol: Protocol
) -> Protocol | None:
    """Return a split of `dataset` by recording, to measure the accuracy gain on seen speakers.

    The result is None unless `evaluate.heard_voices` is set and `main_protocol` is a generated,
    speaker-disjoint split of `dataset`.
    """
    if (
        not config.evaluate.heard_voices
        or not main_protocol.is_speaker_disjoint
        or main_protocol.test_dataset is not None
        or dataset.is_speakerless_table
    ):
        return None
    if config.split_by in ("recording", "given") or config.corpus.independent_unit != "speaker":
        return None
    seed = derive_seed(config.seed, SeedName.SEEN_SPEAKER_FOLDS)
    fold_count = len(main_protocol.splits) if isinstance(config.split.folds, int) else None
    groups = dataset.get_group_ids("recording")
    splits = _split_groups(dataset, groups, fold_count, config.split.test_size, seed)
    title = ProtocolTitle(
        "heard voices",
        "split by recording",
        ProtocolCaveat.SPEAKER_CONFOUNDED,
        is_caveat_implied=True,
    )
    return Protocol(SeedName.SEEN_SPEAKERS_PROTOCOL, title, splits) if splits else None


def make_as_published_protocol(
    config: Config, dataset: Dataset, main_protocol: Protocol
) -> Protocol | None:
    """Return the leaky random split of `evaluate.as_published`, or None if that is disabled."""
    as_published = config.evaluate.as_published
    if not as_published:
        return None
    if isinstance(as_published, PublishedSplit) and (as_published.folds or as_published.test_size):
        folds: int | str | None = as_published.folds
        test_size = as_published.test_size
    else:
        folds = config.split.folds
        test_size = config.split.test_size
    seed = derive_seed(config.seed, SeedName.AS_PUBLISHED_FOLDS)
    splits = _split_groups(dataset, np.arange(len(dataset)), folds, test_size, seed)
    if not splits:
        raise SplitError("evaluate.as_published requires at least 2 clips of every label.")
    details = "clips split at random, and the test clips guide the search"
    title = ProtocolTitle(
        "as published", details, ProtocolCaveat.LEAKY, unit=get_unit_noun(dataset)
    )
    return Protocol(SeedName.AS_PUBLISHED_PROTOCOL, title, splits)


# Factories of the protocols that `evaluate` scores in addition to the main protocol. Each takes
# the config, the dataset and the main protocol, and returns None if it does not apply.
ADDITIONAL_PROTOCOL_FACTORIES = [make_seen_speakers_protocol, make_as_published_protocol]


def get_unit_noun(dataset: Dataset) -> str:
    """Return the value of `ProtocolTitle.unit` for scores on `dataset`."""
    return "row" if dataset.is_speakerless_table else "speaker"


def compute_seen_speaker_fraction(dataset: Dataset, splits: list[Split]) -> float:
    """Return the fraction of held-out clips in `splits` whose speaker is in the training rows."""
    split_overlaps = overlap.find_split_overlaps(dataset, splits)
    is_seen = np.concatenate([split_overlap.speaker >= 0 for split_overlap in split_overlaps])
    return float(is_seen.mean())


def _make_outer_splits(config: Config, dataset: Dataset) -> list[Split]:
    """Split `dataset` by the groups of `split.by`, keeping every label in every training set."""
    groups = get_validated_groups(config, dataset)
    split_options = config.split
    if split_options.folds == "each_speaker" and not split_options.test_size:
        return make_splits(groups)
    fold_count = None
    if isinstance(split_options.folds, int):
        fold_count = limit_fold_count(dataset.y, groups, split_options.folds)
    seed = derive_seed(config.seed, SeedName.OUTER_FOLDS)
    splits = _split_groups(dataset, groups, fold_count, split_options.test_size, seed)
    if not splits:
        fix = "Decrease split.test_size" if split_options.test_size else "Increase split.folds"
        column = dataset.resolve_split_column(config.split_by)
        raise SplitError(f"No split by {column} keeps every label in the training set. {fix}.")
    return splits


def _split_groups(
    dataset: Dataset,
    groups: np.ndarray,
    folds: int | str | None,
    test_size: float | None,
    seed: int,
) -> list[Split]:
    """Return one hold-out split if `test_size` is set, else k-fold splits; empty if impossible.

    The fold count is `folds` if that is an integer, and `DEFAULT_FOLD_COUNT` otherwise.
    """
    if test_size:
        split = make_holdout_split(dataset.y, groups, test_size, seed)
        return [split] if split else []
    fold_count = folds if isinstance(folds, int) else DEFAULT_FOLD_COUNT
    return make_group_folds(dataset.y, groups, fold_count, seed) or []
