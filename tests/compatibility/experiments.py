"""The corpora and configs that the fixtures, the snapshots and the tests share."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from slidcli.cli.app import app

FIXTURE_DIRECTORY = Path(__file__).resolve().parent / "fixtures"
DEMO_DIRECTORY = Path(__file__).resolve().parents[2] / "data/demo"

TABLE_CONFIG = {
    "name": "table",
    "corpus": {"layout": "table", "path": "table.csv"},
    "split": {"folds": 3},
    "select": {"method": "hs_nmr", "budget": 30},
    "classifiers": [
        "lda",
        {"kind": "svm", "tune": {"space": {"C": {"log": [0.1, 10]}}, "budget": 3}},
    ],
    "compare": {
        "vary": {"select.method": ["hs_nmr", "anova"]},
        "reference": "hs_nmr",
        "repeats": 1,
    },
    "evaluate": {"heard_voices": False},
    "compute": {"jobs": 1},
}

AUDIO_CONFIG = {
    "name": "audio",
    "corpus": {"layout": "manifest", "path": "clips.csv"},
    "split": {"folds": 2},
    "select": {"method": "all"},
    "compute": {"jobs": 1},
}

# Unlike int8, float32 gives nearly the same embeddings on every CPU.
WHISPER_FEATURES = {
    "kind": "whisper",
    "checkpoint": "openai/whisper-tiny",
    "backend": "onnx",
    "precision": "float32",
}
WHISPER_CONFIG = AUDIO_CONFIG | {
    "name": "whisper",
    "features": [WHISPER_FEATURES],
    "evaluate": {"heard_voices": False, "audit": False},
}


def write_config(directory: Path, config: dict) -> Path:
    path = directory / f"{config['name']}.yaml"
    path.write_text(json.dumps(config))
    return path


def create_audio_corpus(directory: Path, labels: list[str]) -> None:
    """Copy four demo clips of each speaker to `directory`, and list them in `clips.csv`.

    Each speaker gets two ids, because calibration needs speakers to hold out.
    """
    clips = pd.read_csv(DEMO_DIRECTORY / "manifest.csv")
    clips = clips[clips["label"].isin(labels)].groupby("speaker").head(4).copy()
    clips["voice"] = clips["speaker"]
    clips["speaker"] += (clips.groupby("speaker").cumcount() // 2).astype(str)
    for path in clips["path"]:
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(DEMO_DIRECTORY / path, directory / path)
    clips.to_csv(directory / "clips.csv", index=False)


def run_command(*arguments: object) -> str:
    """Run `slid` with `arguments`, and return its stdout."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    if result.exit_code:
        raise RuntimeError(f"slid {arguments} exited with {result.exit_code}: {result.stderr}")
    return result.stdout


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=1) + "\n")
