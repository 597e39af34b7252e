"""The defaults that one section of a config implies for the others.

The schema's own defaults suit hand-crafted features and LDA.
"""

from typing import Any

from slidcli.audio.augmentation import Augmentation
from slidcli.config.overrides import DEFAULT_VALUE_BY_KEY
from slidcli.config.schema import Config
from slidcli.models.knn import Knn
from slidcli.options import Options
from slidcli.search import ALL_FEATURES_METHOD, DEFAULT_SEARCH_METHOD
from slidcli.selection.fitness.proxy import select_proxy_classifier
from slidcli.selection.options import SELECTION_METHODS, SelectOptions

# The time of k-NN fitness is quadratic in the number of rows.
MAX_KNN_FITNESS_ROWS = 5000


def apply_preset(config: Config) -> Config:
    """Return `config` with the defaults for its features and its first classifier.

    Explicit settings are kept.
    """
    if config.corpus.has_audio and any(feature_set.is_neural for feature_set in config.features):
        config = _apply_pretrained_preset(config)
    if "classifier" in config.select.fitness.model_fields_set:
        return config
    estimator = config.classifiers[0].get_estimators()[0]
    classifier = select_proxy_classifier(estimator, prefers_lda=config.corpus.has_audio)
    max_rows = MAX_KNN_FITNESS_ROWS if isinstance(classifier, Knn) else None
    fitness = _set_defaults(config.select.fitness, classifier=classifier, max_rows=max_rows)
    select_options = config.select.model_copy(update={"fitness": fitness})
    return config.model_copy(update={"select": select_options})


def _apply_pretrained_preset(config: Config) -> Config:
    method = SELECTION_METHODS.parse_component(_get_default_method(config.select))
    augmentations = [
        Augmentation.model_validate(options) for options in DEFAULT_VALUE_BY_KEY["augment"]
    ]
    sections = {
        "audio": _set_defaults(config.audio, speech_only=True),
        "select": _set_defaults(config.select, method=method),
        "classifiers": [_apply_classifier_preset(classifier) for classifier in config.classifiers],
    }
    return _set_defaults(config, augment=augmentations).model_copy(update=sections)


def _get_default_method(select_options: SelectOptions) -> str:
    """Return the method for pretrained features: no selection, unless an option implies it."""
    requests_search = select_options.model_fields_set & {"budget", "start", "over"}
    return DEFAULT_SEARCH_METHOD if requests_search or select_options.keep else ALL_FEATURES_METHOD


def _apply_classifier_preset(classifier: Any) -> Any:
    """Set automatic shrinkage and cosine scoring as the defaults of every LDA in `classifier`."""
    match classifier.kind:
        case "lda":
            return _set_defaults(classifier, shrinkage="auto", scoring="cosine")
        case "fusion":
            members = [_apply_classifier_preset(member) for member in classifier.members]
            return classifier.model_copy(update={"members": members})
        case "attributes":
            estimator = _apply_classifier_preset(classifier.classifier)
            return classifier.model_copy(update={"classifier": estimator})
    return classifier


def _set_defaults[Section: Options](section: Section, **defaults: Any) -> Section:
    """Return `section` with those of `defaults` that the config does not set explicitly."""
    applicable_defaults = {
        name: value for name, value in defaults.items() if name not in section.model_fields_set
    }
    return section.model_copy(update=applicable_defaults)
