"""Feature families, derived from the feature names and metadata that a features file stores."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from slidcli.corpora.nominal_columns import CATEGORY_SEPARATOR

# Each family costs two fits per fold. Above this count, consecutive columns are merged into blocks.
MAX_FAMILY_COUNT = 128
BLOCK_COUNT = 20
TABLE_FAMILY = "table"  # the stored family of a feature table's columns

_BANDS_PER_RANGE = {"mel": 10, "logMelFreqBand": 2}
_DERIVATIVE_NAMES = {"0": "static", "1": "delta", "2": "delta-delta", "": "static", "_de": "delta"}
# The names of the built-in feature sets. Each named group assigns a family in one grouping.
_BUILT_IN_NAME_PATTERNS = [
    re.compile(rf"(?P<set>set\d+_)?{pattern}")
    for pattern in (
        r"(?P<type>mel)(?P<band>\d\d)_d(?P<derivative>[012])_(?P<statistic>[a-z]+\d*)",
        r"(?P<type>plp)\d\d_d(?P<derivative>[012])_(?P<statistic>[a-z]+\d*)",
        r"(?P<layer>(?P<type>whisper)_enc\d\d)_(?P<statistic>mean|std)_\d{4}",
        r"(?P<layer>(?P<type>whisper)_(dec|lang))_\w+",
        r"(?P<layer>(?P<type>encoder)\d\d)_(?P<statistic>mean|std)_\d{4}",
        r"(?P<type>logMelFreqBand)_sma(?P<derivative>_de|)\[(?P<band>\d)\]_(?P<statistic>.+)",
        r"(?P<type>\w+)_sma(?P<derivative>_de|)(\[\d+\])?_(?P<statistic>.+)",
        r"(?P<type>F0final)__(?P<statistic>Turn)_\w+",
        r"(?P<type>mfcc|lpc)(\d\d|_logerr)_(?P<statistic>mean|std)",
        r"(?P<type>frame_(mfcc|centroid|rolloff|flux))\d*_(?P<statistic>mean|std)",
        r"(?P<type>spec|mfcc|zcr|energy)_(?P<frame>f\d\d)(_\d+)?",
        r"(?P<type>voiced)",
    )
]
# A number, a word of a camelCase name, an acronym, or a run of letters in another script.
_TOKEN_PATTERN = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_PART_PATTERN = re.compile(r"[^\W_]+")  # the text between delimiters

# The family of each feature, or None for a feature to which the grouping does not apply.
type FamilyNames = Sequence[str | None]


class FeatureFamily(NamedTuple):
    """A named subset of the features.

    Attributes:
        grouping: The property that its features share, such as "statistic". The families of one
            grouping are disjoint.
        name: The value of that property, such as "std".
        mask: A boolean mask of its features.
    """

    grouping: str
    name: str
    mask: np.ndarray


def find_feature_families(
    feature_names: Sequence[str], stored_families: Sequence[str]
) -> list[FeatureFamily]:
    """Return the families of every grouping that divides the features; none for one feature.

    Args:
        feature_names: The name of each feature.
        stored_families: The `FeatureInfo.family` of each feature.
    """
    if groupings := _parse_built_in_names(feature_names):
        return _select_families(groupings, feature_names)
    if set(stored_families) != {TABLE_FAMILY}:
        return _select_families({"type": stored_families}, feature_names)
    # The one-hot features of a nominal column stay together.
    source_names = [name.partition(CATEGORY_SEPARATOR)[0] for name in feature_names]
    column_indices, unique_names = pd.factorize(np.array(source_names, object))
    column_names = unique_names.tolist()
    families = _select_families(_parse_column_names(column_names), column_names)
    return [family._replace(mask=family.mask[column_indices]) for family in families]


def _select_families(
    groupings: dict[str, FamilyNames], feature_names: Sequence[str]
) -> list[FeatureFamily]:
    """Return the families of the distinct, usable `groupings`, or else columns or their blocks."""
    families = []
    partitions = set()
    for grouping, family_names in groupings.items():
        family_indices, unique_names = pd.factorize(np.array(family_names, object))
        partition = family_indices.tobytes()
        if 1 < len(unique_names) <= MAX_FAMILY_COUNT and partition not in partitions:
            partitions.add(partition)
            families += build_families(grouping, family_names)
    if families:
        return families
    if len(feature_names) <= MAX_FAMILY_COUNT:
        families = build_families("column", feature_names)
    else:
        families = build_families("column block", _make_block_names(feature_names))
    return families if len(families) > 1 else []


def build_families(grouping: str, family_names: FamilyNames) -> list[FeatureFamily]:
    """Return a family of `grouping` for each distinct item of `family_names`, except None."""
    family_indices, unique_names = pd.factorize(np.array(family_names, object))
    if grouping != "type" and len(unique_names) == len(family_names):
        grouping = "column"
    return [
        FeatureFamily(grouping, str(name), family_indices == index)
        for index, name in enumerate(unique_names)
    ]


def _parse_built_in_names(feature_names: Sequence[str]) -> dict[str, FamilyNames]:
    """Return the groupings of the built-in feature sets, or none if any name is not built in."""
    rows = []
    for name in feature_names:
        matches = (pattern.fullmatch(name) for pattern in _BUILT_IN_NAME_PATTERNS)
        match = next(filter(None, matches), None)
        if match is None:
            return {}
        fields = match.groupdict()
        set_prefix = fields["set"] or ""
        rows.append(
            {
                "type": set_prefix + fields["type"],
                "layer": fields.get("layer") and set_prefix + fields["layer"],
                "derivative order": _DERIVATIVE_NAMES.get(fields.get("derivative", "none")),
                "band range": fields.get("band")
                and _format_band_range(*match.group("type", "band")),
                "frame": fields.get("frame"),
                "statistic": fields.get("statistic"),
            }
        )
    return {grouping: [row[grouping] for row in rows] for grouping in rows[0]}


def _format_band_range(feature_type: str, band_number: str) -> str:
    band_count = _BANDS_PER_RANGE[feature_type]
    first_band = int(band_number) // band_count * band_count
    return f"{feature_type} {first_band}-{first_band + band_count - 1}"


def _parse_column_names(names: Sequence[str]) -> dict[str, FamilyNames]:
    """Group the column `names` of a user's table by a short prefix, a long prefix and a suffix."""
    tokens_by_name = [list(_TOKEN_PATTERN.finditer(name)) for name in names]
    texts_by_position = ({token[0] for token in tokens} for tokens in zip(*tokens_by_name))
    common_token_count = len(list(takewhile(lambda texts: len(texts) == 1, texts_by_position)))
    short_prefixes = [
        name[: tokens[common_token_count].end()] if len(tokens) > common_token_count else name
        for name, tokens in zip(names, tokens_by_name)
    ]
    long_prefixes, suffixes = zip(*map(_split_last_part, names))
    groupings: dict[str, FamilyNames] = {
        "name": _expand_unique_prefixes(short_prefixes, names),
        "name prefix": _expand_unique_prefixes(long_prefixes, names),
    }
    if len(set(groupings["name prefix"])) == len(names):
        del groupings["name prefix"]
    # A suffix such as "mean" is a family only if it follows several prefixes.
    is_shared_word = pd.Series(suffixes).duplicated(keep=False) & np.char.isalpha(
        [suffix[:1] for suffix in suffixes]
    )
    if is_shared_word.mean() > 0.5:
        groupings["name suffix"] = [
            suffix if is_shared else None for suffix, is_shared in zip(suffixes, is_shared_word)
        ]
    return groupings


def _split_last_part(name: str) -> tuple[str, str]:
    """Split `name` at its last delimiter or, if it has none, before its last token."""
    for pattern in (_PART_PATTERN, _TOKEN_PATTERN):
        parts = list(pattern.finditer(name))
        if len(parts) > 1:
            # A numbered suffix, such as "x1", is an index and not a word.
            is_index = re.fullmatch(r"\D\d+", parts[-1][0])
            return name[: parts[-2].end()], "" if is_index else parts[-1][0]
    return name, ""


def _expand_unique_prefixes(prefixes: Sequence[str], names: Sequence[str]) -> list[str]:
    """Replace each of `prefixes` that occurs once with the full name of its column."""
    is_shared = pd.Series(prefixes).duplicated(keep=False)
    return np.where(is_shared, prefixes, names).tolist()


def _make_block_names(names: Sequence[str]) -> list[str]:
    """Assign each of `names` to one of `BLOCK_COUNT` blocks of consecutive columns."""
    return [
        f"{names[block[0]]} to {names[block[-1]]}"
        for block in np.array_split(np.arange(len(names)), BLOCK_COUNT)
        for _ in block
    ]
