"""The `common_voice` layout: releases, Spontaneous Speech and malformed rows."""

from types import SimpleNamespace

import pytest

from slidcli import InputError
from slidcli.corpora.layout_detection import detect_layout
from slidcli.corpora.listing import list_clips
from tests.corpora.builders import (
    DEMO_ROWS,
    append_text,
    read_filtered_clips,
    run_extract,
    write_common_voice,
)
from tests.helpers import read_csv

SPONTANEOUS_RELEASE_PREFIX = "sps-corpus-1.0-2025-09-05-"
MALFORMED_ROWS = {
    "extra_cell": "a\ttab\t0.mp3\tjuly\t\n",
    "truncated": "half a row\n",
    "missing_path": "a\t\tjuly\t\n",
    "missing_speaker": "a\t9.mp3\t\t\n",
}


@pytest.fixture(scope="module")
def releases_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("releases")
    write_common_voice(directory / "cv-corpus-9.0-2022-04-27")
    write_common_voice(directory / "cv-corpus-17.0-2024-03-15")
    return directory


@pytest.fixture
def spontaneous_clips(tmp_path):
    """The clips of two Spontaneous Speech locales, in each of which `3.mp3` is reported."""
    for locale, language in (("de", "German"), ("el-CY", "Cypriot Greek")):
        release_directory = tmp_path / f"{SPONTANEOUS_RELEASE_PREFIX}{locale}"
        rows = "".join(f"{locale}{index % 2}\t{index}.mp3\t{language}\n" for index in range(4))
        header = "client_id\taudio_file\tlanguage\n"
        append_text(release_directory / f"ss-corpus-{locale}.tsv", header + rows)
        reports_path = release_directory / f"ss-reported-audios-{locale}.tsv"
        append_text(reports_path, "audio_file\treason\n3.mp3\tx\n")
    return list_clips(detect_layout(tmp_path))


@pytest.fixture(
    scope="module",
    params=[(defect, line_number) for defect in MALFORMED_ROWS for line_number in (2, 5)],
    ids=lambda case: f"{case[0]}-line_{case[1]}",
)
def malformed_extraction(request, tmp_path_factory):
    """An extraction from metadata with one malformed row, invalid UTF-8 and a blank last line."""
    defect, line_number = request.param
    directory = tmp_path_factory.mktemp("malformed")
    write_common_voice(directory / "corpus")
    metadata_path = directory / "corpus/es/validated.tsv"
    lines = metadata_path.read_bytes().splitlines(keepends=True)
    lines.insert(line_number - 1, MALFORMED_ROWS[defect].encode())
    metadata_path.write_bytes(b"".join(lines).replace(b"Open", b"\xd6pen") + b"\n")
    result = run_extract(directory, "common_voice")
    return SimpleNamespace(
        clip_count=result["clips"],
        skipped_rows=read_csv(f"{result['run']}/skipped.csv"),
        metadata_path=metadata_path,
        line_number=line_number,
    )


def test_layout_is_detected_from_parent_of_releases(releases_directory):
    assert detect_layout(releases_directory).layout == "common_voice"


def test_only_latest_release_is_listed(releases_directory):
    audio_paths = list_clips(detect_layout(releases_directory))["path"]
    assert audio_paths.str.contains("cv-corpus-17.0").tolist() == [True] * len(DEMO_ROWS)


def test_spontaneous_speech_uses_locale_as_label(spontaneous_clips):
    assert spontaneous_clips["label"].tolist() == ["de"] * 3 + ["el-CY"] * 3


def test_spontaneous_speech_uses_client_id_as_speaker(spontaneous_clips):
    assert spontaneous_clips["speaker"].nunique() == 4


def test_spontaneous_speech_excludes_reported_clips(spontaneous_clips):
    assert not spontaneous_clips["path"].str.endswith("3.mp3").any()


def test_spontaneous_speech_paths_resolve_to_audios_directory(tmp_path, spontaneous_clips):
    expected = tmp_path / f"{SPONTANEOUS_RELEASE_PREFIX}el-CY" / "audios" / "2.mp3"
    assert spontaneous_clips["path"].iloc[-1] == str(expected)


@pytest.mark.slow
def test_malformed_row_does_not_affect_valid_rows(malformed_extraction):
    assert malformed_extraction.clip_count == len(DEMO_ROWS)


@pytest.mark.slow
def test_malformed_row_is_reported_with_metadata_path(malformed_extraction):
    skipped_paths = malformed_extraction.skipped_rows["path"].tolist()
    assert skipped_paths == [str(malformed_extraction.metadata_path)]


@pytest.mark.slow
def test_malformed_row_is_reported_with_line_number(malformed_extraction):
    [reason] = malformed_extraction.skipped_rows["reason"]
    assert reason.startswith(f"row {malformed_extraction.line_number} is malformed")


def test_too_many_malformed_rows_raise_input_error(tmp_path):
    write_common_voice(tmp_path)
    append_text(tmp_path / "es/validated.tsv", MALFORMED_ROWS["truncated"] * 3)
    with pytest.raises(InputError, match=r"3 malformed rows \(maximum: \d+%\), such as row 10"):
        read_filtered_clips(tmp_path, "common_voice")
