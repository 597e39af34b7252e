"""The attention weights and positions of the tokens that replace Whisper's padding."""

import numpy as np
import pytest

from slidcli.features.neural.whisper_network import MelWindow

FULL_WINDOW_TOKEN_COUNT = 1500


@pytest.fixture
def mel_window():
    return MelWindow(
        np.zeros((600, 80)),
        speech_token_count=275,
        padding_frame_count=16,
        pooled_padding_token_count=8,
    )


def test_key_weights_sum_to_full_window_token_count(mel_window):
    assert np.exp(mel_window.compute_key_bias()).sum() == pytest.approx(FULL_WINDOW_TOKEN_COUNT)


def test_pooled_tokens_are_evenly_spaced_over_padding(mel_window):
    expected_positions = [299, *range(375, FULL_WINDOW_TOKEN_COUNT, 150)]
    assert mel_window.compute_position_indices()[299:].tolist() == expected_positions
