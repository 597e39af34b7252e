"""Overrides of config keys with `--set`."""

import pytest

from tests.config.config_files import MINIMAL_CONFIG, load_config_text


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    sections = "split: {test_size: 0.5}\nclassifiers: [rf, {kind: fusion, members: [rf, nb]}]"
    return load_config_text(
        tmp_path_factory.mktemp("overrides"),
        MINIMAL_CONFIG + sections,
        "select.method.population=30",
        "classifiers.rf.trees=7",
        "compare.vary.select.budget=[1, 2]",
        "split.folds=3",
    )


def test_override_preserves_default_component_kind(config):
    assert config.select.method.kind == "seeded_hs"


def test_override_sets_option_of_default_component(config):
    assert config.select.method.population == 30


def test_override_selects_list_item_by_name(config):
    assert config.classifiers[0].trees == 7


def test_override_applies_to_fusion_members(config):
    assert config.classifiers[1].members[0].trees == 7


def test_override_preserves_dotted_key_in_compare_vary(config):
    assert list(config.compare.vary) == ["select.budget"]


def test_folds_override_clears_test_size(config):
    assert config.split.test_size is None
