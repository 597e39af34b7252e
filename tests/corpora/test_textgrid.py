"""The `textgrid` layout and Praat's text formats."""

import pytest

from slidcli import InputError
from tests.corpora.builders import (
    TEXTGRID_HEADER,
    append_text,
    copy_demo_clip,
    get_distinct_rows,
    read_clips,
    read_filtered_clips,
)

SHORT_TEXTGRID = (
    TEXTGRID_HEADER
    + '0\n7\n<exists>\n1\n"IntervalTier"\n"language"\n0\n7\n2\n2\n4.5\n"de"\n4.5\n7\n"fr"'
)
COMMENTED_TEXTGRID = (
    TEXTGRID_HEADER + '0 7 ! 2 "tiers"\n<exists> 2\n"TextTier" "marks" 0 7 1\n3 "a ""b"" !"\n'
    '"IntervalTier" "language" 0 7 2\n2 4.5 "de" ! turn 1\n4.5 7 "fr"\n'
)
CHRONOLOGICAL_TEXTGRID = (
    '"Praat chronological TextGrid text file"\n0 7 ! Time domain.\n2\n'
    '"TextTier" "marks" 0 7\n"IntervalTier" "language" 0 7\n2 2 4.5\n"de"\n1 3\n"a"\n2 4.5 7\n"fr"'
)
SHORT_EXPONENT_BODY = (
    '0\n2\n<exists>\n1\n"IntervalTier"\n"phones"\n0\n2\n1\n6.25e-05\n1.5E+00\n"a"\n'
)
LONG_EXPONENT_BODY = (
    "xmin = 0\nxmax = 2\ntiers? <exists>\nsize = 1\nitem []:\n  item [1]:\n"
    '    class = "IntervalTier"\n    name = "phone"\n    xmin = 0\n    xmax = 2\n'
    "    intervals: size = 1\n    intervals [1]:\n      xmin = 6.25e-05 \n"
    '      xmax = 1.5E+00 \n      text = "a"\n'
)


@pytest.fixture(params=[SHORT_EXPONENT_BODY, LONG_EXPONENT_BODY], ids=["short", "long"])
def exponent_clip(request, tmp_path):
    """The clip of a TextGrid with times in scientific notation, and both audio and video files."""
    text = TEXTGRID_HEADER + request.param
    (tmp_path / "a.TextGrid").write_text(text, encoding="utf-16", newline="\r\n")
    copy_demo_clip(tmp_path / "a.flac")
    copy_demo_clip(tmp_path / "a.mov")
    [clip] = read_filtered_clips(tmp_path, "textgrid").itertuples()
    return clip


@pytest.mark.parametrize(
    "text",
    [SHORT_TEXTGRID, COMMENTED_TEXTGRID, CHRONOLOGICAL_TEXTGRID],
    ids=["short_without_final_newline", "comments", "chronological"],
)
def test_text_format_is_parsed(tmp_path, text):
    (tmp_path / "a.TextGrid").write_text(text)
    clips = read_clips(tmp_path, "textgrid")
    assert get_distinct_rows(clips, "label", "start", "end") == {("de", 2, 4.5), ("fr", 4.5, 7)}


def test_times_in_scientific_notation_are_parsed(exponent_clip):
    assert (exponent_clip.start, exponent_clip.end) == (6.25e-05, 1.5)


def test_audio_file_takes_precedence_over_video_file(tmp_path, exponent_clip):
    assert exponent_clip.path == str(tmp_path / "a.flac")


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"ooBinaryFile\x08TextGrid\0\0\0@\x1c", "binary format.*Save as text file"),
        (SHORT_TEXTGRID.rsplit("\n", 3)[0].encode(), "truncated: expected entry 2"),
    ],
    ids=["binary", "truncated"],
)
def test_unreadable_textgrid_raises_input_error(tmp_path, content, expected_message):
    (tmp_path / "a.TextGrid").write_bytes(content)
    with pytest.raises(InputError, match=expected_message):
        read_clips(tmp_path, "textgrid")


def test_split_directory_is_not_a_speaker(tmp_path):
    for directory in ("TRAIN/s1", "TEST/s2"):
        append_text(tmp_path / directory / "a.TextGrid", SHORT_TEXTGRID)
    clips = read_clips(tmp_path, "textgrid")
    assert get_distinct_rows(clips, "speaker", "split") == {("s1", "train"), ("s2", "test")}
