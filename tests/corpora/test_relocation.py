"""A manifest and its audio directory, relocated by separate entries of `moved`."""

import pytest

from slidcli.config.load import ConfigSource
from slidcli.corpora.listing import list_clips
from slidcli.corpora.relocation import get_relative_paths


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    for root_name in ("old", "new"):
        (tmp_path / root_name / "lists").mkdir(parents=True)
        (tmp_path / root_name / "lists/clips.csv").write_text("path,label\n../audio/a.wav,x\n")
    monkeypatch.setenv("OLD_ROOT", str(tmp_path / "old"))
    config = {
        "corpus": {"layout": "manifest", "path": tmp_path / "old/lists/clips.csv"},
        "moved": {f"${{OLD_ROOT}}/{name}": tmp_path / "new" / name for name in ("lists", "audio")},
    }
    return ConfigSource.from_mapping(config).build_config().corpus


def test_clip_path_uses_new_directory(corpus, tmp_path):
    assert list_clips(corpus)["path"].tolist() == [str(tmp_path / "new/audio/a.wav")]


def test_relative_path_uses_original_directory(corpus, tmp_path):
    assert get_relative_paths(corpus, list_clips(corpus)) == [str(tmp_path / "old/audio/a.wav")]
