"""The `elan` layout: dependent tiers, media links and participants."""

import pytest

from slidcli import InputError
from slidcli.corpora.layout_detection import detect_layout
from slidcli.corpora.listing import list_clips_and_skipped
from tests.corpora.builders import append_text, parse_corpus, read_clips, write_multi_tier_eaf


@pytest.fixture
def eaf_path(tmp_path):
    return write_multi_tier_eaf(tmp_path)


@pytest.fixture
def unaligned_corpus(eaf_path):
    """A corpus in which one of the two annotations has no end time."""
    eaf_path.write_text(eaf_path.read_text().replace(' TIME_VALUE="600"', ""))
    return parse_corpus(eaf_path.parent, "elan", tier="code@*")


def test_dependent_tiers_inherit_attributes_from_parent_tiers(eaf_path):
    clips = read_clips(eaf_path.parent, "elan", tier="Code@*")
    assert clips[["label", "speaker", "start", "end"]].to_numpy().tolist() == [
        ["fr", "A", 0.3, 0.8],
        ["हिंदी", "B", 1.0, 1.5],
    ]


def test_stale_media_link_resolves_to_eaf_directory(eaf_path):
    clips = read_clips(eaf_path.parent, "elan", tier="Code@*")
    assert set(clips["path"]) == {str(eaf_path.with_name("day one.wav"))}


def test_file_url_with_single_slash_is_absolute_path(tmp_path, eaf_path):
    (tmp_path / "media").mkdir()
    audio_path = (tmp_path / "day one.wav").rename(tmp_path / "media/day one.wav")
    text = eaf_path.read_text().replace("file:///D:/field/day one.wav", f"file:{audio_path}")
    eaf_path.write_text(text)
    assert set(read_clips(tmp_path, "elan", tier="code@*")["path"]) == {str(audio_path)}


def test_unaligned_annotation_is_excluded(unaligned_corpus):
    clips, _ = list_clips_and_skipped(unaligned_corpus)
    assert len(clips) == 1


def test_unaligned_annotation_is_reported_as_skipped(unaligned_corpus):
    _, skipped_entries = list_clips_and_skipped(unaligned_corpus)
    assert "is not time-aligned" in skipped_entries[0]["reason"]


def test_truncated_file_error_names_location(eaf_path):
    eaf_path.write_text(eaf_path.read_text()[:500])
    with pytest.raises(InputError, match=r"interview\.eaf is not an ELAN file.*line"):
        read_clips(eaf_path.parent, "elan")


def test_speaker_falls_back_to_directory_name_if_a_participant_is_missing(tmp_path, eaf_path):
    text = eaf_path.read_text().replace("./missing/", "../").replace(' PARTICIPANT="B"', "")
    eaf_path.unlink()
    append_text(tmp_path / "ann/interview.eaf", text)
    assert set(read_clips(tmp_path, "elan", tier="code@*")["speaker"]) == {"ann"}


def test_elan_layout_takes_precedence_over_csv_file(tmp_path, eaf_path):
    eaf_path.with_name("day one.csv").write_text("path,start,end,label\nday one.wav,0,1,fr\n")
    assert detect_layout(tmp_path).layout == "elan"


@pytest.mark.parametrize(
    "attribute", ["PARTICIPANT", "ANNOTATOR"], ids=["same_speakers", "no_speakers"]
)
def test_duplicate_annotation_file_raises_input_error(eaf_path, attribute):
    text = eaf_path.read_text().replace(" PARTICIPANT=", f" {attribute}=")
    eaf_path.with_name("interview_corrected.eaf").write_text(text)
    with pytest.raises(InputError, match="both annotate"):
        read_clips(eaf_path.parent, "elan", tier="code@*")
