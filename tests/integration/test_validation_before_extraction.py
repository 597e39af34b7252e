"""The config errors that are reported before feature extraction, and those that must not be."""

import numpy as np
import pytest

from tests.helpers import (
    create_speech_project,
    read_demo_clip,
    read_demo_rows,
    write_audio,
    write_manifest,
)

CLIPS_PER_SPEAKER = 12  # two skipped clips stay below the maximum of 10% of a label

INVALID_SETTINGS = {
    "single_speaker": (
        {"corpus__where": {"speaker": {"not": "june"}}},
        "'fr' has only one speaker",
    ),
    "single_label": ({"corpus__labels": ["fr"]}, "only the label 'fr'"),
    "conflicting_folds": (
        {"split": {"by": "recording", "folds": "each_speaker"}},
        "each_speaker requires split.by: speaker",
    ),
    "unknown_column": ({"split__by": "rom"}, "no column 'rom'"),
    "missing_split_column": ({"split__by": "given"}, "requires a column 'split'"),
    "unknown_tsne_label": ({"evaluate__tsne": [["es", "fra"]]}, "Did you mean 'fr'"),
    "shared_speakers": ({"test": {"layout": "manifest", "path": "test.csv"}}, "shares speakers"),
}


@pytest.mark.parametrize(("settings", "message"), INVALID_SETTINGS.values(), ids=INVALID_SETTINGS)
@pytest.mark.parametrize("command", ["evaluate", "compare"])
def test_invalid_config_fails_before_extraction(speech_project, command, settings, message):
    write_manifest(speech_project.directory / "test.csv", read_demo_rows(1, offset=8))
    assert message in speech_project.get_cli_error(command, **settings)
    assert not (speech_project.runs_directory / "cache/shards").exists()


def create_project_with_duplicates(directory, samples):
    """Return a project in which both speakers of 'es' have a file of `samples`, and both paths.

    If `samples` is None, the files are empty.
    """
    project = create_speech_project(directory)
    rows = read_demo_rows(CLIPS_PER_SPEAKER)
    row_indices = rows[rows["label"] == "es"].drop_duplicates("speaker").index
    paths = [directory / f"duplicate_{index}.wav" for index in row_indices]
    for path in paths:
        if samples is None:
            path.touch()
        else:
            write_audio(path, samples)
    rows.loc[row_indices, "path"] = list(map(str, paths))
    write_manifest(directory / "clips.csv", rows)
    return project, paths


@pytest.mark.slow
@pytest.mark.parametrize("samples", [None, np.zeros(16_000)], ids=["empty", "silent"])
def test_skipped_duplicates_do_not_merge_speakers(tmp_path, samples):
    project, duplicate_paths = create_project_with_duplicates(tmp_path, samples)
    settings = {"features": "mfcc_lpc", "select__method": "all"}
    train_result = project.run_command("train", **settings)
    skipped_clips = project.run_command("extract", **settings)["skipped"]
    assert [clip["path"] for clip in skipped_clips] == list(map(str, duplicate_paths))
    assert train_result["clips"] == 6 * CLIPS_PER_SPEAKER - 2


@pytest.mark.slow
def test_usable_duplicates_merge_speakers(tmp_path):
    """The control for the previous test: this split fails if the duplicates are counted."""
    project, _ = create_project_with_duplicates(tmp_path, read_demo_clip(40))
    message = project.get_cli_error("train", features="mfcc_lpc", select__method="all")
    assert "'es' has only one speaker" in message
