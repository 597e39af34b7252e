"""The `indic_tts` layout."""

from slidcli.corpora.layout_detection import detect_layout
from slidcli.corpora.listing import list_clips
from tests.corpora.builders import copy_demo_clip, read_filtered_clips, write_indic_tts


def test_english_clips_share_speaker_ids_with_native_language_clips(tmp_path):
    write_indic_tts(tmp_path)
    clips = list_clips(detect_layout(tmp_path))
    assert set(clips["speaker"][clips["label"] == "english"]) == set(clips["speaker"])


def test_additional_speaker_id_has_numeric_suffix(tmp_path):
    for directory in (
        "IndicTTS_Phase2_Tamil_fem_Speaker1_mono/mono",
        "IndicTTS_Phase2_Tamil_fem_Speaker1_english/english",
        "IndicTTS_Phase3_Tamil_fem_Speaker2_mono",
    ):
        copy_demo_clip(tmp_path / directory / "wav" / "train_00001.wav")
    speakers = read_filtered_clips(tmp_path, "indic_tts")["speaker"].tolist()
    assert speakers == ["tamil_female", "tamil_female", "tamil_female_2"]
