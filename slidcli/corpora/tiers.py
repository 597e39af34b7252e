"""The base of the TextGrid and ELAN readers: a clip for each annotation on the selected tiers."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import ClassVar, NamedTuple

import pandas as pd
from pydantic import Field

from slidcli.audio.file_discovery import walk_files
from slidcli.audio.sources import VIDEO_SUFFIXES, get_suffix, has_audio_suffix
from slidcli.corpora import UNKNOWN_LABEL
from slidcli.corpora.base import MODEL_LABELLED_COLUMN, SKIP_REASON_COLUMN, normalise_text
from slidcli.corpora.label_directories import SpeakerPatternCorpus
from slidcli.corpora.split_directories import separate_splits
from slidcli.errors import InputError, format_count, format_names

LANGUAGE_TIER_PATTERN = "lang*"
MAX_DETECTION_FILE_COUNT = 1000
MAX_DESCRIBED_FILE_COUNT = 50
ANNOTATION_COLUMNS = [
    "path",
    "label",
    "speaker",
    "start",
    "end",
    SKIP_REASON_COLUMN,
    "participant",
    "annotation_path",
    "split",
    MODEL_LABELLED_COLUMN,
]
MIN_SENTENCE_WORD_COUNT = 5
MIN_ANNOTATION_COUNT = 8  # with fewer annotations, unique texts do not indicate a transcription
MAX_TRANSCRIPTION_FRACTION = 0.5
_TRANSCRIPTION_TIER_PATTERN = re.compile(r"transcri|translat|orthograph", re.IGNORECASE)
# Thai, Lao, Burmese, Khmer, kana and Chinese characters. Two characters count as one word.
_UNSPACED_SCRIPT_PATTERN = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u4e00-\u9fff]"
)


class Annotation(NamedTuple):
    """A `text` from `start` to `end`, in seconds. Both are equal if it is not time-aligned."""

    start: float
    end: float
    text: str


class Tier(NamedTuple):
    """A named list of annotations. `participant` is empty if the file does not specify one."""

    name: str
    annotations: list[Annotation]
    participant: str = ""


class AnnotationDocument(NamedTuple):
    """The content of one annotation file.

    Attributes:
        tiers: The tiers, in file order.
        media_path: The annotated audio or video file.
        is_model_output: Whether the file is unedited since `slid diarize` wrote it.
    """

    tiers: list[Tier]
    media_path: Path
    is_model_output: bool


# Maps an annotation file to the media file with the same directory and stem.
MediaLocator = Callable[[Path], Path]


class TieredCorpus(SpeakerPatternCorpus):
    """Base class of the layouts that consist of annotation files.

    A subclass defines `annotation_suffix` and `read_annotation_file`.

    Attributes:
        annotation_suffix: The lowercase suffix of the annotation files.
        default_tier_patterns: Groups of tier patterns. If `tier` is not set, the first group
            that matches a tier of the first annotation file is used.
    """

    tier: str | None = Field(
        None,
        description="Name of the tier with the labels, or a glob pattern such as lang@*; by "
        "default, phone or phones in TextGrids, else lang*, else the only annotated tier.",
    )

    annotation_suffix: ClassVar[str]
    default_tier_patterns: ClassVar[list[tuple[str, ...]]] = [(LANGUAGE_TIER_PATTERN,)]

    def read_annotation_file(
        self, annotation_path: Path, locate_media: MediaLocator
    ) -> AnnotationDocument:
        """Parse one annotation file. `read_clip_table` and `describe_tiers` call this for each.

        Args:
            annotation_path: A file with the suffix `annotation_suffix`.
            locate_media: Returns the media file with the same stem as an annotation file.

        Raises:
            InputError: The file is malformed.
        """
        raise NotImplementedError

    @classmethod
    def find_corpus_path(cls, path: Path) -> Path | None:
        if not path.is_dir():
            return None
        file_paths = islice(walk_files(path), MAX_DETECTION_FILE_COUNT)
        return path if cls._select_annotation_files(file_paths) else None

    def read_clip_table(self) -> pd.DataFrame:
        file_paths = list(walk_files(self.path))
        locate_media = _create_media_locator(file_paths)
        directory_names_by_path = {
            path: path.relative_to(self.path).parts[:-1]
            for path in self._select_annotation_files(file_paths)
        }
        split_paths = separate_splits(list(directory_names_by_path.values()))
        tier_patterns: tuple[str, ...] = (self.tier,) if self.tier else ()
        rows = []
        for annotation_path, directory_names in directory_names_by_path.items():
            document = self.read_annotation_file(annotation_path, locate_media)
            tier_patterns = tier_patterns or self._select_default_patterns(document.tiers)
            selected_tiers = _match_tiers(document.tiers, tier_patterns)
            if not selected_tiers:
                raise _make_missing_tier_error(annotation_path, document.tiers, tier_patterns)
            split_path = split_paths[directory_names]
            speaker = self.get_speaker(annotation_path, split_path.directory_names)
            rows += [
                (
                    str(document.media_path),
                    annotation.text,
                    speaker,
                    annotation.start,
                    annotation.end,
                    _get_skip_reason(tier, annotation),
                    tier.participant,
                    annotation_path,
                    split_path.split,
                    "yes" if document.is_model_output else "no",
                )
                for tier in selected_tiers
                for annotation in tier.annotations
                if annotation.text.strip()
            ]
        clips = pd.DataFrame(rows, columns=ANNOTATION_COLUMNS)
        if rows and not self.tier:
            is_default_tier = tier_patterns in self.default_tier_patterns
            self._reject_transcription(clips["label"], selected_tiers[0].name, is_default_tier)
        _reject_overlapping_files(clips)
        # If only some files specified participants, one person would get two speaker ids.
        if not self.speaker_pattern and (clips["participant"].str.strip() != "").all():
            clips["speaker"] = clips["participant"]
        clips = clips.drop(columns=["participant", "annotation_path"])
        return clips if (clips["split"] != "").any() else clips.drop(columns="split")

    def describe_tiers(self) -> str:
        """Summarise the tiers of the first annotation files, and name those that supply labels."""
        paths = self._select_annotation_files(walk_files(self.path))[:MAX_DESCRIBED_FILE_COUNT]
        locate_media = _create_media_locator([])
        documents = [self.read_annotation_file(path, locate_media) for path in paths]
        tiers = [tier for document in documents for tier in document.tiers]
        patterns = (self.tier,) if self.tier else self._select_default_patterns(documents[0].tiers)
        selected_names = dict.fromkeys(tier.name for tier in _match_tiers(tiers, patterns))
        return (
            f"Tiers:\n{_format_tiers(tiers)}\n"
            f"The labels come from {format_names(selected_names)}; set corpus.tier to change this."
        )

    @classmethod
    def _select_annotation_files(cls, paths: Iterable[Path]) -> list[Path]:
        return [path for path in paths if path.suffix.lower() == cls.annotation_suffix]

    def _select_default_patterns(self, tiers: list[Tier]) -> tuple[str, ...]:
        """Return the first default patterns that match `tiers`, or the only annotated tier's name.

        The result is empty if neither exists.
        """
        for patterns in self.default_tier_patterns:
            if _match_tiers(tiers, patterns):
                return patterns
        annotated_tier_names = tuple(
            tier.name for tier in tiers if any(annotation.text for annotation in tier.annotations)
        )
        return annotated_tier_names if len(annotated_tier_names) == 1 else ()

    def _reject_transcription(
        self, texts: pd.Series, tier_name: str, is_default_tier: bool
    ) -> None:
        """Raise `InputError` if `tier_name` or `texts` indicate a transcription instead of labels.

        `texts` are not considered if `is_default_tier` is true.
        """
        is_transcription = texts.map(_is_sentence).astype(bool)
        if len(texts) >= MIN_ANNOTATION_COUNT:
            is_transcription |= ~texts.duplicated(keep=False)
        has_transcription_name = _TRANSCRIPTION_TIER_PATTERN.search(tier_name)
        has_transcription_texts = is_transcription.mean() > MAX_TRANSCRIPTION_FRACTION
        if has_transcription_name or (has_transcription_texts and not is_default_tier):
            raise InputError(
                f"{self.path}: the tier '{tier_name}' contains a transcription, such as "
                f"{texts.iloc[0][:60]!r}, and not labels. Add a tier named 'language', or set "
                "corpus.tier to a tier of labels."
            )


def _is_sentence(text: str) -> bool:
    """Return whether `text` has many words, or is a phrase that ends in sentence punctuation."""
    word_count = len(text.split()) + len(_UNSPACED_SCRIPT_PATTERN.findall(text)) // 2
    has_final_punctuation = text.rstrip().endswith(tuple(".?!\u3002\uff1f\uff01\u0964"))
    return word_count >= MIN_SENTENCE_WORD_COUNT or (word_count > 1 and has_final_punctuation)


def _match_tiers(tiers: list[Tier], patterns: Sequence[str]) -> list[Tier]:
    """Return the `tiers` whose names match one of the glob `patterns`, ignoring case.

    A tier name can contain wildcard characters, so the first literal match takes precedence.
    """
    patterns = [normalise_text(pattern).lower() for pattern in patterns]
    names = [normalise_text(tier.name).lower() for tier in tiers]
    for name, tier in zip(names, tiers):
        if name in patterns:
            return [tier]
    return [
        tier
        for name, tier in zip(names, tiers)
        if any(fnmatchcase(name, pattern) for pattern in patterns)
    ]


def _make_missing_tier_error(
    annotation_path: Path, tiers: list[Tier], patterns: Sequence[str]
) -> InputError:
    problem = f"no tier named {' or '.join(patterns)}" if patterns else "no default tier"
    return InputError(
        f"{annotation_path} has {problem}. Set corpus.tier to one of these, as in "
        f"--set corpus.tier=NAME:\n{_format_tiers(tiers)}"
    )


def _reject_overlapping_files(clips: pd.DataFrame) -> None:
    """Raise `InputError` if two annotation files cover the same speech, as after Save As.

    Files for different participants or different time ranges of one recording are allowed.
    """
    # An annotation without a participant may belong to any participant of its recording.
    has_participant = clips["participant"].str.strip() != ""
    has_all_participants = has_participant.groupby(clips["path"]).transform("all")
    clips = clips.assign(participant=clips["participant"].where(has_all_participants, ""))
    clips = clips.sort_values(["path", "participant", "start"])
    previous_clips = clips.groupby(["path", "participant"])[["end", "annotation_path"]].shift()
    is_overlapping = clips["start"] < previous_clips["end"]
    is_from_other_file = clips["annotation_path"] != previous_clips["annotation_path"]
    conflicting_clips = clips[is_overlapping & is_from_other_file]
    if len(conflicting_clips):
        clip = conflicting_clips.iloc[0]
        raise InputError(
            f"{previous_clips['annotation_path'][clip.name]} and {clip['annotation_path']} both "
            f"annotate {clip['path']} at {clip['start']:g} s. Move one of them out of the corpus."
        )


def _get_skip_reason(tier: Tier, annotation: Annotation) -> str:
    """Return the value of `SKIP_REASON_COLUMN` for `annotation`, which is empty for a clip."""
    if annotation.end <= annotation.start:
        return f"an annotation on tier {tier.name} is not time-aligned"
    is_unknown = annotation.text.strip().lower() == UNKNOWN_LABEL
    if is_unknown and _match_tiers([tier], [LANGUAGE_TIER_PATTERN]):
        return f"the language at {annotation.start:g} s is marked {UNKNOWN_LABEL}"
    return ""


def _format_tiers(tiers: list[Tier]) -> str:
    """Return a line for each name in `tiers`, with its annotation count and example texts."""
    texts_by_name: dict[str, list[str]] = defaultdict(list)
    for tier in tiers:
        texts_by_name[tier.name] += [
            repr(annotation.text[:20]) for annotation in tier.annotations if annotation.text.strip()
        ]
    lines = []
    for name, texts in texts_by_name.items():
        examples = f": {format_names(dict.fromkeys(texts), 4)}" if texts else ""
        lines.append(f"  {name}: {format_count(len(texts), 'annotation')}{examples}")
    return "\n".join(lines)


def _create_media_locator(file_paths: list[Path]) -> MediaLocator:
    """Return a locator that searches `file_paths`, and defaults to the suffix .wav."""
    # Videos sort first, so that an audio file replaces a video with the same stem.
    sorted_paths = sorted(file_paths, key=lambda path: get_suffix(path.name) not in VIDEO_SUFFIXES)
    media_by_stem = {
        os.path.splitext(path)[0]: path for path in sorted_paths if has_audio_suffix(path.name)
    }
    return lambda path: media_by_stem.get(os.path.splitext(path)[0], path.with_suffix(".wav"))
