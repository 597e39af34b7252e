"""Command times with whisper-small, against CTranslate2 and faster-whisper."""

import csv
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import (
    PEER_PYTHON,
    SLID_COMMAND,
    Command,
    build_command,
    time_command,
    write_config,
)
from benchmarks.experiments import FAST_WHISPER_CONFIG, create_experiment
from benchmarks.harness import Row
from reproduce.corpora import REPOSITORY_ROOT, RUNS_DIRECTORY, Config, get_corpus_directory
from slidcli.features.whisper import DEFAULT_CHECKPOINT
from slidcli.inference.languages import LANGUAGE_NAME_BY_CODE, resolve_language_code

WORK_DIRECTORY = RUNS_DIRECTORY / "bench_whisper"
CLIP_COUNT = 300
# Cases are interleaved and the minimum time is reported, because other load only adds time.
EXTRACTION_REPEAT_COUNT = 2
COLD_START_REPEAT_COUNT = 5

time_cpu_command = partial(
    time_command, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="-1"
)


def prepare_peer_command(task: str, paths: pd.Series) -> Command:
    """Return the command that runs `task` ("encode" or "detect") of whisper_peer.py on `paths`.

    The first call converts the default checkpoint to CTranslate2's format.
    """
    model_directory = WORK_DIRECTORY / "ctranslate2"
    if not (model_directory / "model.bin").exists():
        # The converter requires torch, so it runs in this environment instead of .venv-peers.
        conversion_script = (
            "from ctranslate2.converters import TransformersConverter\n"
            f"TransformersConverter({DEFAULT_CHECKPOINT!r}, copy_files=['tokenizer.json'])"
            f".convert({str(model_directory)!r}, quantization='int8', force=True)"
        )
        subprocess.run([sys.executable, "-c", conversion_script], check=True)
    script_path = REPOSITORY_ROOT / "benchmarks/whisper_peer.py"
    return [PEER_PYTHON, script_path, task, model_directory, write_file_list(paths)]


def write_file_list(paths: pd.Series) -> Path:
    """Write `paths` to a text file, one per line, and return its path."""
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    file_list_path = WORK_DIRECTORY / "clips.txt"
    file_list_path.write_text("\n".join(paths))
    return file_list_path


def sample_clips(corpus_name: str, clip_count: int) -> pd.DataFrame:
    """Sample `clip_count` sentences in languages for which Whisper has a language token."""
    corpus_directory = get_corpus_directory(corpus_name)
    if corpus_name == "fleurs":
        clips = pd.read_csv(corpus_directory / "manifest.csv")
    else:
        clips = pd.concat(
            pd.read_csv(tsv_path, sep="\t", quoting=csv.QUOTE_NONE, keep_default_na=False)
            .query("segment == ''")
            .assign(label=tsv_path.parent.name, speaker=lambda table: table["client_id"])
            for tsv_path in sorted(corpus_directory.glob("*/validated.tsv"))
        )
        clips["path"] = clips["label"] + "/clips/" + clips["path"]
    clips["path"] = [str(corpus_directory / path) for path in clips["path"]]
    clips["label"] = clips["label"].map(resolve_language_code)
    return clips[clips["label"].isin(LANGUAGE_NAME_BY_CODE)].sample(clip_count, random_state=0)


def prepare_cold_run(clips: pd.DataFrame, config: Config) -> Path:
    """Delete the cache, write a manifest of `clips` and a config, and return the config's path."""
    runs_directory = WORK_DIRECTORY / "runs"
    manifest_path = WORK_DIRECTORY / "clips.csv"
    shutil.rmtree(runs_directory, ignore_errors=True)
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    clips[["path", "label", "speaker"]].to_csv(manifest_path, index=False)
    base_config = {
        "corpus": {"layout": "manifest", "path": str(manifest_path)},
        "runs": str(runs_directory),
    }
    return write_config("bench_whisper", base_config | config)


def format_speedup_row(
    title: str, seconds: float, baseline_seconds: float, suffix: str = ""
) -> Row:
    """Return a row with both times, followed by `suffix`, and the speedup over the baseline."""
    decimal_count = 1 if seconds > 10 else 2
    times = f"{seconds:.{decimal_count}f} s; {baseline_seconds:.{decimal_count}f} s"
    return [title, times + suffix, f"{baseline_seconds / seconds:.2f} x as fast"]


def measure_whisper_extraction() -> Iterator[Row]:
    """Time `slid extract` against CTranslate2's encoder, and on two cores."""
    # Exclude the clips that `extract` skips, so that both sides process the same audio.
    result = create_experiment("css10", {}).extract()
    usable_clips = result.manifest[~result.manifest["id"].isin(result.skipped["id"])]
    clips = usable_clips.sample(CLIP_COUNT, random_state=0)

    def time_extraction(features: list, job_count: int = 1) -> float:
        # The baseline processes each clip once, so augmentation and the cascade are disabled.
        config = {"features": features, "cascade": False, "augment": []}
        config |= {"compute": {"jobs": job_count}}
        command = [*build_command("extract", prepare_cold_run(clips, config)), "--quiet"]
        seconds, _ = time_cpu_command(command)
        return seconds

    def time_concurrent_extractions() -> float:
        """Time two independent single-core jobs, which gives the maximum two-core speedup.

        The cores share caches, and may be hardware threads of one physical core.
        """
        config = {"features": ["whisper"], "cascade": False, "augment": [], "compute": {"jobs": 1}}
        config_path = prepare_cold_run(clips, config)
        commands = [
            build_command("extract", config_path, {"runs": f"{WORK_DIRECTORY}/runs/{job_number}"})
            for job_number in (1, 2)
        ]
        with ThreadPoolExecutor(2) as executor:
            return max(seconds for seconds, _ in executor.map(time_cpu_command, commands))

    _warm_model_cache(clips["path"].iloc[0])
    timers_by_case = {
        "default": lambda: time_extraction(["whisper"]),
        "peer": lambda: time_cpu_command(prepare_peer_command("encode", clips["path"]))[0],
        "fast": lambda: time_extraction(FAST_WHISPER_CONFIG["features"]),
        "two_cores": lambda: time_extraction(["whisper"], job_count=2),
        "concurrent": time_concurrent_extractions,
    }
    min_seconds = dict.fromkeys(timers_by_case, np.inf)
    for _ in range(EXTRACTION_REPEAT_COUNT):
        for case, time_case in timers_by_case.items():
            min_seconds[case] = min(min_seconds[case], time_case())

    title = f"`extract` of {CLIP_COUNT} clips with `whisper`"
    default_seconds = min_seconds["default"]
    peer_seconds = min_seconds["peer"]
    yield format_speedup_row(
        f"{title}, against CTranslate2's encoder without padding", default_seconds, peer_seconds
    )
    yield format_speedup_row("The same with the fast recipe", min_seconds["fast"], peer_seconds)
    yield format_speedup_row(
        f"{title}, two cores against one", min_seconds["two_cores"], default_seconds
    )
    yield format_speedup_row(
        "Two single-core jobs, concurrent against sequential",
        min_seconds["concurrent"],
        2 * default_seconds,
    )


def measure_zero_shot_speed() -> Iterator[Row]:
    """Compare the time and accuracy of zero-shot `slid predict` with faster-whisper."""
    total_slid_seconds = 0.0
    total_peer_seconds = 0.0
    for corpus_name in ("common_voice", "fleurs"):
        clips = sample_clips(corpus_name, CLIP_COUNT // 2)
        _warm_model_cache(clips["path"].iloc[0])
        options = ["--json", "--jobs", "1", "--files-from", str(write_file_list(clips["path"]))]
        command = [*SLID_COMMAND, "predict", *options]
        # Time slid before and after the peer, to cancel drift in the machine's speed.
        first_seconds, output_lines = time_cpu_command(command)
        peer_seconds, peer_labels = time_cpu_command(prepare_peer_command("detect", clips["path"]))
        second_seconds, _ = time_cpu_command(command)
        slid_seconds = (first_seconds + second_seconds) / 2

        slid_labels = [json.loads(line)["label"] for line in output_lines]
        slid_accuracy = (clips["label"] == slid_labels).mean()
        peer_accuracy = (clips["label"] == peer_labels).mean()
        title = f"Zero-shot `predict`, {len(clips)} `{corpus_name}` clips, against faster-whisper"
        accuracies = f". Accuracy: {slid_accuracy:.1%}; {peer_accuracy:.1%}"
        yield format_speedup_row(title, slid_seconds, peer_seconds, accuracies)
        total_slid_seconds += slid_seconds
        total_peer_seconds += peer_seconds
    yield format_speedup_row("Both corpora", total_slid_seconds, total_peer_seconds)


def measure_cold_start() -> Iterator[Row]:
    """Time `slid predict` on one clip, against the time to import scikit-learn."""
    clips = sample_clips("common_voice", CLIP_COUNT).query("label in ['de', 'fr', 'ru']")
    config = {"features": ["whisper"], "audio": {"sample_rate": 8000}, "split": {"folds": 2}}
    _, [output_line] = time_cpu_command(build_command("train", prepare_cold_run(clips, config)))
    model_path = json.loads(output_line)["models"]["lda"]

    def measure_min_seconds(command: Command) -> float:
        return min(time_cpu_command(command)[0] for _ in range(COLD_START_REPEAT_COUNT))

    import_seconds = measure_min_seconds([sys.executable, "-c", "import sklearn.svm"])
    clip_path = REPOSITORY_ROOT / "data/demo/fr/june/agent-pass.flac"
    for title, options in (("with a model", ["--model", model_path]), ("zero-shot", [])):
        seconds = measure_min_seconds([*SLID_COMMAND, "predict", "--jobs=1", clip_path, *options])
        yield [
            f"Cold start of `predict`, {title}, against `import sklearn.svm`",
            f"{seconds:.2f} s; {import_seconds:.2f} s",
            f"{seconds / import_seconds:.2f} x",
        ]


def _warm_model_cache(clip_path: str) -> None:
    """Predict one clip, so that timings exclude the download and the ONNX graph conversion."""
    time_cpu_command([*SLID_COMMAND, "predict", clip_path])
