"""Corpora with injected confounds or audio defects, for the tests of `slid audit`."""

import numpy as np
import soundfile

from tests.helpers import create_speech_project, read_demo_rows, write_audio


def get_finding_messages(audit_result):
    """Return the message of each finding in `audit_result`, by finding code."""
    return {finding["code"]: finding["message"] for finding in audit_result["findings"]}


def create_audit_project(
    directory, transform_samples=lambda samples, row: samples, get_extension=lambda row: "wav"
):
    """Return a project of 72 clips whose labels are independent of speaker and language.

    Args:
        directory: The directory for the audio files, the manifest and the config.
        transform_samples: Takes the samples and manifest row of a clip, and returns the samples
            to write.
        get_extension: Takes the manifest row of a clip, and returns its file extension.
    """
    rows = read_demo_rows(12)
    rows["label"] = ["abc"[index % 3] for index in rows.index]
    file_names = []
    for row in rows.itertuples():
        samples = np.pad(soundfile.read(row.path)[0], 3000)
        samples += np.random.default_rng(row.Index).normal(0, 1e-3, len(samples))
        file_name = f"{row.Index}.{get_extension(row)}"
        write_audio(directory / file_name, transform_samples(samples, row))
        file_names.append(file_name)
    rows["path"] = file_names
    rows = rows[["path", "label", "speaker"]]
    return create_speech_project(directory, rows, features="mfcc_lpc", split={"folds": 3})
