"""The dataset source of a feature table, which contains precomputed features."""

from pathlib import Path

from slidcli.corpora.feature_table import FeatureTable
from slidcli.extraction.dataset import DatasetInfo, write_dataset
from slidcli.extraction.source import DatasetSource
from slidcli.features.base import FeatureInfo
from slidcli.features.families import TABLE_FAMILY
from slidcli.store.cache import Cache
from slidcli.workers import WorkerPool


class TableDatasetSource(DatasetSource):
    """Copies the selected rows of a feature table into a features file."""

    @property
    def table(self) -> FeatureTable:
        assert isinstance(self.manifest.corpus, FeatureTable)
        return self.manifest.corpus

    def get_options_identity(self) -> list[str] | None:
        """Return the notes, families and groups that the features file stores."""
        content = self.table.content
        return [*content.notes, *content.families.values(), *content.groups.values()] or None

    def write_features_file(self, path: Path, cache: Cache, workers: WorkerPool) -> int:
        content = self.table.content
        clips = self.manifest.clips
        features = [
            FeatureInfo(
                name, content.families.get(name, TABLE_FAMILY), content.groups.get(name, name)
            )
            for name in content.feature_names
        ]
        info = DatasetInfo(
            "table", dropped_columns=content.dropped_columns, table_notes=content.notes
        )
        write_dataset(path, clips, features, {"X": content.matrix[clips.index]}, info)
        return len(clips)
