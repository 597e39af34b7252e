"""Relocation of a clip table according to the config key `moved`.

Sampling and fold assignment depend on the clips' relative paths. A relocated table keeps the
relative paths from before the move, so that relocation changes no result.
"""

import os

import pandas as pd

from slidcli.corpora.base import Corpus
from slidcli.corpora.paths import relocate_path

# In a relocated clip table, the result of `get_relative_paths` before the move.
FORMER_RELATIVE_PATH_COLUMN = "slid:former_name"


def get_relative_paths(corpus: Corpus, clips: pd.DataFrame) -> list[str]:
    """Return the paths of `clips` relative to `corpus.directory`, as they were before any move."""
    if FORMER_RELATIVE_PATH_COLUMN in clips:
        return clips[FORMER_RELATIVE_PATH_COLUMN].tolist()
    root_prefix = os.path.join(corpus.directory, "")
    return [path.removeprefix(root_prefix) for path in clips["path"].tolist()]


def relocate_clips(corpus: Corpus, clips: pd.DataFrame) -> pd.DataFrame:
    """Return `clips` with relocated paths and the column `FORMER_RELATIVE_PATH_COLUMN`.

    A reader returns old paths where a list contains absolute paths, and new paths otherwise. Each
    path is therefore first mapped to its old location.
    """
    former_corpus_path = corpus.former_path or corpus.path
    former_root = former_corpus_path if corpus.is_path_directory else former_corpus_path.parent
    former_root_prefix = os.path.join(former_root, "")
    # If two directories were merged, the one that contained the corpus sorts last and so takes
    # precedence in the inverse mapping.
    moves = sorted(
        corpus.moved.items(), key=lambda move: former_corpus_path.is_relative_to(move[0])
    )
    inverse_moves = {target: source for source, target in moves}
    is_root_unchanged = former_corpus_path == corpus.path
    former_paths = [
        path
        if is_root_unchanged and path.startswith(former_root_prefix)
        else relocate_path(path, inverse_moves)
        for path in clips["path"].tolist()
    ]
    relative_paths = [path.removeprefix(former_root_prefix) for path in former_paths]
    current_paths = [relocate_path(path, corpus.moved) for path in former_paths]
    return clips.assign(path=current_paths, **{FORMER_RELATIVE_PATH_COLUMN: relative_paths})
