"""Validation that a retrained model keeps every label of the model that it replaces."""

import os
from pathlib import Path

from slidcli.errors import InputError, format_names
from slidcli.experiment.run import Run
from slidcli.extraction.manifest import Manifest


def check_label_coverage(run: Run, output_path: Path | None) -> None:
    """Raise `InputError` if the corpus lacks a label of the model at `output_path` or in `latest`.

    `latest` is expected to follow corpus changes, so for its model a label is missing only if the
    label's directory exists without clips, as with an empty mount point or a dangling symlink.
    """
    manifest = run.dataset_source.manifest
    if output_path and output_path.exists() and output_path.stat().st_size:
        _reject_missing_labels(output_path, _find_missing_labels(output_path, manifest), manifest)
    latest_link = run.directory.path.with_name("latest")
    if latest_link.resolve() == run.directory.path:
        return
    if model_path := min(latest_link.glob("models/*.npz"), default=None):
        missing_labels = _find_missing_labels(model_path, manifest)
        empty_labels = [label for label in missing_labels if _has_directory(label, manifest)]
        _reject_missing_labels(model_path, empty_labels, manifest)


def _find_missing_labels(model_path: Path, manifest: Manifest) -> list[str]:
    """Return the model's labels that `manifest` lacks, except excluded or renamed ones."""
    from slidcli.inference.model_file import read_model_labels

    corpus = manifest.corpus
    model_labels = read_model_labels(model_path)
    # Labels in corpus.labels are validated when the corpus is listed; the rest are excluded.
    if corpus.labels or not manifest.clips["label"].isin(model_labels).any():
        return []
    renamed_labels = {corpus.rename.get(label, label) for label in manifest.unfiltered_labels}
    # The model may have been trained on the same classes with a different corpus.rename.
    if corpus.rename and len(renamed_labels) >= len(model_labels):
        return []
    return sorted(set(model_labels) - manifest.unfiltered_labels - renamed_labels)


def _has_directory(label: str, manifest: Manifest) -> bool:
    is_skipped = any(entry["label"] == label for entry in manifest.skipped_entries)
    return is_skipped or os.path.lexists(manifest.corpus.directory / label)


def _reject_missing_labels(model_path: Path, labels: list[str], manifest: Manifest) -> None:
    if labels:
        raise InputError(
            f"{model_path} was not replaced, because {manifest.corpus.path} has no clips for these "
            f"labels of the model: {format_names(labels)}. Check for an empty mount point or a "
            "dangling symlink. To train without them, list the remaining labels in corpus.labels."
        )
