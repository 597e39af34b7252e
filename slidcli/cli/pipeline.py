"""The commands that run a step of an `Experiment`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from slidcli.cli.inference_options import EmbedAudioOption
from slidcli.cli.runtime import manage_runtime
from slidcli.errors import InputError
from slidcli.logs import logger
from slidcli.report.text_formatting import escape_control_characters

if TYPE_CHECKING:
    from slidcli.experiment.experiment import Experiment

ConfigFileOption = Annotated[
    Path,
    typer.Option(
        "--config", "-c", metavar="FILE", help="The config file; also searched for in ./configs/."
    ),
]
OverridesOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a config key. May be repeated."),
]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", "-j", metavar="N", help="The number of CPU cores; -1 uses all."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
QuietOption = Annotated[
    bool, typer.Option("--quiet", "-q", help="Print nothing on success, except --json output.")
]
OutputPathOption = Annotated[
    str | None,
    typer.Option("--output", "-o", metavar="FILE", help="Also write the first model to this path."),
]
ModelPathOption = Annotated[
    Path | None,
    typer.Option("--model", "-m", metavar="FILE", help="Evaluate this saved model instead."),
]

HELP_BY_COMMAND = {
    "extract": "Extract a feature matrix from the corpus.",
    "select": "Select features for each fold and for the final model.",
    "train": "Fit each classifier on the whole corpus, and write its model file.",
    "evaluate": "Evaluate the pipeline on unseen speakers, and write a report.",
    "compare": "Evaluate and rank the variants in the config's compare section.",
    "audit": "Find suspected label errors, duplicates, audio defects and confounds.",
}


def create_command(step_name: str) -> Callable[..., None]:
    """Return the Typer command that calls the `Experiment` method `step_name`."""

    def run_generic_step(
        config: ConfigFileOption,
        settings: OverridesOption = None,
        jobs: JobsOption = None,
        as_json: JsonOption = False,
        quiet: QuietOption = False,
    ) -> None:
        _run_step(step_name, config, settings, jobs, as_json, quiet)

    def run_train_step(
        config: ConfigFileOption,
        settings: OverridesOption = None,
        jobs: JobsOption = None,
        as_json: JsonOption = False,
        quiet: QuietOption = False,
        output: OutputPathOption = None,
    ) -> None:
        _run_step(step_name, config, settings, jobs, as_json, quiet, output=output)

    def run_evaluate_step(
        config: ConfigFileOption,
        settings: OverridesOption = None,
        jobs: JobsOption = None,
        as_json: JsonOption = False,
        quiet: QuietOption = False,
        model: ModelPathOption = None,
    ) -> None:
        _run_step(step_name, config, settings, jobs, as_json, quiet, model=model)

    def run_audit_step(
        config: ConfigFileOption,
        settings: OverridesOption = None,
        jobs: JobsOption = None,
        as_json: JsonOption = False,
        quiet: QuietOption = False,
        embed_audio: EmbedAudioOption = False,
    ) -> None:
        overrides = list(settings or [])
        if embed_audio:
            overrides.append("evaluate.embed_audio=true")
        _run_step(step_name, config, overrides, jobs, as_json, quiet)

    commands_with_extra_options: dict[str, Callable[..., None]] = {
        "train": run_train_step,
        "evaluate": run_evaluate_step,
        "audit": run_audit_step,
    }
    command = commands_with_extra_options.get(step_name, run_generic_step)
    command.__doc__ = (
        f"{HELP_BY_COMMAND[step_name]}\n\nEarlier steps run first if they are missing or stale."
    )
    return command


def _run_step(
    step_name: str,
    config_path: Path,
    overrides: list[str] | None,
    jobs: int | None,
    as_json: bool,
    quiet: bool,
    **step_options: Any,
) -> None:
    """Call the `Experiment` method `step_name` with `step_options`, and print its result."""
    with manage_runtime(quiet=quiet):
        from slidcli.cli import result_output

        if jobs is not None:
            overrides = [*(overrides or []), f"compute.jobs={jobs}"]
        show_progress = sys.stderr.isatty() and not quiet
        experiment = create_experiment(config_path, overrides, show_progress)
        result = getattr(experiment, step_name)(**step_options)
        for note in result.notes:
            logger.info("Note: %s", escape_control_characters(note))
        if as_json:
            typer.echo(result_output.format_result_json(result))
        elif not quiet:
            typer.echo(result_output.format_result_text(result))
        if step_name == "audit" and result.suspects.empty:
            reason = result.findings.set_index("code")["message"]["unchecked_labels"]
            message = f"No label was checked. {reason} See {result.report}."
            raise InputError(escape_control_characters(message))


def create_experiment(
    config_path: Path, overrides: list[str] | None, show_progress: bool = False
) -> "Experiment":
    """Create an `Experiment` from `config_path` and the KEY=VALUE strings in `overrides`."""
    from slidcli.config.load import parse_settings
    from slidcli.experiment.experiment import Experiment

    return Experiment(config_path, parse_settings(overrides or []), progress=show_progress)
