"""The `slid` command and its subcommands."""

from collections.abc import Callable
from typing import Annotated

import typer

from slidcli import __version__
from slidcli.cli import diarize, maintenance, pipeline, predict

app = typer.Typer(
    help="Spoken language identification, evaluated on unseen speakers.",
    epilog="\b\nExamples:\n  slid predict call.wav\n  slid init mine\n"
    "  slid evaluate --config mine.yaml",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"slid {__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


# The function and the example arguments of each subcommand.
COMMANDS: dict[str, tuple[Callable[..., None], str]] = {
    "init": (maintenance.initialise_config, "my_corpus --output mine.yaml"),
    "extract": (pipeline.create_command("extract"), "--config demo.yaml --jobs 4"),
    "select": (
        pipeline.create_command("select"),
        "--config demo.yaml --set select.method=stepwise",
    ),
    "train": (
        pipeline.create_command("train"),
        "--config demo.yaml --set 'classifiers=[lda, svm]'",
    ),
    "evaluate": (pipeline.create_command("evaluate"), "--config demo.yaml --json"),
    "compare": (pipeline.create_command("compare"), "--config demo.yaml --set compare.repeats=1"),
    "predict": (predict.predict_files, "call.wav recordings/ --labels de,fr,it"),
    "diarize": (diarize.diarize_files, "interview.wav --format eaf --output annotations"),
    "audit": (pipeline.create_command("audit"), "--config mine.yaml"),
    "status": (maintenance.show_status, "--config demo.yaml"),
    "runs": (maintenance.list_runs, "--config demo.yaml"),
    "clean": (maintenance.clean_cache, "--config demo.yaml --yes"),
    "schema": (maintenance.print_schema, "> slid.schema.json"),
}
for name, (command_function, example_arguments) in COMMANDS.items():
    epilog = f"\b\nExample:\n  slid {name} {example_arguments}"
    app.command(name, epilog=epilog)(command_function)
