"""Paths and configs of the public corpora that substitute for the papers' corpora."""

import os
import sys
from pathlib import Path
from typing import Any

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
RUNS_DIRECTORY = REPOSITORY_ROOT / "runs"
DATA_DIRECTORY = (
    Path(os.environ.get("SLID_DATA") or REPOSITORY_ROOT / "data").expanduser().resolve()
)

LANGUAGE_SETS = {
    "europe6": ["en", "fr", "de", "it", "ru", "es"],
    "css10": ["de", "el", "es", "fi", "fr", "hu", "ja", "nl", "ru", "zh-CN"],
    "indic5": ["as", "hi", "or", "pa-IN", "ta"],
    "unseen6": ["rw", "kab", "lg", "eo", "cv", "cnh"],
}

Config = dict[str, Any]


def get_corpus_directory(corpus_name: str) -> Path:
    """Return the directory of `corpus_name` under `DATA_DIRECTORY`. Exit if it does not exist."""
    corpus_directory = DATA_DIRECTORY / corpus_name
    if not corpus_directory.exists():
        sys.exit(
            f"The corpus directory {corpus_directory} does not exist. Download the corpus to that "
            "path (see docs/results.md), or set SLID_DATA to its parent directory."
        )
    return corpus_directory


def build_common_voice_config(labels: list[str]) -> Config:
    """Return the `corpus` section for Common Voice's `labels`, excluding single-word clips."""
    path = str(get_corpus_directory("common_voice"))
    return {"layout": "common_voice", "path": path, "labels": labels, "where": {"segment": ""}}


def build_manifest_config(corpus_name: str) -> Config:
    """Return the `corpus` section for the manifest.csv of `corpus_name`."""
    return {"layout": "manifest", "path": str(get_corpus_directory(corpus_name) / "manifest.csv")}
