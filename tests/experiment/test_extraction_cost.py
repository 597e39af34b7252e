"""The report section on the extraction time that a mask saves."""

import shutil

import numpy as np
import pytest

from slidcli.experiment.extraction_cost import (
    build_extraction_cost_sections,
    measure_extraction_cost,
)
from slidcli.features.mel_rasta_plp import MelRastaPlp
from slidcli.features.whisper import Whisper
from slidcli.report.extraction_cost import ExtractionCost, Timing, UnmeasuredReason, build_section
from slidcli.report.page import write_report
from tests.helpers import WHISPER_TINY_OPTIONS, create_speech_project, read_demo_rows

RENDERS_FIGURES = True

SELECT_OPTIONS = {"method": "anova", "keep": 5}
FIRST_FEATURE_MASK = np.arange(1113) == 0


@pytest.fixture
def project(tmp_path):
    return create_speech_project(tmp_path, read_demo_rows(4), select=SELECT_OPTIONS)


def measure_mask(run, required_mask=FIRST_FEATURE_MASK):
    return measure_extraction_cost(run, run.dataset_source.feature_sets[0], required_mask)


def raise_assertion_error(*_):
    raise AssertionError("features were computed")


def test_section_describes_mask_of_trained_model(project):
    project.run_command("train")
    with project.open_run() as run:
        [section] = build_extraction_cost_sections(run)
    assert "uses 5 of the 1113 features of mel_rasta_plp" in section.bullet_points[0]


def test_no_section_without_selection(project):
    with project.open_run(select={"method": "all"}) as run:
        assert build_extraction_cost_sections(run) == []


def test_no_section_for_feature_table(table_project):
    with table_project.open_run() as run:
        assert build_extraction_cost_sections(run) == []


def test_mask_without_plp_features_saves_time(project):
    with project.open_run() as run:
        [timing] = measure_mask(run).timings
    assert 0 < timing.masked_seconds < timing.all_features_seconds


def test_unused_feature_set_takes_no_time(project):
    with project.open_run() as run:
        [timing] = measure_mask(run, np.zeros(1113, bool)).timings
    assert timing.masked_seconds == 0


def test_each_duration_is_timed(project):
    with project.open_run(audio__durations=[1, 0.5], audio__pieces=1) as run:
        assert [timing.duration_seconds for timing in measure_mask(run).timings] == [0.5, 1]


def test_timings_are_cached(project, monkeypatch):
    with project.open_run() as run:
        expected = measure_mask(run)
        monkeypatch.setattr(MelRastaPlp, "compute_features", raise_assertion_error)
        assert measure_mask(run) == expected


def test_missing_audio_is_reported(tmp_path):
    rows = read_demo_rows(1)
    audio_directory = tmp_path / "audio"
    audio_directory.mkdir()
    paths = [
        shutil.copy(path, audio_directory / f"{index}.flac")
        for index, path in enumerate(rows["path"])
    ]
    with create_speech_project(tmp_path, rows.assign(path=paths)).open_run() as run:
        run.extract_datasets()
        shutil.rmtree(audio_directory)
        assert measure_mask(run).unmeasured_reason == UnmeasuredReason.NO_AUDIO


@pytest.mark.network
def test_network_is_not_loaded_if_mask_needs_decoder(project, monkeypatch):
    monkeypatch.setattr(Whisper, "get_network", raise_assertion_error)
    with project.open_run(features=[WHISPER_TINY_OPTIONS]) as run:
        features = run.dataset_source.feature_sets[0].describe_features()
        mask = np.array([feature.family == "whisper_dec" for feature in features])
        assert measure_mask(run, mask).unmeasured_reason == UnmeasuredReason.NO_SAVING


@pytest.mark.parametrize(
    ("masked_seconds", "expected"), [(0.25, "saves 75%"), (1.02, "saves at most 5%")]
)
def test_saving_is_stated_as_percentage(masked_seconds, expected):
    section = build_section([ExtractionCost("is10", 1, 2, [Timing(0, 1, masked_seconds)])])
    assert expected in section.bullet_points[0]


@pytest.mark.slow
def test_several_durations_are_plotted(tmp_path):
    cost = ExtractionCost("is10", 1, 2, [Timing(0.5, 0.02, 0.01), Timing(3, 0.08, 0.04)])
    write_report(tmp_path, "title", [], [], [build_section([cost])])
    assert (tmp_path / "figures" / "mask_extraction_time.pdf").exists()
