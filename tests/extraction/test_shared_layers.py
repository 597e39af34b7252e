"""Reuse of one forward pass by feature sets that differ in their layers."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from slidcli.features.whisper import Whisper
from tests.features.embeddings import record_forward_passes
from tests.helpers import (
    WHISPER_TINY_OPTIONS,
    create_speech_project,
    extract_arrays,
    read_demo_rows,
)

pytestmark = [pytest.mark.network, pytest.mark.slow]

CLIP_COUNT = 6
CLIP_SECONDS = 1
LAYER_SWEEP = {"vary": {"features.whisper.layers": [1, 2, [-1]]}, "repeats": 1}


def create_whisper_project(directory, clips_per_speaker):
    return create_speech_project(
        directory,
        read_demo_rows(clips_per_speaker).assign(start=0, end=CLIP_SECONDS),
        features=[WHISPER_TINY_OPTIONS],
        audio={"speech_only": False},
        augment=[],
        select={"method": "all"},
    )


@pytest.fixture
def project(tmp_path):
    return create_whisper_project(tmp_path, 1)


@pytest.fixture
def sweep_project(tmp_path):
    return create_whisper_project(tmp_path, 3)


def make_features(layers, **options):
    return [WHISPER_TINY_OPTIONS | {"layers": layers} | options]


def count_extracted_clips(project, layers, **options):
    return project.run_command("extract", features=make_features(layers, **options))["extracted"]


def overflow_last_layer(monkeypatch):
    """Make the features of layer 4 infinite for every clip."""
    embed_windows = Whisper.embed_windows

    def embed_with_overflow(feature_set, windows, required_mask):
        embeddings = embed_windows(feature_set, windows, required_mask)
        embeddings[:, ["enc04" in info.name for info in feature_set.describe_features()]] = np.inf
        return embeddings

    monkeypatch.setattr(Whisper, "embed_windows", embed_with_overflow)


def test_all_layers_take_one_forward_pass_for_each_clip(project, monkeypatch):
    forward_passes = record_forward_passes(monkeypatch)
    arrays = extract_arrays(project, features=make_features("all", pooling="mean"))
    assert {f"whisper_enc0{layer}_mean" for layer in range(1, 5)} < set(arrays["column_family"])
    assert len(forward_passes) == CLIP_COUNT


@pytest.mark.parametrize("layers", [2, [1, -1], [], None])
def test_subset_of_cached_layers_is_not_extracted(project, layers):
    count_extracted_clips(project, "all")
    assert count_extracted_clips(project, layers) == 0


def test_layer_that_is_not_cached_is_extracted(project):
    count_extracted_clips(project, [1, 2])
    assert count_extracted_clips(project, [2, 3]) == CLIP_COUNT


@pytest.mark.parametrize(
    "options", [{"thin_after": 1}, {"normalise": False}, {"precision": "float32"}]
)
def test_layers_with_other_options_are_not_reused(project, options):
    count_extracted_clips(project, "all")
    assert count_extracted_clips(project, 2, **options) == CLIP_COUNT


@pytest.mark.parametrize("options", [{}, {"thin_after": 1, "decoder": False, "logits": False}])
def test_reused_features_equal_direct_extraction(project, options):
    augment = [{"kind": "mixed", "copies": 1}]
    features = make_features([1, 3], **options)
    expected = extract_arrays(project, features=features, augment=augment, runs="direct")
    extract_arrays(project, features=make_features("all", **options), augment=augment)
    arrays = extract_arrays(project, features=features, augment=augment)
    for name in expected.keys() - {"about"}:  # which has the extraction time
        assert_array_equal(arrays[name], expected[name], name)


def test_sweep_extracts_only_its_layers_in_one_forward_pass(sweep_project, monkeypatch):
    forward_passes = record_forward_passes(monkeypatch)
    sweep_project.run_command("compare", compare=LAYER_SWEEP)
    assert len(forward_passes) == 3 * CLIP_COUNT
    assert count_extracted_clips(sweep_project, 3) == 3 * CLIP_COUNT


def test_sweep_extracts_directly_if_union_overflows(sweep_project, monkeypatch):
    overflow_last_layer(monkeypatch)
    sweep_project.get_cli_error("compare", compare=LAYER_SWEEP)  # layer 4 has no usable clip
    assert count_extracted_clips(sweep_project, 1) == 0


def test_overflow_in_another_layer_does_not_skip_clips(project, monkeypatch):
    overflow_last_layer(monkeypatch)
    project.get_cli_error("extract", features=make_features("all"))
    assert project.run_command("extract", features=make_features(2))["clips"] == CLIP_COUNT
