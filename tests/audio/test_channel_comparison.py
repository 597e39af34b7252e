"""`ChannelComparison` does not report channels that contain a single source."""

import numpy as np
import pytest

from slidcli.audio.channel_comparison import ChannelComparison
from slidcli.audio.effects import add_reverberation, generate_rir
from tests.inference.support import FRENCH_SPEECH, SAMPLE_RATE, stack_channels

CHANNEL_FACTORIES = {
    "inverted": lambda rng: -FRENCH_SPEECH,
    "reverberant": lambda rng: add_reverberation(FRENCH_SPEECH, generate_rir(SAMPLE_RATE, rng)),
    "silent": lambda rng: 0 * FRENCH_SPEECH,
    "noise": lambda rng: 0.05 * rng.standard_normal(len(FRENCH_SPEECH)),
}


@pytest.mark.parametrize("create_channel", CHANNEL_FACTORIES.values(), ids=CHANNEL_FACTORIES)
def test_single_source_stereo_produces_no_note(create_channel):
    second_channel = create_channel(np.random.default_rng(0))
    comparison = ChannelComparison()
    comparison.add_block(stack_channels(FRENCH_SPEECH, second_channel), SAMPLE_RATE)
    assert comparison.get_note() is None
