"""The runs of a comparison: one for each variant on each corpus."""

from dataclasses import dataclass
from typing import NamedTuple

from slidcli.config.load import ConfigSource
from slidcli.config.snapshot import build_comparison_snapshot
from slidcli.config.variants import Variant, expand_variants, load_additional_sources
from slidcli.experiment.run import Run, prepare_run
from slidcli.experiment.workspace import Workspace
from slidcli.extraction.manifest import Manifest
from slidcli.store.keys import compute_key

TABLE_VERSION = 1


class ComparisonEntry(NamedTuple):
    """The run of one variant on one corpus."""

    corpus_name: str
    variant: Variant
    run: Run


@dataclass(frozen=True)
class Comparison:
    """The inputs of the `compare` step.

    Attributes:
        base_run: The run of the config without any variant's overrides.
        entries: One entry for each combination of corpus and variant.
        name: The name of the comparison's subdirectory and record in the base run's directory.
        saved_files: A snapshot of the configs and the files that they reference, taken before the
            comparison starts, by relative path.
    """

    base_run: Run
    entries: list[ComparisonEntry]
    name: str
    saved_files: dict[str, bytes]

    @property
    def manifests(self) -> list[Manifest]:
        """The distinct manifests of all runs."""
        runs = [self.base_run, *(entry.run for entry in self.entries)]
        manifests_by_key = {
            manifest.cache_key: manifest for run in runs for manifest in run.manifests
        }
        return list(manifests_by_key.values())


def prepare_comparison(source: ConfigSource, base_run: Run) -> Comparison:
    """Expand the `compare` section of `source` and prepare a run for each variant and corpus."""
    config = base_run.config
    additional_sources = load_additional_sources(config)
    entries = [
        ComparisonEntry(corpus_name, variant, _prepare_variant_run(variant, base_run.workspace))
        for corpus_name, additional_source in [(config.name, None), *additional_sources.items()]
        for variant in expand_variants(source, config, additional_source)
    ]
    entry_identities = [
        [corpus_name, variant.name, variant.overrides, variant.reference_name, run.cache_key]
        for corpus_name, variant, run in entries
    ]
    cache_key = compute_key(TABLE_VERSION, entry_identities, config.compare.repeats)
    runs = [base_run, *(entry.run for entry in entries)]
    # Variants with the same corpus settings share one object, so deduplicate by identity.
    used_rows_by_id = {id(rows): rows for run in runs for rows in run.used_rows}
    saved_files = build_comparison_snapshot(source, additional_sources, used_rows_by_id.values())
    return Comparison(base_run, entries, f"compare-{cache_key[:12]}", saved_files)


def _prepare_variant_run(variant: Variant, workspace: Workspace) -> Run:
    """Prepare the run of `variant`, with a cascade only if it sets one explicitly.

    An automatic cascade would apply to only some variants, which would confound the comparison.
    """
    config = variant.config
    if config.cascade == "auto":
        config = config.model_copy(update={"cascade": False})
    return prepare_run(config, workspace)
