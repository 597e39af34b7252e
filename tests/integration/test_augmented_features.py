"""The extraction and caching of augmented features, and their effect on accuracy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.helpers import create_speech_project, extract_arrays, load_npz, write_audio

pytestmark = pytest.mark.slow

CLIP_COUNT = 48
AUGMENTED_SETTINGS = {"augment": [{"copies": 2}], "features": "mfcc_lpc", "select__method": "all"}
NOISY_CONDITION_SETTINGS = {
    "corpus__target": "speaker",
    "features": "mfcc_spectral",
    "select__method": "all",
    "evaluate__conditions": "noisy",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return create_speech_project(tmp_path_factory.mktemp("speech"))


@pytest.fixture(scope="module")
def augmented_result(project):
    return project.run_command("extract", **AUGMENTED_SETTINGS)


@pytest.fixture(scope="module")
def augmented_features(augmented_result):
    return load_npz(augmented_result["features"])


@pytest.fixture(scope="module")
def unaugmented_result(project, augmented_features):
    """The extraction without augmentation, after `augmented_features` has filled the cache."""
    return project.run_command("extract", features="mfcc_lpc")


@pytest.fixture(scope="module")
def noisy_condition_project(tmp_path_factory):
    return create_speech_project(tmp_path_factory.mktemp("speech"))


@pytest.fixture(scope="module")
def frame_features(noisy_condition_project):
    return extract_arrays(noisy_condition_project, **NOISY_CONDITION_SETTINGS, augment="noise")


@pytest.fixture(scope="module")
def custom_source_features(tmp_path_factory):
    """Features with a custom noise file and RIR, before and after an edit of the noise file."""
    project = create_speech_project(tmp_path_factory.mktemp("speech"))
    augment = [{"kind": "noise", "noises": "noises"}, {"kind": "room", "rooms": "impulse.wav"}]
    write_audio(project.directory / "impulse.wav", np.eye(1, 400, 50)[0] / 2)

    def extract_with_tone(samples_per_radian):
        tone = 0.1 * np.sin(np.arange(9000) / samples_per_radian)
        write_audio(project.directory / "noises" / "tone.wav", tone, 44_100)
        return extract_arrays(project, features="mfcc_lpc", augment=augment)

    return {"original": extract_with_tone(5), "edited": extract_with_tone(9)}


def test_clip_count_excludes_augmented_samples(augmented_result, unaugmented_result):
    assert [augmented_result["clips"], unaugmented_result["clips"]] == [CLIP_COUNT, CLIP_COUNT]


def test_unaugmented_extraction_reuses_cache(unaugmented_result):
    assert unaugmented_result["extracted"] == 0


def test_feature_matrix_is_independent_of_augmentation(augmented_features, unaugmented_result):
    unaugmented_features = load_npz(unaugmented_result["features"])
    assert_array_equal(augmented_features["X"], unaugmented_features["X"], strict=True)


def test_augmented_samples_are_distinct(augmented_features):
    assert len(np.unique(augmented_features["stack.X"], axis=0)) == 3 * CLIP_COUNT


def test_augmented_samples_are_independent_of_other_clips(speech_project, augmented_features):
    subset_features = extract_arrays(
        speech_project, **AUGMENTED_SETTINGS, corpus__labels=["fr", "it"]
    )
    assert_array_equal(subset_features["stack.X"][-32:], augmented_features["stack.X"][-32:])


def test_augmentation_improves_accuracy_in_noise(noisy_condition_project):
    def measure_noisy_accuracy(**settings):
        settings |= NOISY_CONDITION_SETTINGS
        return noisy_condition_project.run_command("evaluate", **settings)["conditions"]["noisy"]

    assert measure_noisy_accuracy() + 0.1 < measure_noisy_accuracy(augment=[{"copies": 4}])


def test_frame_offsets_include_augmented_samples(frame_features):
    assert len(frame_features["stack.offsets"]) == 3 * CLIP_COUNT + 1


def test_last_frame_offset_equals_frame_count(frame_features):
    assert frame_features["stack.offsets"][-1] == len(frame_features["stack.frames"])


def test_unit_impulse_rir_preserves_features(custom_source_features):
    features = custom_source_features["original"]
    assert np.allclose(features["stack.X"][2 * CLIP_COUNT :], features["X"], rtol=1e-2, atol=1e-2)


def test_noise_file_edit_invalidates_cached_features(custom_source_features):
    noisy_rows = slice(CLIP_COUNT, 2 * CLIP_COUNT)
    original_matrix = custom_source_features["original"]["stack.X"][noisy_rows]
    edited_matrix = custom_source_features["edited"]["stack.X"][noisy_rows]
    assert not np.allclose(edited_matrix, original_matrix)
