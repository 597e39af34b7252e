"""The background of a run: the included statistics, or a corpus of other languages."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from slidcli.crossval.train_set import WHOLE_CLIPS, TrainingDuration
from slidcli.experiment.background import load_background
from slidcli.features.background import NO_BACKGROUND, load_included_mean
from tests.helpers import (
    MANIFEST_CORPUS,
    WHISPER_TINY_OPTIONS,
    create_speech_project,
    extract_arrays,
    read_demo_rows,
    resolve_feature_set,
    write_manifest,
)

BACKGROUND_CORPUS = MANIFEST_CORPUS | {"path": "background.csv"}


@pytest.fixture
def project(tmp_path):
    """A project on Spanish and French, whose background has those and two other labels."""
    rows = read_demo_rows(2, offset=20)
    rows.loc[rows.index[-1], "label"] = "rare"
    rows["label"] = rows["label"].replace("fr", "French")
    write_manifest(tmp_path / "background.csv", rows)
    training_rows = read_demo_rows(2).query("label != 'it'")
    return create_speech_project(tmp_path, training_rows, features="mfcc_lpc")


def get_background(project, **settings):
    with project.open_run(**settings) as run:
        return load_background(run, WHOLE_CLIPS)


def test_corpus_mean_weights_other_labels_equally_and_omits_training_labels(project):
    arrays = extract_arrays(project, corpus=BACKGROUND_CORPUS)
    label_means = [arrays["X"][arrays["label"] == label].mean(axis=0) for label in ("it", "rare")]
    mean = get_background(project, background=BACKGROUND_CORPUS).mean
    assert_allclose(mean, np.mean(label_means, axis=0), rtol=1e-4, atol=1e-4)


def test_labels_of_the_test_corpus_are_omitted(project):
    write_manifest(project.directory / "test.csv", read_demo_rows(1, offset=30))
    test_corpus = MANIFEST_CORPUS | {"path": "test.csv"}
    with project.open_run(background=BACKGROUND_CORPUS, test=test_corpus) as run:
        assert set(run.background_manifest.clips["label"]) == {"rare"}


@pytest.mark.parametrize(("augment", "expected_weight"), [(["speed"], 0.7), ([], 0.3)])
def test_background_has_less_weight_without_augmentation(project, augment, expected_weight):
    background = get_background(project, background=BACKGROUND_CORPUS, augment=augment)
    assert background.weight == expected_weight


def test_corpus_of_only_training_labels_is_rejected_before_extraction(project):
    message = project.get_cli_error("train", background=BACKGROUND_CORPUS | {"labels": ["es"]})
    assert "needs other languages" in message
    assert not (project.runs_directory / "cache/shards").exists()


@pytest.mark.network
class TestIncludedStatistics:
    @pytest.fixture(scope="class")
    def project(self, tmp_path_factory):
        rows = read_demo_rows(1).query("label != 'it'")
        options = {
            "features": [WHISPER_TINY_OPTIONS],
            "augment": [],
            "audio": {"sample_rate": 16_000},
        }
        return create_speech_project(tmp_path_factory.mktemp("included"), rows, **options)

    def load_for_duration(self, project, seconds=5, **settings):
        with project.open_run(**settings) as run:
            return load_background(run, TrainingDuration(seconds))

    def test_wideband_model_gets_the_statistics(self, project):
        assert self.load_for_duration(project).mean is not None

    def test_short_training_segments_get_no_background(self, project):
        assert self.load_for_duration(project, seconds=1) == NO_BACKGROUND

    @pytest.mark.parametrize(
        "settings",
        [{"background": False}, {"corpus__target": "speaker"}, {"audio__sample_rate": 8000}],
        ids=str,
    )
    def test_config_can_exclude_the_statistics(self, project, settings):
        assert self.load_for_duration(project, **settings) == NO_BACKGROUND


def load_whisper_mean(options, *other_feature_sets):
    all_options = [*other_feature_sets, WHISPER_TINY_OPTIONS | options]
    return load_included_mean(list(map(resolve_feature_set, all_options)))


@pytest.mark.network
@pytest.mark.parametrize("options", [{}, {"layers": [1], "pooling": "std"}], ids=str)
def test_every_feature_of_a_default_checkpoint_has_a_mean(options):
    feature_count = len(resolve_feature_set(WHISPER_TINY_OPTIONS | options).describe_features())
    assert np.isfinite(load_whisper_mean(options)).sum() == feature_count


@pytest.mark.network
def test_other_feature_sets_have_no_mean():
    assert np.isnan(load_whisper_mean({}, "mfcc_lpc"))[[0, -1]].tolist() == [True, False]


@pytest.mark.network
@pytest.mark.parametrize("options", [{"normalise": False}, {"pad": 30}, {"thin_after": 1}], ids=str)
def test_features_with_other_values_have_no_mean(options):
    assert load_whisper_mean(options) is None
