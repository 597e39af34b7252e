"""Running the saved config of a run after its corpus has moved or changed."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from pandas.testing import assert_frame_equal

from slidcli import Experiment
from tests.helpers import (
    DEMO_DIRECTORY,
    Project,
    create_speech_project,
    get_cli_error,
    invoke_cli,
    read_csv,
    read_demo_rows,
    write_manifest,
)

pytestmark = pytest.mark.slow

# The value of corpus.path, and the prefix of each clip path in the manifest.
MANIFEST_LAYOUTS = {
    "relative_paths": ("clips.csv", ""),
    "absolute_paths": ("clips.csv", "{root}/"),
    "parent_paths": ("lists/clips.csv", "../"),
    "implicit_manifest": ("", ""),
}


def create_sampled_project(root, corpus_path, path_prefix):
    """Return a project that excludes, samples and renames clips of a corpus in `root`."""
    rows = read_demo_rows(8)
    (root / "lists").mkdir(parents=True)
    clip_paths = [f"audio/{Path(path).relative_to(DEMO_DIRECTORY)}" for path in rows["path"]]
    for clip_path, source_path in zip(clip_paths, rows["path"]):
        (root / clip_path).parent.mkdir(parents=True, exist_ok=True)
        (root / clip_path).symlink_to(source_path)
    manifest_paths = [path_prefix.format(root=root) + path for path in clip_paths]
    write_manifest(root / (corpus_path or "manifest.csv"), rows.assign(path=manifest_paths))
    (root / "lists/excluded.txt").write_text("\n".join(f"../{path}" for path in clip_paths[:6]))
    corpus = {
        "layout": "manifest",
        "path": str(root / corpus_path),
        "exclude": "lists/excluded.txt",
        "per_label": 5,
        "rename": {"es": "$${es}"},
    }
    return Project(root, corpus=corpus, features="mfcc_lpc")


def read_clip_table(run_directory):
    return read_csv(run_directory / "clips.csv").drop(columns="path")


@pytest.fixture(scope="module", params=["", "audio"], ids=["root_moved", "audio_moved"])
def moved_subdirectory(request):
    return request.param


@pytest.fixture(scope="module", params=MANIFEST_LAYOUTS)
def relocation(request, moved_subdirectory, tmp_path_factory):
    """A run that is copied twice. Each copy is rerun without and with the `moved` setting."""
    directory = tmp_path_factory.mktemp("relocation")
    original_root = directory / "first"
    project = create_sampled_project(original_root, *MANIFEST_LAYOUTS[request.param])
    run_directory = Path(project.run_command("extract")["run"])
    relocation = SimpleNamespace(
        original_clips=read_clip_table(run_directory), relocated_clips=[], error_messages=[]
    )
    audio_directory = original_root / "audio"
    for new_root in (directory / "second", directory / "third"):
        config_path = shutil.copytree(run_directory, new_root / "run") / "config.yaml"
        audio_directory = audio_directory.rename(new_root / "audio")
        shutil.rmtree(original_root, ignore_errors=True)
        relocation.error_messages.append(get_cli_error("extract", "--config", config_path))
        moved = {original_root / moved_subdirectory: new_root / moved_subdirectory}
        run_directory = Experiment(config_path, {"moved": moved, "compute.jobs": 1}).extract().run
        relocation.relocated_clips.append(read_clip_table(run_directory))
    return relocation


def test_relocated_run_samples_identical_clips(relocation):
    for clips in relocation.relocated_clips:
        assert_frame_equal(clips, relocation.original_clips, check_exact=True)


def test_missing_corpus_error_suggests_moved_setting(relocation):
    for message in relocation.error_messages:
        assert "--set 'moved=" in message


def test_escaped_variable_in_label_is_literal(relocation):
    assert "${es}" in set(relocation.original_clips["label"])


@pytest.fixture(scope="module")
def saved_run(tmp_path_factory):
    """The output of `status` for a saved config, before and after a change of its corpus."""
    project = create_speech_project(tmp_path_factory.mktemp("saved_run"))
    directory = Path(project.run_command("extract", features="mfcc_lpc")["run"])
    initial_status = invoke_cli("status", "--config", directory / "config.yaml")
    write_manifest(project.directory / "clips.csv", read_demo_rows(7))
    changed_status = invoke_cli("status", "--config", directory / "config.yaml")
    return SimpleNamespace(
        directory=directory, initial_status=initial_status, changed_status=changed_status
    )


def test_saved_config_resolves_to_its_run_directory(saved_run):
    assert str(saved_run.directory) in saved_run.initial_status.stdout


def test_unchanged_corpus_logs_no_warning(saved_run):
    assert saved_run.initial_status.stderr == ""


def test_changed_corpus_logs_warning(saved_run):
    assert "differ from the saved run" in saved_run.changed_status.stderr
