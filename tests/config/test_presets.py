"""The defaults that apply to configs with a pretrained encoder."""

import pytest

import slidcli
from slidcli.config.load import ConfigSource
from slidcli.config.variants import expand_variants
from tests.helpers import (
    MANIFEST_CORPUS,
    WHISPER_TINY_OPTIONS,
    Project,
    read_demo_rows,
    write_manifest,
)


@pytest.fixture(scope="module")
def config_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("encoder_config")
    write_manifest(directory / "clips.csv", read_demo_rows(10))
    write_manifest(directory / "test.csv", read_demo_rows(6, offset=30))
    project = Project(
        directory,
        corpus=MANIFEST_CORPUS,
        test={"layout": "manifest", "path": "test.csv"},
        features=[WHISPER_TINY_OPTIONS],
        select={},
    )
    return project.config_path


@pytest.fixture(scope="module")
def default_config(config_path):
    return slidcli.Experiment(config_path).config


def test_preset_selects_all_features(default_config):
    assert default_config["select"]["method"]["kind"] == "all"


def test_preset_enables_vad(default_config):
    assert default_config["audio"]["speech_only"]


def test_preset_enables_mixed_augmentation(default_config):
    [augmentation] = default_config["augment"]
    assert augmentation["kind"] == "mixed"
    assert augmentation["copies"] == 2


def test_preset_configures_lda(default_config):
    classifier = default_config["classifiers"][0]
    assert classifier["shrinkage"] == "auto"
    assert classifier["scoring"] == "cosine"


def test_preset_applies_to_fusion_members(config_path):
    overrides = {"classifiers": {"kind": "fusion", "members": ["lda", "nb"]}}
    config = slidcli.Experiment(config_path, overrides).config
    assert config["classifiers"][0]["members"][0]["scoring"] == "cosine"


def test_override_modifies_preset_augmentation(config_path):
    config = slidcli.Experiment(config_path, {"augment.0.copies": 3}).config
    assert config["augment"][0]["copies"] == 3


def assert_preset_is_inactive(config):
    assert config["select"]["method"]["kind"] == "seeded_hs"
    assert not config["augment"]
    assert config["classifiers"][0]["shrinkage"] == 0.3
    assert not config["audio"]["speech_only"]


def test_explicit_settings_override_preset(config_path):
    overrides = {
        "select.method": "seeded_hs",
        "augment": [],
        "classifiers.lda.shrinkage": 0.3,
        "audio.speech_only": False,
    }
    assert_preset_is_inactive(slidcli.Experiment(config_path, overrides).config)


def test_preset_does_not_apply_to_hand_crafted_features(config_path):
    assert_preset_is_inactive(slidcli.Experiment(config_path, {"features": "mfcc_lpc"}).config)


def test_additional_corpus_does_not_change_variant_defaults(config_path, speech_project):
    source = ConfigSource.from_file(speech_project.config_path)
    source = source.apply_overrides({"compare.vary": {"seed": [0]}})
    [variant] = expand_variants(source, source.build_config(), ConfigSource.from_file(config_path))
    assert variant.config.augment
    assert variant.config.select.method.kind == "seeded_hs"


def get_fitness_options(layout, **sections):
    config = {"corpus": {"layout": layout, "path": "corpus"}, **sections}
    return slidcli.Experiment(config).config["select"]["fitness"]


@pytest.mark.parametrize(
    ("layout", "classifier", "expected"),
    [
        ("folders", {"kind": "knn", "neighbours": 3}, {"kind": "knn", "neighbours": 3}),
        ("table", {"kind": "lda", "shrinkage": 0.6}, {"kind": "lda", "shrinkage": 0.6}),
        ("table", {"kind": "lda", "shrinkage": "auto"}, {"kind": "lda", "shrinkage": 0.3}),
        ("folders", "svm", {"kind": "lda"}),
        ("table", "svm", {"kind": "knn", "neighbours": 5}),
        ("folders", {"kind": "fusion", "members": ["knn", "nb"]}, {"kind": "knn"}),
    ],
)
def test_fitness_follows_first_classifier(layout, classifier, expected):
    fitness = get_fitness_options(layout, classifiers=[classifier, "nb"])
    assert expected.items() <= fitness["classifier"].items()


def test_default_knn_fitness_has_row_limit():
    assert get_fitness_options("table", classifiers="knn")["max_rows"] == 5000


def test_explicit_fitness_classifier_is_unchanged():
    fitness = get_fitness_options(
        "table", classifiers="knn", select={"fitness": {"classifier": "nb"}}
    )
    assert (fitness["classifier"]["kind"], fitness["max_rows"]) == ("nb", None)
