"""Property tests of concatenated and corrupt files in every supported format."""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slidcli.audio.decode import probe_duration
from slidcli.errors import UnusableClipError
from tests.audio.decoding import MAX_ENCODER_PADDING_SECONDS, decode_bytes, decode_file, write_file
from tests.recordings import AUDIO_FORMATS, get_suffix, make_recording, measure_ffmpeg_seconds

pytestmark = pytest.mark.slow


class StreamSpec(NamedTuple):
    seconds: int
    sample_rate: int
    channel_count: int


class Corruption(NamedTuple):
    kind: str
    offset_fraction: float
    byte_count: int


STREAM_LISTS = st.lists(
    st.builds(
        StreamSpec,
        st.sampled_from([2, 5]),
        st.sampled_from([16_000, 48_000]),
        st.sampled_from([1, 2]),
    ),
    min_size=1,
    max_size=3,
)
CORRUPTIONS = st.builds(
    Corruption,
    st.sampled_from(["zeros", "noise", "deletion", "truncation"]),
    st.floats(0, 0.99),
    st.integers(1, 4000),
)


def concatenate_streams(format_name, streams):
    return b"".join(make_recording(format_name, *stream) for stream in streams)


def write_clip(tmp_path_factory, format_name, content):
    return write_file(tmp_path_factory.mktemp("clip"), content, f"clip{get_suffix(format_name)}")


def apply_corruption(content, corruption):
    offset = int(corruption.offset_fraction * len(content))
    if corruption.kind == "truncation":
        return content[:offset]
    replacements = {
        "zeros": bytes(corruption.byte_count),
        "noise": np.random.default_rng(offset).bytes(corruption.byte_count),
        "deletion": b"",
    }
    end_offset = offset + corruption.byte_count
    return content[:offset] + replacements[corruption.kind] + content[end_offset:]


@pytest.mark.parametrize("format_name", AUDIO_FORMATS)
@settings(max_examples=6)
@given(streams=STREAM_LISTS)
def test_intact_streams_are_decoded_and_probed_without_loss(tmp_path_factory, format_name, streams):
    path = write_clip(tmp_path_factory, format_name, concatenate_streams(format_name, streams))
    audio = decode_file(path)
    total_seconds = sum(stream.seconds for stream in streams)
    tolerance_seconds = MAX_ENCODER_PADDING_SECONDS * len(streams)
    assert audio.seconds == pytest.approx(total_seconds, abs=tolerance_seconds)
    assert audio.losses.note is None
    assert probe_duration(path) == pytest.approx(audio.seconds, abs=0.1 * len(streams))


@pytest.mark.parametrize("format_name", AUDIO_FORMATS)
@settings(max_examples=15)
@given(streams=STREAM_LISTS, corruption=CORRUPTIONS)
def test_recoverable_audio_is_never_lost_silently(
    tmp_path_factory, format_name, streams, corruption
):
    intact_content = concatenate_streams(format_name, streams)
    content = apply_corruption(intact_content, corruption)
    path = write_clip(tmp_path_factory, format_name, content)
    try:
        audio = decode_file(path)
    except UnusableClipError:
        return  # the error reports the loss
    if audio.losses.note:
        return

    recoverable_seconds = sum(stream.seconds for stream in streams)
    if format_name == "AMR":
        # Raw AMR has no timestamps or declared size, so removed bytes are undetectable. FFmpeg's
        # duration is no bound here: it loses frame alignment at each further stream header, and
        # decodes 4.74 s from two intact streams of 2 s.
        recoverable_seconds *= min(1, len(content) / len(intact_content))
    recoverable_seconds = min(recoverable_seconds, measure_ffmpeg_seconds(path))
    assert audio.seconds >= recoverable_seconds - MAX_ENCODER_PADDING_SECONDS * len(streams)


def test_amr_deletion_loses_only_deleted_frames(tmp_path):
    content = 2 * make_recording("AMR", 2)
    corruption = Corruption("deletion", 0.625, 596)
    audio = decode_bytes(tmp_path, apply_corruption(content, corruption))
    expected_seconds = 4 * (1 - corruption.byte_count / len(content))
    assert audio.seconds == pytest.approx(expected_seconds, abs=0.05)
