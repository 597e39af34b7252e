"""Recovery from corrupt or truncated files, and the errors for unusable files."""

import gzip
import re
import tarfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import correlate

from slidcli.audio import front_end, sources
from slidcli.audio.decode import decode_audio
from slidcli.errors import UnusableClipError
from slidcli.features import FEATURE_SETS
from tests.audio.decoding import MAX_ENCODER_PADDING_SECONDS, decode_bytes, decode_file, write_file
from tests.helpers import read_demo_clip, write_audio
from tests.recordings import make_recording, overwrite_with_zeros

SAMPLE_RATE = 16_000
# These formats have no timestamps, so the duration of a gap is estimated from its size in bytes.
ESTIMATED_GAP_FORMATS = ("MP3", "MP3/piped", "AAC")


@pytest.fixture(scope="module", params=["M4A", *ESTIMATED_GAP_FORMATS, "FLAC", "Opus", "TS"])
def format_name(request):
    return request.param


@pytest.fixture(scope="module")
def intact_audio(tmp_path_factory, format_name):
    return decode_bytes(tmp_path_factory.mktemp("intact"), make_recording(format_name, 10))


@pytest.fixture(scope="module")
def corrupt_audio(tmp_path_factory, format_name):
    content = overwrite_with_zeros(make_recording(format_name, 10), 0.3, 2000)
    return decode_bytes(tmp_path_factory.mktemp("corrupt"), content)


def test_corruption_preserves_duration(intact_audio, corrupt_audio):
    expected = pytest.approx(len(intact_audio.samples), abs=0.12 * SAMPLE_RATE)
    assert len(corrupt_audio.samples) == expected


def test_corruption_is_counted_as_loss(corrupt_audio):
    assert corrupt_audio.losses.lost_seconds > 0.05


def test_note_states_lost_seconds(corrupt_audio):
    assert f"{corrupt_audio.losses.lost_seconds:.2f} s" in corrupt_audio.losses.note


def test_corrupt_audio_is_replaced_with_silence(corrupt_audio):
    silent_seconds = 10 * np.mean(corrupt_audio.samples == 0)
    assert silent_seconds == pytest.approx(corrupt_audio.losses.lost_seconds, abs=0.25)


def test_audio_after_corruption_stays_aligned(format_name, intact_audio, corrupt_audio):
    template = intact_audio.samples[8 * SAMPLE_RATE : 9 * SAMPLE_RATE]
    match_seconds = np.argmax(correlate(corrupt_audio.samples, template, "valid")) / SAMPLE_RATE
    max_lag_seconds = 0.12 if format_name in ESTIMATED_GAP_FORMATS else 1e-3
    assert abs(match_seconds - 8) < max_lag_seconds


@pytest.mark.parametrize("file_name", ["clip.wav", "clip.flac"])
def test_truncated_file_yields_remaining_samples(tmp_path, file_name):
    original_samples = read_demo_clip()
    path = write_audio(tmp_path / file_name, original_samples)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    samples = decode_file(path).samples
    assert len(samples) > len(original_samples) / 5
    assert_array_equal(samples[:3000], original_samples[:3000])


@pytest.mark.parametrize(
    "container", ["WAV", "WAV/adpcm", "RF64", "Wave64", "FLAC", "MP3", "SPHERE", "AIFF", "MKV"]
)
def test_truncated_file_reports_missing_duration(tmp_path, container):
    content = make_recording(container, 10)
    audio = decode_bytes(tmp_path, content[: len(content) * 2 // 3])
    assert 2 < audio.seconds < 8
    total_seconds = audio.seconds + audio.losses.lost_seconds
    assert total_seconds == pytest.approx(10, abs=MAX_ENCODER_PADDING_SECONDS)


@pytest.mark.parametrize("container", ["AIFF", "AU", "RF64", "M4A"])
def test_bytes_after_declared_end_are_reported(tmp_path, container):
    headerless_pcm = make_recording("WAV", 2)[44:]
    audio = decode_bytes(tmp_path, make_recording(container, 2) + headerless_pcm)
    assert re.search("(at|after) 2.0 s", audio.losses.note)


@pytest.mark.parametrize("container", ["MP3/piped", "Ogg", "TS", "FLV"])
def test_zero_filled_partial_download_is_reported(tmp_path, container):
    content = make_recording(container, 5)
    audio = decode_bytes(tmp_path, overwrite_with_zeros(content, 0.5, len(content)))
    assert "cannot be decoded" in audio.losses.note


HLS_PLAYLIST = b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.wav\n#EXT-X-ENDLIST\n"


def extract_features(path):
    segment = next(front_end.FrontEnd(sample_rate=8000).segment_audio(decode_audio(str(path))))
    return FEATURE_SETS.parse_component("mel_rasta_plp").extract_features(segment, 8000)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        pytest.param(b"", "empty", id="empty"),
        pytest.param(b"<!DOCTYPE html><html>404</html>", "not audio", id="html"),
        pytest.param(HLS_PLAYLIST, "not audio", id="playlist"),
    ],
)
def test_non_audio_file_raises_unusable_clip_error(tmp_path, content, reason):
    path = write_file(tmp_path, content, "clip.wav")
    with pytest.raises(UnusableClipError, match=reason):
        extract_features(path)


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        pytest.param(np.zeros(8000), "silent", id="silent"),
        pytest.param(np.sin(np.arange(160)), "too short", id="too_short"),
        pytest.param(np.append(np.sin(np.arange(8000)), np.nan), "NaN", id="nan"),
    ],
)
def test_invalid_samples_raise_unusable_clip_error(tmp_path, samples, reason):
    path = write_audio(tmp_path / "clip.wav", samples, subtype="FLOAT")
    with pytest.raises(UnusableClipError, match=reason):
        extract_features(path)


def test_duration_limit_error_suggests_segmentation(tmp_path, monkeypatch):
    path = write_audio(tmp_path / "clip.wav", read_demo_clip())
    monkeypatch.setattr(front_end, "MAX_CLIP_SECONDS", 1)
    with pytest.raises(UnusableClipError, match=r"audio\.segment"):
        extract_features(path)


def test_archive_is_rejected_by_declared_size(tmp_path):
    header = tarfile.TarInfo("oversized.wav")
    header.size = 2**32
    path = write_file(tmp_path, gzip.compress(header.tobuf() + bytes(9999)), "clips.tgz")
    with pytest.raises(UnusableClipError, match="exceeds the limit"):
        sources.read_archive_audio(path)


def test_shorten_sphere_error_suggests_sph2pipe(tmp_path):
    header = (
        b"NIST_1A\n   1024\n"
        b"channel_count -i 2\n"
        b"sample_rate -i 8000\n"
        b"sample_n_bytes -i 1\n"
        b"sample_coding -s27 ulaw,embedded-shorten-v2.00\n"
        b"end_head\n"
    )
    with pytest.raises(UnusableClipError, match=r"shorten.*sph2pipe"):
        decode_bytes(tmp_path, header.ljust(1024) + b"ajkg\x02" + bytes(5000))
