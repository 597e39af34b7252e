"""Experiments on the Common Voice language sets, and config fragments that benchmarks share."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import yaml
from sklearn.model_selection import StratifiedGroupKFold

from reproduce.corpora import (
    LANGUAGE_SETS,
    REPOSITORY_ROOT,
    RUNS_DIRECTORY,
    Config,
    build_common_voice_config,
)
from slidcli import Experiment

WHISPER_TINY_FEATURES: Config = {"kind": "whisper", "checkpoint": "openai/whisper-tiny"}
WHISPER_SMALL_FEATURES: Config = {"kind": "whisper"}
WHISPER_CONFIG: Config = {"features": [WHISPER_SMALL_FEATURES]}
ONE_STAGE_CONFIG: Config = WHISPER_CONFIG | {"cascade": False}
FAST_WHISPER_CONFIG: Config = {
    "features": yaml.safe_load((REPOSITORY_ROOT / "configs/fast.yaml").read_text())["features"]
}
# These two fix their options, for benchmarks whose results must not depend on the defaults.
LAST_LAYER_OPTIONS: Config = {"layers": [-1], "normalise": False}
UNPROCESSED_AUDIO_CONFIG: Config = {"audio": {"speech_only": False}, "augment": []}
TEST_SPEAKER_FRACTION = 0.25


def create_experiment(
    language_set: str, config: Config, settings: Config | None = None
) -> Experiment:
    """Create an experiment on a Common Voice language set.

    Args:
        language_set: A key of `LANGUAGE_SETS`.
        config: Top-level config sections, which replace those of the base config.
        settings: Overrides by dotted key.
    """
    base_config = {
        "name": f"bench_{language_set}",
        "runs": RUNS_DIRECTORY,
        "evaluate": {"heard_voices": False, "audit": False},
        "corpus": build_common_voice_config(LANGUAGE_SETS[language_set]),
    }
    return Experiment(base_config | config, settings, progress=sys.stderr.isatty())


def split_speakers(languages: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the usable Common Voice clips of `languages`, as training and test speakers."""
    corpus = build_common_voice_config(languages)
    result = create_experiment("europe6", WHISPER_CONFIG | {"corpus": corpus}).extract()
    clips = result.manifest[~result.manifest["id"].isin(result.skipped["id"])]
    splitter = StratifiedGroupKFold(round(1 / TEST_SPEAKER_FRACTION))
    training_rows, test_rows = next(splitter.split(clips, clips["label"], clips["speaker"]))
    return clips.iloc[training_rows], clips.iloc[test_rows]


def train_fold_models(language_set: str) -> Iterator[tuple[Path, pd.DataFrame]]:
    """Train a default Whisper model for each fold, without that fold's test speakers.

    Yields:
        The model's path and the fold's test clips.
    """
    predictions = create_experiment(language_set, WHISPER_CONFIG).evaluate().predictions
    for _, test_clips in predictions.groupby("fold"):
        settings = {"corpus.where.speaker": {"not": sorted(set(test_clips["speaker"]))}}
        experiment = create_experiment(language_set, WHISPER_CONFIG, settings)
        yield experiment.train().models["lda"], test_clips
