"""The paths, clip ids and list files that `corpus.exclude` accepts."""

import pandas as pd
import pytest

from slidcli import InputError
from tests.corpora.builders import create_empty_files, read_filtered_clips, write_csv_file
from tests.helpers import Project, read_demo_clip, write_audio, write_manifest


@pytest.fixture
def project(tmp_path):
    """A project with the recordings `a.wav` to `d.wav`, each of which has two clips."""
    samples = read_demo_clip()
    for stem in "abcd":
        write_audio(tmp_path / f"corpus/{stem}.wav", samples)
    spans = [(f"{stem}.wav", start, start + 1, "x") for stem in "abcd" for start in (0, 1)]
    rows = pd.DataFrame(spans, columns=["path", "start", "end", "label"])
    write_manifest(tmp_path / "corpus/clips.csv", rows)
    return Project(tmp_path, corpus={"layout": "manifest", "path": "corpus/clips.csv"})


def get_remaining_stems(project, exclusions):
    """Return the concatenated file stems of the clips that `exclusions` does not match."""
    with project.open_run(corpus__exclude=exclusions) as run:
        return "".join(clip_id[0] for clip_id in run.dataset_source.manifest.clips["id"])


def test_path_excludes_all_clips_of_recording(project):
    assert get_remaining_stems(project, "corpus/a.wav") == "bbccdd"


def test_clip_id_excludes_single_clip(project):
    assert get_remaining_stems(project, ["b.wav", "c.wav@1.000-2.000"]) == "aacdd"


def test_utf16_list_with_windows_paths_is_parsed(project, tmp_path):
    (tmp_path / "exclude.txt").write_text("corpus\\a.wav\r\n\r\n d.wav \r\n", encoding="utf-16")
    assert get_remaining_stems(project, "exclude.txt") == "bbcc"


def test_semicolon_delimited_list_matches_start_times(project, tmp_path):
    (tmp_path / "exclude.csv").write_text(f"File;Start\n{tmp_path}/corpus/a.wav;1,0\nb.wav;\n")
    assert get_remaining_stems(project, "exclude.csv") == "accdd"


def test_headerless_row_matches_clip_id(project, tmp_path):
    (tmp_path / "exclude.csv").write_text("d.wav@0.000-1.000,/moved/d.wav,0.0,1.0,x\n")
    assert get_remaining_stems(project, "exclude.csv") == "aabbccd"


def test_unsupported_list_format_is_rejected(project, tmp_path):
    (tmp_path / "exclude.xlsx").touch()
    assert "or a list file (." in project.get_cli_error("extract", corpus__exclude="exclude.xlsx")


def test_unmatched_entry_is_reported_with_line_number(project, tmp_path):
    (tmp_path / "exclude.txt").write_text("a.wav\ne.wav")
    message = project.get_cli_error("extract", corpus__exclude="exclude.txt")
    assert "line 2: the corpus has no clip e.wav" in message


def test_missing_list_file_is_reported(project):
    assert "Cannot read" in project.get_cli_error("extract", corpus__exclude="missing.csv")


def test_exclusion_row_with_offset_removes_one_span(tmp_path):
    content = "path,label,offset,duration\na.wav,de,0,1\na.wav,de,1,1\n"
    manifest_path = write_csv_file(tmp_path, content)
    exclusion_path = tmp_path / "exclude.csv"
    exclusion_path.write_text("path,offset\na.wav,1\n")
    clips = read_filtered_clips(manifest_path, "manifest", exclude=[str(exclusion_path)])
    assert clips["start"].tolist() == [0]


@pytest.mark.parametrize("layout", ["folders", "manifest"])
@pytest.mark.parametrize(
    "unmatched_row", ["de/s1/a.wav,7.5", "unlabelled.wav,"], ids=["unknown_span", "unlabelled_file"]
)
def test_unmatched_exclusion_row_raises_input_error_with_label_filter(
    tmp_path, layout, unmatched_row
):
    audio_paths = ["de/s1/a.wav", "fr/s2/b.wav", "it/s3/c.wav"]
    create_empty_files(tmp_path, "unlabelled.wav", *audio_paths)
    manifest_rows = "".join(f"{path},{path[:2]}\n" for path in audio_paths)
    (tmp_path / "manifest.csv").write_text("path,label\n" + manifest_rows)
    exclusion_path = tmp_path / "exclude.csv"
    exclusion_path.write_text(f"path,start\nit/s3/c.wav,\n{unmatched_row}\n")
    with pytest.raises(InputError, match="row 3: the corpus has no clip"):
        read_filtered_clips(tmp_path, layout, labels=["de", "fr"], exclude=[str(exclusion_path)])
