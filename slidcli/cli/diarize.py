"""The `slid diarize` command."""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from slidcli.cli import inference_options
from slidcli.cli.pipeline import JobsOption
from slidcli.cli.runtime import manage_runtime
from slidcli.errors import InputError, UnusableClipError, suggest_name
from slidcli.logs import logger
from slidcli.progress import Progress
from slidcli.report.text_formatting import (
    align_columns,
    escape_control_characters,
    format_number,
    format_percentage,
    format_timestamp,
)

if TYPE_CHECKING:
    from slidcli.inference.diarization import Diarization
    from slidcli.inference.identifier import Identifier
    from slidcli.store.generated_files import GeneratedFileRegistry, SourceRecording

TABLE_FORMAT = "table"
JSON_FORMAT = "json"
CONCATENABLE_FORMATS = ("csv", "rttm")  # each line identifies its recording
SECONDS_PER_EQUIVALENT_CLIP = 3  # diarizing this much audio costs as much as scoring one clip


def diarize_files(
    audio: inference_options.AudioPathsArgument = None,
    model: Annotated[
        Path | None,
        typer.Option(
            "--model", "-m", metavar="FILE", help="A trained model. Default: zero-shot Whisper."
        ),
    ] = None,
    checkpoints: inference_options.CheckpointsOption = None,
    labels: inference_options.LabelsOption = None,
    decline: inference_options.RejectionRateOption = None,
    channel: inference_options.ChannelOption = None,
    files_from: inference_options.FilesFromOption = None,
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            "-f",
            metavar="NAME",
            help="table, csv, textgrid, eaf, rttm or audacity. May be repeated with --output.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIRECTORY",
            help="Write a file for each recording and format, such as <stem>.TextGrid.",
        ),
    ] = None,
    as_json: inference_options.JsonLinesOption = False,
    html: inference_options.HtmlPathOption = None,
    embed_audio: inference_options.EmbedAudioOption = False,
    backend: inference_options.BackendOption = None,
    precision: inference_options.PrecisionOption = None,
    jobs: JobsOption = None,
    quiet: inference_options.InferenceQuietOption = False,
) -> None:
    """Segment recordings by language, for Praat, ELAN, Audacity or a browser."""
    with manage_runtime(quiet=quiet, uses_pandas=False):
        from slidcli.inference.identifier import Identifier
        from slidcli.report.annotations import ANNOTATION_FORMATS
        from slidcli.store.generated_files import GeneratedFileRegistry, SourceRecording

        audio_files = inference_options.collect_audio_files(audio, files_from, html, embed_audio)
        if not audio_files:
            return
        format_names = _parse_formats(formats or [], output, as_json, len(audio_files))
        registry = GeneratedFileRegistry(output.absolute()) if output else None
        sources = {path: SourceRecording(path, channel) for path in audio_files}
        output_paths = {}
        if registry:
            output_paths = _plan_output_paths(audio_files, format_names, registry, sources)
        elif "rttm" in format_names:
            _check_unique_stems({path: Path(name.name) for path, name in audio_files.items()})
        requires_all_files = not output or as_json or html
        durations = {
            path: _probe_duration_or_zero(path)
            for path in audio_files
            if requires_all_files or output_paths[path]
        }
        clip_count = sum(durations.values()) / SECONDS_PER_EQUIVALENT_CLIP
        model_paths = [model] if model else []
        [scorer] = inference_options.load_scorers(
            model_paths, checkpoints or [], backend, precision, clip_count
        )
        thread_count = inference_options.compute_thread_count([scorer], jobs)
        identifier = Identifier(scorer, labels or None, thread_count, decline, channel)

        stdout_format = None if output else format_names[0]
        if as_json:
            stdout_format = JSON_FORMAT
        # Summaries go to stderr when stdout carries a machine-readable format.
        is_machine_readable = stdout_format not in (None, TABLE_FORMAT)
        diarizations: dict[str, Diarization] = {}
        error_messages = []
        for path, result in _iter_diarizations(identifier, durations, quiet):
            if isinstance(result, UnusableClipError):
                error_messages.append(f"Cannot read {path}: {result}.")
                continue
            if registry:
                for format_name, output_path in output_paths[path].items():
                    serialiser = ANNOTATION_FORMATS[format_name].serialiser
                    text = serialiser(Path(path), result, output_path.parent)
                    registry.write_file(output_path, text, sources[path])
            if not quiet:
                include_table = stdout_format == TABLE_FORMAT
                summary = _format_summary(path, result, identifier.names, include_table)
                typer.echo(summary, err=is_machine_readable)
            if stdout_format and is_machine_readable:
                is_first_file = not diarizations
                typer.echo(_serialise_output(stdout_format, path, result, is_first_file), nl=False)
            diarizations[path] = result
        if html and diarizations:
            from slidcli.report.prediction_pages import write_diarization_page

            write_diarization_page(html.absolute(), diarizations, identifier.names, embed_audio)
        for caption, destination in {"files": output, "page": html}.items():
            if destination and diarizations and not quiet:
                typer.echo(f"{caption}: {destination.absolute()}", err=is_machine_readable)
        if error_messages:
            raise InputError(escape_control_characters("\n".join(error_messages)))


def _parse_formats(
    arguments: list[str], output_directory: Path | None, as_json: bool, file_count: int
) -> list[str]:
    """Return the distinct format names in the comma-separated `--format` `arguments`.

    Raises:
        InputError: A name is unknown, or the formats cannot be written to `output_directory` or,
            if that is None, to stdout.
    """
    from slidcli.report.annotations import ANNOTATION_FORMATS
    from slidcli.store.files import find_unwritable_ancestor

    names = [name.strip().lower() for argument in arguments for name in argument.split(",")]
    names = list(dict.fromkeys(filter(None, names))) or [TABLE_FORMAT]
    valid_names = [TABLE_FORMAT, *ANNOTATION_FORMATS]
    for name in names:
        if name not in valid_names:
            raise InputError(f"Unknown --format '{name}'. {suggest_name(name, valid_names)}")
    if output_directory:
        if TABLE_FORMAT in names:
            raise InputError(f"--output requires a file --format: {', '.join(ANNOTATION_FORMATS)}.")
        if unwritable_path := find_unwritable_ancestor(output_directory):
            raise InputError(f"--output: {unwritable_path} is not a writable directory.")
    elif len(names) > 1 or (as_json and names != [TABLE_FORMAT]):
        raise InputError(
            "Only one format can be printed to stdout. Use --output DIRECTORY to write several."
        )
    elif file_count > 1 and names[0] not in (TABLE_FORMAT, *CONCATENABLE_FORMATS):
        raise InputError(
            f"--format {names[0]} writes one file per recording, so {file_count} recordings "
            "require --output DIRECTORY."
        )
    return names


def _plan_output_paths(
    audio_files: dict[str, Path],
    format_names: list[str],
    registry: "GeneratedFileRegistry",
    sources: dict[str, "SourceRecording"],
) -> dict[str, dict[str, Path]]:
    """Return the output path by audio path and format name, omitting manually edited files."""
    from slidcli.report.annotations import ANNOTATION_FORMATS

    _check_unique_stems(audio_files)
    output_paths: dict[str, dict[str, Path]] = {audio_path: {} for audio_path in audio_files}
    for (audio_path, relative_path), format_name in product(audio_files.items(), format_names):
        suffix = ANNOTATION_FORMATS[format_name].suffix
        output_path = registry.directory / relative_path.with_suffix(suffix)
        if registry.is_edited(output_path, sources[audio_path]):
            escaped_path = escape_control_characters(str(output_path))
            logger.warning("%s has been edited, so it is not overwritten.", escaped_path)
        else:
            output_paths[audio_path][format_name] = output_path
    return output_paths


def _check_unique_stems(audio_files: dict[str, Path]) -> None:
    """Raise `InputError` if two values of `audio_files` are equal apart from case and suffix."""
    audio_paths_by_stem: dict[str, str] = {}
    for audio_path, relative_path in audio_files.items():
        stem = str(relative_path.with_suffix("")).casefold()
        first_path = audio_paths_by_stem.setdefault(stem, audio_path)
        if first_path != audio_path:
            raise InputError(
                f"{first_path} and {audio_path} would have the same output name. Pass only one of "
                "them, for example with --files-from. --output preserves the subdirectories of a "
                "directory argument."
            )


def _probe_duration_or_zero(audio_path: str) -> float:
    """Return the duration of `audio_path` in seconds, or 0 if it is unreadable."""
    from slidcli.audio.decode import probe_duration

    with suppress(UnusableClipError):
        return probe_duration(audio_path)
    return 0.0


def _iter_diarizations(
    identifier: "Identifier", durations: dict[str, float], quiet: bool
) -> Iterator[tuple[str, "Diarization | UnusableClipError"]]:
    """Yield each path in `durations` with its diarization, or its error if it is unreadable."""
    show_bar = not quiet and sys.stderr.isatty()
    completed_seconds = 0.0
    with Progress("diarizing", sum(durations.values()), show_bar, is_logged=False) as progress:

        def update_progress(position_seconds: float) -> None:
            progress.completed_work = completed_seconds + position_seconds

        for audio_path, duration in durations.items():
            result: Diarization | UnusableClipError
            try:
                result = identifier.diarize(audio_path, progress=update_progress)
            except UnusableClipError as error:
                result = error
            completed_seconds += duration
            with progress.suspend_bar():
                yield audio_path, result


def _format_summary(
    audio_path: str, diarization: "Diarization", label_names: dict[str, str], include_table: bool
) -> str:
    """Format each label's percentage of the speech and, if `include_table`, every segment."""
    if diarization:
        label_texts = []
        for label, fraction in diarization.shares.items():
            label_title = f"{label} {label_names.get(label, '')}".strip()
            label_texts.append(f"{label_title} {format_percentage(fraction, 0)}")
        speech_duration = format_timestamp(
            sum(segment.end - segment.start for segment in diarization)
        )
        lines = [f"{audio_path}: {', '.join(label_texts)} of {speech_duration} of speech"]
    else:
        lines = [f"{audio_path}: no speech detected"]
    if diarization.note:
        lines.append(f"Note: {diarization.note}.")
    if include_table and diarization:
        lines.append(_format_segment_table(diarization))
    return escape_control_characters("\n".join(lines))


def _format_segment_table(diarization: "Diarization") -> str:
    from slidcli.corpora import UNKNOWN_LABEL

    rows = [["start", "end", "label", "probability"]]
    for segment in diarization:
        timestamps = [format_timestamp(segment.start), format_timestamp(segment.end)]
        if segment.label is None or segment.probability is None:
            rows.append([*timestamps, UNKNOWN_LABEL, "-"])
        else:
            rows.append([*timestamps, segment.label, format_number(segment.probability, 3)])
    return align_columns(rows, is_right_aligned=[True, True, False, True])


def _serialise_output(
    format_name: str, audio_path: str, diarization: "Diarization", is_first_file: bool
) -> bytes:
    """Serialise `diarization` for stdout, as UTF-8 in any locale. CSV has its header only once."""
    from slidcli.report.annotations import ANNOTATION_FORMATS

    if format_name == JSON_FORMAT:
        rows = [{"path": audio_path, **vars(segment)} for segment in diarization]
        text = "".join(json.dumps(row) + "\n" for row in rows)
    else:
        text = ANNOTATION_FORMATS[format_name].serialiser(Path(audio_path), diarization, Path.cwd())
    if format_name == "csv" and not is_first_file:
        text = text.partition("\n")[2]
    return text.encode("utf-8", "backslashreplace")
