"""The `init`, `status`, `runs`, `clean` and `schema` commands."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from slidcli.cli.pipeline import (
    ConfigFileOption,
    JsonOption,
    OverridesOption,
    QuietOption,
    create_experiment,
)
from slidcli.cli.runtime import manage_runtime
from slidcli.errors import InputError
from slidcli.report.text_formatting import escape_control_characters, format_number

BYTES_PER_MEGABYTE = 1e6


def initialise_config(
    corpus_path: Annotated[
        Path, typer.Argument(metavar="CORPUS", help="The directory or manifest of a corpus.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The config to write. Default: <corpus>.yaml."
        ),
    ] = None,
    settings: OverridesOption = None,
    quiet: QuietOption = False,
) -> None:
    """Detect the layout of a corpus, summarise it, and write a config."""
    with manage_runtime(quiet=quiet):
        from slidcli.audit.survey import survey_corpus
        from slidcli.cli.starter_config import build_minimal_config, format_starter_config
        from slidcli.config.load import parse_settings
        from slidcli.corpora.tiers import TieredCorpus
        from slidcli.report.tables import Table
        from slidcli.store.files import write_text
        from slidcli.workers import open_worker_pool

        corpus_path = corpus_path.expanduser().resolve()
        corpus_name = corpus_path.name if corpus_path.is_dir() else corpus_path.stem
        config_path = (output or Path(f"{corpus_name}.yaml")).absolute()
        if config_path.exists():
            raise InputError(f"{config_path} already exists. Choose another path with --output.")
        overrides = parse_settings(settings or [])
        config = build_minimal_config(corpus_path, overrides, config_path)
        with open_worker_pool(-1, sys.stderr.isatty() and not quiet) as worker_pool:
            survey = survey_corpus(config.corpus, config.audio.channel, worker_pool)
        findings = survey.collect_findings()
        config_text = format_starter_config(config, survey, findings, overrides, config_path)
        write_text(config_path, config_text)
        if quiet:
            return
        is_sampled = 0 < len(survey.sampled_clips) < len(survey.clips)
        sample_note = " Hours are estimated from a sample." if is_sampled else ""
        lines = [f"Layout: {survey.corpus.layout}.{sample_note}"]
        if isinstance(config.corpus, TieredCorpus):
            lines.append(config.corpus.describe_tiers())
        lines += [
            Table("", "", survey.summarise_labels()).to_text(),
            *(f"Warning: {finding.message}" for finding in findings),
            f"Wrote {config_path}",
            f"Next: slid evaluate --config {shlex.quote(str(config_path))}",
        ]
        typer.echo(escape_control_characters("\n".join(lines)))


def show_status(
    config: ConfigFileOption, settings: OverridesOption = None, as_json: JsonOption = False
) -> None:
    """Show which steps are fresh, stale or running."""
    with manage_runtime():
        status = create_experiment(config, settings).status()
        fields = {name: str(value) for name, value in vars(status).items()}
        lines = [
            f"run: {value}" if name == "run" else f"{name:9} {value}"
            for name, value in fields.items()
        ]
        typer.echo(json.dumps(fields) if as_json else "\n".join(lines))


def list_runs(
    config: ConfigFileOption, settings: OverridesOption = None, as_json: JsonOption = False
) -> None:
    """List earlier runs and comparisons, newest first, and how their settings differ."""
    with manage_runtime():
        from slidcli.cli.result_output import format_runs_json, format_runs_text

        past_runs = create_experiment(config, settings).runs()
        typer.echo(format_runs_json(past_runs) if as_json else format_runs_text(past_runs))


def clean_cache(
    config: Annotated[
        Path | None,
        typer.Option(
            "--config",
            "-c",
            metavar="FILE",
            help="Clean the runs directory of this config. Default: ./runs.",
        ),
    ] = None,
    settings: OverridesOption = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Remove without confirmation.")] = False,
    quiet: QuietOption = False,
) -> None:
    """Clear runs/cache/. Results, finished searches and user files are preserved.

    Lists the size of the files to remove. Without a terminal on stdin, removal requires --yes.
    """

    def print_message(message: str) -> None:
        if not (quiet and yes):
            typer.echo(message)

    with manage_runtime(quiet=quiet):
        from slidcli.config.load import ConfigSource, parse_settings
        from slidcli.experiment.clean import clear_cache, find_removable_files, list_corpus_paths

        runs_directory = Path("runs").absolute()
        corpus_paths = []
        if config:
            config_source = ConfigSource.from_file(config)
            overrides = parse_settings(settings or [])
            resolved_config = config_source.apply_overrides(overrides).build_config()
            runs_directory = resolved_config.runs
            corpus_paths = list_corpus_paths(resolved_config)
        elif settings:
            raise InputError("--set requires --config. Nothing was removed.")
        bytes_by_directory = {
            directory: sum(path.stat().st_size for path in paths if path.exists())
            for directory, paths in find_removable_files(runs_directory, corpus_paths).items()
        }
        if not bytes_by_directory:
            print_message(f"There is nothing to remove in {runs_directory / 'cache'}.")
            return
        for directory, size_bytes in bytes_by_directory.items():
            print_message(f"{_format_megabytes(size_bytes):>13}  {directory}")
        if not (yes or (sys.stdin.isatty() and typer.confirm("Remove these?"))):
            print_message("Nothing was removed. Pass --yes to remove these files.")
            return
        clear_cache(runs_directory, corpus_paths)
        print_message(f"Freed {_format_megabytes(sum(bytes_by_directory.values()))}.")


def _format_megabytes(size_bytes: int) -> str:
    return f"{format_number(size_bytes / BYTES_PER_MEGABYTE, 1)} MB"


def print_schema() -> None:
    """Print the config's JSON Schema, for completion in editors."""
    from slidcli.config.json_schema import build_json_schema

    typer.echo(json.dumps(build_json_schema(), indent=1))
