"""Detection of a corpus's layout from its files."""

from pathlib import Path

from slidcli.corpora import LAYOUTS
from slidcli.corpora.base import Corpus
from slidcli.errors import InputError, suggest_name


def detect_layout(path: Path, layout_name: object = None) -> Corpus:
    """Return a corpus for `path`, with the layout `layout_name` or else the first that matches.

    Raises:
        InputError: `path` does not exist, `layout_name` is unknown, or the layout is undetectable
            or ambiguous.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if layout_name is not None:
        if str(layout_name) not in LAYOUTS.entries:
            suggestion = suggest_name(str(layout_name), LAYOUTS.entries)
            raise InputError(f"corpus.layout: unknown layout '{layout_name}'. {suggestion}")
        corpus_class = LAYOUTS.load_class(str(layout_name))
        return corpus_class(layout=layout_name, path=corpus_class.find_corpus_path(path) or path)

    corpus_classes = {name: LAYOUTS.load_class(name) for name in LAYOUTS.entries}
    for name, corpus_class in corpus_classes.items():
        if corpus_path := corpus_class.find_corpus_path(path):
            if name == "textgrid" and corpus_classes["elan"].find_corpus_path(path):
                raise InputError(
                    f"{path} contains both TextGrids and ELAN files. Select the format that you "
                    "edited: --set corpus.layout=textgrid, or --set corpus.layout=elan."
                )
            return corpus_class(layout=name, path=corpus_path)
    descriptions = "".join(
        f"\n  {name}: {corpus_class.layout_description}"
        for name, corpus_class in corpus_classes.items()
    )
    raise InputError(f"{path} matches none of the supported layouts:{descriptions}")
