"""The options, input file collection and model loading that `predict` and `diarize` share."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slidcli.errors import InputError
from slidcli.report.page_path import check_page_path

if TYPE_CHECKING:
    from slidcli.inference.scorer import Scorer

MIN_GPU_CLIP_COUNT = 100  # the CPU scores fewer clips in less time than a GPU takes to initialise

AudioPathsArgument = Annotated[list[Path] | None, typer.Argument(metavar="FILE_OR_DIRECTORY...")]
CheckpointsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--checkpoint",
        metavar="NAME",
        help="A Whisper checkpoint name or directory. Repeat it, cheapest first, for a cascade. "
        "Default: openai/whisper-small.",
    ),
]
LabelsOption = Annotated[
    list[str] | None, typer.Option(metavar="de,fr", help="Restrict predictions to these labels.")
]
RejectionRateOption = Annotated[
    float | None,
    typer.Option(
        metavar="RATE",
        help="The fraction of in-set clips to reject. Default: 0.04; 0 disables this rejection.",
    ),
]
FilesFromOption = Annotated[
    str | None, typer.Option(metavar="FILE", help="Read input paths, one per line; - is stdin.")
]
JsonLinesOption = Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")]
HtmlPathOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write an HTML page with audio players.")
]
EmbedAudioOption = Annotated[
    bool,
    typer.Option("--embed-audio", help="Embed the audio in the page instead of linking to it."),
]
ChannelOption = Annotated[
    str | None, typer.Option(metavar="N", help="Use this channel (from 0) instead of a downmix.")
]
BackendOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The encoder's backend: auto, onnx, torch or cuda."),
]
PrecisionOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="The encoder's precision: auto, int8, float16, bfloat16 or float32."
    ),
]
InferenceQuietOption = Annotated[
    bool, typer.Option("--quiet", "-q", help="Print no table and no progress bar.")
]


def collect_audio_files(
    input_paths: list[Path] | None,
    files_from: str | None,
    page_path: Path | None,
    embed_audio: bool,
) -> dict[str, Path]:
    """Validate the input and page options, and list the audio files.

    Args:
        input_paths: The files and directories on the command line.
        files_from: The value of `--files-from`. Its list may be empty, as when `find` has no match.
        page_path: The value of `--html`.
        embed_audio: The value of `--embed-audio`.

    Returns:
        A mapping from each file's absolute path to its path relative to the input directory, or
        to its base name if the input was the file itself.
    """
    from slidcli.audio.file_discovery import find_audio_files

    if page_path:
        check_page_path(page_path)
    elif embed_audio:
        raise InputError("--embed-audio requires --html FILE.")
    if not input_paths and files_from is None:
        raise InputError("No input. Pass audio files, a directory or --files-from FILE.")
    listed_paths = [] if files_from is None else _read_path_list(files_from)
    audio_files: dict[str, Path] = {}
    for input_path in [*(input_paths or []), *listed_paths]:
        if not os.path.exists(input_path):
            raise InputError(f"{input_path} does not exist.")
        if input_path.is_dir():
            audio_paths = find_audio_files(input_path)
            base_directory = input_path
        else:
            audio_paths = [input_path]
            base_directory = input_path.parent
        if not audio_paths:
            raise InputError(f"{input_path} contains no audio files.")
        for path in audio_paths:
            audio_files.setdefault(os.path.abspath(path), path.relative_to(base_directory))
    if page_path and not audio_files:
        raise InputError(f"--files-from lists no files, so {page_path} was not written.")
    return audio_files


def load_scorers(
    model_paths: Sequence[Path],
    checkpoints: Sequence[str],
    backend: str | None,
    precision: str | None,
    estimated_clip_count: float,
) -> list["Scorer"]:
    """Load a scorer for each distinct model path, or zero-shot Whisper if there is none.

    Unless `backend` or `precision` is set, zero-shot Whisper uses the ONNX backend if
    `estimated_clip_count` is below `MIN_GPU_CLIP_COUNT`.
    """
    from slidcli.inference.loading import load_scorer

    if not (model_paths or backend or precision) and estimated_clip_count < MIN_GPU_CLIP_COUNT:
        backend = "onnx"
    unique_paths = dict.fromkeys(map(os.path.abspath, model_paths)) if model_paths else [None]
    return [load_scorer(path, checkpoints, backend, precision) for path in unique_paths]


def compute_thread_count(scorers: list["Scorer"], jobs: int | None) -> int:
    """Return one thread per core of `jobs`, or `THREADS_PER_CORE` if any scorer is batched."""
    from slidcli.inference.batcher import THREADS_PER_CORE
    from slidcli.workers import resolve_core_count

    is_batched = any(scorer.is_batched for scorer in scorers)
    return resolve_core_count(jobs or -1) * (THREADS_PER_CORE if is_batched else 1)


def _read_path_list(list_path: str) -> list[Path]:
    """Read one existing path per line from `list_path`, or from stdin if that is "-"."""
    try:
        content = sys.stdin.buffer.read() if list_path == "-" else Path(list_path).read_bytes()
    except OSError as error:
        raise InputError(f"--files-from: cannot read {list_path}: {error.strerror}.") from None
    if b"\0" in content:
        raise InputError(
            f"--files-from requires UTF-8 text with one path per line, but {list_path} contains "
            "NUL bytes: it may be UTF-16, audio, or the output of find -print0."
        )
    text = content.decode("utf-8-sig", "surrogateescape")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    paths = []
    for line_number, line in enumerate(lines, 1):
        path = line if os.path.exists(line) else line.strip()
        if not path:
            continue
        if not os.path.exists(path):
            raise InputError(
                f"--files-from {list_path}, line {line_number}: {path} does not exist."
            )
        paths.append(Path(path))
    return paths
