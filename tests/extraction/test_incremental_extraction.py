"""Reuse and invalidation of cached features."""

import os
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests.helpers import (
    create_speech_project,
    extract_arrays,
    load_npz,
    read_demo_clip,
    read_demo_rows,
    write_audio,
    write_manifest,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """The results of consecutive `extract` commands, each after one change to the project."""
    project = create_speech_project(tmp_path_factory.mktemp("project"))
    manifest_path = project.directory / "clips.csv"
    clip_path = write_audio(project.directory / "clip.wav", read_demo_clip(0))
    rows = read_demo_rows(8)
    rows.loc[0, "path"] = str(clip_path)
    write_manifest(manifest_path, rows)
    results = SimpleNamespace(initial=project.run_command("extract"))
    results.new_budget = project.run_command("extract", select__budget=5)
    results.subset = project.run_command(
        "extract", corpus__labels=["es", "fr"], corpus__per_label=5
    )

    # The content changes, but the size and the modification time do not.
    original_stat = clip_path.stat()
    write_audio(clip_path, read_demo_clip(0)[::-1])
    os.utime(clip_path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    results.modified_clip = project.run_command("extract")

    write_manifest(manifest_path, pd.concat([rows, read_demo_rows(1, offset=8)]))
    results.added_clips = project.run_command("extract")
    return results


@pytest.fixture(scope="module")
def corrupt_cache(tmp_path_factory):
    """A project with one flipped bit in each cache file, and its earlier masks and features."""
    project = create_speech_project(tmp_path_factory.mktemp("project"))
    masks = load_npz(project.run_command("select")["masks"])["mask"]
    features = extract_arrays(project)["X"]
    for path in (project.runs_directory / "cache").rglob("*.npz"):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    return SimpleNamespace(project=project, expected_masks=masks, expected_features=features)


def test_selection_setting_does_not_invalidate_features(results):
    assert results.new_budget["extracted"] == 0


def test_corpus_subset_reuses_cached_features(results):
    assert results.subset["extracted"] == 0


def test_modified_clip_is_extracted_despite_unchanged_mtime(results):
    assert results.modified_clip["extracted"] == 1


def test_modified_clip_changes_only_its_row(results):
    initial_features = load_npz(results.initial["features"])["X"]
    modified_features = load_npz(results.modified_clip["features"])["X"]
    is_changed = (initial_features != modified_features).any(axis=1)
    assert np.flatnonzero(is_changed).tolist() == [0]


def test_only_added_clips_are_extracted(results):
    assert results.added_clips["extracted"] == 6


def test_corrupt_cached_features_are_recomputed(corrupt_cache):
    assert_array_equal(extract_arrays(corrupt_cache.project)["X"], corrupt_cache.expected_features)


def test_corrupt_cached_masks_are_recomputed(corrupt_cache):
    result = corrupt_cache.project.run_command("select", name="second_run")
    assert_array_equal(load_npz(result["masks"])["mask"], corrupt_cache.expected_masks)
