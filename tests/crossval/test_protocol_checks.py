"""The rejection of a protocol that violates an invariant."""

from dataclasses import replace

import numpy as np
import pytest

from slidcli.crossval.protocols import Protocol
from slidcli.scoring.protocol_title import ProtocolCaveat, ProtocolTitle
from tests.helpers import make_synthetic_table, write_table

ROW_COUNT = 240
CAVEAT = ProtocolCaveat.SPEAKER_CONFOUNDED


def make_hold_out_splits(test_indices, train_indices=None):
    """Return one split. By default, `train_indices` is the complement of `test_indices`."""
    test_indices = np.array(test_indices, int)
    if train_indices is None:
        train_indices = np.setdiff1d(np.arange(ROW_COUNT), test_indices)
    return [(np.array(train_indices), test_indices)]


INVALID_PROTOCOLS = {
    "shared_speaker": ({"title": ProtocolTitle("custom")}, "a speaker is in both"),
    "shared_recording": (
        {"splits": make_hold_out_splits([0])},
        "a recording or a waveform is in both",
    ),
    "shared_clip": (
        {"splits": make_hold_out_splits([0, 1], range(ROW_COUNT))},
        "a clip is in both",
    ),
    "repeated_test_clip": ({"splits": make_hold_out_splits([0, 1, 1])}, "held out twice"),
    "missing_label": ({"splits": make_hold_out_splits(range(2, ROW_COUNT))}, "a label is missing"),
    "empty_test_set": ({"splits": make_hold_out_splits([])}, "non-empty integer arrays"),
    "duplicate_name": ({"name": "main"}, "is not unique"),
    "duplicate_title": (
        {"title": ProtocolTitle("split by recording", caveat=CAVEAT)},
        "is not unique",
    ),
}


@pytest.mark.parametrize(
    ("changes", "expected_message"), INVALID_PROTOCOLS.values(), ids=INVALID_PROTOCOLS
)
def test_invalid_protocol_raises_runtime_error(
    table_project, monkeypatch, changes, expected_message
):
    rows = make_synthetic_table(row_count=ROW_COUNT)
    write_table(table_project, rows.assign(recording=rows.index // 2))
    title = ProtocolTitle("custom", caveat=CAVEAT)
    valid_protocol = Protocol("custom", title, make_hold_out_splits(range(12)))
    factories = [lambda *_: replace(valid_protocol, **changes)]
    monkeypatch.setattr("slidcli.crossval.plan.ADDITIONAL_PROTOCOL_FACTORIES", factories)
    with pytest.raises(RuntimeError, match=expected_message):
        table_project.run_command("select", split__by="recording")
