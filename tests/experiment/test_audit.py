"""`slid audit` on corpora whose labels or bandwidth restrict its checks."""

import pytest
import soundfile

from tests.helpers import (
    create_speech_project,
    get_cli_error,
    read_csv,
    read_demo_rows,
    write_audio,
    write_manifest,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=[{}, {"audio__segment": 1}], ids=["clips", "segments"])
def rare_label_result(request, tmp_path_factory):
    """The audit of 48 clips, one of which has the misspelt label 'ess'."""
    project = create_speech_project(tmp_path_factory.mktemp("rare_label"))
    rows = read_demo_rows(8)
    rows.loc[0, "label"] = "ess"
    write_manifest(project.directory / "clips.csv", rows)
    return project.run_command("audit", **request.param)


def test_rare_label_does_not_prevent_checking_other_labels(rare_label_result):
    assert len(read_csv(rare_label_result["suspects"])) == 47


def test_rare_label_is_reported_as_unchecked(rare_label_result):
    messages = {finding["code"]: finding["message"] for finding in rare_label_result["findings"]}
    assert "The clips labelled ess were not checked" in messages["unchecked_labels"]


def test_audit_fails_when_no_label_is_checked(speech_project):
    message = get_cli_error(
        *speech_project.build_arguments("audit", corpus__labels=["fr"]), "--quiet"
    )
    assert "No label was checked" in message


def test_audit_notes_band_limiting(speech_project):
    rows = read_demo_rows(4)
    samples, _ = soundfile.read(rows["path"][0])
    rows.loc[0, "path"] = str(
        write_audio(speech_project.directory / "wideband.wav", samples, 16_000)
    )
    write_manifest(speech_project.directory / "clips.csv", rows)
    assert "limited to 300-3400 Hz" in speech_project.run_command("audit")["notes"][0]
