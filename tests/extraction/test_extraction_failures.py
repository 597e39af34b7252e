"""Unusable clips and invalid feature vectors during `extract`."""

import numpy as np
import pytest

from slidcli.audio.preprocessing import SILENCE_RMS
from tests.helpers import create_speech_project, read_demo_rows, write_audio, write_manifest

pytestmark = pytest.mark.slow


def write_manifest_with_unusable_clips(project, clips_per_speaker):
    write_audio(project.directory / "silent.wav", np.zeros(8000))
    rows = [
        *read_demo_rows(clips_per_speaker).to_dict("records"),
        {"path": "silent.wav", "label": "es", "speaker": "july"},
        {"path": "missing.wav", "label": "fr", "speaker": "june"},
    ]
    write_manifest(project.directory / "clips.csv", rows)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    project = create_speech_project(tmp_path_factory.mktemp("project"))
    write_manifest_with_unusable_clips(project, 8)
    return project.run_command("extract")


@pytest.fixture
def invalid_vector_error(speech_project, monkeypatch):
    """The error from extracting a feature set that returns 1 of its 61 features."""
    monkeypatch.setattr(
        "slidcli.features.mfcc_lpc.MfccLpc.compute_features", lambda *_: (np.ones(1), None)
    )
    with pytest.raises(RuntimeError) as error_info:
        speech_project.run_command("extract", features="mfcc_lpc")
    return error_info


def test_unusable_clips_are_excluded(result):
    assert result["clips"] == 48


def test_skipped_clips_are_listed_with_reasons(result):
    assert [clip["reason"] for clip in result["skipped"]] == [
        f"silent: the RMS level is below {SILENCE_RMS:g}",
        "the file is missing",
    ]


def test_unusable_fraction_above_limit_is_an_error(speech_project):
    write_manifest_with_unusable_clips(speech_project, 4)
    assert "1 of 9 clips with label 'es' is unusable" in speech_project.get_cli_error("extract")


def test_invalid_vector_error_states_expected_shape(invalid_vector_error):
    invalid_vector_error.match(r"'mfcc_lpc' returned .* implies shape \(61,\)")


@pytest.mark.usefixtures("invalid_vector_error")
def test_invalid_vector_is_not_cached(speech_project):
    assert not list(speech_project.runs_directory.glob("cache/shards/*/*"))
