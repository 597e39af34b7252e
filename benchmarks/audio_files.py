"""Audio loading for the benchmarks that synthesise test recordings."""

from pathlib import Path

import numpy as np

from reproduce.corpora import get_corpus_directory
from slidcli.audio.decode import decode_audio
from slidcli.audio.front_end import FrontEnd

SAMPLE_RATE = 16_000


def load_samples(path: Path | str) -> np.ndarray:
    """Decode `path` with the default front end, to mono samples at `SAMPLE_RATE`."""
    return next(FrontEnd().segment_audio(decode_audio(str(path)))).samples


def list_acoustics_files(category: str) -> list[Path]:
    """List the files of the acoustics corpus in `category`: "noise", "music" or "rooms"."""
    return sorted((get_corpus_directory("acoustics") / category).glob("*.flac"))
