"""Recall and CPU cost of near-duplicate detection in `slid extract`. Requires ffmpeg."""

import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.audio_files import SAMPLE_RATE
from benchmarks.harness import print_table
from reproduce.corpora import get_corpus_directory
from slidcli.audio.decode import decode_audio
from slidcli.audio.fingerprint import compute_fingerprint, find_near_duplicates
from slidcli.audio.front_end import FrontEnd
from slidcli.features import FEATURE_SETS

DUPLICATED_CLIP_COUNT = 200
FILE_PATTERN_BY_CORPUS = {"common_voice": "*.mp3", "arabic_words": "*.flac"}
FFMPEG_OPTIONS_BY_TRANSFORM = {
    "MP3, 64 kbit/s": "-b:a 64k -f mp3",
    "MP3, 24 kbit/s, delayed": "-ar 16000 -b:a 24k -write_xing 0 -f mp3",
    "Opus, 32 kbit/s": "-b:a 32k -f opus",
    "Opus, 16 kbit/s": "-b:a 16k -application voip -f opus",
    "Opus, 10 kbit/s": "-b:a 10k -application voip -f opus",
    "8 kHz mu-law": "-ar 8000 -c:a pcm_mulaw -f wav",
    "22 kHz, -20 dB gain": "-ar 22050 -af volume=-20dB -f wav",
    "+9 dB gain, clipped": "-af volume=9dB -f wav",
}


def compute_fingerprints(paths: Sequence[Path]) -> tuple[np.ndarray, float, float]:
    """Compute the acoustic fingerprint of each file in `paths`.

    Returns:
        The fingerprints, the CPU seconds of fingerprinting, and the CPU seconds of decoding and
        extracting the default features.
    """
    feature_set = FEATURE_SETS.parse_component("mel_rasta_plp")
    fingerprints = []
    fingerprint_seconds = 0.0
    extraction_seconds = 0.0
    for path in paths:
        start_time = time.thread_time()
        segment = next(FrontEnd().segment_audio(decode_audio(str(path))))
        feature_set.extract_features(segment, SAMPLE_RATE)
        extraction_end_time = time.thread_time()
        fingerprints.append(compute_fingerprint(segment.samples, SAMPLE_RATE))
        fingerprint_seconds += time.thread_time() - extraction_end_time
        extraction_seconds += extraction_end_time - start_time
    return np.array(fingerprints), fingerprint_seconds, extraction_seconds


def write_near_duplicates(source_path: Path, output_prefix: str) -> list[Path]:
    """Transcode `source_path` once for each transform, and return the output paths in order."""
    command = ["ffmpeg", "-v", "error", "-i", str(source_path)]
    output_paths = []
    for index, options in enumerate(FFMPEG_OPTIONS_BY_TRANSFORM.values()):
        output_path = f"{output_prefix}-{index}"
        command += [*options.split(), output_path]
        output_paths.append(Path(output_path))
    subprocess.run(command, check=True)
    return output_paths


def measure_detection(corpus_name: str, file_pattern: str) -> Iterator[tuple[str, str]]:
    """Yield (row title, value) for each transform's recall, the false positives and the cost."""
    paths = sorted(get_corpus_directory(corpus_name).rglob(file_pattern))
    fingerprints, detection_seconds, extraction_seconds = compute_fingerprints(paths)
    start_time = time.thread_time()
    clip_indices = np.arange(len(paths))
    is_false_positive = find_near_duplicates(fingerprints, clip_indices) != clip_indices
    detection_seconds += time.thread_time() - start_time

    rng = np.random.default_rng(1)
    source_indices = rng.choice(len(paths), DUPLICATED_CLIP_COUNT, replace=False)
    with tempfile.TemporaryDirectory() as directory:
        paths_by_source = [
            write_near_duplicates(paths[index], f"{directory}/{index}") for index in source_indices
        ]
        for transform, duplicate_paths in zip(FFMPEG_OPTIONS_BY_TRANSFORM, zip(*paths_by_source)):
            duplicate_fingerprints, _, _ = compute_fingerprints(duplicate_paths)
            all_fingerprints = np.vstack([fingerprints, duplicate_fingerprints])
            match_indices = find_near_duplicates(all_fingerprints, np.arange(len(all_fingerprints)))
            recall = np.mean(match_indices[len(paths) :] == source_indices)
            yield transform, f"{recall:.1%}"
    yield "False positives", f"{np.count_nonzero(is_false_positive)} of {len(paths)}"
    overhead = detection_seconds / extraction_seconds
    yield "CPU overhead on decoding and `mel_rasta_plp`", f"{overhead:.0%}"


def main() -> None:
    cells_by_corpus = {
        corpus_name: dict(measure_detection(corpus_name, file_pattern))
        for corpus_name, file_pattern in FILE_PATTERN_BY_CORPUS.items()
    }
    header = ["Near-duplicate recall", *(f"`{name}`" for name in cells_by_corpus)]
    print_table(header, pd.DataFrame(cells_by_corpus).reset_index().to_numpy())


if __name__ == "__main__":
    main()
