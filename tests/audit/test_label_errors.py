"""Ranking of suspected label errors by `slid audit`."""

import pytest

from tests.audit.synthetic_corpora import get_finding_messages
from tests.helpers import (
    MANIFEST_CORPUS,
    Project,
    create_table_project,
    make_synthetic_table,
    read_csv,
    read_demo_rows,
    write_manifest,
)

MISLABELLED_INDICES = [5, 77, 130]


@pytest.fixture(scope="module", params=[{}, {"test_size": 0.2}], ids=["k_fold", "hold_out"])
def project(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("mislabelled")
    rows = make_synthetic_table(informative_count=12)
    rows.loc[MISLABELLED_INDICES, "label"] = rows["label"][[6, 78, 131]].to_numpy()
    return create_table_project(directory, rows, split=request.param)


@pytest.fixture(scope="module")
def audit_result(project):
    return project.run_command("audit")


@pytest.fixture(scope="module")
def ranking(audit_result):
    return read_csv(audit_result["suspects"])


def test_mislabelled_rows_rank_first(project, ranking):
    clip_ids = read_csv(project.run_command("extract")["manifest"])["id"]
    assert set(ranking["id"][:3]) == set(clip_ids[MISLABELLED_INDICES])


def test_ranking_includes_every_row(ranking):
    assert len(ranking) == 240


def test_flagged_count_equals_label_error_count(ranking):
    assert ranking["doubtful"].sum() == len(MISLABELLED_INDICES)


def test_label_errors_are_only_finding(audit_result):
    assert set(get_finding_messages(audit_result)) == {"doubtful_labels"}


def test_excluding_entire_ranking_is_rejected(project, audit_result):
    message = project.get_cli_error("extract", corpus__exclude=audit_result["suspects"])
    assert "leaves 0 of 240" in message


@pytest.fixture(scope="module")
def single_speaker_audit_result(tmp_path_factory):
    """The audit of 12 segmented clips with one speaker per label, which `evaluate` rejects."""
    directory = tmp_path_factory.mktemp("single_speaker")
    rows = read_demo_rows(4).query("speaker in ['july', 'june', 'carlo']")
    write_manifest(directory / "clips.csv", rows)
    project = Project(
        directory, corpus=MANIFEST_CORPUS, features="mfcc_lpc", audio={"durations": [0.5]}
    )
    return project.run_command("audit")


@pytest.mark.slow
def test_single_speaker_labels_produce_finding(single_speaker_audit_result):
    assert "one_voice" in get_finding_messages(single_speaker_audit_result)


@pytest.mark.slow
def test_fallback_split_is_marked_speaker_confounded(single_speaker_audit_result):
    assert "speaker-confounded" in single_speaker_audit_result["notes"][0]


@pytest.mark.slow
def test_ranking_aggregates_segments_by_clip(single_speaker_audit_result):
    assert len(read_csv(single_speaker_audit_result["suspects"])) == 12
