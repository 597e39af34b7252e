"""The `extract` step: the features files, and the tables of used, skipped and incomplete clips."""

from pathlib import Path

import pandas as pd

from slidcli.corpora.base import CLIP_COLUMNS
from slidcli.experiment.results import ExtractResult
from slidcli.experiment.run import Run
from slidcli.extraction.clip_set import CLIP_HASH, FILE_HASH
from slidcli.extraction.manifest import Manifest
from slidcli.report.notes import build_dataset_notes
from slidcli.store.spreadsheet import write_csv


def run_extract_step(run: Run) -> tuple[ExtractResult, list[Path]]:
    """Extract the features of `run`, and return the result and the CSV files written."""
    dataset, test_dataset = run.extract_datasets()
    dataset_infos = [dataset.info, test_dataset.info] if test_dataset else [dataset.info]
    tables = {
        "clips": _build_clip_table(run.dataset_source.manifest),
        "skipped": pd.DataFrame(
            [clip for info in dataset_infos for clip in info.skipped_clips],
            columns=["id", "path", "label", "reason"],
        ),
        "incomplete": pd.DataFrame(
            [clip for info in dataset_infos for clip in info.incomplete_clips],
            columns=["id", "path", "label", "lost_seconds", "note"],
        ),
    }
    if run.test_manifest:
        tables["test_clips"] = _build_clip_table(run.test_manifest)
    output_directory = run.directory.path
    written_files = [
        write_csv(output_directory / f"{name}.csv", table) for name, table in tables.items()
    ]
    front_end = dataset.info.front_end
    result = ExtractResult(
        run=output_directory,
        notes=build_dataset_notes(dataset, test_dataset),
        features=dataset.path,
        clips=len(dataset),
        columns=len(dataset["columns"]),
        skipped=tables["skipped"],
        incomplete=tables["incomplete"],
        manifest=tables["clips"],
        manifest_file=written_files[0],
        sample_rate=front_end.sample_rate if front_end else None,
        test_features=test_dataset.path if test_dataset else None,
        test_clips=len(test_dataset) if test_dataset else None,
    )
    return result, written_files


def _build_clip_table(manifest: Manifest) -> pd.DataFrame:
    """Return the clips of `manifest` without the internal hash columns or any feature values."""
    clips = manifest.clips.drop(columns=[FILE_HASH, CLIP_HASH]).reset_index(drop=True)
    return clips if manifest.corpus.has_audio else clips[CLIP_COLUMNS]
