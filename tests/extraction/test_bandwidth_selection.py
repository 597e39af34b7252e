"""Automatic selection of the sample rate for a corpus of mixed bandwidths."""

import pytest
import soundfile
import soxr

from tests.helpers import (
    MANIFEST_CORPUS,
    WHISPER_TINY_OPTIONS,
    Project,
    create_speech_project,
    read_demo_rows,
    synthesise_wideband,
    write_audio,
    write_manifest,
)

pytestmark = pytest.mark.slow

CLIP_COUNT = 120
EVALUATE_SETTINGS = {
    "select__method": "all",
    "evaluate__heard_voices": False,
    "evaluate__importance": False,
}


def write_mixed_corpus(project, narrowband_indices, is_upsampled):
    """Write clips whose two alternating labels are independent of the speech content.

    The clips at `narrowband_indices` are stored at 8 kHz, or at 48 kHz if `is_upsampled`.
    """
    demo_paths = read_demo_rows(48)["path"]
    rows = []
    for index in range(CLIP_COUNT):
        demo_index = index // 2 + 60 * (index % 4 in (1, 2))
        demo_samples, _ = soundfile.read(demo_paths[demo_index])
        samples = synthesise_wideband(demo_samples, seed=index)
        sample_rate = 16_000
        if index in narrowband_indices:
            samples = soxr.resample(samples, 16_000, 8000)
            sample_rate = 8000
            if is_upsampled:
                samples = soxr.resample(samples, 8000, 48_000)
                sample_rate = 48_000
        write_audio(project.directory / f"{index}.wav", samples / 2, sample_rate)
        rows.append({"path": f"{index}.wav", "label": "ab"[index % 2], "speaker": index % 12})
    write_manifest(project.directory / "clips.csv", rows)


@pytest.fixture(scope="module", params=[False, True], ids=["native_rate", "upsampled"])
def confounded_project(request, tmp_path_factory):
    """A project in which exactly the clips of one label are narrowband."""
    project = create_speech_project(tmp_path_factory.mktemp("project"))
    write_mixed_corpus(project, range(1, CLIP_COUNT, 2), is_upsampled=request.param)
    return project


def test_automatic_sample_rate_removes_bandwidth_confound(confounded_project):
    assert confounded_project.run_command("evaluate", **EVALUATE_SETTINGS)["accuracy"] < 0.7


def test_forced_wideband_rate_retains_bandwidth_confound(confounded_project):
    settings = EVALUATE_SETTINGS | {"audio__sample_rate": 16_000}
    assert confounded_project.run_command("evaluate", **settings)["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("narrowband_indices", "is_upsampled", "skipped_count"),
    [({0}, False, 1), ({0, 12}, True, 2)],
    ids=["one_clip", "upsampled_clips_of_one_speaker"],
)
def test_rare_narrowband_clips_are_skipped(
    speech_project, narrowband_indices, is_upsampled, skipped_count
):
    write_mixed_corpus(speech_project, narrowband_indices, is_upsampled)
    result = speech_project.run_command("extract")
    assert (result["sample_rate"], len(result["skipped"])) == (16_000, skipped_count)


@pytest.mark.parametrize(
    ("narrowband_indices", "is_upsampled"),
    [({0, 12}, False), ({0, 2}, True)],
    ids=["two_clips", "upsampled_clips_of_two_speakers"],
)
def test_frequent_narrowband_clips_select_8_khz(speech_project, narrowband_indices, is_upsampled):
    write_mixed_corpus(speech_project, narrowband_indices, is_upsampled)
    result = speech_project.run_command("extract")
    assert (result["sample_rate"], len(result["skipped"])) == (8000, 0)


@pytest.mark.network
def test_single_narrowband_clip_causes_no_second_whisper_extraction(tmp_path):
    rows = read_demo_rows(5)
    for index, demo_path in enumerate(rows["path"]):
        samples, sample_rate = soundfile.read(demo_path)
        if index != 1:
            samples = synthesise_wideband(samples)
            sample_rate = 16_000
        rows.loc[index, "path"] = str(write_audio(tmp_path / f"{index}.wav", samples, sample_rate))
    write_manifest(tmp_path / "clips.csv", rows)
    corpus = MANIFEST_CORPUS
    project = Project(tmp_path, corpus=corpus, features=[WHISPER_TINY_OPTIONS])
    project.run_command("extract", augment=[])
    assert len(list(project.runs_directory.glob("cache/shards/*"))) == 1
