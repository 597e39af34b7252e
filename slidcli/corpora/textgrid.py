"""Reader for Praat TextGrids in the long, short or chronological text format.

Praat reads a text file as a sequence of numbers and quoted strings, and ignores all other tokens.
This parser does the same, because praatio depends on line breaks and misreads files that lack some.
"""

import re
from collections import deque
from pathlib import Path

from slidcli.corpora.base import MAX_METADATA_FILE_BYTES
from slidcli.corpora.tiers import (
    LANGUAGE_TIER_PATTERN,
    Annotation,
    AnnotationDocument,
    MediaLocator,
    Tier,
    TieredCorpus,
)
from slidcli.errors import InputError
from slidcli.store.checksum_comments import is_unedited
from slidcli.store.text import read_text

_TOKEN_PATTERN = re.compile(
    r"""
    "(?P<string>[^"]*(?:""[^"]*)*)"
    | (?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?!\S)
    | ![^\r\n]*       # a comment
    | \[[^\]\r\n]*\]  # the index of an item
    | [^\s"=!]+       # a key or a flag
    """,
    re.VERBOSE,
)
INTERVAL_TIER_CLASS = "IntervalTier"
POINT_TIER_CLASS = "TextTier"
CHRONOLOGICAL_HEADER = "Praat chronological TextGrid text file"
BINARY_HEADER = "ooBinaryFile"


class TextGrid(TieredCorpus):
    """A directory of Praat TextGrids, with a clip for each labelled interval on selected tiers."""

    layout_description = "<speaker>/<name>.wav and <speaker>/<name>.TextGrid"
    annotation_suffix = ".textgrid"
    default_tier_patterns = [("phone", "phones"), (LANGUAGE_TIER_PATTERN,)]

    def read_annotation_file(
        self, annotation_path: Path, locate_media: MediaLocator
    ) -> AnnotationDocument:
        text = read_text(annotation_path, MAX_METADATA_FILE_BYTES)
        if text.startswith(BINARY_HEADER):
            raise InputError(
                f"{annotation_path} is in Praat's binary format. Open it in Praat, and convert it "
                "with Save > Save as text file."
            )
        # Praat allows duplicate tier names, as after duplicating a tier. The first tier is used.
        tier_by_name: dict[str, Tier] = {}
        for tier in _TextGridParser(annotation_path, text).parse_interval_tiers():
            tier_by_name.setdefault(tier.name.lower(), tier)
        tiers = list(tier_by_name.values())
        return AnnotationDocument(tiers, locate_media(annotation_path), is_unedited(text))


class _TextGridParser:
    """A parser for the `text` of one TextGrid. `path` is used in error messages."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._tokens: deque[str | float] = deque(
            float(match["number"]) if match["number"] else match["string"].replace('""', '"')
            for match in _TOKEN_PATTERN.finditer(text)
            if match.lastgroup
        )

    def parse_interval_tiers(self) -> list[Tier]:
        file_type = self._read_string("the file type")
        is_chronological = file_type == CHRONOLOGICAL_HEADER
        if not is_chronological and not self._read_string("the class").startswith("TextGrid"):
            raise self._make_error('the object class "TextGrid"')
        self._read_span("the time domain")
        tier_count = int(self._read_number("the number of tiers")) if self._tokens else 0
        if is_chronological:
            tiers = self._parse_chronological_tiers(tier_count)
        else:
            tiers = self._parse_tiers(tier_count)
        return [tier for tier_class, tier in tiers if tier_class == INTERVAL_TIER_CLASS]

    def _parse_tiers(self, tier_count: int) -> list[tuple[str, Tier]]:
        """Parse at least `tier_count` tiers, and return each with its class name.

        Scripts often append tiers and entries without updating the declared counts.
        """
        tiers: list[tuple[str, Tier]] = []
        while self._tokens or len(tiers) < tier_count:
            tier_class, tier = self._parse_tier_header()
            entry_count = self._read_number(f"the size of the tier '{tier.name}'")
            while len(tier.annotations) < entry_count or self._is_next_token_number():
                self._parse_entry(tier_class, tier)
            tiers.append((tier_class, tier))
        return tiers

    def _parse_chronological_tiers(self, tier_count: int) -> list[tuple[str, Tier]]:
        tiers = [self._parse_tier_header() for _ in range(tier_count)]
        while self._tokens:
            tier_number = int(self._read_number("a tier number"))
            if not 1 <= tier_number <= tier_count:
                raise self._make_error(f"a tier number from 1 to {tier_count}")
            self._parse_entry(*tiers[tier_number - 1])
        return tiers

    def _parse_tier_header(self) -> tuple[str, Tier]:
        tier_class = self._read_string("a tier")
        if tier_class not in (INTERVAL_TIER_CLASS, POINT_TIER_CLASS):
            raise self._make_error(
                f'"{INTERVAL_TIER_CLASS}" or "{POINT_TIER_CLASS}", not {tier_class[:40]!r}'
            )
        tier_name = self._read_string("the name of a tier")
        self._read_span(f"the time domain of the tier '{tier_name}'")
        return tier_class, Tier(tier_name, [])

    def _parse_entry(self, tier_class: str, tier: Tier) -> None:
        """Parse one interval or point, and append it to `tier.annotations`."""
        expected = f"entry {len(tier.annotations) + 1} of the tier '{tier.name}'"
        start = self._read_number(expected)
        end = self._read_number(expected) if tier_class == INTERVAL_TIER_CLASS else start
        tier.annotations.append(Annotation(start, end, self._read_string(expected).strip()))

    def _read_span(self, expected: str) -> tuple[float, float]:
        return self._read_number(expected), self._read_number(expected)

    def _is_next_token_number(self) -> bool:
        return bool(self._tokens) and isinstance(self._tokens[0], float)

    def _read_number(self, expected: str) -> float:
        if not self._is_next_token_number():
            raise self._make_error(expected)
        return float(self._tokens.popleft())

    def _read_string(self, expected: str) -> str:
        if not self._tokens or self._is_next_token_number():
            raise self._make_error(expected)
        return str(self._tokens.popleft())

    def _make_error(self, expected: str) -> InputError:
        return InputError(
            f"{self._path} is not a TextGrid in Praat's text format, or is truncated: expected "
            f"{expected}."
        )
