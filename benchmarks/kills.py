"""Kill each stage repeatedly, and check that the results equal those of an uninterrupted run."""

import itertools
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.commands import build_command, run_slid
from benchmarks.harness import print_table
from reproduce.corpora import REPOSITORY_ROOT
from slidcli.extraction.scheduler import MAX_CHUNK_CLIPS

STAGES = ("extract", "select", "train", "evaluate", "compare")
MAX_KILLS_PER_STAGE = 7
WORKER_EXIT_TIMEOUT_SECONDS = 10
SETTINGS = {
    "select.budget": 2500,
    "compute.jobs": 2,
    "audio.durations": [1, 0.5],
    "compare.vary": {"select.method": ["hs", "bgwo"]},
}
SIGNAL_CYCLE = itertools.cycle([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT])


def list_output_files(runs_directory: Path) -> set[tuple[Path, int]]:
    """Return the path and modification time in nanoseconds of each checkpoint and result file."""
    output_files = set()
    for extension in ("npz", "pdf", "csv"):
        for path in runs_directory.rglob(f"*.{extension}"):
            try:
                output_files.add((path, path.stat().st_mtime_ns))
            except FileNotFoundError:
                continue
    return output_files


def start_and_kill_stage(stage: str, runs_directory: Path, rng: np.random.Generator) -> bool:
    """Start `stage`, and signal it at a random delay after its first write.

    Returns:
        Whether the process was killed. False if it completed first.
    """
    initial_files = list_output_files(runs_directory)
    command = build_command(stage, "demo.yaml", SETTINGS | {"runs": str(runs_directory)})
    process = psutil.Popen(
        command, cwd=REPOSITORY_ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None and list_output_files(runs_directory) <= initial_files:
        time.sleep(0.02)
    max_delay_seconds = 1.0 if stage in ("select", "compare") else 0.05
    time.sleep(rng.uniform(0, max_delay_seconds))
    if process.poll() is not None:
        if process.returncode:
            sys.exit(f"slid {stage} failed with exit status {process.returncode}.")
        return False

    workers = process.children(recursive=True)
    process.send_signal(next(SIGNAL_CYCLE))
    process.wait()
    deadline = time.monotonic() + WORKER_EXIT_TIMEOUT_SECONDS
    while any(map(is_process_alive, workers)):
        if time.monotonic() > deadline:
            sys.exit(
                f"A worker of slid {stage} is still running {WORKER_EXIT_TIMEOUT_SECONDS} s "
                "after its parent process exited."
            )
        time.sleep(0.05)
    return True


def is_process_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def load_results(run_directory: Path) -> dict[str, bytes | str]:
    """Load the masks, models, predictions and scores in `run_directory`, excluding timings."""
    results: dict[str, bytes | str] = {}
    for path in run_directory.rglob("*.npz"):
        with np.load(path) as arrays:
            for name in arrays:
                if name != "seconds":
                    results[f"{path.relative_to(run_directory)}:{name}"] = arrays[name].tobytes()
    for pattern in ("predictions.csv", "predictions/*", "compare-*/table.csv"):
        for path in run_directory.glob(pattern):
            table = pd.read_csv(path).filter(regex="^(?!.*seconds)")
            results[str(path.relative_to(run_directory))] = table.to_csv()
    return results


def main(work_directory: Path) -> None:
    rng = np.random.default_rng(0)
    reference_directory = work_directory / "uninterrupted"
    killed_directory = work_directory / "killed"
    rows = []
    for stage in STAGES:
        reference_run = run_slid(stage, "demo.yaml", SETTINGS | {"runs": str(reference_directory)})
        kill_count = 0
        while kill_count < MAX_KILLS_PER_STAGE:
            if not start_and_kill_stage(stage, killed_directory, rng):
                break
            kill_count += 1
        resumed_run = run_slid(stage, "demo.yaml", SETTINGS | {"runs": str(killed_directory)})
        remaining_work = (
            f"{resumed_run[counter]} of {reference_run[counter]}"
            for counter in ("extracted", "evaluations")
        )
        rows.append([stage, str(kill_count), *remaining_work])
    print_table(["Stage", "Kills", "Segments in the final run", "Evaluations in it"], rows)

    actual = load_results(Path(resumed_run["run"]))
    expected = load_results(Path(reference_run["run"]))
    shard_paths = killed_directory.glob("cache/shards/*/*.npz")
    shard_sizes = [len(np.load(path)["clips"]) for path in shard_paths]
    print(
        f"\nCompared {len(actual)} arrays and tables. The shards contain {sum(shard_sizes)} clips "
        f"(maximum: 2 x 288), and the largest has {max(shard_sizes)} (maximum: {MAX_CHUNK_CLIPS})."
    )
    mismatched_names = [
        name for name in actual | expected if actual.get(name) != expected.get(name)
    ]
    if mismatched_names:
        sys.exit(f"These results differ from the uninterrupted run: {', '.join(mismatched_names)}")
    print("The results are identical.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
