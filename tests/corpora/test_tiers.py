"""Distinction between label tiers and transcription tiers."""

import pytest

from slidcli import InputError
from tests.corpora.builders import read_clips, write_single_tier_eaf
from tests.helpers import get_cli_error

TRANSCRIPTIONS = {
    "repeated_sentence": ["and then we went to the river"] * 2,
    "punctuation": ["Good morning.", "Come in!"],
    "chinese_sentence": ["我们今天早上去河边钓鱼了"],
    "distinct_words": [f"word{index}" for index in range(30)],
}


@pytest.fixture(params=TRANSCRIPTIONS)
def transcription_error(request, tmp_path):
    """The error message of `slid init` for a corpus whose only tier is a transcription."""
    write_single_tier_eaf(tmp_path, TRANSCRIPTIONS[request.param])
    return get_cli_error("init", tmp_path, "--output", tmp_path / "config.yaml")


def test_init_rejects_transcription_tier(transcription_error):
    assert "contains a transcription" in transcription_error


@pytest.mark.usefixtures("transcription_error")
def test_init_writes_no_config_for_transcription_tier(tmp_path):
    assert not (tmp_path / "config.yaml").exists()


def test_repeated_multiword_annotations_are_labels(tmp_path):
    labels = ["Swiss German", "Tok Pisin"] * 15
    write_single_tier_eaf(tmp_path, labels)
    assert read_clips(tmp_path, "elan")["label"].tolist() == labels


def test_tier_option_disables_transcription_check(tmp_path):
    labels = ["turn on the kitchen light"]
    write_single_tier_eaf(tmp_path, labels)
    assert read_clips(tmp_path, "elan", tier="default")["label"].tolist() == labels


def test_tier_named_transcription_raises_input_error(tmp_path):
    write_single_tier_eaf(tmp_path, ["ja", "ja"], tier_name="Transcription")
    with pytest.raises(InputError, match="'Transcription' contains a transcription"):
        read_clips(tmp_path, "elan")


def test_long_annotations_on_language_tier_are_labels(tmp_path):
    labels = ["ภาษาไทยถิ่นเหนือ", "ภาษาไทยถิ่นอีสาน"]
    write_single_tier_eaf(tmp_path, labels, tier_name="language")
    assert read_clips(tmp_path, "elan")["label"].tolist() == labels
