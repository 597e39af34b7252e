"""The rejection of other languages by default models of randomly drawn languages."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.experiments import WHISPER_CONFIG, create_experiment, split_speakers
from benchmarks.harness import Row, format_percentage, print_table
from reproduce.corpora import LANGUAGE_SETS, build_common_voice_config

# The Common Voice languages of the benchmarks that the included background lacks.
OTHER_LANGUAGES = ["cnh", "cv", "eo", "kab", "rw"]
TARGET_LANGUAGES = sorted(set().union(*LANGUAGE_SETS.values()) - set(OTHER_LANGUAGES))
DRAW_COUNT = 10


class RejectionRates(NamedTuple):
    """The fractions of test clips that one model rejects, and its own estimate of the first."""

    other_languages: float
    estimate: float
    own_languages: float


def measure_open_set_rejection() -> None:
    header = [
        "Languages of the model",
        "Other languages",
        "Worst draw",
        "Estimate of `train`",
        "Own languages",
    ]
    draws_by_title = {
        "2, drawn at random": draw_languages(2),
        "4, drawn at random": draw_languages(4),
        "`europe6`": [list(LANGUAGE_SETS["europe6"])],
    }
    rows = (_compute_row(title, draws) for title, draws in draws_by_title.items())
    print_table(header, rows)


def draw_languages(language_count: int) -> list[list[str]]:
    rng = np.random.default_rng(language_count)
    return [rng.permutation(TARGET_LANGUAGES)[:language_count].tolist() for _ in range(DRAW_COUNT)]


def _compute_row(title: str, draws: list[list[str]]) -> Row:
    rates = np.array([measure_rejection(draw, OTHER_LANGUAGES) for draw in draws])
    other_languages, estimate, own_languages = rates.mean(axis=0)
    cells = (other_languages, rates[:, 0].min(), estimate, own_languages)
    return [title, *map(format_percentage, cells)]


def measure_rejection(languages: list[str], other_languages: list[str]) -> RejectionRates:
    """Train on `languages`, and test on their held-out speakers and on `other_languages`."""
    training_clips, _ = split_speakers(languages)
    training_speakers = sorted(set(training_clips["speaker"]))
    corpora = {
        "corpus": build_common_voice_config(languages),
        "test": build_common_voice_config(languages + other_languages),
    }
    settings = {
        "corpus.where.speaker": training_speakers,
        "test.where.speaker": {"not": training_speakers},
        "evaluate.importance": False,
    }
    result = create_experiment("europe6", WHISPER_CONFIG | corpora, settings).evaluate()
    other_clips = pd.read_csv(result.run / "predictions/unknown_labels.csv")
    return RejectionRates(
        other_clips["declined"].notna().mean(),
        1 - result.out_of_set_acceptance,
        1 - result.answered,
    )
