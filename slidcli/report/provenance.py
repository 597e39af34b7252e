"""The provenance of a report: its corpora, skipped clips, config and library versions."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from slidcli.config.schema import Config
from slidcli.errors import format_count
from slidcli.extraction.dataset import Dataset
from slidcli.report.page import Section
from slidcli.report.tables import Table

MAX_EXPANDED_SKIPPED_ROWS = 10


@dataclass(frozen=True)
class Provenance:
    """The inputs that produced a report.

    Attributes:
        name: The name of the config.
        config_text: The content of the run's `config.yaml`.
        versions: The version by library name.
    """

    name: str
    config_text: str
    versions: dict[str, str]

    def build_sections(self, datasets: Iterable[Dataset | None]) -> list[Section]:
        """Build the sections on the skipped clips of `datasets`, and on the config and versions."""
        version_list = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        code_blocks = {"config.yaml": self.config_text}
        return [
            _build_skipped_section(datasets),
            Section("Config and versions", text=version_list, code_blocks=code_blocks),
        ]


def describe_corpus(
    name: str, config: Config, dataset: Dataset, test_dataset: Dataset | None = None
) -> str:
    """Return one line with the sizes of `dataset` and `test_dataset`, and their feature sets."""
    feature_set_names = [
        identity["kind"] + (f" ({identity['checkpoint']})" if "checkpoint" in identity else "")
        for identity in dataset.info.feature_identities
    ]
    sentences = [f"Corpus {name}: {_describe_dataset(config.corpus.path, dataset)}."]
    if test_dataset and config.test:
        sentences.append(f"Tested on {_describe_dataset(config.test.path, test_dataset)}.")
    feature_source = " + ".join(feature_set_names) or "feature table"
    feature_count_text = format_count(len(dataset["columns"]), "feature")
    sentences.append(f"Feature set: {feature_source}, {feature_count_text}.")
    return " ".join(sentences)


def _describe_dataset(corpus_path: Path, dataset: Dataset) -> str:
    fields = [
        str(Path(*corpus_path.parts[-2:])),
        format_count(len(dataset), "clip"),
        format_count(len(dataset.labels), "label"),
    ]
    if dataset.has_speakers:
        fields.append(format_count(dataset.speaker_codes.max() + 1, "speaker"))
    return ", ".join(fields)


def _build_skipped_section(datasets: Iterable[Dataset | None]) -> Section:
    unique_datasets = {dataset.path: dataset for dataset in datasets if dataset}.values()
    skipped_clips = [clip for dataset in unique_datasets for clip in dataset.info.skipped_clips]
    if not skipped_clips:
        return Section("Skipped clips", text="None.")
    frame = pd.DataFrame(skipped_clips)[["path", "label", "reason"]].drop_duplicates()
    is_collapsed = len(frame) > MAX_EXPANDED_SKIPPED_ROWS
    table = Table("skipped", format_count(len(frame), "clip"), frame, is_collapsed=is_collapsed)
    return Section("Skipped clips", [table])
