"""Detection, reporting and exclusion of defective and duplicate clips."""

import html
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile

from slidcli.audit import recording_metadata
from tests.audit.synthetic_corpora import create_audit_project, get_finding_messages
from tests.helpers import read_csv

pytestmark = pytest.mark.slow

# Clips 39 and 3 have the same label, whereas clips 40 and 6 have different labels.
ORIGINAL_INDEX_BY_DUPLICATE = {39: 3, 40: 6}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("defects")

    def inject_defect(samples, row):
        rng = np.random.default_rng(0)
        if row.Index == 0:
            return np.clip(20 * samples, -1, 1)
        if row.Index == 1:
            return np.append(samples[:9000], rng.normal(0, 1e-4, 100_000))
        if row.Index == 2:
            return rng.normal(0, 0.1, 16_000)
        if row.Index in ORIGINAL_INDEX_BY_DUPLICATE:
            original_path = directory / f"{ORIGINAL_INDEX_BY_DUPLICATE[row.Index]}.wav"
            return 0.5 * soundfile.read(original_path)[0]
        return samples

    return create_audit_project(directory, inject_defect)


@pytest.fixture(scope="module")
def audit_result(project):
    return project.run_command("audit")


@pytest.fixture(scope="module")
def defects(audit_result):
    return read_csv(audit_result["flawed"])


def test_each_injected_defect_is_listed(defects):
    assert dict(zip(defects["id"], defects["flaw"])) == {
        "39.wav": "duplicates",
        "6.wav": "conflicting_labels",
        "40.wav": "conflicting_labels",
        "2.wav": "not_speech",
        "1.wav": "mostly_silent",
        "0.wav": "clipped",
    }


def test_duplicate_references_original_clip(defects):
    assert defects["copy_of"][0] == "3.wav"


def test_conflicting_labels_produce_finding(audit_result):
    assert "conflicting_labels" in get_finding_messages(audit_result)


def test_report_has_audio_players_for_defective_clips(audit_result):
    assert Path(audit_result["report"]).read_text().count("<audio controls") > 4


@pytest.fixture(scope="module")
def filtered_audit_result(project, audit_result):
    """A second audit without the defective clips, which fails unless the metadata is cached."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(recording_metadata, "measure_clip", None)
        return project.run_command("audit", corpus__exclude=audit_result["flawed"])


def test_excluding_defect_list_removes_all_defects(filtered_audit_result):
    assert read_csv(filtered_audit_result["flawed"]).empty


def test_excluding_defect_list_retains_other_clips(filtered_audit_result):
    assert len(read_csv(filtered_audit_result["suspects"])) == 66


@pytest.fixture(scope="module")
def evaluation_result(project, audit_result):
    """An evaluation that reuses the clip metadata that `audit_result` cached."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(recording_metadata, "measure_clip", None)
        options = {"heard_voices": False}  # replaces the project's `audit: false`
        return project.run_command("evaluate", select__method="all", evaluate=options)


def test_evaluation_report_has_audit_section(evaluation_result):
    assert "Corpus audit" in Path(evaluation_result["report"]).read_text()


def test_evaluation_report_contains_defect_finding(evaluation_result, audit_result):
    report_text = html.unescape(Path(evaluation_result["report"]).read_text())
    assert get_finding_messages(audit_result)["mostly_silent"] in report_text


def test_evaluate_writes_same_defect_list_as_audit(evaluation_result, defects):
    assert read_csv(Path(evaluation_result["run"]) / "flawed.csv").equals(defects)


def test_evaluation_notes_state_finding_count(evaluation_result, audit_result):
    [finding_count] = re.findall(r"audit has (\d+) findings", " ".join(evaluation_result["notes"]))
    assert int(finding_count) == len(audit_result["findings"])
