"""Detection of directories such as `train/`, which name a split and not a label or a speaker."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_KEYWORDS_BY_SPLIT = {
    "train": "train training trainval trn enrol enroll enrolment enrollment",
    "dev": "dev devel development val valid validation",
    "test": "test testing tst eval evaluation holdout heldout",
}
SPLIT_BY_KEYWORD = {
    keyword: split for split, keywords in _KEYWORDS_BY_SPLIT.items() for keyword in keywords.split()
}
_SPLIT_NAME_PATTERN = re.compile(
    rf"(?:(?P<prefix>.*?)[-_. ])??(?P<keyword>{'|'.join(SPLIT_BY_KEYWORD)})"
    r"(?:data)?(?:set)?\d*(?:[-_. ](?P<suffix>.*))?",
    re.IGNORECASE,
)
# A prefix or suffix of a split keyword that does not name a label or a speaker.
_QUALIFIER_PATTERN = re.compile(
    r"([-_. \d]|audio|clean|clips|data|files|full|noisy|other|samples|set|split|wavs?)*",
    re.IGNORECASE,
)
# If they are siblings of splits, these directories are splits too, with their names unchanged.
_AUXILIARY_SPLIT_PATTERN = re.compile(
    r"other|extra|(in)?validated|unlabell?ed|unsupervised", re.IGNORECASE
)
_NUMBERED_PARTITION_PATTERN = re.compile(r"(fold|split|shard|batch|part)[-_. ]?\d+", re.IGNORECASE)
MAX_SPLIT_DIRECTORY_DEPTH = 2  # <split>/<speaker>/ and <speaker>/<split>/


class SplitName(NamedTuple):
    """A parsed split directory name. `remainder` is the label or speaker, as "de" in de_train."""

    split: str
    remainder: str = ""


class SplitPath(NamedTuple):
    """The `split` that a path specifies (empty if none), and its remaining `directory_names`."""

    split: str
    directory_names: tuple[str, ...]


def parse_split_name(name: str) -> SplitName | None:
    """Parse a directory `name` such as Validation, train-clean-100 or de_test, or return None."""
    if _NUMBERED_PARTITION_PATTERN.fullmatch(name):
        return SplitName(name)
    match = _SPLIT_NAME_PATTERN.fullmatch(re.sub(r"(?i)(h[eo]ld)[-_. ]out", r"\1out", name))
    if match is None:
        return None
    affixes = [
        affix
        for affix in match.group("prefix", "suffix")
        if not _QUALIFIER_PATTERN.fullmatch(affix or "")
    ]
    return SplitName(SPLIT_BY_KEYWORD[match["keyword"].lower()], "_".join(affixes))


def find_split_names(names: Iterable[str]) -> dict[str, SplitName]:
    """Parse those of the directory `names` at one depth that denote splits.

    A single match among other names is insufficient: Dev and Val can be speakers, and "train" can
    be a label.
    """
    parsed_names = {name: parse_split_name(name) for name in names}
    split_names = {name: split_name for name, split_name in parsed_names.items() if split_name}
    splits = {split_name.split for split_name in split_names.values()}
    has_train_and_other_split = {"train"} < splits
    has_only_splits = all(
        split_name and not split_name.remainder for split_name in parsed_names.values()
    )
    if not (has_train_and_other_split or (has_only_splits and splits - {"dev"})):
        return {}
    # A remainder that all splits share, as in cv_train and cv_test, is not a label or a speaker.
    if len({split_name.remainder for split_name in split_names.values()}) == 1:
        split_names = {
            name: SplitName(split_name.split) for name, split_name in split_names.items()
        }
    auxiliary_names = filter(_AUXILIARY_SPLIT_PATTERN.fullmatch, parsed_names)
    return split_names | {name: SplitName(name) for name in auxiliary_names}


def separate_splits(paths: Sequence[tuple[str, ...]]) -> dict[tuple[str, ...], SplitPath]:
    """Separate the split from each of `paths`, which are tuples of potential speaker names."""
    split_paths = {path: SplitPath("", path) for path in paths}
    for depth in reversed(range(MAX_SPLIT_DIRECTORY_DEPTH)):
        names_at_depth = {path[depth] for path in split_paths if len(path) > depth}
        split_names = _find_speaker_level_splits(names_at_depth)
        for path, (_, directory_names) in split_paths.items():
            if len(path) > depth and path[depth] in split_names:
                split, remainder = split_names[path[depth]]
                replacement = (remainder,) if remainder else ()
                split_paths[path] = SplitPath(
                    split, directory_names[:depth] + replacement + directory_names[depth + 1 :]
                )
    return split_paths


def _find_speaker_level_splits(names: set[str]) -> dict[str, SplitName]:
    """Parse those of the directory `names` that denote splits, at a depth where speakers occur.

    "train" is never a speaker. If at least half of `names` are splits, all are treated as splits.
    """
    split_names = find_split_names(names)
    if not split_names:
        train_split = SplitName("train")
        split_names = {name: train_split for name in names if parse_split_name(name) == train_split}
    split_count = sum(not split_name.remainder for split_name in split_names.values())
    if 2 * split_count >= len(names):
        return {name: split_names.get(name, SplitName(name)) for name in names}
    return split_names
