"""`slid audit` detects recording properties that predict the label."""

import numpy as np
import pytest
import soundfile

from tests.audit.synthetic_corpora import create_audit_project, get_finding_messages
from tests.helpers import (
    MANIFEST_CORPUS,
    Project,
    read_csv,
    read_demo_rows,
    read_report_table,
    write_audio,
    write_manifest,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def clean_audit_result(tmp_path_factory):
    return create_audit_project(tmp_path_factory.mktemp("clean")).run_command("audit")


def test_clean_corpus_has_no_false_positive_findings(clean_audit_result):
    # The labels are arbitrary, so the classifier performs at chance level.
    assert set(get_finding_messages(clean_audit_result)) == {"weak_classifier"}


def test_label_error_ranking_includes_every_audio_clip(clean_audit_result):
    assert len(read_csv(clean_audit_result["suspects"])) == 72


def inject_confounds(samples, row):
    """Add mains hum to the clips of label "a", and triple the duration of those of "c"."""
    if row.label == "a":
        return samples + 0.003 * np.sin(2 * np.pi * 50 * np.arange(len(samples)) / 8000)
    if row.label == "c":
        return np.tile(samples, 3)
    return samples


@pytest.fixture(scope="module")
def finding_messages(tmp_path_factory):
    project = create_audit_project(
        tmp_path_factory.mktemp("confounded"),
        transform_samples=inject_confounds,
        get_extension=lambda row: "ogg" if row.label == "b" else "wav",
    )
    return get_finding_messages(project.run_command("audit"))


@pytest.mark.parametrize(
    ("finding_code", "expected_label"), [("room", "a"), ("codec", "b"), ("length", "c")]
)
def test_confound_is_attributed_to_affected_label(finding_messages, finding_code, expected_label):
    assert f"most strongly for '{expected_label}' (AUC" in finding_messages[finding_code]


def test_uniform_bandwidth_is_not_reported_as_confound(finding_messages):
    assert "bandwidth" not in finding_messages


def test_speaker_specific_noise_does_not_predict_label(tmp_path):
    """The noise would predict the label if the folds were not speaker-disjoint."""
    clips_per_speaker = 12
    rows = read_demo_rows(clips_per_speaker)
    times = np.arange(6000) / 8000
    for row in rows.itertuples():
        frequency_hz = 100 + 90 * (row.Index // clips_per_speaker)
        noise = 0.003 * np.sin(2 * np.pi * frequency_hz * times)
        noise += np.random.default_rng(row.Index).normal(0, 1e-3, len(times))
        write_audio(tmp_path / f"{row.Index}.wav", np.append(noise, soundfile.read(row.path)[0]))
    rows["path"] = [f"{index}.wav" for index in rows.index]
    write_manifest(tmp_path / "clips.csv", rows)
    result = Project(tmp_path, corpus=MANIFEST_CORPUS, features="mfcc_lpc").run_command("audit")
    noise_scores = read_report_table(result, "shortcuts").iloc[0]
    assert noise_scores["clips"] == 72
    assert noise_scores["balanced accuracy %"] < 70
