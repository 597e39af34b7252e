"""Reader for a Kaldi data directory."""

import getopt
import math
import os
import re
import shlex
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from slidcli.corpora.base import CHANNEL_COLUMN, MAX_METADATA_FILE_BYTES, Corpus
from slidcli.corpora.paths import resolve_listed_path
from slidcli.errors import InputError
from slidcli.store.text import read_text

CHANNEL_BY_CALL_SIDE = {"A": "0", "B": "1", "-1": ""}  # -1 means that no side is specified


class RecordingSpan(NamedTuple):
    """A time span of an audio file.

    Attributes:
        path: The audio file.
        start: The start in seconds.
        end: The end in seconds, or NaN for the end of the file.
        channel: The zero-based channel index, or an empty string if it is unspecified.
    """

    path: str
    start: float = 0.0
    end: float = math.nan
    channel: str = ""


class Kaldi(Corpus):
    """A Kaldi data directory. Shell pipelines in wav.scp are never executed."""

    layout_description = "wav.scp, utt2lang and utt2spk, and optionally segments"

    @classmethod
    def find_corpus_path(cls, path: Path) -> Path | None:
        return path if (path / "wav.scp").is_file() else None

    def read_clip_table(self) -> pd.DataFrame:
        recordings = {
            recording_id: self._parse_wav_entry(recording_id, entry)
            for recording_id, entry in self._read_mapping("wav.scp").items()
        }
        labels = self._read_mapping("utt2lang")
        speakers = self._read_mapping("utt2spk") if (self.path / "utt2spk").exists() else {}
        # By Kaldi's convention, an identity mapping means that the speakers are unknown.
        if all(utterance_id == speaker for utterance_id, speaker in speakers.items()):
            speakers = {}
        rows = []
        for utterance_id, (recording_id, span) in self._read_utterances(recordings).items():
            label = labels.get(utterance_id) or labels.get(recording_id)
            if not label:
                raise InputError(f"{self.path / 'utt2lang'} has no label for {utterance_id}.")
            speaker = speakers.get(utterance_id, "")
            rows.append((utterance_id, label, speaker, recording_id, *span))
        columns = ["id", "label", "speaker", "recording", "path", "start", "end", CHANNEL_COLUMN]
        clips = pd.DataFrame(rows, columns=columns)
        return clips if (clips[CHANNEL_COLUMN] != "").any() else clips.drop(columns=CHANNEL_COLUMN)

    def _read_mapping(self, filename: str) -> dict[str, str]:
        """Read the Kaldi table `filename`, which has a key and a value on each line."""
        path = self.path / filename
        lines = read_text(path, MAX_METADATA_FILE_BYTES).splitlines()
        mapping: dict[str, str] = {}
        for line_number, line in enumerate(lines, 1):
            fields = line.strip().split(maxsplit=1)
            if not fields:
                continue
            if len(fields) < 2:
                raise InputError(f"{path}, line {line_number}: {fields[0]} has no value.")
            key, value = fields
            if mapping.setdefault(key, value) != value:
                raise InputError(
                    f"{path}, line {line_number}: {key} has conflicting values "
                    f"'{mapping[key]}' and '{value}'."
                )
        return mapping

    def _parse_wav_entry(self, recording_id: str, entry: str) -> RecordingSpan:
        """Parse the wav.scp `entry` of `recording_id`, which is a path or a sph2pipe command."""
        is_pipeline = entry.endswith("|") or entry.startswith("|")
        span = _parse_sph2pipe_command(entry) if is_pipeline else RecordingSpan(entry)
        if span is None:
            raise InputError(
                f"{self.path / 'wav.scp'}: the entry for {recording_id} is a shell pipeline, which "
                "slid never runs. Use an audio file path, or exactly 'sph2pipe [-c N] FILE |'."
            )
        # A relative path starts at the recipe directory, which is an ancestor of this directory.
        candidate_paths = (
            resolve_listed_path(directory, span.path)
            for directory in (self.path, *self.path.parents)
        )
        default_path = resolve_listed_path(self.path, span.path)
        return span._replace(path=next(filter(os.path.exists, candidate_paths), default_path))

    def _read_utterances(
        self, recordings: dict[str, RecordingSpan]
    ) -> dict[str, tuple[str, RecordingSpan]]:
        """Return the recording id and the span of each utterance, by utterance id.

        Without a segments file, each of `recordings` is one utterance.
        """
        segments_path = self.path / "segments"
        if not segments_path.exists():
            return {recording_id: (recording_id, span) for recording_id, span in recordings.items()}
        utterances = {}
        for utterance_id, entry in self._read_mapping("segments").items():
            recording_id, *fields = entry.split()
            recording = recordings.get(recording_id)
            span = _parse_segment(recording, fields) if recording else None
            if span is None:
                raise InputError(
                    f"{segments_path}: {utterance_id} has '{entry}'; expected a recording id from "
                    "wav.scp, a start time, a later end time, and an optional zero-based channel."
                )
            utterances[utterance_id] = recording_id, span
        return utterances


def _parse_segment(recording: RecordingSpan, fields: list[str]) -> RecordingSpan | None:
    """Parse `fields` (start, end, optional channel) to a span of `recording`, or return None."""
    try:
        start, end = map(float, fields[:2])
    except ValueError:
        return None
    channel = " ".join(fields[2:])
    channel = CHANNEL_BY_CALL_SIDE.get(channel.upper(), channel)
    if not (0 <= start < math.inf and (end > start or end == -1)):
        return None
    if not re.fullmatch(r"[0-9]{0,4}", channel):
        return None
    end = min(recording.start + end, recording.end) if 0 < end < math.inf else recording.end
    # A sph2pipe command that selects a channel outputs only that channel, so it takes precedence.
    return RecordingSpan(recording.path, recording.start + start, end, recording.channel or channel)


def _parse_sph2pipe_command(command: str) -> RecordingSpan | None:
    """Return the span that a `command` such as `sph2pipe -f wav -p -c 1 FILE |` would output.

    The result is None for any other pipeline.
    """
    try:
        program, *arguments = shlex.split(command.removesuffix("|"))
        option_pairs, (path,) = getopt.gnu_getopt(arguments, "f:puac:t:")
        options = dict(option_pairs)
        channel = {"": "", "1": "0", "2": "1"}[options.get("-c", "")]
        start, end = options.get("-t", ":").split(":")
        span = RecordingSpan(path, float(start or 0), float(end or "nan"), channel)
    except (ValueError, KeyError, getopt.GetoptError):
        return None
    is_valid = 0 <= span.start < math.inf and (math.isnan(span.end) or span.end > span.start)
    return span if is_valid and os.path.basename(program) == "sph2pipe" else None
