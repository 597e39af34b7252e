"""Reader for Google FLEURS."""

from pathlib import Path

import pandas as pd

from slidcli.corpora.base import Corpus, concatenate_tables
from slidcli.corpora.delimited import read_unquoted_tsv
from slidcli.corpora.paths import list_subdirectories

SPLIT_NAMES = ("train", "dev", "test")
TSV_COLUMNS = ["sentence_id", "path", "sentence", "normalised", "characters", "samples", "gender"]


class Fleurs(Corpus):
    """Google FLEURS. It has no speaker ids, so use its published split with split.by: given."""

    reads_all_labels = False
    download_url = "https://huggingface.co/datasets/google/fleurs"
    layout_description = (
        "data/<language>/train.tsv, with the audio unpacked under data/<language>/audio/train/"
    )

    @classmethod
    def find_corpus_path(cls, path: Path) -> Path | None:
        directories = _find_language_directories(path)
        return path if any((directory / "audio").is_dir() for directory in directories) else None

    def read_clip_table(self) -> pd.DataFrame:
        return concatenate_tables(
            _read_split(directory, split)
            for directory in _find_language_directories(self.path)
            for split in SPLIT_NAMES
            if self.is_label_selected(directory.name) and (directory / f"{split}.tsv").is_file()
        )


def _find_language_directories(path: Path) -> list[Path]:
    """Return the directories with a split's TSV file, at or directly below `path` or its data/."""
    root = path / "data" if (path / "data").is_dir() else path
    if not root.is_dir():
        return []
    return [
        directory
        for directory in (root, *list_subdirectories(root))
        if any((directory / f"{split}.tsv").is_file() for split in SPLIT_NAMES)
    ]


def _read_split(language_directory: Path, split: str) -> pd.DataFrame:
    rows = read_unquoted_tsv(language_directory / f"{split}.tsv", names=TSV_COLUMNS)
    audio_paths = f"{language_directory}/audio/{split}/" + rows["path"]
    return rows[["sentence_id", "gender"]].assign(
        path=audio_paths, label=language_directory.name, split=split
    )
