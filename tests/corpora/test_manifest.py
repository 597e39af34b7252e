"""The `manifest` layout: CSV dialects, encodings and validation errors."""

import csv
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slidcli import InputError
from slidcli.store.spreadsheet import escape_formula
from tests.corpora.builders import read_clips, write_csv_file

MANIFEST = """path,label,speaker,start,end
in/a.wav,no,007,0.0,1.5
in/b.sph,nan,7,0.25,1.75
in/Größe 1.WAV,NA,Zoë,0.5,2.0
"""
HEADER, *ROWS = MANIFEST.splitlines(keepends=True)
DECIMAL_COMMA_MANIFEST = """path;label;speaker;start;end
in/a.wav;no;007;0,0;1,5
in/b.sph;nan;7;0,25;1,75
in/Größe 1.WAV;NA;Zoë;0,5;2,0
"""
PREAMBLE = "Field recordings, spring,,,\n\nPath, Language,SPEAKER ,Start (s),End\n"
EQUIVALENT_MANIFESTS = {
    "utf_8": MANIFEST,
    "decimal_comma_with_bom": DECIMAL_COMMA_MANIFEST.encode("utf-8-sig"),
    "utf_16_tsv": MANIFEST.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "cp1252": MANIFEST.encode("cp1252"),
    "carriage_returns": MANIFEST.replace("\n", "\r"),
    "backslashes": MANIFEST.replace("in/", "in\\"),
    "padded_cells": MANIFEST.replace(",", " , "),
    "trailing_empty_columns": MANIFEST.replace("\n", ",,\n"),
    "decomposed_unicode": MANIFEST.replace("Zoë", unicodedata.normalize("NFD", "Zoë")),
    "total_in_path_column": MANIFEST + "Total,,3,,5.25\n",
    "total_in_label_column": MANIFEST + ",TOTAL:,,,\n",
    "timestamps": (
        MANIFEST.replace("0.25,1.75", "0 days 00:00:00.250000,00:00:01.750").replace(
            "2.0", "0:02.0"
        )
    ),
    "concatenated_with_separator_hint": "sep=,\n" + MANIFEST + MANIFEST,
    "preamble_with_blank_rows": PREAMBLE + ",,,,\n".join(ROWS) + "\n\n",
}
# The content and the expected error pattern of each invalid manifest.
INVALID_MANIFESTS = {
    "conflicting_labels": (
        MANIFEST + "in/a.wav,sv,007,0.0,1.5\n",
        r"clips\.csv, row 5: .*two labels: 'sv' here and 'no' in row 2",
    ),
    "missing_label": (MANIFEST.replace(",nan,", ",,"), r"clips\.csv, row 3: the label is missing"),
    "ambiguous_timestamp": (MANIFEST.replace("0.25", "1:30"), "row 3: start is '1:30'"),
    "ambiguous_comma": (
        MANIFEST.replace("1.75", '"1,750"'),
        "row 3: end is '1,750', which is ambiguous",
    ),
    "ambiguous_point": (
        DECIMAL_COMMA_MANIFEST.replace("1,75", "1.750"),
        r"row 3: end is '1\.750', which is ambiguous",
    ),
    "invalid_channel": (
        MANIFEST.replace("speaker", "Audio Channel"),
        "row 4: audio_channel is 'Zoë'",
    ),
    "negative_span": (MANIFEST.replace("1.75", "0.1"), "row 3: the span is empty or negative"),
    "extra_cell": (MANIFEST.replace("0.25", "0,25"), "row 3: the cell count is 6"),
    "unclosed_quote": (MANIFEST.replace("in/a", '"in/a'), "row 2: an unclosed quote"),
    "duplicate_column": (MANIFEST.replace("speaker", "label"), "'label' appears twice"),
    "missing_header": ("".join(ROWS), "no header row"),
    "header_only": (HEADER, "contains no clips"),
}

cell_texts = st.text("abcXYZ019 ,;\"'=+-@é中<&", min_size=1, max_size=8).map(str.strip).filter(bool)


@pytest.mark.parametrize("variant", EQUIVALENT_MANIFESTS)
def test_equivalent_manifests_yield_identical_clips(tmp_path, variant):
    clips = read_clips(write_csv_file(tmp_path, EQUIVALENT_MANIFESTS[variant]), "manifest")
    assert clips[["path", "label", "speaker", "start", "end"]].to_numpy().tolist() == [
        [f"{tmp_path}/in/a.wav", "no", "007", 0, 1.5],
        [f"{tmp_path}/in/b.sph", "nan", "7", 0.25, 1.75],
        [f"{tmp_path}/in/Größe 1.WAV", "NA", "Zoë", 0.5, 2],
    ]


@pytest.mark.parametrize("defect", INVALID_MANIFESTS)
def test_invalid_manifest_raises_input_error(tmp_path, defect):
    content, expected_message = INVALID_MANIFESTS[defect]
    with pytest.raises(InputError, match=expected_message):
        read_clips(write_csv_file(tmp_path, content), "manifest")


def test_row_labelled_total_is_not_a_summary_row(tmp_path):
    manifest_path = write_csv_file(tmp_path, "label,path\ntotal,a.wav\n")
    assert read_clips(manifest_path, "manifest")["label"].tolist() == ["total"]


@pytest.mark.slow
@given(
    rows=st.lists(st.tuples(cell_texts, cell_texts), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_arbitrary_cell_text_round_trips(tmp_path_factory, rows, delimiter, encoding):
    manifest_path = tmp_path_factory.mktemp("manifest") / "clips.csv"
    with open(manifest_path, "w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(("path", "label", "speaker"))
        for index, (label, speaker) in enumerate(rows):
            writer.writerow((f"{index}.wav", escape_formula(label), escape_formula(speaker)))
    clips = read_clips(manifest_path, "manifest")
    assert list(zip(clips["label"], clips["speaker"])) == rows


@given(body=st.binary(max_size=60), layout=st.sampled_from(["manifest", "table"]))
def test_arbitrary_bytes_yield_labelled_clips_or_input_error(tmp_path_factory, body, layout):
    csv_path = write_csv_file(tmp_path_factory.mktemp("fuzz"), b"path,label,x\n" + body)
    try:
        clips = read_clips(csv_path, layout)
    except InputError as error:
        assert csv_path.name in str(error)
    else:
        assert (clips["label"] != "").all()
