"""Benchmark the GPU run time of Whisper against unbatched inference and against the CPU."""

import json
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import soundfile

from benchmarks.audio_files import SAMPLE_RATE
from benchmarks.commands import SLID_COMMAND, build_command, time_command
from benchmarks.harness import Row
from benchmarks.whisper import WORK_DIRECTORY, format_speedup_row, prepare_cold_run
from reproduce.corpora import REPOSITORY_ROOT
from slidcli.audio.decode import decode_audio
from slidcli.audio.front_end import FrontEnd
from slidcli.features.neural.backends import has_gpu
from slidcli.features.whisper import DEFAULT_CHECKPOINT, Whisper

DEMO_DIRECTORY = REPOSITORY_ROOT / "data/demo"
SPEED_FACTORS = np.linspace(0.85, 1.15, 20)


def measure_gpu_inference(checkpoint: str = DEFAULT_CHECKPOINT) -> Iterator[Row]:
    """Yield the GPU rows for `checkpoint`, or no rows if there is no GPU."""
    if has_gpu():
        yield _measure_batching(checkpoint)
        yield _measure_extraction(checkpoint)
        yield _measure_label_agreement(checkpoint)


def _measure_batching(checkpoint: str) -> Row:
    whisper = Whisper(kind="whisper", checkpoint=checkpoint).resolve_defaults()
    inputs = []
    for path in sorted(DEMO_DIRECTORY.rglob("*.flac")):
        segment = next(FrontEnd().segment_audio(decode_audio(str(path))))
        inputs.append(whisper.prepare_input(segment, SAMPLE_RATE))

    def time_batches(batches: list[list[Any]]) -> float:
        start_time = time.perf_counter()
        for batch in batches:
            whisper.extract_batch(batch, SAMPLE_RATE)
        return time.perf_counter() - start_time

    time_batches([inputs[:2]])  # the warm-up loads the model
    batched_seconds = time_batches([inputs])
    unbatched_seconds = time_batches([[clip_input] for clip_input in inputs])
    title = f"Inference on {len(inputs)} clips, batched against unbatched"
    return format_speedup_row(title, batched_seconds, unbatched_seconds)


def _measure_extraction(checkpoint: str) -> Row:
    """Time `slid extract` on the demo's clips at each of `SPEED_FACTORS`, on GPU and CPU."""
    demo_clips = pd.read_csv(DEMO_DIRECTORY / "manifest.csv")
    clips = demo_clips.merge(pd.Series(SPEED_FACTORS, name="speed_factor"), how="cross")
    (WORK_DIRECTORY / "audio").mkdir(parents=True, exist_ok=True)
    output_paths = [WORK_DIRECTORY / f"audio/{index}.flac" for index in clips.index]
    for output_path, clip in zip(output_paths, clips.itertuples()):
        samples, sample_rate = soundfile.read(DEMO_DIRECTORY / clip.path)
        soundfile.write(output_path, samples, round(sample_rate * clip.speed_factor * 1.2))

    def time_extraction(backend: str) -> float:
        features = [{"kind": "whisper", "checkpoint": checkpoint, "backend": backend}]
        config = {"features": features, "audio": {"sample_rate": 8000}, "augment": []}
        config |= {"cascade": False}
        config_path = prepare_cold_run(clips.assign(path=output_paths), config)
        seconds, _ = time_command([*build_command("extract", config_path), "--quiet"])
        return seconds

    title = f"`extract` of {len(clips)} clips, against all CPU cores"
    return format_speedup_row(title, time_extraction("cuda"), time_extraction("onnx"))


def _measure_label_agreement(checkpoint: str) -> Row:
    def predict_labels(*options: str) -> pd.Series:
        arguments = ["--json", "--checkpoint", checkpoint, str(DEMO_DIRECTORY), *options]
        _, output_lines = time_command([*SLID_COMMAND, "predict", *arguments])
        return pd.Series([json.loads(line)["label"] or "" for line in output_lines])

    gpu_labels = predict_labels("--backend=cuda")
    cpu_labels = predict_labels("--backend=onnx", "--precision=float32")
    title = "Zero-shot `predict`, labels equal to the CPU's in float32"
    return [title, f"{(gpu_labels == cpu_labels).sum()} of {len(gpu_labels)}", ""]
