"""Decoding of files that consist of several concatenated streams."""

import numpy as np
import pytest

from slidcli.audio.decode import decode_audio
from slidcli.audio.front_end import FrontEnd
from tests.audio.decoding import MAX_ENCODER_PADDING_SECONDS, decode_bytes, write_file
from tests.recordings import encode_tracks, load_speech, make_recording

FORMAT_NAMES = ["WAV", "FLAC", "MP3", "Ogg", "M4A"]


@pytest.fixture
def truncated_stream_audio(tmp_path):
    """The decoded audio of an intact 2 s stream that is followed by a truncated one."""
    second_stream = make_recording("M4A", 5)
    content = make_recording("M4A", 2) + second_stream[: len(second_stream) // 2]
    return decode_bytes(tmp_path, content)


@pytest.fixture
def mixed_rate_segment(tmp_path):
    content = make_recording("WAV", 2, 48_000, 2) + make_recording("WAV", 5, 16_000)
    return next(FrontEnd().segment_audio(decode_audio(write_file(tmp_path, content))))


@pytest.mark.parametrize("second_format", FORMAT_NAMES)
@pytest.mark.parametrize("first_format", FORMAT_NAMES)
def test_mixed_formats_are_decoded_without_loss(tmp_path, first_format, second_format):
    content = make_recording(first_format, 2) + make_recording(second_format, 5)
    audio = decode_bytes(tmp_path, content)
    assert audio.seconds == pytest.approx(7, abs=MAX_ENCODER_PADDING_SECONDS)
    assert audio.losses.note is None


@pytest.mark.parametrize(
    ("first_format", "sample_rate"),
    [("MP3", 16_000), ("MP3/piped", 48_000)],
    ids=["after_xing_header", "after_other_sample_rate"],
)
def test_appended_headerless_mp3_is_decoded_without_loss(tmp_path, first_format, sample_rate):
    content = make_recording(first_format, 2, sample_rate) + make_recording("MP3/piped", 5)
    audio = decode_bytes(tmp_path, content)
    assert audio.seconds == pytest.approx(7, abs=MAX_ENCODER_PADDING_SECONDS)
    assert audio.losses.note is None


def test_stream_before_unreadable_stream_is_decoded(truncated_stream_audio):
    assert truncated_stream_audio.seconds == pytest.approx(2, abs=MAX_ENCODER_PADDING_SECONDS)


def test_unreadable_stream_is_reported(truncated_stream_audio):
    assert "MP4 index is missing" in truncated_stream_audio.losses.note


def test_decoding_continues_after_channel_layout_change(tmp_path):
    samples = np.tile(load_speech(2)[:, None], 6)
    streams = [encode_tracks("AAC", [samples], channel_layout=layout) for layout in ("5.1", "6.0")]
    audio = decode_bytes(tmp_path, b"".join(streams))
    assert audio.seconds == pytest.approx(4, abs=2 * MAX_ENCODER_PADDING_SECONDS)


def test_sample_rate_change_preserves_waveform(mixed_rate_segment):
    expected = np.concatenate([load_speech(2), load_speech(5)])
    assert (mixed_rate_segment.samples - expected).std() < 1e-3


def test_native_sample_rate_is_that_of_segment_midpoint(mixed_rate_segment):
    assert mixed_rate_segment.native_sample_rate == 16_000
