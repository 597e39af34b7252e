"""The title and the column heading of a protocol, for each caveat."""

import pytest

from slidcli.scoring.protocol_title import ProtocolCaveat, ProtocolTitle


@pytest.mark.parametrize(
    ("caveat", "details", "expected_title"),
    [
        (None, "", "name"),
        (None, "details", "name (details)"),
        (ProtocolCaveat.SPEAKER_CONFOUNDED, "", "name (speaker-confounded)"),
        (ProtocolCaveat.SPEAKER_CONFOUNDED, "details", "name (details, speaker-confounded)"),
        (ProtocolCaveat.SPEAKERS_UNKNOWN, "", "name (speakers unknown, so speaker-confounded)"),
        (
            ProtocolCaveat.SPEAKERS_UNKNOWN,
            "details",
            "name (details, speakers unknown, so speaker-confounded)",
        ),
        (ProtocolCaveat.LEAKY, "", "name (leaky)"),
        (ProtocolCaveat.LEAKY, "details", "name (leaky: details)"),
    ],
)
def test_title_format_depends_on_caveat(caveat, details, expected_title):
    assert str(ProtocolTitle("name", details, caveat)) == expected_title


@pytest.mark.parametrize(
    ("caveat", "expected_heading"),
    [
        (None, "name"),
        (ProtocolCaveat.SPEAKER_CONFOUNDED, "name (speaker-confounded)"),
        (ProtocolCaveat.SPEAKERS_UNKNOWN, "name (speaker-confounded)"),
        (ProtocolCaveat.LEAKY, "name (leaky)"),
    ],
)
def test_heading_states_caveat_without_details(caveat, expected_heading):
    assert ProtocolTitle("name", "details", caveat).heading == expected_heading


@pytest.mark.parametrize("caveat", ProtocolCaveat)
def test_heading_omits_implied_caveat(caveat):
    assert ProtocolTitle("name", "details", caveat, is_caveat_implied=True).heading == "name"


@pytest.mark.parametrize("caveat", ProtocolCaveat)
def test_title_includes_implied_caveat(caveat):
    title = ProtocolTitle("name", "details", caveat, is_caveat_implied=True)
    assert str(title) == str(ProtocolTitle("name", "details", caveat))
