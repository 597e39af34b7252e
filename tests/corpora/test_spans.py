"""Detection of the start and end columns of a manifest."""

import numpy as np
import pytest

from slidcli import InputError
from tests.corpora.builders import read_clips, write_csv_file

SPAN_CASES = [
    ("offset,duration", "0.5,2", (0.5, 2.5)),
    ("Start (s),Duration (s)", "0.5,2", (0.5, 2.5)),
    ("onset,offset", "0.5,2", (0.5, 2)),
    ("start_ms,end_ms", "500,2000", (0.5, 2)),
    ("startTime,endTime", "0.5,2", (0.5, 2)),
    ("start,end,offset,duration", "0.5,2,7,9", (0.5, 2)),
    ("t_start,t_end", "0.5,2", (0.5, 2)),
    ("start_offset,end_offset", "0.5,2", (0.5, 2)),
    ("Begin Time - ss.msec,End Time - ss.msec", "0.5,2", (0.5, 2)),
    ("tbeg,tdur", "0.5,2", (0.5, 2.5)),
    ("from,to,onset", "de,fr,k", (0, np.nan)),
    ("offset", "0.5", (0.5, np.nan)),
    ("duration", "2", (0, np.nan)),
]


@pytest.mark.parametrize(
    ("header", "cells", "expected"), SPAN_CASES, ids=[header for header, _, _ in SPAN_CASES]
)
def test_span_columns_are_converted_to_seconds(tmp_path, header, cells, expected):
    manifest_path = write_csv_file(tmp_path, f"path,label,{header}\na.wav,de,{cells}\n")
    clips = read_clips(manifest_path, "manifest")
    np.testing.assert_equal(tuple(clips.loc[0, ["start", "end"]]), expected)


@pytest.mark.parametrize(
    ("header", "expected_message"),
    [("start,offset", "ambiguous"), ("start_sample,end_sample", "counts samples")],
    ids=["ambiguous_offset", "sample_units"],
)
def test_ambiguous_span_columns_raise_input_error(tmp_path, header, expected_message):
    manifest_path = write_csv_file(tmp_path, f"path,label,{header}\na.wav,de,1,2\n")
    with pytest.raises(InputError, match=expected_message):
        read_clips(manifest_path, "manifest")


def test_rows_differing_in_unrecognised_start_column_raise_input_error(tmp_path):
    manifest_path = write_csv_file(tmp_path, "path,label,turn_start\na.wav,de,0\na.wav,de,5\n")
    with pytest.raises(InputError, match="with another 'turn_start'"):
        read_clips(manifest_path, "manifest")
