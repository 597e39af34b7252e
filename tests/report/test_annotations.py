"""Each diarization output format preserves its segments when an independent parser reads it."""

import csv

import pytest
from praatio import textgrid
from pyannote.database.util import load_rttm
from pympi import Eaf

from slidcli import Diarization, Stretch
from slidcli.report.annotations import ANNOTATION_FORMATS
from slidcli.report.prediction_pages import write_diarization_page
from tests.helpers import read_csv
from tests.inference.support import FRENCH_CLIP_PATH

EDGE_CASE_LABELS = ['a"b', "<x>", "हिंदी", "=1+1", "two words", None]
SEGMENTS = [
    Stretch(2 * index + 0.25, 2 * index + 2.0, label, 0.5)
    for index, label in enumerate(EDGE_CASE_LABELS)
]
DIARIZATION = Diarization(SEGMENTS, 13.0)
EXPECTED_INTERVALS = [
    (segment.start, segment.end, segment.label or "unknown") for segment in SEGMENTS
]


def write_annotation(directory, format_name):
    """Serialise `DIARIZATION` into a subdirectory of `directory`, and return the file's path."""
    suffix, serialise_diarization = ANNOTATION_FORMATS[format_name]
    output_path = directory / "output" / f"recording{suffix}"
    output_path.parent.mkdir()
    text = serialise_diarization(directory / "my recording é.flac", DIARIZATION, output_path.parent)
    output_path.write_text(text, encoding="utf-8")
    return output_path


@pytest.fixture
def textgrid_document(tmp_path):
    textgrid_path = write_annotation(tmp_path, "textgrid")
    return textgrid.openTextgrid(textgrid_path, includeEmptyIntervals=False)


@pytest.fixture
def eaf_document(tmp_path):
    return Eaf(write_annotation(tmp_path, "eaf"))


def test_textgrid_round_trip(textgrid_document):
    entries = textgrid_document.getTier("language").entries
    assert [tuple(entry) for entry in entries] == EXPECTED_INTERVALS


def test_textgrid_spans_recording_duration(textgrid_document):
    assert textgrid_document.maxTimestamp == 13


def test_eaf_round_trip(eaf_document):
    annotations = eaf_document.get_annotation_data_for_tier("language")
    intervals = [(start_ms / 1000, end_ms / 1000, label) for start_ms, end_ms, label in annotations]
    assert intervals == EXPECTED_INTERVALS


def test_eaf_links_audio_by_relative_url(eaf_document):
    assert eaf_document.media_descriptors[0]["RELATIVE_MEDIA_URL"] == "../my recording é.flac"


def test_rttm_round_trip(tmp_path):
    annotation = load_rttm(write_annotation(tmp_path, "rttm"))["my_recording_é"]
    intervals = [
        (segment.start, segment.end, label.replace("_", " "))
        for segment, _, label in annotation.itertracks(yield_label=True)
    ]
    assert intervals == EXPECTED_INTERVALS


def test_audacity_round_trip(tmp_path):
    with write_annotation(tmp_path, "audacity").open(encoding="utf-8") as file:
        rows = csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        intervals = [(float(start), float(end), label) for start, end, label in rows]
    assert intervals == EXPECTED_INTERVALS


def test_csv_escapes_only_formula_labels(tmp_path):
    labels = read_csv(write_annotation(tmp_path, "csv"))["label"].tolist()
    assert labels == [*EDGE_CASE_LABELS[:3], "'=1+1", "two words", ""]


@pytest.fixture(scope="module")
def page_html(tmp_path_factory):
    page_path = tmp_path_factory.mktemp("page") / "page.html"
    write_diarization_page(page_path, {str(FRENCH_CLIP_PATH): DIARIZATION}, {}, embed_audio=True)
    return page_path.read_text(encoding="utf-8")


def test_diarization_page_escapes_labels(page_html):
    assert "&lt;x&gt;" in page_html
    assert "<x>" not in page_html


def test_diarization_page_embeds_audio_as_data_url(page_html):
    assert "data:audio/mpeg;base64" in page_html
