"""The HTML pages of `slid predict` and `slid diarize`, with an audio player for each file."""

from collections.abc import Iterable
from itertools import cycle
from pathlib import Path

from slidcli.corpora import UNKNOWN_LABEL
from slidcli.inference.diarization import Diarization
from slidcli.inference.identifier import Prediction
from slidcli.report.page import load_template
from slidcli.report.page_audio import (
    MAX_PAGE_AUDIO_SECONDS,
    get_audio_notice,
    iter_audio_urls,
    make_link,
)
from slidcli.report.page_path import check_page_path
from slidcli.report.text_formatting import strip_common_directory
from slidcli.store.files import write_text

MAX_EMBEDDED_CLIP_SECONDS = 60
# Backgrounds for dark text. All but the last are from Paul Tol's light and muted schemes.
LABEL_COLOURS = "#77aadd #ee8866 #44bb99 #eedd88 #ffaabb #99ddff #aaaa00 #cc6677 #bbcc33 #aa88cc"
UNKNOWN_COLOUR = "#c4c8ce"


def write_prediction_page(
    page_path: Path,
    model_names: list[str],
    predictions_by_file: dict[str, list[list[Prediction]]],
    is_timeline: bool,
    label_names: dict[str, str],
    embed_audio: bool,
) -> None:
    """Write a table with a row for each audio file and a column for each model.

    Args:
        page_path: The output file, which must pass `check_page_path`.
        model_names: The path or name of each model.
        predictions_by_file: For each audio path, a list of predictions for each model.
        is_timeline: Whether each prediction is for a window instead of the whole file.
        label_names: The language name by label.
        embed_audio: Whether to embed the audio instead of linking to it.
    """
    audio_paths = list(predictions_by_file)
    audio_urls = _make_audio_urls(audio_paths, page_path, embed_audio, MAX_EMBEDDED_CLIP_SECONDS)
    html = load_template("players.html").render(
        model_names=strip_common_directory(model_names),
        files=zip(strip_common_directory(audio_paths), audio_urls, predictions_by_file.values()),
        is_timeline=is_timeline,
        label_names=label_names,
        audio_notice=get_audio_notice(audio_urls),
    )
    check_page_path(page_path)
    write_text(page_path, html)


def write_diarization_page(
    page_path: Path,
    diarizations: dict[str, Diarization],
    label_names: dict[str, str],
    embed_audio: bool,
) -> None:
    """Write a timeline for each audio file. A label has the same colour in all files.

    Args:
        page_path: The output file, which must pass `check_page_path`.
        diarizations: The diarization by audio path.
        label_names: The language name by label.
        embed_audio: Whether to embed the audio instead of linking to it.
    """
    labels = dict.fromkeys(
        label for diarization in diarizations.values() for label in diarization.shares
    )
    labels.pop(UNKNOWN_LABEL, None)
    colours = dict(zip(labels, cycle(LABEL_COLOURS.split()))) | {UNKNOWN_LABEL: UNKNOWN_COLOUR}
    audio_paths = list(diarizations)
    audio_urls = _make_audio_urls(audio_paths, page_path, embed_audio, MAX_PAGE_AUDIO_SECONDS)
    html = load_template("bars.html").render(
        files=zip(strip_common_directory(audio_paths), audio_urls, diarizations.values()),
        colours=colours,
        label_names=label_names,
        unknown_label=UNKNOWN_LABEL,
        audio_notice=get_audio_notice(audio_urls),
    )
    check_page_path(page_path)
    write_text(page_path, html)


def _make_audio_urls(
    audio_paths: Iterable[str], page_path: Path, embed_audio: bool, max_file_seconds: float
) -> list[str]:
    if embed_audio:
        return list(iter_audio_urls(audio_paths, page_path.parent, max_file_seconds))
    return [make_link(path, page_path.parent) for path in audio_paths]
