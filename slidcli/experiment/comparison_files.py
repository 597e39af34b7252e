"""Writers for the mask files and clip lists in a comparison's output directory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from slidcli.crossval.plan import EvaluationPlan
from slidcli.experiment.comparison_cells import ComparisonCell
from slidcli.experiment.select import MASKS_FORMAT_VERSION
from slidcli.scoring.ranking import PredictionsByCorpus
from slidcli.store.files import make_unique_stems, save_arrays
from slidcli.store.spreadsheet import write_csv


def write_masks(
    output_directory: Path,
    predictions_by_corpus: PredictionsByCorpus,
    plans: dict[tuple[str, str], EvaluationPlan],
) -> Iterator[Path]:
    """Write `masks/<corpus>/<system>.npz` for each system, and yield each path.

    The array `mask` has shape (repeats, folds, features), or (repeats, folds, attributes,
    features) for a classifier with one mask for each attribute.

    Args:
        output_directory: The comparison's directory.
        predictions_by_corpus: The predictions of each repeat, by corpus name and system name.
        plans: The evaluation plan of each (corpus name, system name) pair.
    """
    for corpus_name, corpus_stem in make_unique_stems(predictions_by_corpus).items():
        predictions_by_system = predictions_by_corpus[corpus_name]
        for system_name, system_stem in make_unique_stems(predictions_by_system).items():
            repeats = predictions_by_system[system_name]
            masks = np.array([predictions.masks for predictions in repeats])
            arrays = {
                "version": MASKS_FORMAT_VERSION,
                "mask": masks if repeats[0].attribute_predictions else masks[:, :, 0],
                "columns": plans[corpus_name, system_name].dataset["columns"],
            }
            path = output_directory / "masks" / corpus_stem / f"{system_stem}.npz"
            yield save_arrays(path, arrays, durable=True)


def write_clip_lists(output_directory: Path, cells: list[ComparisonCell]) -> Iterator[Path]:
    """Write a CSV of clips and folds for each corpus in `cells`, and yield each path.

    A variant whose clips or folds differ from those of the first variant gets a separate file.
    """
    cell_by_variant = {(cell.corpus_name, cell.variant.name): cell for cell in cells}
    clip_tables: dict[str, pd.DataFrame] = {}
    for cell in cell_by_variant.values():
        clips = _build_clip_table(cell.cross_validation.plan)
        if cell.corpus_name not in clip_tables:
            clip_tables[cell.corpus_name] = clips
        elif not clips.equals(clip_tables[cell.corpus_name]):
            clip_tables[f"{cell.corpus_name} {cell.variant.name}"] = clips
    for name, stem in make_unique_stems(clip_tables).items():
        yield write_csv(output_directory / "clips" / f"{stem}.csv", clip_tables[name])


def _build_clip_table(plan: EvaluationPlan) -> pd.DataFrame:
    """Return the clips of `plan` with a `fold` column: the index of the test fold, or ""."""
    folds = np.full(len(plan.dataset), "", object)
    if plan.test_dataset:
        test_clips = plan.test_dataset.clips.assign(fold="0")
        return pd.concat([plan.dataset.clips.assign(fold=folds), test_clips], ignore_index=True)
    for fold_index, (_, test_indices) in enumerate(plan.protocols[0].splits):
        folds[test_indices] = str(fold_index)
    return plan.dataset.clips.assign(fold=folds)
