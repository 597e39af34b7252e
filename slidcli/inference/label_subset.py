"""Resolution of `--labels` to a subset of a model's labels."""

from collections.abc import Sequence
from difflib import get_close_matches

from slidcli.errors import InputError, format_names
from slidcli.inference.languages import LANGUAGE_NAME_BY_CODE, resolve_language_code
from slidcli.inference.scorer import Scorer

CANTONESE_CHECKPOINT = "openai/whisper-large-v3-turbo"


def resolve_label_subset(scorer: Scorer, names: Sequence[str]) -> list[str]:
    """Return the labels of `scorer` that `names` denote, in the scorer's order.

    Each of `names` is a label, a language code or name, or a comma-separated list of these.

    Raises:
        InputError: If a name matches no label, or fewer than two distinct labels match.
    """
    arguments = [names] if isinstance(names, str) else names
    requested_names: list[str] = []
    for argument in arguments:
        # A label that contains a comma must be passed as a separate argument.
        if argument in scorer.labels:
            requested_names.append(argument)
        else:
            requested_names += filter(None, map(str.strip, argument.split(",")))
    selected_labels = {_resolve_label(scorer, name) for name in requested_names}
    if len(selected_labels) < 2:
        raise InputError(
            "labels must contain at least two different labels, such as de,fr, "
            f"but contains {len(selected_labels)}."
        )
    return [label for label in scorer.labels if label in selected_labels]


def _resolve_label(scorer: Scorer, name: str) -> str:
    """Return the label of `scorer` that `name` denotes, or raise `InputError`."""
    if name in scorer.labels:
        return name
    code = resolve_language_code(name)
    if scorer.language_names and code in scorer.labels:
        return code
    if code and not scorer.language_names:
        # de-CH must not select a model's only German label if that is de-AT.
        matches = [label for label in scorer.labels if resolve_language_code(label) == code]
        if len(matches) == 1 and (name.isalpha() or matches[0].isalpha()):
            return matches[0]
    if scorer.language_names and code == "yue":
        hint = f"For {LANGUAGE_NAME_BY_CODE[code]}, use --checkpoint {CANTONESE_CHECKPOINT}. "
    else:
        language_names = scorer.language_names.values()
        suggestions = get_close_matches(name.title(), language_names, n=1, cutoff=0.75)
        hint = f"Did you mean '{suggestions[0]}'? " if suggestions else ""
    valid_labels = format_names(scorer.labels, 100)
    raise InputError(f"{scorer.name} has no label '{name}'. {hint}Valid labels: {valid_labels}.")
