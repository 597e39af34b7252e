"""The report section of a corpus audit, and its CSV lists of clips."""

from pathlib import Path

import pandas as pd

from slidcli.audio.decode import Channel
from slidcli.audit.corpus_audit import CorpusAudit
from slidcli.corpora.base import get_audio_spans
from slidcli.errors import format_count
from slidcli.report.column_formats import CONFOUND_COLUMN_FORMATS, PERCENTAGE_FORMAT
from slidcli.report.page import Section
from slidcli.report.page_audio import encode_data_url, make_link
from slidcli.report.tables import Table
from slidcli.store.spreadsheet import write_csv

MAX_LABEL_ERROR_ROWS = 30
MAX_ROWS_PER_DEFECT = 5
MAX_PLAYBACK_SECONDS = 15


def write_clip_lists(output_directory: Path, audit: CorpusAudit) -> list[Path]:
    """Write the suspected label errors and the audio defects of `audit`, and return both paths."""
    return [
        write_csv(output_directory / "suspects.csv", audit.suspected_label_errors),
        write_csv(output_directory / "flawed.csv", audit.audio_defects),
    ]


def build_section(
    audit: CorpusAudit, channel: Channel, page_directory: Path, embed_audio: bool
) -> Section:
    """Build the section that lists the findings of `audit`, with a player for each listed clip.

    Args:
        audit: The result of the audit.
        channel: The audio channel that the config selects.
        page_directory: The directory of the HTML page, to which audio links are relative.
        embed_audio: Whether to embed each clip's first `MAX_PLAYBACK_SECONDS` instead of a link.
    """

    def build_clip_table(
        name: str, title: str, clips: pd.DataFrame, columns: list[str], note: str
    ) -> Table:
        spans = []
        if audit.measured_clip_count:
            spans = get_audio_spans(audit.clips.loc[clips["id"]], channel)
        if embed_audio:
            urls = [encode_data_url(*span.truncate_to(MAX_PLAYBACK_SECONDS)) for span in spans]
        else:
            urls = [make_link(span.path, page_directory, span.start, span.end) for span in spans]
        return Table(name, title, clips[["id", "label", *columns]], note, audio_urls=urls)

    tables = []
    if len(audit.confounds):
        tables.append(_build_confound_table(audit.confounds))

    ranked_clips = audit.suspected_label_errors
    misclassified_clips = ranked_clips[ranked_clips["label"] != ranked_clips["predicted"]]
    if len(misclassified_clips):
        note = (
            f"The predicted label differs for {format_count(len(misclassified_clips), 'clip')}. "
            f"suspects.csv ranks all {len(ranked_clips)}."
        )
        clips = misclassified_clips[:MAX_LABEL_ERROR_ROWS]
        columns = ["predicted", "p_label", "p_predicted"]
        title = "Misclassified clips, most likely label errors first"
        tables.append(build_clip_table("suspects", title, clips, columns, note))

    if len(audit.audio_defects):
        clips = audit.audio_defects.groupby("flaw").head(MAX_ROWS_PER_DEFECT)
        clips = clips.assign(flaw=clips["flaw"].str.replace("_", " "))
        note = f"flawed.csv has the full list ({format_count(len(audit.audio_defects), 'row')})."
        title = "Audio defects" if audit.has_audio else "Identical rows"
        tables.append(build_clip_table("flawed", title, clips, ["flaw", "copy_of"], note))

    text = "" if audit.findings else "The audit found no problems."
    if 0 < audit.measured_clip_count < len(audit.clips):
        text += (
            " Confounds, clipping and silence were measured on "
            f"{audit.measured_clip_count} of {len(audit.clips)} clips."
        )
    messages = [finding.message for finding in audit.findings]
    return Section("Corpus audit", tables, text, bullet_points=messages)


def _build_confound_table(confounds: pd.DataFrame) -> Table:
    frame = confounds.drop(columns="code")
    frame["most separable label"] = frame["most separable label"].where(frame["AUC"] > 0.5)
    note = (
        "Each row scores a classifier that is trained on one confound (cue) only, on unseen "
        "speakers where possible. An AUC of 1 separates that label from all others; 0.5 is chance."
    )
    return Table(
        "shortcuts",
        "Confounds that may predict the label",
        frame,
        note,
        default_format=PERCENTAGE_FORMAT,
        column_formats=CONFOUND_COLUMN_FORMATS,
    )
