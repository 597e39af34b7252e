"""The error messages for invalid `augment` settings."""

import numpy as np
import pytest

from tests.helpers import write_audio

INVALID_AUGMENTATIONS = {
    "unknown_kind": ("echo", "augment.0.kind"),
    "missing_path": ({"noises": "absent"}, "absent does not exist"),
    "empty_directory": ({"noises": "empty"}, "contains no audio files"),
    "undecodable_noise": ({"kind": "noise", "noises": "html.wav"}, "cannot use"),
    "silent_noise": ({"kind": "noise", "noises": "silence.wav"}, "silence.wav is silent"),
    "silent_rir": ({"kind": "room", "rooms": "silence.wav"}, "silence.wav is silent"),
    "inapplicable_option": ({"kind": "speed", "rooms": "empty"}, "requires kind mixed or room"),
}


def test_augmentation_of_feature_table_is_rejected(table_project):
    assert "a table has no audio" in table_project.get_cli_error("extract", augment="noise")


@pytest.mark.parametrize(
    ("augmentation", "expected_message"), INVALID_AUGMENTATIONS.values(), ids=INVALID_AUGMENTATIONS
)
def test_invalid_augmentation_error_names_cause(speech_project, augmentation, expected_message):
    (speech_project.directory / "empty").mkdir()
    (speech_project.directory / "html.wav").write_text("<html>")
    write_audio(speech_project.directory / "silence.wav", np.zeros(800))
    assert expected_message in speech_project.get_cli_error("extract", augment=[augmentation])
