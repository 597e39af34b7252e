"""URLs for the audio players of HTML pages: links to the files or, on request, embedded audio.

Embedded audio is MP3, which every browser plays. A constant bit rate makes seeking exact.
"""

import base64
import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote

import numpy as np
import soundfile

from slidcli.audio.decode import Channel, decode_audio, probe_duration
from slidcli.audio.preprocessing import resample_blocks
from slidcli.audio.sources import get_disk_path
from slidcli.errors import InputError

MP3_SAMPLE_RATE = 16_000
MP3_COMPRESSION_LEVEL = 0.8  # 40 kbit/s at MP3_SAMPLE_RATE
MAX_PAGE_AUDIO_SECONDS = 2 * 3600  # 48 MB of embedded audio per page
EMBEDDED_AUDIO_NOTICE = "This page contains audio. Anyone who has the page can play and copy it."


def encode_data_url(
    path: str, start: float = 0, end: float | None = None, channel: Channel = "mix"
) -> str:
    """Encode `path` from `start` to `end` seconds as an MP3 data URL, or "" if it is unreadable."""
    mp3_buffer = io.BytesIO()
    encoder_options = {
        "format": "MP3",
        "bitrate_mode": "CONSTANT",
        "compression_level": MP3_COMPRESSION_LEVEL,
    }
    try:
        with soundfile.SoundFile(mp3_buffer, "w", MP3_SAMPLE_RATE, 1, **encoder_options) as encoder:
            blocks = decode_audio(path, start, end, channel)
            for samples in resample_blocks(blocks, MP3_SAMPLE_RATE):
                encoder.write(np.clip(samples, -1, 1))
    except InputError:
        return ""
    return "data:audio/mpeg;base64," + base64.b64encode(mp3_buffer.getbuffer()).decode()


def iter_audio_urls(
    paths: Iterable[str], page_directory: Path, max_file_seconds: float
) -> Iterator[str]:
    """Yield a data URL for each of `paths`, up to a total of `MAX_PAGE_AUDIO_SECONDS`.

    A file that exceeds that total or `max_file_seconds` gets a link relative to `page_directory`.
    """
    remaining_seconds = float(MAX_PAGE_AUDIO_SECONDS)
    for path in paths:
        try:
            seconds = probe_duration(path)
        except InputError:
            seconds = np.inf
        if seconds <= min(max_file_seconds, remaining_seconds) and (url := encode_data_url(path)):
            remaining_seconds -= seconds
            yield url
        else:
            yield make_link(path, page_directory)


def make_link(path: str, page_directory: Path, start: float = 0, end: float | None = None) -> str:
    """Return the relative URL of `path` from `start` to `end` seconds, or "" inside an archive."""
    if get_disk_path(path) != path:
        return ""
    url = quote(os.fsencode(os.path.relpath(path, page_directory)))
    if end is not None:
        return f"{url}#t={start:.3f},{end:.3f}"
    return f"{url}#t={start:.3f}" if start else url


def get_audio_notice(urls: Iterable[str]) -> str:
    """Return `EMBEDDED_AUDIO_NOTICE` if any of `urls` is a data URL, and otherwise ""."""
    return EMBEDDED_AUDIO_NOTICE if any(url.startswith("data:") for url in urls) else ""
