"""Selection of the channel, the audio track and the time span to decode."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from slidcli.audio import ffmpeg
from slidcli.audio.decode import decode_audio
from slidcli.errors import UnusableClipError
from tests.audio.decoding import decode_bytes, decode_file, encode_at_48_khz, write_file
from tests.helpers import read_demo_clip, write_audio
from tests.recordings import (
    AUDIO_FORMATS,
    encode_tracks,
    get_suffix,
    load_speech,
    make_recording,
    overwrite_with_zeros,
)

TRACK_SECONDS = (2, 5)


@pytest.fixture
def stereo_path(tmp_path):
    """A file with silence in channel 0 and speech in channel 1."""
    samples = read_demo_clip()
    return write_audio(tmp_path / "stereo.wav", np.column_stack([0 * samples, samples]))


def decode_multitrack_file(directory, default_track_index):
    tracks = [load_speech(seconds)[:, None] for seconds in TRACK_SECONDS]
    content = encode_tracks("M4A", tracks, default_track_index=default_track_index)
    return decode_bytes(directory, content)


def test_span_is_read_from_selected_channel(stereo_path):
    samples = decode_file(stereo_path, 0.5, 1.5, channel=1).samples
    assert_array_equal(samples, read_demo_clip()[4000:12_000])


def test_channels_are_averaged_by_default(stereo_path):
    assert_array_equal(decode_file(stereo_path).samples, read_demo_clip() / 2)


def test_out_of_range_channel_raises_unusable_clip_error(stereo_path):
    with pytest.raises(UnusableClipError, match="has 2 channels"):
        decode_file(stereo_path, channel=2)


def test_downmix_corrects_inverted_polarity(tmp_path):
    samples = load_speech(2)
    path = write_audio(tmp_path / "inverted.flac", np.column_stack([samples, -samples]), 16_000)
    assert_allclose(decode_file(path).samples, samples, atol=1e-4)


@pytest.mark.parametrize("track_index", [0, 1])
def test_default_track_is_decoded(tmp_path, track_index):
    audio = decode_multitrack_file(tmp_path, track_index)
    assert round(audio.seconds) == TRACK_SECONDS[track_index]


@pytest.mark.parametrize("track_index", [0, 1])
def test_note_names_decoded_track(tmp_path, track_index):
    audio = decode_multitrack_file(tmp_path, track_index)
    assert f"only track {track_index + 1}" in audio.losses.note


MILLISECOND_TIMESTAMP_FORMATS = ("WebM", "MKV", "FLV", "WMA")
SAMPLE_EXACT_FORMAT_PREFIXES = ("MP3", "WAV", "FLAC")


@pytest.fixture(params=[2**30, 0], ids=["full_decode", "seek"])
def seek_threshold(request, monkeypatch):
    monkeypatch.setattr(ffmpeg, "MAX_FULL_DECODE_BYTES", request.param)


@pytest.fixture
def corrupt_path(tmp_path, seek_threshold):
    """A file of 10 s with 2000 corrupt bytes in the middle."""
    return write_file(tmp_path, overwrite_with_zeros(make_recording("M4A", 10), 0.5, 2000))


@pytest.mark.slow
@pytest.mark.usefixtures("seek_threshold")
@pytest.mark.parametrize("format_name", [name for name in AUDIO_FORMATS if name != "AMR"])
def test_span_matches_slice_of_full_decode(tmp_path, format_name):
    content = 2 * make_recording(format_name, 5)
    path = write_file(tmp_path, content, f"clip{get_suffix(format_name)}")
    file_samples = decode_file(path).samples
    _, sample_rate = next(decode_audio(path))
    length_tolerance = 2
    max_shift = 0
    if format_name in MILLISECOND_TIMESTAMP_FORMATS:
        length_tolerance = sample_rate // 1000
        max_shift = 2 * sample_rate // 1000
    is_sample_exact = format_name.startswith(SAMPLE_EXACT_FORMAT_PREFIXES)

    for start_seconds in (0.3, 1.7, 3.21, 4.5, 8.05):
        span_samples = decode_file(path, start_seconds, start_seconds + 1).samples
        assert len(span_samples) == pytest.approx(sample_rate, abs=length_tolerance)
        start_index = round(start_seconds * sample_rate)
        error = min(
            (span_samples - file_samples[start_index + shift :][: len(span_samples)]).std()
            for shift in range(-max_shift, max_shift + 1)
        )
        max_error = 1e-6 if is_sample_exact else 0.2 * span_samples.std()
        assert error < max_error, start_seconds


def test_late_aac_span_is_aligned(tmp_path):
    samples = np.concatenate([read_demo_clip(index) for index in range(4)])
    path = encode_at_48_khz(tmp_path / "long.m4a", samples, "aac")
    expected = decode_file(path).samples[240_000:288_000]
    assert_allclose(decode_file(path, 5, 6).samples, expected, atol=0.02)


def test_span_past_end_raises_unusable_clip_error(tmp_path):
    path = write_audio(tmp_path / "clip.wav", np.column_stack([read_demo_clip()] * 2))
    with pytest.raises(UnusableClipError, match="past the end"):
        decode_file(path, 60)


def test_span_containing_corruption_reports_full_loss(corrupt_path):
    assert decode_file(corrupt_path, 2, 8).losses.note == decode_file(corrupt_path).losses.note


def test_span_ending_in_corruption_reports_only_overlap(corrupt_path):
    end_seconds = decode_file(corrupt_path).losses.first_corruption_seconds + 0.1
    assert decode_file(corrupt_path, 2, end_seconds).losses.lost_seconds == pytest.approx(0.1)


@pytest.mark.parametrize("span", [(1, 3), (8, 9)], ids=["before", "after"])
def test_span_outside_corruption_reports_no_loss(corrupt_path, span):
    assert decode_file(corrupt_path, *span).losses.note is None
