"""Annotation files from `slid diarize`, used as a training corpus."""

from types import SimpleNamespace

import pytest
import yaml

from slidcli import Diarization, Stretch
from slidcli.report.annotations import ANNOTATION_FORMATS
from tests.corpora.builders import copy_demo_clip
from tests.helpers import Project, invoke_cli, load_npz, read_demo_rows

LAYOUT_BY_FORMAT = {"eaf": "elan", "textgrid": "textgrid", "csv": "manifest"}
INIT_OVERRIDES = [
    "--set=features=mfcc_lpc",
    "--set=corpus.rename.es=castellano",
    "--set=split.folds=2",
]


def write_annotation(audio_path, format_name, segments, newline=None):
    """Write `segments` to the directory of `audio_path`, and return the annotation path."""
    suffix, format_annotation = ANNOTATION_FORMATS[format_name]
    text = format_annotation(audio_path, Diarization(segments, 1.8), audio_path.parent)
    annotation_path = audio_path.with_suffix(suffix)
    annotation_path.write_text(text, encoding="utf-8", newline=newline)
    return annotation_path


@pytest.fixture(scope="module", params=["eaf", "textgrid"])
def initialisation(request, tmp_path_factory):
    """The result of `slid init` on annotated recordings that were moved after diarization."""
    directory = tmp_path_factory.mktemp(request.param)
    for row in read_demo_rows(2).itertuples():
        audio_path = copy_demo_clip(directory / "original" / row.speaker / f"{row.Index}.flac", row)
        segments = [Stretch(0, 1.2, row.label, 1), Stretch(1.2, 1.8, None, None)]
        write_annotation(audio_path, request.param, segments)
    corpus_directory = (directory / "original").rename(directory / "moved")
    project = Project(directory)
    project.config_path.unlink()
    result = invoke_cli("init", corpus_directory, "--output", project.config_path, *INIT_OVERRIDES)
    return SimpleNamespace(
        expected_layout=LAYOUT_BY_FORMAT[request.param],
        project=project,
        output=result.stdout,
        config=yaml.safe_load(project.config_path.read_text()),
    )


@pytest.fixture(scope="module")
def extraction(initialisation):
    return initialisation.project.run_command("extract", compute__jobs=1)


@pytest.fixture(scope="module")
def feature_arrays(extraction):
    return load_npz(extraction["features"])


@pytest.fixture(params=LAYOUT_BY_FORMAT)
def diarized_corpus(request, tmp_path):
    """A project whose corpus is one unedited annotation file, and the path of that file."""
    audio_path = copy_demo_clip(tmp_path / "manifest.flac")
    segments = [Stretch(0, 1, "es", 0.9), Stretch(1, 1.8, "fr", 0.9)]
    annotation_path = write_annotation(audio_path, request.param, segments, newline="\r\n")
    project = Project(tmp_path, corpus={"layout": LAYOUT_BY_FORMAT[request.param], "path": "."})
    return SimpleNamespace(project=project, annotation_path=annotation_path)


def test_init_detects_annotation_layout(initialisation):
    assert f"Layout: {initialisation.expected_layout}" in initialisation.output


def test_init_summarises_language_tier(initialisation):
    assert "language: 24 annotations: 'es', 'unknown'" in initialisation.output


def test_init_merges_override_into_suggested_section(initialisation):
    assert initialisation.config["split"] == {"by": "speaker", "folds": 2}


def test_init_suggests_feature_selection_for_hand_crafted_features(initialisation):
    assert initialisation.config["select"]["method"] == "seeded_hs"


def test_rename_applies_to_annotation_labels(feature_arrays):
    assert set(feature_arrays["label"]) == {"castellano", "fr", "it"}


def test_speakers_are_read_from_directory_names(feature_arrays):
    assert len(set(feature_arrays["speaker"])) == 6


def test_only_labelled_segments_are_extracted(feature_arrays):
    assert set(feature_arrays["end"]) == {1.2}


def test_unknown_segments_are_reported_as_skipped(extraction):
    assert "marked unknown" in extraction["skipped"][0]["reason"]


def test_uncorrected_annotations_produce_note(diarized_corpus):
    [note] = diarized_corpus.project.run_command("extract")["notes"]
    assert "uncorrected output of slid diarize or slid predict in 2 of 2 clips" in note


def test_corrected_annotations_produce_no_note(diarized_corpus):
    annotation_path = diarized_corpus.annotation_path
    text = annotation_path.read_text().replace('"fr"', '"it"').replace(">fr<", ">it<")
    annotation_path.write_text(text.replace("probability", "checked"))
    assert diarized_corpus.project.run_command("extract")["notes"] == []
