"""Reader for CSS10: audiobooks, with one speaker for each language."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from slidcli.corpora.base import MAX_METADATA_FILE_BYTES, Corpus
from slidcli.corpora.paths import find_directories_containing, resolve_listed_path
from slidcli.errors import InputError
from slidcli.store.text import read_text

TRANSCRIPT_FILENAME = "transcript.txt"


class Css10(Corpus):
    """One CSS10 language, or a directory of languages."""

    reads_all_labels = False
    download_url = "https://github.com/Kyubyong/css10"
    layout_description = f"<language>/{TRANSCRIPT_FILENAME} and <language>/<book>/"

    @classmethod
    def find_corpus_path(cls, path: Path) -> Path | None:
        return path if find_directories_containing(path, TRANSCRIPT_FILENAME) else None

    def read_clip_table(self) -> pd.DataFrame:
        rows = []
        for language_directory in find_directories_containing(self.path, TRANSCRIPT_FILENAME):
            label = language_directory.name
            if self.is_label_selected(label):
                for audio_path in _read_audio_paths(language_directory):
                    rows.append((audio_path, label, f"css10-{label}", Path(audio_path).parent.name))
        return pd.DataFrame(rows, columns=["path", "label", "speaker", "book"])


def _read_audio_paths(language_directory: Path) -> Iterator[str]:
    """Yield the absolute audio path of each line of the transcript in `language_directory`."""
    transcript_path = language_directory / TRANSCRIPT_FILENAME
    lines = read_text(transcript_path, MAX_METADATA_FILE_BYTES).split("\n")
    for line_number, line in enumerate(lines, 1):
        listed_path, separator, _ = line.partition("|")
        if separator:
            yield resolve_listed_path(language_directory, listed_path.strip())
        elif line.strip():
            raise InputError(
                f"{transcript_path}, line {line_number}: expected path|text|text|seconds."
            )
