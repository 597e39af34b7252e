"""The sections and top-level keys of a config. Each component defines its options itself."""

from contextlib import suppress
from enum import Enum, auto
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from slidcli.audio.augmentation import Augmentation, EvaluationCondition
from slidcli.audio.front_end import ChannelChoice, DurationSeconds, SampleRate, SegmentSeconds
from slidcli.corpora import LAYOUTS
from slidcli.corpora.base import Corpus, NormalisedText
from slidcli.errors import format_names
from slidcli.features import FEATURE_SETS
from slidcli.features.base import FeatureSet
from slidcli.features.neural.checkpoint import CheckpointName
from slidcli.models import CLASSIFIERS
from slidcli.models.base import Classifier
from slidcli.options import (
    AnyNumberOf,
    ConfigPath,
    OneOrMore,
    Options,
    make_validation_error,
)
from slidcli.selection.options import SelectOptions

AnyCorpus = Annotated[Corpus, LAYOUTS.make_validator()]
FoldCount = Annotated[int, Field(ge=2, le=1000)]
TestSize = Annotated[float, Field(gt=0, lt=1)]

DEFAULT_LAYOUT = "common_voice"
DEFAULT_COMPARISON_GRID = {"select.method": ["seeded_hs", "hs_nmr", "hs", "random", "all"]}
MAX_RUN_NAME_BYTES = 200


def make_default_field(raw_default: Any, description: str) -> Any:
    """Return a field whose `raw_default` is validated like a value from a config file."""
    return Field(raw_default, validate_default=True, description=description)


class AudioOptions(Options):
    """The audio section: decoding, segmentation and voice activity detection."""

    sample_rate: Literal["auto"] | SampleRate = Field(
        default="auto",
        description="Sample rate in Hz for feature extraction; auto selects the rate and the "
        "frequency band from the bandwidth of the corpus.",
    )
    channel: ChannelChoice = Field(
        "mix", description="Zero-based index of the channel to use, or mix to average all channels."
    )
    segment: SegmentSeconds | None = Field(
        None,
        description="Approximate duration in seconds of the speech segments into which recordings "
        "are split; by default, recordings are not segmented.",
    )
    durations: OneOrMore[DurationSeconds] | None = Field(
        None,
        description="Segment durations in seconds at which to train and test; by default, whole "
        "clips are used.",
    )
    train_on: Literal["each", "mixed"] = Field(
        default="each",
        description="With audio.durations, each trains a model for each duration, and mixed "
        "trains one model on equal numbers of segments of all durations.",
    )
    pieces: PositiveInt | None = Field(
        default=None,
        description="Maximum number of segments from one clip at one duration; by default, all.",
    )
    speech_only: bool = Field(
        False,
        description="Remove music, noise and silence with voice activity detection; the default "
        "is true for pretrained features.",
    )

    @field_validator("durations")
    @classmethod
    def _deduplicate_durations(cls, durations: list[float] | None) -> list[float] | None:
        return durations and list(dict.fromkeys(durations))


class SplitOptions(Options):
    """The split section: the assignment of clips to training and test sets."""

    by: str = Field(
        "speaker",
        description="The grouping that training and test sets must not share (speaker, recording "
        "or any corpus column), or given to use the corpus's split column.",
    )
    folds: FoldCount | Literal["each_speaker"] = Field(
        default=5,
        description="Maximum number of cross-validation folds, or each_speaker for "
        "leave-one-speaker-out.",
    )
    test_size: TestSize | None = Field(
        None,
        description="Fraction of the clips in a single hold-out set, which replaces "
        "cross-validation.",
    )


class PublishedSplit(Options):
    """A separate split for evaluate.as_published. If neither key is set, split applies."""

    folds: FoldCount | None = Field(
        default=None, description="Number of random folds for the as-published protocol."
    )
    test_size: TestSize | None = Field(
        default=None,
        description="Fraction of the clips in a single random hold-out set, which replaces folds.",
    )


class CascadeOptions(Options):
    """The cascade section: cheaper stages, which answer before Whisper if they are confident."""

    max_accuracy_loss: float = Field(
        0.005,
        ge=0,
        le=0.5,
        description="The fraction of held-out clips that the cascade may classify wrongly in "
        "addition to those that its last stage does.",
    )
    checkpoints: AnyNumberOf[CheckpointName] | None = Field(
        None,
        description="Smaller Whisper checkpoints to try first, cheapest first; by default, "
        "whisper-tiny before a larger one, and also whisper-small before a larger one than that.",
    )
    exits: AnyNumberOf[PositiveInt] | None = Field(
        None,
        description="The encoder layers of the last stage's checkpoint after which a clip may "
        "leave; by default, those at one half and at two thirds of its depth.",
    )


class EvaluateOptions(Options):
    """The evaluate section: additional protocols and report content."""

    heard_voices: bool = Field(
        True,
        description="Also evaluate on seen speakers, who occur in both training and test sets.",
    )
    as_published: bool | PublishedSplit = Field(
        False,
        description="Also evaluate with the papers' leaky protocol, in which clips are split at "
        "random and feature selection uses the test clips; a mapping sets its folds or test_size.",
    )
    audit: bool = Field(True, description="Include the corpus audit in the report.")
    importance: bool = Field(
        True,
        description="Report the accuracy with each feature family alone and without it, and the "
        "accuracy against the number of features.",
    )
    embed_audio: bool = Field(
        False, description="Embed the audio of example clips in the report instead of linking it."
    )
    conditions: AnyNumberOf[EvaluationCondition] = Field(
        [],
        description="Audio degradations, such as telephone or noisy, under which the held-out "
        "clips are also evaluated.",
    )
    tsne: list[Annotated[list[NormalisedText], Field(min_length=2)]] = Field(
        [], description="Sets of two or more labels, each of which gets a t-SNE plot."
    )


class CompareOptions(Options):
    """The compare section: the config variants that slid compare evaluates."""

    vary: dict[str, OneOrMore[Any]] = Field(
        {},
        description="Dotted keys and their values, each combination of which is a variant; without "
        "this and compare.variants, select.method varies over seeded_hs, hs_nmr, hs, random and "
        "all.",
    )
    variants: dict[str, dict[str, Any] | None] = Field(
        {}, description="Named variants, each a mapping from dotted keys to override values."
    )
    reference: Any = Field(
        None,
        description="A variant name, or a value in compare.vary, against which all other variants "
        "are compared.",
    )
    repeats: int = Field(
        3,
        ge=1,
        le=1000,
        description="Number of runs of each variant, with different seeds for searches and "
        "classifiers but the same folds.",
    )
    also: AnyNumberOf[ConfigPath] = Field(
        [], description="Config files of additional corpora on which to evaluate every variant."
    )


class ComputeOptions(Options):
    """The compute section: parallel and distributed execution."""

    jobs: int = Field(
        -1,
        ge=-1024,
        le=1024,
        description="Number of CPU cores to use; -1 means all cores, and -2 all but one.",
    )
    dask: str | None = Field(
        None,
        description="Address of a Dask scheduler, such as tcp://host:8786; by default, all work "
        "runs locally.",
    )

    @field_validator("jobs")
    @classmethod
    def _validate_job_count(cls, job_count: int) -> int:
        if not job_count:
            raise ValueError("must not be 0; specify a number of cores, or -1 for all")
        return job_count


class KeyRole(Enum):
    """The scope of a top-level config key. A key without a role affects every result."""

    MACHINE = auto()  # is machine-specific and affects no result, so saved configs omit it
    NAME = auto()  # names the output directory and affects no result
    DATA = auto()  # describes the data, so each config in `compare.also` sets it separately
    COMPONENT = auto()  # affects no split, and enters cache keys through its cache identity
    COMPARISON = auto()  # is read only by `slid compare`


class Config(Options):
    """A validated experiment config. Only the corpus section is required."""

    name: Annotated[str, KeyRole.NAME] = Field(
        "run",
        description="Name of the output directory under runs; by default, the config file's stem.",
    )
    runs: Annotated[ConfigPath, KeyRole.MACHINE] = make_default_field(
        "runs", "Directory for caches and results."
    )
    moved: Annotated[dict[ConfigPath, ConfigPath], KeyRole.MACHINE] = Field(
        {}, description="Mapping from the former to the current directory of relocated corpora."
    )
    list_copies: Annotated[dict[ConfigPath, ConfigPath], KeyRole.MACHINE] = Field(
        {}, description="Mapping from a manifest to the copy to read if the manifest is missing."
    )
    seed: int = Field(default=0, description="Random seed from which all other seeds are derived.")
    corpus: Annotated[AnyCorpus, KeyRole.DATA] = Field(
        description="The corpus and its filters; the default layout is common_voice."
    )
    test: Annotated[AnyCorpus | None, KeyRole.DATA] = Field(
        None, description="A separate test corpus, which replaces cross-validation in evaluation."
    )
    background: Annotated[bool | AnyCorpus, KeyRole.DATA] = Field(
        True,
        description="A corpus of other languages, which improves their rejection; true uses the "
        "statistics that are included for the default Whisper checkpoints, and false uses none.",
    )
    features: Annotated[
        OneOrMore[Annotated[FeatureSet, FEATURE_SETS.make_validator()]],
        KeyRole.DATA,
        KeyRole.COMPONENT,
    ] = make_default_field("mel_rasta_plp", "Feature sets to extract and concatenate.")
    audio: Annotated[AudioOptions, KeyRole.DATA] = make_default_field(
        {}, "Options for decoding, segmentation and voice activity detection."
    )
    augment: Annotated[AnyNumberOf[Augmentation], KeyRole.DATA] = make_default_field(
        None,
        "Augmentations of the training clips; by default, none for hand-crafted features and two "
        "of kind mixed for pretrained features.",
    )
    split: Annotated[SplitOptions, KeyRole.DATA] = make_default_field(
        {}, "Options for assigning clips to training and test sets."
    )
    select: Annotated[SelectOptions, KeyRole.COMPONENT] = make_default_field(
        {}, "Options for feature selection."
    )
    classifiers: Annotated[
        OneOrMore[Annotated[Classifier, CLASSIFIERS.make_validator()]], KeyRole.COMPONENT
    ] = make_default_field(
        "lda", "Classifiers to train and evaluate; the first provides the main score."
    )
    cascade: Annotated[Literal["auto"] | bool | CascadeOptions, KeyRole.DATA] = Field(
        "auto",
        description="Whether cheaper stages answer first, or their options; auto is true for the "
        "default whisper features with lda alone and no selection, except in slid compare.",
    )
    evaluate: EvaluateOptions = make_default_field(
        {}, "Additional protocols and report content for slid evaluate."
    )
    compare: Annotated[CompareOptions, KeyRole.COMPARISON] = make_default_field(
        {}, "Config variants for slid compare."
    )
    compute: Annotated[ComputeOptions, KeyRole.MACHINE] = make_default_field(
        {}, "Options for parallel and distributed execution."
    )

    @field_validator("name")
    @classmethod
    def _validate_run_name(cls, name: str) -> str:
        has_valid_length = 0 < len(name.encode(errors="replace")) <= MAX_RUN_NAME_BYTES
        if not has_valid_length or name.startswith(".") or set(name) & set("/\\\0"):
            raise ValueError(
                f"'{name}' is not a valid directory name; expected 1 to {MAX_RUN_NAME_BYTES} "
                "bytes, with no slashes and no leading dot"
            )
        if name.lower() == "cache":
            raise ValueError("'cache' is reserved for the cache directory; choose another name")
        return name

    @field_validator("corpus", "test", "background", mode="before")
    @classmethod
    def _complete_corpus_section(cls, section: Any, info: ValidationInfo) -> Any:
        """Add the default layout, and the top-level `moved` and `list_copies`, to `section`."""
        if info.field_name == "background" and isinstance(section, str):
            with suppress(ValidationError):
                return TypeAdapter(bool).validate_python(section)
        if isinstance(section, str):
            raise ValueError(
                f"expected a mapping such as {{layout: folders, path: my_corpus}}, not '{section}'"
            )
        if not isinstance(section, dict):
            return section
        path_mappings = {key: info.data.get(key, {}) for key in ("moved", "list_copies")}
        if reserved_keys := {*path_mappings, "former_path"} & section.keys():
            raise make_validation_error(
                min(reserved_keys),
                "unknown key in this section; moved and list_copies are top-level keys",
            )
        if any(path_mappings.values()):
            section = section | path_mappings | {"former_path": section.get("path")}
        return {"layout": DEFAULT_LAYOUT, **section}

    @field_validator("augment", mode="before")
    @classmethod
    def _parse_empty_augment(cls, augment: Any) -> Any:
        if augment is None:
            return []
        if str(augment).lower() in ("false", "no", "none", "off"):
            raise ValueError(f"'{augment}' is not valid; write [] to disable augmentation")
        return augment

    @field_validator("classifiers", mode="before")
    @classmethod
    def _resolve_fusion_members(cls, classifiers: Any) -> Any:
        """Replace each fusion member that names another of `classifiers` with its options."""
        if not isinstance(classifiers, list):
            return classifiers
        options_by_name = {
            str(classifier.get("name") or classifier.get("kind")): classifier
            for classifier in classifiers
            if isinstance(classifier, dict)
        }

        def resolve_members(classifier: Any) -> Any:
            if classifier == "fusion":
                classifier = {"kind": classifier}
            if not isinstance(classifier, dict) or classifier.get("kind") != "fusion":
                return classifier
            members = classifier.get("members", ["mlp", "svm", "rf"])
            if isinstance(members, list):
                members = [
                    options_by_name.get(member, member) if isinstance(member, str) else member
                    for member in members
                ]
            return {**classifier, "members": members}

        return [resolve_members(classifier) for classifier in classifiers]

    @model_validator(mode="after")
    def _validate_section_compatibility(self) -> Self:
        self._check_duplicate_components()
        self._check_frame_features()
        self._check_table_options()
        self._check_cascade_and_background()
        return self

    def _check_duplicate_components(self) -> None:
        names = [classifier.display_name.lower() for classifier in self.classifiers]
        if duplicate_names := {name for name in names if names.count(name) > 1}:
            raise make_validation_error(
                "classifiers",
                f"{format_names(duplicate_names)} is listed twice; set a unique name for each",
            )
        identities = [feature_set.get_cache_identity() for feature_set in self.features]
        if any(identities.count(identity) > 1 for identity in identities):
            raise make_validation_error(
                "features", "a feature set is listed twice; remove the duplicate"
            )

    def _check_frame_features(self) -> None:
        frame_set_count = sum(feature_set.has_frames for feature_set in self.features)
        if frame_set_count > 1:
            raise make_validation_error(
                "features", f"{frame_set_count} feature sets have frame-level features (maximum: 1)"
            )
        has_frame_features = frame_set_count > 0 and self.corpus.has_audio
        estimators = [
            estimator
            for classifier in self.classifiers
            for estimator in classifier.get_estimators()
        ]
        for estimator in (*estimators, self.select.fitness.classifier):
            if estimator.uses_frame_features and not has_frame_features:
                raise make_validation_error(
                    "features", f"{estimator.kind} requires frame-level features; add mfcc_spectral"
                )

    def _check_table_options(self) -> None:
        if not self.corpus.has_audio:
            if self.audio.segment or self.audio.durations or self.corpus.seconds:
                raise make_validation_error(
                    "corpus.layout",
                    "a table has no audio; remove audio.segment, audio.durations and "
                    "corpus.seconds",
                )
            if self.augment or self.evaluate.conditions:
                key = "augment" if self.augment else "evaluate.conditions"
                raise make_validation_error(key, "a table has no audio to augment; remove this key")
        if self.test and self.test.has_audio != self.corpus.has_audio:
            raise make_validation_error(
                "test.layout",
                f"is {self.test.layout}, but corpus.layout is {self.corpus.layout}; "
                "both corpora must be tables, or neither",
            )

    def _check_cascade_and_background(self) -> None:
        kinds = [feature_set.kind for feature_set in self.features]
        has_audio = self.corpus.has_audio
        if self.cascade not in ("auto", False) and not (has_audio and kinds == ["whisper"]):
            raise make_validation_error(
                "cascade", "requires an audio corpus, and whisper as the only feature set"
            )
        if isinstance(self.background, Corpus) and not (has_audio and self.background.has_audio):
            raise make_validation_error(
                "background", "requires audio, in this corpus and in the training corpus"
            )

    def resolve_cascade(self) -> CascadeOptions | None:
        """Return the options of the cascade, or None if the model has one stage.

        With `auto` there is no cascade if the config studies other features, classifiers or
        masks, because the early stages would then answer instead of them.
        """
        if isinstance(self.cascade, CascadeOptions):
            return self.cascade
        is_enabled = self.cascade
        if self.cascade == "auto":
            is_enabled = (
                self.corpus.has_audio
                and [feature_set.is_cascade_default for feature_set in self.features] == [True]
                and [classifier.kind for classifier in self.classifiers] == ["lda"]
                and not self.select.selects_features
            )
        return CascadeOptions.model_validate({}) if is_enabled else None

    @classmethod
    def get_keys(cls, *roles: KeyRole) -> list[str]:
        """Return the top-level keys that have any of `roles`."""
        return [
            key
            for key, field in cls.model_fields.items()
            if any(role in field.metadata for role in roles)
        ]

    @property
    def corpora(self) -> dict[str, Corpus]:
        """The corpus sections that are set, by key."""
        sections = {"corpus": self.corpus, "test": self.test, "background": self.background}
        return {key: section for key, section in sections.items() if isinstance(section, Corpus)}

    @property
    def test_corpus(self) -> Corpus | None:
        """The corpus `test` with `corpus.target` as its target, or None if `test` is not set."""
        return self.test and self.test.model_copy(update={"target": self.corpus.target})

    @property
    def split_by(self) -> str:
        """The effective `split.by`: speaker becomes recording if `corpus.target` is speaker."""
        return self.corpus.independent_unit if self.split.by == "speaker" else self.split.by
