"""Recordings in every documented format, made from the demo's speech."""

import io
from functools import cache

import av
import numpy as np
import soundfile
import soxr

from tests.helpers import read_demo_clip

# By the name in docs/corpus.md: libsndfile's format and subtype, or FFmpeg's format and codec.
LIBSNDFILE_FORMATS = {
    "WAV": ("WAV", "PCM_16"),
    "WAV/adpcm": ("WAV", "IMA_ADPCM"),
    "WAV/big-endian": ("WAV", "PCM_16"),
    "Wave64": ("W64", "PCM_24"),
    "RF64": ("RF64", "FLOAT"),
    "AIFF": ("AIFF", "PCM_16"),
    "AU": ("AU", "ULAW"),
    "CAF": ("CAF", "PCM_16"),
    "SPHERE": ("NIST", "PCM_16"),
    "FLAC": ("FLAC", "PCM_16"),
    "Ogg": ("OGG", "VORBIS"),
    "GSM": ("RAW", "GSM610"),
}
FFMPEG_FORMATS = {
    "MP3": ("mp3", "libmp3lame"),
    "MP3/piped": ("mp3", "libmp3lame"),
    "AAC": ("adts", "aac"),
    "M4A": ("ipod", "aac"),
    "Opus": ("ogg", "libopus"),
    "WebM": ("webm", "libopus"),
    "WMA": ("asf", "wmav2"),
    "MP4": ("mp4", "aac"),
    "MOV": ("mov", "pcm_s16le"),
    "MKV": ("matroska", "aac"),
    "AVI": ("avi", "libmp3lame"),
    "FLV": ("flv", "aac"),
    "TS": ("mpegts", "aac"),
    "MPG": ("mpeg", "mp2"),
}
VIDEO_CODECS = dict.fromkeys(["MP4", "MOV", "MKV", "AVI"], "mpeg4") | {
    "FLV": "flv",
    "TS": "mpeg2video",
    "MPG": "mpeg2video",
}
AUDIO_FORMATS = [*LIBSNDFILE_FORMATS, *FFMPEG_FORMATS, "AMR"]


@cache
def load_speech(seconds, sample_rate=16_000):
    samples = np.concatenate([read_demo_clip(number) for number in range(8)])[: seconds * 8000]
    return 0.8 * soxr.resample(samples, 8000, sample_rate)


def get_suffix(name):
    return ".gsm" if name == "GSM" else ".bin"  # raw GSM has no header to identify it


@cache
def make_recording(name, seconds, sample_rate=16_000, channels=1):
    if name == "AMR":
        return make_amr_recording(seconds)
    if name == "GSM":
        sample_rate = 8000
        channels = 1
    samples = np.column_stack([load_speech(seconds, sample_rate)] * channels)
    if name in FFMPEG_FORMATS:
        return encode_tracks(name, [samples], sample_rate)
    file = io.BytesIO()
    container, subtype = LIBSNDFILE_FORMATS[name]
    soundfile.write(
        file, samples, sample_rate, subtype, "BIG" if "big" in name else None, container
    )
    return file.getvalue()


def make_amr_recording(seconds):
    """Return an AMR file of random 20 ms frames, as PyAV has no encoder. Each fifth is empty."""
    rng = np.random.default_rng(0)
    frames = [b"\x3c" + rng.bytes(31) if n % 5 else b"\x7c" for n in range(1, 50 * seconds + 1)]
    return b"#!AMR\n" + b"".join(frames)


def encode_tracks(name, tracks, sample_rate=16_000, default_track_index=0, channel_layout=None):
    """Encode `tracks`, each of shape (samples, channels), in the format `name`. MP3 is VBR."""
    file = io.BytesIO()
    muxer, codec = FFMPEG_FORMATS[name]
    options = {"write_xing": "0", "id3v2_version": "0"} if name == "MP3/piped" else {}
    with av.open(file, "w", muxer, container_options=options) as container:
        streams = [
            _add_audio_stream(container, codec, samples, sample_rate, channel_layout)
            for samples in tracks
        ]
        streams[default_track_index].disposition = av.stream.Disposition.default
        if name in VIDEO_CODECS:
            video = container.add_stream(VIDEO_CODECS[name], rate=25, width=32, height=32)
            video_frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            for video_frame.pts in range(len(tracks[0]) * 25 // sample_rate):
                container.mux(video.encode(video_frame))
            container.mux(video.encode(None))
        for stream, samples in zip(streams, tracks):
            for start in range(0, len(samples), 1024):
                values = samples[start : start + 1024].astype(np.float32).reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(values, "flt", stream.codec_context.layout.name)
                frame.sample_rate = sample_rate
                frame.pts = start
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
    return file.getvalue()


def _add_audio_stream(container, codec, samples, sample_rate, layout):
    layout = layout or ("mono", "stereo")[samples.shape[1] - 1]
    options = {"abr": "1"} if container.format.name == "mp3" else {}
    stream = container.add_stream(codec, rate=sample_rate, layout=layout, options=options)
    stream.codec_context.bit_rate = 48_000
    return stream


def measure_ffmpeg_seconds(path):
    """Return the duration of the decodable packets of the first audio track, as FFmpeg does."""
    seconds = 0.0
    try:
        with av.open(str(path)) as container:
            for packet in container.demux(audio=0):
                try:
                    seconds += sum(frame.samples / frame.sample_rate for frame in packet.decode())
                except av.FFmpegError:
                    continue
    except (av.FFmpegError, IndexError, UnicodeDecodeError):
        pass
    return seconds


def overwrite_with_zeros(content, offset_fraction, byte_count):
    start = int(offset_fraction * len(content))
    end = start + byte_count
    return content[:start] + bytes(len(content[start:end])) + content[end:]
