"""Extraction of several feature sets and durations from a single decoding pass."""

from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from slidcli.extraction import worker
from tests.helpers import (
    create_speech_project,
    extract_arrays,
    read_demo_clip,
    read_demo_rows,
    write_audio,
    write_manifest,
)

pytestmark = pytest.mark.slow

JOINT_SETTINGS = {
    "features": ["mfcc_lpc", "mfcc_spectral"],
    "audio__durations": [0.8, 0.3],
    "audio__segment": 1,
    "audio__pieces": 2,
}


@pytest.fixture(scope="module")
def joint_extraction(tmp_path_factory):
    project = create_speech_project(tmp_path_factory.mktemp("project"))
    with patch.object(worker, "decode_audio", wraps=worker.decode_audio) as decode_spy:
        arrays = extract_arrays(project, **JOINT_SETTINGS)
    return SimpleNamespace(arrays=arrays, decode_count=decode_spy.call_count)


@pytest.fixture(scope="module")
def truncated_clip_results(tmp_path_factory):
    """The results for a long clip with a truncated end: first for two durations, then for one."""
    project = create_speech_project(tmp_path_factory.mktemp("project"))
    samples = np.concatenate([read_demo_clip(index) for index in range(24, 48)])
    path = write_audio(project.directory / "truncated.wav", np.tile(samples, 4))
    path.write_bytes(path.read_bytes()[:-20_000])
    rows = read_demo_rows(8)
    rows.loc[0, "path"] = str(path)
    write_manifest(project.directory / "clips.csv", rows)
    settings = {"features": "mfcc_lpc", "audio__segment": 2, "audio__pieces": 2}
    return SimpleNamespace(
        with_long_duration=project.run_command("extract", audio__durations=[0.5, 30], **settings),
        short_duration_only=project.run_command("extract", audio__durations=0.5, **settings),
    )


def test_each_clip_is_decoded_once(joint_extraction):
    assert joint_extraction.decode_count == 48


def test_joint_extraction_matches_separate_extractions(speech_project, joint_extraction):
    for kind, duration in [("mfcc_lpc", 0.3), ("mfcc_spectral", 0.8)]:
        overrides = {"features": kind, "audio__durations": duration}
        speech_project.run_command("extract", **JOINT_SETTINGS | overrides)
    arrays = extract_arrays(speech_project, **JOINT_SETTINGS)
    for name in joint_extraction.arrays.keys() - {"about"}:
        assert_array_equal(arrays[name], joint_extraction.arrays[name], err_msg=name)


def test_truncation_is_reported_when_decoding_reaches_it(truncated_clip_results):
    assert truncated_clip_results.with_long_duration["incomplete"]


def test_truncation_after_last_required_segment_is_not_reported(truncated_clip_results):
    assert not truncated_clip_results.short_duration_only["incomplete"]
