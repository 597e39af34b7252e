"""Speed benchmarks, which print the table of docs/speed.md. Command times include start-up."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.cascade import measure_cascade_speed, measure_cascade_training
from benchmarks.commands import (
    SLID_COMMAND,
    build_command,
    measure_time_and_memory,
    time_command,
    write_config,
)
from benchmarks.diarization import measure_diarization_cost
from benchmarks.expanded_corpus import build_expanded_corpus
from benchmarks.gpu import measure_gpu_inference
from benchmarks.harness import Row, print_table, select_benchmarks
from benchmarks.selection_speed import (
    measure_lda_fitness_speed,
    measure_repeated_searches,
    measure_search_speed,
)
from benchmarks.whisper import (
    measure_cold_start,
    measure_whisper_extraction,
    measure_zero_shot_speed,
)
from benchmarks.wide_selection import (
    measure_accuracy_in_equal_time,
    measure_default_search,
    measure_filter_speed,
)
from reproduce.corpora import RUNS_DIRECTORY, Config, get_corpus_directory

WORK_DIRECTORY = RUNS_DIRECTORY / "bench_scratch"
SELECTION_SUBDIRECTORIES = ("bench_speed", ".finished/searches")
HS_NMR: Config = {"select.method": "hs_nmr"}
DECODE_SCRIPT = """
import pathlib, sys, soundfile, soxr
for path in pathlib.Path(sys.argv[1]).rglob("*.mp3"):
    soxr.resample(*soundfile.read(path), 16_000)
"""


def measure_seconds(command: list[str]) -> float:
    seconds, _ = time_command(command)
    return seconds


def prepare_command(subcommand: str, clip_count: int, settings: Config | None = None) -> list[str]:
    """Write a corpus of `clip_count` clips and its config, and return a quiet command for them."""
    corpus_config = {"layout": "manifest", "path": str(build_expanded_corpus(clip_count))}
    config = {"corpus": corpus_config, "runs": str(WORK_DIRECTORY)}
    return [*build_command(subcommand, write_config("bench_speed", config), settings), "--quiet"]


def clear_cache(*subdirectories: str) -> None:
    """Delete `subdirectories` of `WORK_DIRECTORY`, or the whole directory if none is given."""
    for subdirectory in subdirectories or [""]:
        shutil.rmtree(WORK_DIRECTORY / subdirectory, ignore_errors=True)


def measure_parallel_speedup() -> Iterator[Row]:
    """Time `extract` and `select` on one and two cores, as the minimum of two runs each."""
    cases: list[tuple[str, str, Config, tuple[str, ...]]] = [
        ("`extract`", "extract", {}, ()),
        (
            "`select`, one fold",
            "select",
            HS_NMR | {"split.test_size": 0.25},
            SELECTION_SUBDIRECTORIES,
        ),
        ("`select`, five folds", "select", HS_NMR, SELECTION_SUBDIRECTORIES),
    ]
    for title, subcommand, settings, cleared_subdirectories in cases:
        seconds_by_job_count: dict[int, list[float]] = {1: [], 2: []}
        for job_count in (1, 2, 1, 2):
            clear_cache(*cleared_subdirectories)
            command = prepare_command(subcommand, 7000, settings | {"compute.jobs": job_count})
            seconds_by_job_count[job_count].append(measure_seconds(command))
        serial_seconds = min(seconds_by_job_count[1])
        parallel_seconds = min(seconds_by_job_count[2])
        yield [
            f"{title}, two cores against one",
            f"{parallel_seconds:.1f} s; {serial_seconds:.1f} s",
            f"{serial_seconds / parallel_seconds:.2f} x as fast",
        ]


def measure_mp3_extraction() -> Iterator[Row]:
    clear_cache()
    corpus_directory = str(get_corpus_directory("common_voice"))
    settings = {"corpus": {"layout": "common_voice", "path": corpus_directory}, "compute.jobs": 1}
    decode_seconds = measure_seconds([sys.executable, "-c", DECODE_SCRIPT, corpus_directory])
    extract_seconds = measure_seconds(prepare_command("extract", 1, settings))
    yield [
        "`extract` from MP3, against decoding and resampling",
        f"{extract_seconds:.1f} s; {decode_seconds:.1f} s",
        f"{extract_seconds / decode_seconds:.2f} x",
    ]


def measure_start_up() -> Iterator[Row]:
    """Time two commands against a scikit-learn import, as the minimum of six runs each."""

    def measure_min_seconds(command: list[str]) -> float:
        return min(measure_seconds(command) for _ in range(6))

    clear_cache()
    commands_by_title = {
        "A cached `evaluate`": prepare_command("evaluate", 7000, {"select.budget": 40}),
        "`slid --help`": [*SLID_COMMAND, "--help"],
    }
    import_seconds = measure_min_seconds([sys.executable, "-c", "import sklearn.svm"])
    for title, command in commands_by_title.items():
        seconds = measure_min_seconds(command)
        yield [
            f"{title}, against `import sklearn.svm`",
            f"{seconds:.2f} s; {import_seconds:.2f} s",
            f"{seconds / import_seconds:.2f} x",
        ]


def measure_corpus_scaling() -> Iterator[Row]:
    """Measure the time and peak memory of each stage on 7000 and 70,000 clips."""
    stages = ("extract", "select", "evaluate")
    costs = {}
    for clip_count in (7000, 70_000):
        clear_cache()
        for stage in stages:
            costs[stage, clip_count] = measure_time_and_memory(
                prepare_command(stage, clip_count, HS_NMR)
            )
    for stage in stages:
        small_seconds, small_gigabytes = costs[stage, 7000]
        large_seconds, large_gigabytes = costs[stage, 70_000]
        yield [
            f"`{stage}` of 70,000 clips, against 7000",
            f"{large_seconds:.0f} s, {large_gigabytes:.2f} GB; "
            f"{small_seconds:.1f} s, {small_gigabytes:.2f} GB",
            f"{large_seconds / small_seconds:.1f} x time, "
            f"{large_gigabytes / small_gigabytes:.1f} x memory",
        ]


def measure_incremental_extraction() -> Iterator[Row]:
    clear_cache()
    initial_seconds = measure_seconds(prepare_command("extract", 70_000))
    incremental_seconds = measure_seconds(prepare_command("extract", 70_700))
    yield [
        "`extract` of 1% more clips, against the initial extraction",
        f"{incremental_seconds:.1f} s; {initial_seconds:.0f} s",
        f"{incremental_seconds / initial_seconds:.1%}",
    ]


def measure_manifest_sampling() -> Iterator[Row]:
    """Time `slid status`, which reads and samples a Common Voice TSV file of a million rows."""
    clear_cache()
    with tempfile.TemporaryDirectory() as directory:
        tsv_path = Path(directory, "de/validated.tsv")
        tsv_path.parent.mkdir()
        lines = (
            f"{index % 20_000:0128x}\tclip_{index}.mp3\tEin Satz mit der Nummer {index}.\t2\t0\n"
            for index in range(10**6)
        )
        tsv_path.write_text("client_id\tpath\tsentence\tup\tdown\n" + "".join(lines))
        corpus_config = {"layout": "common_voice", "path": directory, "per_label": 500}
        command = prepare_command("status", 1, {"corpus": corpus_config})
        command.remove("--quiet")
        seconds = measure_seconds(command)
    yield ["Sampling 500 clips from a million-row manifest", f"{seconds:.1f} s", ""]


BENCHMARKS: dict[str, Callable[[], Iterator[Row]]] = {
    "whisper_features": measure_whisper_extraction,
    "cascade": measure_cascade_speed,
    "cascade_training": measure_cascade_training,
    "whisper_untrained": measure_zero_shot_speed,
    "whisper_cold": measure_cold_start,
    "whisper_gpu": measure_gpu_inference,
    "diarization_cost": measure_diarization_cost,
    "default_search": measure_default_search,
    "filters": measure_filter_speed,
    "equal_time": measure_accuracy_in_equal_time,
    "peers": measure_search_speed,
    "small_study": measure_repeated_searches,
    "lda_engine": measure_lda_fitness_speed,
    "cores": measure_parallel_speedup,
    "mp3": measure_mp3_extraction,
    "start_up": measure_start_up,
    "long_list": measure_manifest_sampling,
    "scale": measure_corpus_scaling,
    "growth": measure_incremental_extraction,
}

if __name__ == "__main__":
    rows = (row for benchmark in select_benchmarks(BENCHMARKS) for row in benchmark())
    print_table(["Benchmark", "slid; baseline", "Ratio"], rows)
    clear_cache()
