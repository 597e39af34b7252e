"""Serialisation of a diarization as CSV, Praat TextGrid, ELAN EAF, RTTM or Audacity labels."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from slidcli.audio.sources import VIDEO_SUFFIXES, get_suffix
from slidcli.corpora import LANGUAGE_TIER_NAME, UNKNOWN_LABEL
from slidcli.inference.diarization import Diarization
from slidcli.report.text_formatting import escape_control_characters
from slidcli.store.checksum_comments import append_checksum_comment

CSV_COLUMNS = ["path", "start", "end", "label", "probability"]


class AnnotationFormat(NamedTuple):
    """A file format for diarizations.

    Attributes:
        suffix: The file name extension, with its dot.
        serialiser: Takes the audio path, its diarization and the directory of the output file,
            and returns the text of that file.
    """

    suffix: str
    serialiser: Callable[[Path, Diarization, Path], str]


def _list_intervals(diarization: Diarization) -> list[tuple[float, float, str]]:
    """Return (start, end, label) tuples. Labels lose tabs and newlines, which are delimiters."""
    intervals = []
    for segment in diarization:
        label = UNKNOWN_LABEL if segment.label is None else segment.label
        escaped_label = escape_control_characters(label).replace("\n", " ")
        intervals.append((segment.start, segment.end, escaped_label))
    return intervals


def _serialise_csv(audio_path: Path, diarization: Diarization, output_directory: Path) -> str:
    import pandas as pd

    from slidcli.store.spreadsheet import format_csv, use_python_string_storage

    with use_python_string_storage():
        rows = [{"path": str(audio_path), **vars(segment)} for segment in diarization]
        return format_csv(pd.DataFrame(rows, columns=CSV_COLUMNS))


def _serialise_textgrid(audio_path: Path, diarization: Diarization, output_directory: Path) -> str:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    intervals = _list_intervals(diarization)
    time_range = {"xmin": 0, "xmax": max([diarization.seconds, *(end for _, end, _ in intervals)])}
    tier = {"class": "IntervalTier", "name": LANGUAGE_TIER_NAME, "entries": intervals, **time_range}
    textgrid = {"tiers": [tier], **time_range}
    text = getTextgridAsStr(textgrid, "long_textgrid", includeBlankSpaces=True)
    return append_checksum_comment(text, "! {}")


def _serialise_eaf(audio_path: Path, diarization: Diarization, output_directory: Path) -> str:
    from pympi.Elan import Eaf, to_adocument

    document = Eaf(author="slid")
    document.remove_tier("default")
    document.add_tier(LANGUAGE_TIER_NAME, ann="slid")
    for start, end, label in _list_intervals(diarization):
        document.add_annotation(LANGUAGE_TIER_NAME, round(1000 * start), round(1000 * end), label)
    document.header["TIME_UNITS"] = "milliseconds"
    document.properties = [("lastUsedAnnotationId", document.maxaid)]
    suffix = get_suffix(audio_path.name)
    mime_type = Eaf.MIMES.get(suffix, "video/*" if suffix in VIDEO_SUFFIXES else "audio/*")
    # ELAN does not percent-encode the paths in its URLs.
    absolute_url = escape_control_characters(f"file://{audio_path}")
    relative_url = os.path.relpath(audio_path, output_directory)
    if not relative_url.startswith("../"):
        relative_url = f"./{relative_url}"
    document.add_linked_file(absolute_url, escape_control_characters(relative_url), mime_type)
    body = ElementTree.tostring(to_adocument(document), "unicode")
    return append_checksum_comment(f'<?xml version="1.0" encoding="UTF-8"?>\n{body}', "<!-- {} -->")


def _serialise_rttm(audio_path: Path, diarization: Diarization, output_directory: Path) -> str:
    from pyannote.core import Annotation, Segment

    def replace_whitespace(text: str) -> str:
        return re.sub(r"\s", "_", text)

    annotation = Annotation(uri=replace_whitespace(audio_path.stem))
    for start, end, label in _list_intervals(diarization):
        annotation[Segment(start, end)] = replace_whitespace(label)
    return annotation.to_rttm()


def _serialise_audacity(audio_path: Path, diarization: Diarization, output_directory: Path) -> str:
    intervals = _list_intervals(diarization)
    return "".join(f"{start:.3f}\t{end:.3f}\t{label}\n" for start, end, label in intervals)


ANNOTATION_FORMATS = {
    "csv": AnnotationFormat(".csv", _serialise_csv),
    "textgrid": AnnotationFormat(".TextGrid", _serialise_textgrid),
    "eaf": AnnotationFormat(".eaf", _serialise_eaf),
    "rttm": AnnotationFormat(".rttm", _serialise_rttm),
    "audacity": AnnotationFormat(".txt", _serialise_audacity),
}
