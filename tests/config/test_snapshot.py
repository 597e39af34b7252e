"""The saved config of a comparison, loaded after its input files were moved or deleted."""

import shutil

import pytest

from slidcli.config.load import ConfigSource
from slidcli.config.snapshot import build_comparison_snapshot
from slidcli.config.variants import expand_variants
from slidcli.corpora.filters import filter_clips
from slidcli.corpora.listing import list_clips
from slidcli.experiment.comparison import prepare_comparison
from slidcli.store.files import write_bytes
from tests.helpers import Project, read_demo_rows, write_manifest
from tests.plugins import PLUGIN_KIND, write_plugin


def write_snapshot(output_directory, snapshot_files):
    """Write `snapshot_files`, and return the saved config."""
    for relative_path, content in snapshot_files.items():
        write_bytes(output_directory / relative_path, content)
    return ConfigSource.from_file(output_directory / "config.yaml")


def save_config(output_directory, config_path, settings=None):
    source = ConfigSource.from_file(config_path).apply_overrides(settings or {})
    return write_snapshot(output_directory, build_comparison_snapshot(source, {}))


def test_snapshot_keeps_manifest_of_each_variant(speech_project, tmp_path_factory):
    moved_directory = tmp_path_factory.mktemp("moved")
    rows_by_manifest = {"clips.csv": read_demo_rows(3), "subset.csv": read_demo_rows(2)}
    for file_name, rows in rows_by_manifest.items():
        write_manifest(moved_directory / file_name, rows)
    settings = {
        "compare.vary": {"corpus.path": list(rows_by_manifest)},
        "moved": {speech_project.directory: moved_directory},
    }
    source = ConfigSource.from_file(speech_project.config_path).apply_overrides(settings)
    with speech_project.open_run(**settings) as run:
        comparison = prepare_comparison(source, run)
    saved_source = write_snapshot(tmp_path_factory.mktemp("snapshot"), comparison.saved_files)
    (speech_project.directory / "clips.csv").unlink()
    variants = expand_variants(saved_source, saved_source.build_config())
    clip_counts = [len(list_clips(variant.config.corpus)) for variant in variants]
    assert clip_counts == [len(rows) for rows in rows_by_manifest.values()]


@pytest.mark.parametrize("exclusion", ["excluded.txt", "data/x/a.wav", "../corpus/x/a.wav"])
@pytest.mark.parametrize("is_clip_symlink", [False, True], ids=["regular_clip", "symlinked_clip"])
def test_exclusion_through_symlink_persists_after_relocation(tmp_path, exclusion, is_clip_symlink):
    project_directory = tmp_path / "project"
    corpus_directory = tmp_path / "corpus"
    clip_path = corpus_directory / "x/a.wav"
    content = b"../corpus/x/a.wav" if is_clip_symlink else b"data/x/a.wav"
    for path in (clip_path, corpus_directory / "x/b.wav", project_directory / "excluded.txt"):
        write_bytes(path, content)
    (project_directory / "data").symlink_to(corpus_directory)
    if is_clip_symlink:
        clip_path.symlink_to(clip_path.rename(tmp_path / "blob.wav"))
        exclusion = exclusion.replace("data", "../corpus")
    project = Project(
        project_directory, corpus={"layout": "folders", "path": "data", "exclude": exclusion}
    )
    saved_source = save_config(tmp_path / "snapshot", project.config_path)
    shutil.rmtree(project_directory)
    moved = {corpus_directory: corpus_directory.rename(tmp_path / "moved")}
    corpus = saved_source.apply_overrides({"moved": moved}).build_config().corpus
    assert filter_clips(list_clips(corpus), corpus, 0, None)["id"].tolist() == ["x/b.wav"]


@pytest.mark.parametrize(
    ("key", "values", "reference"),
    [
        ("select.method", ["hs", PLUGIN_KIND], PLUGIN_KIND),
        ("select.method", ["hs", {"kind": PLUGIN_KIND}], {"kind": PLUGIN_KIND}),
        ("corpus.path", ["other.csv", "table.csv"], "table.csv"),
        ("corpus.path", ["other.csv", "table.csv"], "path=table.csv"),
    ],
    ids=["plugin_path", "plugin_mapping", "corpus_path", "variant_name"],
)
def test_path_reference_resolves_in_snapshot(table_project, key, values, reference):
    write_plugin(table_project.directory)
    settings = {"compare": {"vary": {key: values}, "reference": reference}}
    saved_source = save_config(
        table_project.directory / "snapshot", table_project.config_path, settings
    )
    (table_project.directory / "plugin.py").unlink()
    variants = expand_variants(saved_source, saved_source.build_config())
    assert [variant.reference_name for variant in variants] == [variants[1].name, None]
