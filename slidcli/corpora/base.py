"""The options that all layouts share, the reader contract, and the columns of a clip table."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import (
    BeforeValidator,
    Field,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from slidcli.audio.decode import AudioSpan, Channel
from slidcli.corpora.paths import relocate_path
from slidcli.errors import InputError
from slidcli.options import (
    AnyNumberOf,
    ConfigPath,
    OneOrMore,
    Options,
    ensure_list,
    make_validation_error,
)
from slidcli.store.text import decode_text

CLIP_COLUMNS = ["id", "path", "label", "speaker", "recording", "start", "end"]
CHANNEL_COLUMN = "audio_channel"  # zero-based channel index; if empty, audio.channel applies
# A reader's reason for skipping a row, or empty for a clip. The reasons are part of the manifest's
# cache key, since the features file lists them.
SKIP_REASON_COLUMN = "slid:passed_over"
MODEL_LABELLED_COLUMN = "model_labelled"  # "yes" if a model predicted the label, else "no"

RELOCATION_HINT = "For a config from another machine, use --set 'moved={/old/path: /new/path}'."
MAX_METADATA_FILE_BYTES = 2**30
MAX_PARTITION_COUNT = 1000
EXCLUSION_LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".lst", ".list")

IndependentUnit = Literal["speaker", "recording"]

_SURROGATE_ESCAPE_PATTERN = re.compile("[\udc80-\udcff]")


def normalise_text(text: str) -> str:
    """Return `text` in Unicode NFC, without surrounding whitespace or zero-width characters.

    Strings that look equal then compare equal, although macOS decomposes accented characters.
    """
    if _SURROGATE_ESCAPE_PATTERN.search(text):  # a directory name that is not valid UTF-8
        text = decode_text(os.fsencode(text))
    return unicodedata.normalize("NFC", text).strip().strip("\0\u200b\ufeff")


def _normalise_scalar(value: Any) -> str:
    return normalise_text("" if value is None else str(value))


def _normalise_condition_values(values: Any) -> list[str]:
    """Return the scalar or the list `values` of a `where` condition as normalised strings."""
    values = ensure_list(values)
    if any(isinstance(value, dict | list) for value in values):
        raise ValueError("expected a value, a list of values, or {not: values}")
    return [_normalise_scalar(value) for value in values]


NormalisedText = Annotated[str, BeforeValidator(_normalise_scalar)]


class Corpus(Options):
    """The options of a corpus, and the base class of the reader for each layout.

    A subclass defines `layout_description`, `find_corpus_path` and `read_clip_table`. Other code
    reads a corpus through `listing.list_clips`, and then applies `filters.filter_clips`.

    Attributes:
        layout_description: The expected files and directories, for error messages.
        download_url: Where users can download a corpus of this layout.
        has_audio: False if the corpus contains extracted features instead of audio.
        has_archives: True if `read_clip_table` may return one row, with a path such as
            `archive.tgz::`, for a whole archive. The row is then expanded to its members.
        reads_all_labels: False if `read_clip_table` skips the directories of unselected labels.
    """

    layout: str = Field(description="The on-disk format of the corpus.")
    # `Config` sets these from its keys of the same names, and from `path` before relocation.
    moved: SkipJsonSchema[dict[Path, Path]] = Field({}, exclude=True)
    list_copies: SkipJsonSchema[dict[Path, Path]] = Field({}, exclude=True)
    former_path: SkipJsonSchema[ConfigPath | None] = Field(None, exclude=True)
    path: ConfigPath = Field(description="The corpus directory, manifest or feature table.")
    labels: OneOrMore[NormalisedText] | None = Field(
        None, description="Labels to use, named before or after rename; by default, all labels."
    )
    rename: dict[NormalisedText, NormalisedText] = Field(
        {}, description="Mapping from old to new label; labels with the same new name are merged."
    )
    where: dict[NormalisedText, Any] = Field(
        {},
        description="Row filter that maps a column to a required value, a list of allowed values, "
        "or {not: values}.",
    )
    exclude: AnyNumberOf[str] = Field(
        [], description="Clips to exclude, as paths, ids, or files that list paths or ids."
    )
    seconds: tuple[float, float] | None = Field(
        None, description="Minimum and maximum clip duration in seconds; by default, no limits."
    )
    per_label: PositiveInt | None = Field(
        None,
        description="Maximum number of clips for each label, sampled evenly across speakers after "
        "the other filters; by default, all clips.",
    )
    part: str | None = Field(
        None,
        description="One of several speaker-disjoint partitions, such as 2/6 for the second of "
        "six; by default, the whole corpus.",
    )
    target: Literal["label", "speaker"] = Field(
        "label", description="The column to predict; with speaker, splits are by recording."
    )
    separate_speakers: bool = Field(
        False,
        description="For the test corpus: treat its speakers as distinct from training speakers "
        "with the same ids.",
    )
    separate_recordings: bool = Field(
        False,
        description="For the test corpus: treat its recordings as distinct from training "
        "recordings with the same ids.",
    )

    layout_description: ClassVar[str]
    download_url: ClassVar[str] = ""
    has_audio: ClassVar[bool] = True
    has_archives: ClassVar[bool] = False
    reads_all_labels: ClassVar[bool] = True

    @field_validator("path")
    @classmethod
    def _relocate_corpus_path(cls, path: Path, info: ValidationInfo) -> Path:
        return Path(relocate_path(str(path), info.data.get("moved", {})))

    @field_validator("exclude", mode="before")
    @classmethod
    def _resolve_exclusion_paths(cls, exclusions: Any, info: ValidationInfo) -> Any:
        """Resolve the list files and existing files in `exclusions` against the config directory.

        Any other entry is unchanged, because it may be an id or a path relative to the corpus.
        """
        if exclusions is None:
            return []
        config_directory = (info.context or {}).get("config_directory", Path())
        resolved_entries = []
        for entry in ensure_list(exclusions):
            path = os.path.abspath(config_directory / os.path.expanduser(str(entry)))
            is_file = path.lower().endswith(EXCLUSION_LIST_SUFFIXES) or os.path.isfile(path)
            resolved_entries.append(path if is_file else entry)
        return resolved_entries

    @field_validator("where")
    @classmethod
    def _normalise_conditions(cls, where: dict[str, Any]) -> dict[str, Any]:
        """Convert each condition in `where` to a list of strings, or to `{"not": strings}`."""
        conditions: dict[str, Any] = {}
        for column, condition in where.items():
            if isinstance(condition, dict) and list(condition) == ["not"]:
                conditions[column] = {"not": _normalise_condition_values(condition["not"])}
            else:
                conditions[column] = _normalise_condition_values(condition)
        return conditions

    @model_validator(mode="after")
    def _validate_ranges(self) -> Self:
        if self.seconds and not 0 <= self.seconds[0] < self.seconds[1]:
            raise make_validation_error(
                "seconds",
                f"[{self.seconds[0]:g}, {self.seconds[1]:g}] is not a valid range; expected "
                "[minimum, maximum] with 0 <= minimum < maximum, such as [2, 10]",
            )
        if self.part is not None:
            match = re.fullmatch(r"(\d+)/(\d+)", self.part)
            if not match or not 1 <= int(match[1]) <= int(match[2]) <= MAX_PARTITION_COUNT:
                raise make_validation_error(
                    "part",
                    f"'{self.part}' is not a valid partition; expected K/N with "
                    f"1 <= K <= N <= {MAX_PARTITION_COUNT}, such as 2/6",
                )
        return self

    @property
    def independent_unit(self) -> IndependentUnit:
        """The column whose values must not be shared between training and test clips."""
        return "recording" if self.target == "speaker" else "speaker"

    @property
    def feature_names(self) -> list[str] | None:
        """The names of the features that the corpus contains, or None for an audio corpus."""
        return None

    @property
    def is_path_directory(self) -> bool:
        return self.path.is_dir()

    @property
    def directory(self) -> Path:
        """The corpus root directory: `path`, or its parent if `path` is a file."""
        return self.path if self.is_path_directory else self.path.parent

    @property
    def source_path(self) -> Path:
        """The file or directory that `read_clip_table` opens."""
        return self.path

    @classmethod
    def find_corpus_path(cls, path: Path) -> Path | None:
        """Return the value for `corpus.path` if `path` has this layout, or else None.

        `detect_layout` calls this for `slid init`, with an existing file or directory.
        """
        raise NotImplementedError

    def read_clip_table(self) -> pd.DataFrame:
        """Return a row for each clip, in an order that depends only on the corpus.

        `list_clips_and_skipped` calls this if `source_path` exists, before the filters are
        applied. It must not decode audio or write files.

        Returns:
            A table with the columns `path` (absolute) and `label`, and any other columns that the
            layout provides. `start` and `end` are in seconds. All other columns are strings, and
            are empty where the value is unknown.

        Raises:
            InputError: The corpus is malformed. The message names the file and the row.
        """
        raise NotImplementedError

    def restrict_to_model_features(self, feature_names: list[str]) -> Self:
        """Return this corpus with only those of its features that are in `feature_names`."""
        return self

    def is_label_selected(self, label: str) -> bool:
        """Return whether `labels` selects `label`. A reader may skip unselected labels."""
        if self.labels is None or self.target == "speaker":
            return True
        label = normalise_text(label)
        return label in self.labels or self.rename.get(label) in self.labels

    def make_not_found_error(self) -> InputError:
        """Return the error for a `path` that does not exist or contains no clips."""
        problem = "contains no clips" if self.path.exists() else "does not exist"
        download_hint = ""
        if self.download_url:
            download_hint = f" Download the corpus from {self.download_url} to that path."
        return InputError(
            f"The corpus {self.path} {problem}. The layout '{self.layout}' expects "
            f"{self.layout_description}.{download_hint} "
            "Relative paths are resolved against the config file's directory; "
            f"the bundled configs use $SLID_DATA (default: data/). {RELOCATION_HINT}"
        )


def get_audio_spans(clips: pd.DataFrame, default_channel: Channel) -> list[AudioSpan]:
    """Return the span of each row of `clips`, on `default_channel` unless the row specifies one."""
    channels = clips[CHANNEL_COLUMN].tolist() if CHANNEL_COLUMN in clips else [""] * len(clips)
    span_columns = (clips[column].tolist() for column in ("path", "start", "end"))
    return [
        AudioSpan(
            path,
            start,
            None if math.isnan(end) else end,
            int(channel) if channel else default_channel,
        )
        for path, start, end, channel in zip(*span_columns, channels)
    ]


def concatenate_tables(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate the rows of `tables`, and fill missing columns with empty strings."""
    tables = list(tables)
    if not tables:
        return pd.DataFrame()
    columns = list(dict.fromkeys(column for table in tables for column in table))
    aligned_tables = [table.reindex(columns=columns, fill_value="") for table in tables]
    return pd.concat(aligned_tables, ignore_index=True)
