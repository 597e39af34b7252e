"""Detection of settings that have no effect, or a harmful one, with the rest of a config."""

from collections.abc import Iterator

from slidcli.config.schema import Config
from slidcli.errors import InputError
from slidcli.options import Options


def check_select_keep(config: Config) -> None:
    """Raise `InputError` if `select.keep` is set but `select.method` is `all`.

    This is not part of the schema's validation, because `slid compare` may vary either key.
    """
    if config.select.keep and not config.select.selects_features:
        raise InputError(
            f"select.keep is {config.select.keep}, but select.method is all, which keeps every "
            "feature. Remove select.keep, or set select.method to a filter or a search."
        )


def describe_unused_settings(config: Config) -> Iterator[str]:
    """Yield a note for each setting that differs from its default and changes no result."""
    select = config.select
    audio = config.audio
    if not select.is_search:
        reason = f"select.method {select.method_name} is not a search"
        option_names = ["budget", "start", "noise_check"]
        yield from _describe_non_defaults("select", select, option_names, reason)
    if not select.selects_features:
        yield from _describe_non_defaults("select", select, ["over"], "select.method is all")
    if not config.corpus.has_audio:
        option_names = ["sample_rate", "channel", "speech_only"]
        yield from _describe_non_defaults("audio", audio, option_names, "a table has no audio")
    if not audio.durations:
        reason = "audio.durations is not set"
        yield from _describe_non_defaults("audio", audio, ["train_on"], reason)
    if not (audio.durations or audio.segment):
        reason = "neither audio.segment nor audio.durations is set"
        yield from _describe_non_defaults("audio", audio, ["pieces"], reason)
    if config.split.by == "given" and not config.evaluate.as_published:
        option_names = ["folds", "test_size"]
        yield from _describe_non_defaults("split", config.split, option_names, "split.by is given")


def describe_fitness_mismatch(config: Config) -> Iterator[str]:
    """Yield a note if the first classifier is k-NN, and a search measures fitness with LDA."""
    kinds = (config.classifiers[0].kind, config.select.fitness.classifier.kind)
    if config.select.is_search and kinds == ("knn", "lda"):
        yield (
            "The first classifier is knn, but select.fitness.classifier is lda, whose masks can "
            "make knn less accurate than all features. Remove that key to select for knn."
        )


def _describe_non_defaults(
    section_key: str, section: Options, option_names: list[str], reason: str
) -> Iterator[str]:
    """Yield a note with `reason` for each of `option_names` that `section` changes from default."""
    for name in option_names:
        if getattr(section, name) != type(section).model_fields[name].default:
            yield f"{section_key}.{name} has no effect here, since {reason}."
