"""Decoding of intact files in the supported containers and codecs."""

import io
import re

import av
import numpy as np
import pytest
import soundfile
import soxr
from numpy.testing import assert_allclose, assert_array_equal

from slidcli.audio import ffmpeg
from slidcli.audio.concatenated_streams import find_stream_parts
from slidcli.audio.decode import decode_audio
from slidcli.audio.front_end import FrontEnd
from slidcli.features import FEATURE_SETS
from tests.audio.decoding import (
    MAX_ENCODER_PADDING_SECONDS,
    decode_bytes,
    decode_file,
    encode_at_48_khz,
    write_file,
)
from tests.helpers import REPOSITORY_ROOT, read_demo_clip, synthesise_wideband, write_audio
from tests.recordings import AUDIO_FORMATS, LIBSNDFILE_FORMATS, make_recording


def extract_vector(path):
    segment = next(FrontEnd(sample_rate=8000).segment_audio(decode_audio(str(path))))
    return FEATURE_SETS.parse_component("mel_rasta_plp").extract_features(segment, 8000).vector


def correlate_features(path, reference_path):
    return np.corrcoef(extract_vector(path), extract_vector(reference_path))[0, 1]


@pytest.fixture
def reference_path(tmp_path):
    return write_audio(tmp_path / "reference.wav", read_demo_clip())


def test_documented_formats_match_tested_formats():
    text = (REPOSITORY_ROOT / "docs" / "corpus.md").read_text(encoding="utf-8")
    table_cells = re.findall(r"^\| (?:Audio|Sound|Video) \| (.*) \|$", text, re.MULTILINE)
    documented_formats = set(", ".join(table_cells).split(", "))
    assert documented_formats == {name.partition("/")[0] for name in AUDIO_FORMATS}


@pytest.mark.parametrize("format_name", [name for name in LIBSNDFILE_FORMATS if name != "GSM"])
def test_samples_match_libsndfile(tmp_path, format_name):
    path = write_file(tmp_path, make_recording(format_name, 2))
    expected, _ = soundfile.read(path)
    assert_allclose(decode_file(path).samples[:32_000], expected[:32_000], atol=2e-3)


@pytest.mark.parametrize("container", ["NIST", "FLAC", "AIFF"])
def test_lossless_formats_give_identical_features(reference_path, container):
    path = write_audio(reference_path.with_name("clip.bin"), read_demo_clip(), format=container)
    assert_array_equal(extract_vector(path), extract_vector(reference_path))


@pytest.mark.parametrize(
    "options",
    [{"format": "WAVEX", "subtype": "PCM_24"}, {"format": "MP3"}],
    ids=["wavex", "mp3_with_wav_suffix"],
)
def test_upsampled_stereo_features_match_within_tolerance(tmp_path, reference_path, options):
    stereo = np.column_stack([soxr.resample(read_demo_clip(), 8000, 44_100)] * 2)
    path = write_audio(tmp_path / "stereo.wav", stereo, 44_100, **options)
    assert correlate_features(path, reference_path) > 0.95


def test_mu_law_features_match_within_tolerance(tmp_path, reference_path):
    path = write_audio(tmp_path / "mu_law.wav", read_demo_clip(), subtype="ULAW")
    assert correlate_features(path, reference_path) > 0.95


@pytest.mark.parametrize(("file_name", "codec"), [("clip.m4a", "aac"), ("clip.webm", "libopus")])
def test_lossy_codecs_give_similar_features(tmp_path, reference_path, file_name, codec):
    path = encode_at_48_khz(tmp_path / file_name, read_demo_clip(), codec)
    assert correlate_features(path, reference_path) > 0.95


@pytest.mark.parametrize("size_field", [b"\xff" * 4, b"\0" * 4], ids=["maximum", "zero"])
def test_invalid_wav_size_field_is_ignored(reference_path, size_field):
    content = reference_path.read_bytes()
    path = reference_path.with_name("Größe 1.WAV")
    path.write_bytes(content[:4] + size_field + content[8:40] + size_field + content[44:])
    assert_array_equal(extract_vector(path), extract_vector(reference_path))


def test_samples_beyond_stale_wav_size_are_decoded(tmp_path):
    content = make_recording("WAV", 2)[:44] + make_recording("WAV", 5)[44:]
    assert decode_bytes(tmp_path, content).seconds == 5


def test_mp3_samples_are_independent_of_block_size(tmp_path, monkeypatch):
    path = write_audio(tmp_path / "clip.mp3", synthesise_wideband(read_demo_clip()), 16_000)
    expected = decode_file(path).samples
    monkeypatch.setattr(ffmpeg, "MAX_BLOCK_VALUES", 5000)
    assert_allclose(decode_file(path).samples, expected, atol=1e-6)


def test_narrowband_opus_decodes_at_source_sample_rate(tmp_path):
    path = write_file(tmp_path, make_recording("Opus", 2, 8000))
    _, sample_rate = next(decode_audio(path))
    assert sample_rate == 8000


def test_non_utf8_flac_tag_is_ignored(tmp_path):
    content = make_recording("FLAC", 2)
    assert b"reference" in content
    assert decode_bytes(tmp_path, content.replace(b"reference", b"r\xe9f\xe9rence")).seconds == 2


def test_non_utf8_matroska_tag_is_ignored(tmp_path):
    content = make_recording("MKV", 2)
    assert b"Lavf" in content
    assert decode_bytes(tmp_path, content.replace(b"Lavf", b"L\xe0vf")).seconds >= 2


def make_mp3_with_cover_art():
    image = np.random.default_rng(0).bytes(30_000)
    ape_footer = b"APETAGEX\xd0\x07\0\0" + (30_032).to_bytes(4, "little") + bytes(16)
    return make_recording("MP3/piped", 5) + image + ape_footer


def make_mp3_with_inline_tag():
    content = make_recording("MP3/piped", 5)
    with av.open(io.BytesIO(content)) as container:
        packet_offsets = [packet.pos for packet in container.demux()]
    id3_tag = b"ID3\x04\0\0\0\0\0\x14PRIV" + bytes(16)
    return content[: packet_offsets[50]] + id3_tag + content[packet_offsets[50] :]


@pytest.mark.parametrize("make_content", [make_mp3_with_cover_art, make_mp3_with_inline_tag])
def test_tagged_mp3_is_decoded_without_loss(tmp_path, make_content):
    audio = decode_bytes(tmp_path, make_content())
    assert audio.seconds == pytest.approx(5, abs=MAX_ENCODER_PADDING_SECONDS)
    assert audio.losses.note is None


def test_inline_id3_tag_is_not_a_stream_boundary(tmp_path):
    path = write_file(tmp_path, make_mp3_with_inline_tag(), "clip.mp3")
    assert len(find_stream_parts(path, 0)) == 1
