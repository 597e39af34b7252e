"""The `slid predict` command."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slidcli.cli import inference_options
from slidcli.cli.pipeline import JobsOption
from slidcli.cli.prediction_output import FilePrediction, format_csv_row, format_prediction_table
from slidcli.cli.runtime import manage_runtime
from slidcli.errors import InputError
from slidcli.progress import Progress

if TYPE_CHECKING:
    from slidcli.inference.identifier import Identifier, Prediction


def predict_files(
    audio: inference_options.AudioPathsArgument = None,
    models: Annotated[
        list[Path] | None,
        typer.Option(
            "--model",
            "-m",
            metavar="FILE",
            help="A trained model. May be repeated. Default: zero-shot Whisper.",
        ),
    ] = None,
    checkpoints: inference_options.CheckpointsOption = None,
    labels: inference_options.LabelsOption = None,
    decline: inference_options.RejectionRateOption = None,
    channel: inference_options.ChannelOption = None,
    files_from: inference_options.FilesFromOption = None,
    as_json: inference_options.JsonLinesOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the predictions as CSV.")] = False,
    timeline: Annotated[
        bool,
        typer.Option("--timeline", help="Print a row for each speech window, without smoothing."),
    ] = False,
    html: inference_options.HtmlPathOption = None,
    embed_audio: inference_options.EmbedAudioOption = False,
    backend: inference_options.BackendOption = None,
    precision: inference_options.PrecisionOption = None,
    jobs: JobsOption = None,
    quiet: inference_options.InferenceQuietOption = False,
) -> None:
    """Predict the language or label of each file, or reject it with a reason."""
    with manage_runtime(quiet=quiet, uses_pandas=False):
        from slidcli.inference.identifier import Identifier

        if as_json and as_csv:
            raise InputError("--json and --csv are mutually exclusive. Pass only one of them.")
        audio_files = inference_options.collect_audio_files(audio, files_from, html, embed_audio)
        if not audio_files:
            return
        scorers = inference_options.load_scorers(
            models or [], checkpoints or [], backend, precision, len(audio_files)
        )
        thread_count = inference_options.compute_thread_count(scorers, jobs)
        threads_per_file = max(1, thread_count // len(audio_files))
        identifiers = [
            Identifier(scorer, labels or None, threads_per_file, decline, channel)
            for scorer in scorers
        ]

        as_table = not (as_json or as_csv)
        show_progress = as_table and not quiet
        results = _iter_predictions(
            list(audio_files), identifiers, timeline, thread_count, show_progress
        )
        buffered_results = []
        for index, result in enumerate(results):
            if as_json:
                typer.echo(json.dumps(result.to_row(timeline)))
            elif as_csv:
                csv_text = format_csv_row(result.to_row(timeline), include_header=index == 0)
                typer.echo(csv_text, nl=False)
            if html or as_table:
                buffered_results.append(result)
        if as_table and not quiet:
            typer.echo(format_prediction_table(buffered_results, timeline, is_zero_shot=not models))
        if html:
            _write_page(html.absolute(), identifiers, buffered_results, timeline, embed_audio)
            if not quiet:
                typer.echo(f"page: {html.absolute()}", err=as_json or as_csv)


def _iter_predictions(
    audio_paths: list[str],
    identifiers: list["Identifier"],
    is_timeline: bool,
    thread_count: int,
    show_progress: bool,
) -> Iterator[FilePrediction]:
    """Yield the predictions ordered by file, then by model and, if `is_timeline`, by window."""
    from slidcli.workers import map_with_prefetch

    def predict_file(path: str) -> Iterator[FilePrediction]:
        for identifier in identifiers:
            predictions = identifier.timeline(path) if is_timeline else [identifier.predict(path)]
            for prediction in predictions:
                yield FilePrediction(path, identifier, prediction)

    if len(audio_paths) == 1:
        # Stream the windows of a single file as they are scored.
        yield from predict_file(audio_paths[0])
        return
    results_by_file = map_with_prefetch(
        lambda path: list(predict_file(path)), audio_paths, thread_count
    )
    show_bar = show_progress and sys.stderr.isatty()
    with Progress("predicting", len(audio_paths), show_bar, is_logged=False) as progress:
        for results in results_by_file:
            progress.completed_work += 1
            yield from results


def _write_page(
    page_path: Path,
    identifiers: list["Identifier"],
    results: list[FilePrediction],
    is_timeline: bool,
    embed_audio: bool,
) -> None:
    from slidcli.report.prediction_pages import write_prediction_page

    predictions_by_file: dict[str, list[list[Prediction]]] = {}
    for audio_path, identifier, prediction in results:
        predictions_by_model = predictions_by_file.setdefault(audio_path, [[] for _ in identifiers])
        predictions_by_model[identifiers.index(identifier)].append(prediction)
    model_names = [identifier.name for identifier in identifiers]
    write_prediction_page(
        page_path, model_names, predictions_by_file, is_timeline, identifiers[0].names, embed_audio
    )
