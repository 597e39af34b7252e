"""The configs that have a cascade, and the validation of `cascade` and `background`."""

import pytest

from slidcli.config.load import ConfigSource
from slidcli.errors import InputError

WHISPER_CONFIG = {"corpus": {"layout": "folders", "path": "clips"}, "features": ["whisper"]}


def build_config(settings):
    return ConfigSource.from_mapping(WHISPER_CONFIG).apply_overrides(settings).build_config()


@pytest.mark.parametrize(
    ("settings", "has_cascade"),
    [
        ({}, True),
        ({"cascade": False}, False),
        ({"features": ["whisper", "mfcc_lpc"]}, False),
        ({"features.whisper.layers": [6]}, False),
        ({"features.whisper.checkpoint": "openai/whisper-base"}, False),
        ({"select.method": "anova"}, False),
        ({"classifiers": ["lda", "svm"]}, False),
        ({"classifiers": ["svm"], "cascade": True}, True),
        ({"classifiers": ["svm"], "cascade.max_accuracy_loss": 0.01}, True),
    ],
    ids=str,
)
def test_cascade_is_automatic_only_for_the_default_system(settings, has_cascade):
    assert (build_config(settings).resolve_cascade() is not None) == has_cascade


def test_option_overrides_a_cascade_that_is_a_switch():
    config = build_config({"cascade": "auto", "cascade.exits": 7})
    assert config.resolve_cascade().exits == [7]


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ({"cascade": True, "features": "mfcc_lpc"}, "cascade: requires .* whisper as the only"),
        ({"cascade.max_accuracy_los": 0.1}, "Did you mean 'max_accuracy_loss'"),
        ({"cascade.max_accuracy_loss": 1}, "cascade.max_accuracy_loss: should be less than"),
        ({"background": {"layout": "table", "path": "t.csv"}}, "background: requires audio"),
        ({"background": "other_languages"}, "background: expected a mapping"),
        ({"background": {"layout": "folders"}}, "background.path: "),
    ],
    ids=str,
)
def test_invalid_setting_is_named(settings, expected_message):
    with pytest.raises(InputError, match=expected_message):
        build_config(settings)


@pytest.mark.parametrize("key", ["cascade", "background"])
@pytest.mark.parametrize("text", ["false", "False", "no", "off"])
def test_switch_accepts_each_yaml_spelling(key, text):
    assert getattr(build_config({key: text}), key) is False
