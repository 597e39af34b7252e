"""Benchmarks of `slid diarize` on synthetic recordings, scored by pyannote.metrics (no collar)."""

import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from pyannote.core import Annotation, Segment, Timeline

from benchmarks.audio_files import SAMPLE_RATE
from benchmarks.code_switching import (
    GAP_SECONDS_BY_KIND,
    LabelledSpan,
    Recording,
    Turn,
    build_turns,
    concatenate_turns,
    group_monolingual_turns,
    group_multilingual_turns,
)
from benchmarks.commands import SLID_COMMAND, measure_time_and_memory, time_command
from benchmarks.experiments import WHISPER_CONFIG, create_experiment, train_fold_models
from benchmarks.harness import Row, print_table

# Debian's asterisk-core-sounds-en-wav and -es-wav, both recorded by Allison Smith.
PROMPT_DIRECTORY = Path(os.environ.get("ASTERISK_SOUNDS", "/usr/share/asterisk/sounds"))
PROMPT_SUBDIRECTORY_BY_LABEL = {"en": "en_US_f_Allison", "es": "es_MX_f_Allison"}
MIN_PROMPT_SECONDS = 2
METRIC_HEADERS = [
    "Confusion",
    "Missed speech",
    "False alarm, of gap time",
    "Switches, detected for true",
    "Boundary error, s",
]

DiarizedRecording = tuple[Recording, list[LabelledSpan]]


def measure_diarization() -> None:
    """Measure diarization errors on unseen speakers, and zero-shot errors on europe6."""
    for language_set in ("europe6", "unseen6"):
        folds = [
            (model_path, build_turns(test_clips, np.random.default_rng(fold_index)))
            for fold_index, (model_path, test_clips) in enumerate(train_fold_models(language_set))
        ]
        _print_error_table(f"`{language_set}`", folds)
        if language_set == "europe6":
            all_turns = [turn for _, fold_turns in folds for turn in fold_turns]
            _print_error_table("`europe6`, zero-shot", [(None, all_turns)])


def measure_single_speaker_diarization() -> None:
    """Measure diarization errors on one speaker who alternates between English and Spanish."""
    prompt_tables = []
    for label, subdirectory in PROMPT_SUBDIRECTORY_BY_LABEL.items():
        paths = sorted((PROMPT_DIRECTORY / subdirectory).glob("[acpqv]*.wav"))
        prompt_tables.append(pd.DataFrame({"path": paths, "label": label}))
    prompts = pd.concat(prompt_tables)
    if prompts.empty:
        sys.exit(
            f"No Asterisk prompts in {PROMPT_DIRECTORY}. Install them, or set ASTERISK_SOUNDS."
        )
    is_sentence = [soundfile.info(path).duration > MIN_PROMPT_SECONDS for path in prompts["path"]]
    # Sample each language independently, so that no turn is a translation of the previous turn.
    clips = prompts[is_sentence].sample(frac=1, random_state=0).groupby("label").head(50)
    turns = build_turns(clips.assign(speaker=""), np.random.default_rng(0))
    model_path = create_experiment("europe6", WHISPER_CONFIG).train().models["lda"]
    _print_error_table("Single speaker, `europe6` model", [(model_path, turns)])
    _print_error_table("Single speaker, zero-shot", [(None, turns)])


def measure_diarization_cost() -> Iterator[Row]:
    """Time `diarize` against `predict` on 10 minutes, and measure its peak memory on an hour."""
    rng = np.random.default_rng(0)
    experiment = create_experiment("europe6", WHISPER_CONFIG)
    turns = build_turns(experiment.extract().manifest.sample(200, random_state=0), rng)
    recordings = (
        concatenate_turns(sequence, "silence", rng) for sequence in group_multilingual_turns(turns)
    )
    samples = np.concatenate([recording.samples for recording in recordings])
    model_options = ["--model", str(experiment.train().models["lda"])]
    with tempfile.TemporaryDirectory() as directory:
        short_path = f"{directory}/short.flac"
        hour_path = f"{directory}/hour.flac"
        soundfile.write(short_path, samples[: 600 * SAMPLE_RATE].clip(-1, 1), SAMPLE_RATE)
        soundfile.write(hour_path, np.resize(samples, 3600 * SAMPLE_RATE).clip(-1, 1), SAMPLE_RATE)
        for mode, options in {"with a model": model_options, "zero-shot": []}.items():
            arguments = [short_path, "--json", "--jobs=1", *options]
            diarize_seconds, _ = time_command([*SLID_COMMAND, "diarize", *arguments])
            predict_seconds, _ = time_command([*SLID_COMMAND, "predict", *arguments])
            yield [
                f"`diarize` of 10 minutes, {mode}, against `predict`",
                f"{diarize_seconds:.1f} s; {predict_seconds:.1f} s",
                f"{diarize_seconds / predict_seconds:.2f} x",
            ]
        html_options = ["--html", f"{directory}/page.html", "--embed-audio", "--quiet"]
        command = [*SLID_COMMAND, "diarize", hour_path, *model_options, *html_options]
        seconds, peak_gigabytes = measure_time_and_memory(command)
        yield [
            "`diarize --html --embed-audio` of an hour, on all cores",
            f"{seconds:.0f} s, {peak_gigabytes:.2f} GB",
            "",
        ]


def _print_error_table(title: str, folds: Sequence[tuple[Path | None, list[Turn]]]) -> None:
    """Print diarization errors by gap kind, and the false switches in monolingual recordings.

    Each turn occurs in a multilingual recording without gaps, in one with gaps, and in a
    monolingual recording.

    Args:
        title: The first header cell.
        folds: Pairs of a model path (None for zero-shot Whisper) and its test turns.
    """
    rng = np.random.default_rng(0)
    gap_kinds = cycle(kind for kind in GAP_SECONDS_BY_KIND if kind != "none")
    results_by_condition: dict[str, list[DiarizedRecording]] = {
        condition: [] for condition in (*GAP_SECONDS_BY_KIND, "monolingual")
    }
    for model_path, turns in folds:
        cases = []
        for sequence in group_multilingual_turns(turns):
            for gap_kind in ("none", next(gap_kinds)):
                cases.append((gap_kind, concatenate_turns(sequence, gap_kind, rng)))
        for sequence in group_monolingual_turns(turns):
            cases.append(("monolingual", concatenate_turns(sequence, "silence", rng)))
        hypotheses = _diarize_recordings(model_path, (recording for _, recording in cases))
        for (condition, recording), hypothesis in zip(cases, hypotheses):
            results_by_condition[condition].append((recording, hypothesis))

    monolingual_results = results_by_condition.pop("monolingual")
    rows = (
        ["", gap_kind, *_compute_error_cells(results)]
        for gap_kind, results in results_by_condition.items()
        if results
    )
    print_table([title, "Gap between turns", *METRIC_HEADERS], rows)
    correct_count = sum(not _find_switches(hypothesis) for _, hypothesis in monolingual_results)
    print(
        f"\nMonolingual recordings without a false switch: {correct_count} of "
        f"{len(monolingual_results)}.",
        flush=True,
    )


def _diarize_recordings(
    model_path: Path | None, recordings: Iterable[Recording]
) -> list[list[LabelledSpan]]:
    """Run `slid diarize` once on all `recordings`, and return the spans of each."""
    spans_by_path: dict[str, list[LabelledSpan]] = {}
    with tempfile.TemporaryDirectory() as directory:
        for index, recording in enumerate(recordings):
            path = f"{directory}/{index}.wav"
            soundfile.write(path, recording.samples, SAMPLE_RATE, "FLOAT")
            spans_by_path[path] = []
        command = [*SLID_COMMAND, "diarize", directory, "--json", "--quiet"]
        if model_path:
            command += ["--model", str(model_path)]
        _, output_lines = time_command(command)
    for record in map(json.loads, output_lines):
        span = LabelledSpan(record["start"], record["end"], record["label"] or "unknown")
        spans_by_path[record["path"]].append(span)
    return list(spans_by_path.values())


def _compute_error_cells(results: list[DiarizedRecording]) -> Row:
    """Compute the cells under `METRIC_HEADERS`.

    The label "unknown" counts as confusion. Each reference switch has two boundaries: the end of
    one turn and the start of the next.
    """
    from pyannote.metrics.identification import IdentificationErrorRate  # in the dev extra

    metric = IdentificationErrorRate()
    boundary_errors = []
    gap_seconds = 0.0
    detected_switch_count = 0
    for (samples, reference), hypothesis in results:
        extent = Segment(0, len(samples) / SAMPLE_RATE)
        metric(_build_annotation(reference), _build_annotation(hypothesis), uem=Timeline([extent]))
        gap_seconds += extent.duration - sum(span.end - span.start for span in reference)
        detected_switches = _find_switches(hypothesis)
        detected_switch_count += len(detected_switches)
        detected_boundaries = np.array(detected_switches or [(np.inf, np.inf)])
        for reference_switch in _find_switches(reference):
            boundary_errors.append(np.abs(detected_boundaries - reference_switch).min(axis=0))
    return [
        f"{100 * metric['confusion'] / metric['total']:.1f}",
        f"{100 * metric['missed detection'] / metric['total']:.1f}",
        f"{100 * metric['false alarm'] / gap_seconds:.0f}" if gap_seconds > 1 else "",
        f"{detected_switch_count} for {len(boundary_errors)}",
        f"{np.median(boundary_errors):.2f}",
    ]


def _find_switches(spans: list[LabelledSpan]) -> list[tuple[float, float]]:
    """Return (end of the previous span, start of the next span) for each change of label."""
    return [
        (previous_span.end, next_span.start)
        for previous_span, next_span in pairwise(spans)
        if previous_span.label != next_span.label
    ]


def _build_annotation(spans: list[LabelledSpan]) -> Annotation:
    annotation = Annotation()
    for start, end, label in spans:
        annotation[Segment(start, end)] = label
    return annotation
