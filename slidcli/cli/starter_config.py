"""The commented config that `slid init` generates from a corpus survey."""

import json
import os
from pathlib import Path
from typing import Any

from slidcli.audio.front_end import MAX_CLIP_SECONDS
from slidcli.audit.findings import Finding, count_speakers_by_label
from slidcli.audit.survey import CorpusSurvey
from slidcli.config.load import ConfigSource, escape_variables
from slidcli.config.schema import Config
from slidcli.config.yaml_text import format_yaml, parse_yaml
from slidcli.corpora.feature_table import FeatureTable
from slidcli.corpora.layout_detection import detect_layout
from slidcli.corpora.tiers import TieredCorpus
from slidcli.crossval.validation import TRAINING_PARTITIONS
from slidcli.features.base import FeatureSet

MAX_UNSAMPLED_CLIPS_PER_LABEL = 2000
SAMPLED_CLIPS_PER_LABEL = 500
LONG_CLIP_SECONDS = 30
MAX_PHONEME_SECONDS = 0.3
MAX_FOLD_COUNT = 5
EXAMPLE_LABEL_COUNT = 3


def build_minimal_config(corpus_path: Path, overrides: dict[str, Any], config_path: Path) -> Config:
    """Detect the layout of `corpus_path`, and build a config from that and `overrides`.

    Relative paths are resolved against the directory of `config_path`.

    Raises:
        InputError: The layout is not recognised, or an override is invalid.
    """
    detected_corpus = detect_layout(corpus_path, overrides.get("corpus.layout"))
    corpus_section = {
        "layout": detected_corpus.layout,
        "path": escape_variables(str(detected_corpus.path)),
    }
    config_source = ConfigSource({"corpus": corpus_section}, config_path.parent, "--set")
    return config_source.apply_overrides(overrides).build_config()


def format_starter_config(
    config: Config,
    survey: CorpusSurvey,
    findings: list[Finding],
    overrides: dict[str, Any],
    config_path: Path,
) -> str:
    """Return the YAML text of the starter config.

    Args:
        config: The result of `build_minimal_config`.
        survey: The survey of the corpus, which determines the suggested settings.
        findings: The warnings to list in the header comment.
        overrides: The `--set` values by key. A section that they change loses its comments.
        config_path: The path to which the text will be written.
    """
    requested_feature_sets = config.features if "features" in overrides else []
    sections = _format_sections(survey, config_path, requested_feature_sets)
    suggested_values = parse_yaml("\n".join(sections.values()), str(config_path))
    config_source = ConfigSource(suggested_values, config_path.parent, "--set")
    config_source = config_source.apply_overrides(overrides)
    # Validate the overrides against the suggested settings.
    config_source.build_config()
    for section_name in dict.fromkeys(key.partition(".")[0] for key in overrides):
        section_values = {section_name: config_source.raw_values[section_name]}
        sections[section_name] = format_yaml(section_values).strip()
    header_lines = [
        "# Pass this file to slid evaluate --config. Paths are relative to its directory.",
        *(f"# Warning: {' '.join(finding.message.split())}" for finding in findings),
    ]
    return "\n\n".join(["\n".join(header_lines), *sections.values()]) + "\n"


def _format_sections(
    survey: CorpusSurvey, config_path: Path, requested_feature_sets: list[FeatureSet]
) -> dict[str, str]:
    """Return the YAML text of each suggested section, by top-level key."""
    sections = {"corpus": _format_corpus_section(survey, config_path)}
    clip_seconds = survey.clip_seconds
    if clip_seconds.quantile(0.9) > LONG_CLIP_SECONDS or clip_seconds.max() > MAX_CLIP_SECONDS:
        sections["audio"] = [
            "audio:",
            "  segment: 5  # split long recordings into speech segments of this many seconds",
        ]
    uses_embeddings = False
    if survey.corpus.has_audio:
        uses_embeddings = clip_seconds.median() >= MAX_PHONEME_SECONDS
        sections["features"] = [_format_features_line(is_phoneme_corpus=not uses_embeddings)]
        if requested_feature_sets:
            uses_embeddings = any(feature_set.is_neural for feature_set in requested_feature_sets)
    sections["split"] = ["split:", *_format_split_lines(survey)]
    if uses_embeddings:
        sections["augment"] = [
            "# augment: []  # 3 times as fast, but worse on telephone, noisy and short audio"
        ]
        sections["evaluate"] = [
            "# evaluate: {conditions: [telephone, noisy, short]}  # also score degraded audio"
        ]
        sections["select"] = ["# select: {keep: 300}  # fewer features, but rarely a better score"]
    else:
        sections["select"] = [
            "select:",
            "  method: seeded_hs  # hs_nmr is the paper's search; all keeps every feature",
            "  budget: 1200  # fitness evaluations per search",
        ]
    sections["classifiers"] = ["classifiers: [lda]  # also rf, svm, knn, mlp, nb"]
    sections["compare"] = [
        "compare:  # for slid compare",
        "  vary: {select.method: [seeded_hs, hs_nmr, random, all]}",
    ]
    return {name: "\n".join(lines) for name, lines in sections.items()}


def _format_corpus_section(survey: CorpusSurvey, config_path: Path) -> list[str]:
    corpus = survey.corpus
    label_summary = survey.summarise_labels()
    config_directory = config_path.resolve().parent
    corpus_path = str(corpus.path)
    if corpus.path.is_relative_to(config_directory):
        corpus_path = os.path.relpath(corpus.path, config_directory)
    lines = ["corpus:", f"  layout: {corpus.layout}", f"  path: {_quote_string(corpus_path)}"]
    if isinstance(corpus, TieredCorpus):
        lines.append("  # tier: NAME  # the tier with the labels, or a pattern such as lang@*")
    example_labels = ", ".join(map(_quote_string, label_summary["label"][:EXAMPLE_LABEL_COUNT]))
    lines.append(f"  # labels: [{example_labels}]  # by default, all")
    if isinstance(corpus, FeatureTable):
        lines += [f"  # {' '.join(note.split())}" for note in corpus.content.notes]
    is_large = label_summary["clips"].max() > MAX_UNSAMPLED_CLIPS_PER_LABEL
    if is_large and not survey.is_speakerless_table:
        comment = "clips sampled across speakers; remove this key to use all clips"
        lines.append(f"  per_label: {SAMPLED_CLIPS_PER_LABEL}  # {comment}")
    return lines


def _quote_string(text: str) -> str:
    """Quote `text` as a YAML string in which environment variables are not expanded."""
    return json.dumps(escape_variables(text), ensure_ascii=False)


def _format_features_line(is_phoneme_corpus: bool) -> str:
    if is_phoneme_corpus:
        return "features: [phoneme_frames]  # for isolated phonemes"
    return "features: [whisper]  # {kind: whisper, checkpoint: openai/whisper-tiny} is faster"


def _format_split_lines(survey: CorpusSurvey) -> list[str]:
    """Suggest a split by speaker if possible, then the corpus's own, then one by recording."""
    clips = survey.clips
    has_speakers = (clips["speaker"] != "").all()
    speaker_counts = count_speakers_by_label(clips)
    if has_speakers and speaker_counts.min() > 1:
        fold_count = min(MAX_FOLD_COUNT, int(speaker_counts.median()))
        return [
            "  by: speaker  # training and test speakers are disjoint",
            f"  folds: {fold_count}",
        ]
    partitions = set(clips["split"].str.lower()) if "split" in clips else set()
    if {"test"} < partitions <= {"test", *TRAINING_PARTITIONS}:
        return ["  by: given  # the corpus's predefined split"]
    if survey.is_speakerless_table:
        return [f"  folds: {MAX_FOLD_COUNT}  # stratified, with identical rows kept together"]
    return [
        "  # A speaker-disjoint split is impossible, so results are labelled speaker-confounded.",
        "  by: recording",
        f"  folds: {MAX_FOLD_COUNT}",
    ]
