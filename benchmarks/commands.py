"""Run slid in a subprocess, so that a whole command can be timed or killed."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
import yaml

from reproduce.corpora import REPOSITORY_ROOT, RUNS_DIRECTORY, Config

Command = Sequence[str | Path]

SLID_COMMAND = [sys.executable, "-m", "slidcli"]
PEER_PYTHON = REPOSITORY_ROOT / ".venv-peers/bin/python"
MEMORY_POLL_SECONDS = 0.2


def write_config(name: str, config: Config) -> Path:
    """Write `config` to runs/.configs/<name>.yaml, and return that path."""
    path = RUNS_DIRECTORY / ".configs" / f"{name}.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump({"runs": str(RUNS_DIRECTORY), **config}), encoding="utf-8")
    return path


def build_command(
    subcommand: str, config_path: Path | str, settings: Config | None = None
) -> list[str]:
    """Return the arguments of `slid <subcommand> --json`, with a `--set` option per setting."""
    overrides = [f"--set={key}={json.dumps(value)}" for key, value in (settings or {}).items()]
    return [*SLID_COMMAND, subcommand, "--config", str(config_path), "--json", *overrides]


def time_command(command: Command, **environment: str) -> tuple[float, list[str]]:
    """Run `command`, and return its wall time in seconds and the lines of its standard output.

    Args:
        command: The program and its arguments.
        **environment: Environment variables to add or override.
    """
    start_time = time.perf_counter()
    output = subprocess.check_output(
        command, cwd=REPOSITORY_ROOT, env=os.environ | environment, text=True
    )
    return time.perf_counter() - start_time, output.splitlines()


def measure_time_and_memory(command: Command) -> tuple[float, float]:
    """Run `command`, and return its wall time in seconds and its peak memory in GB.

    Memory is the proportional set size of the process tree, which counts shared pages once.
    """
    start_time = time.perf_counter()
    peak_bytes = 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while True:
        try:
            exit_status = process.wait(MEMORY_POLL_SECONDS)
        except psutil.TimeoutExpired:
            try:
                process_tree = [process, *process.children(recursive=True)]
                total_bytes = sum(member.memory_full_info().pss for member in process_tree)
            except psutil.Error:
                continue
            peak_bytes = max(peak_bytes, total_bytes)
        else:
            if exit_status:
                sys.exit(f"The command {command} failed with exit status {exit_status}.")
            return time.perf_counter() - start_time, peak_bytes / 1e9


def run_slid(
    subcommand: str, config_path: Path | str, settings: Config | None = None, *flags: str
) -> dict[str, Any]:
    """Run `slid <subcommand>` and return its JSON output. Exit with its status if it fails."""
    command = [*build_command(subcommand, config_path, settings), *flags]
    process = subprocess.run(command, stdout=subprocess.PIPE, cwd=REPOSITORY_ROOT)
    if process.returncode:
        sys.exit(process.returncode)
    return json.loads(process.stdout)


def run_predict(*arguments: str | Path) -> pd.DataFrame:
    """Run `slid predict --json` with `arguments`, and return a row for each prediction."""
    _, output_lines = time_command([*SLID_COMMAND, "predict", "--json", *arguments])
    return pd.DataFrame(map(json.loads, output_lines))
