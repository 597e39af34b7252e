"""A protocol that is registered in `ADDITIONAL_PROTOCOL_FACTORIES`."""

import pytest

from slidcli.crossval.protocols import Protocol
from slidcli.scoring.protocol_title import ProtocolCaveat, ProtocolTitle
from slidcli.splits import make_splits
from tests.helpers import create_table_project, make_synthetic_table, read_csv, read_report_table

pytestmark = pytest.mark.slow


def make_room_protocol(config, dataset, main_protocol):
    title = ProtocolTitle("new rooms", caveat=ProtocolCaveat.SPEAKER_CONFOUNDED)
    return Protocol("rooms", title, make_splits(dataset.get_group_ids("room")))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    rows = make_synthetic_table()
    factories = [make_room_protocol]
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr("slidcli.crossval.plan.ADDITIONAL_PROTOCOL_FACTORIES", factories)
        yield create_table_project(
            tmp_path_factory.mktemp("table"),
            rows.assign(room=rows.index % 2),
            select={"method": "all"},
        )


@pytest.fixture(scope="module")
def evaluation(project):
    return project.run_command("evaluate", corpus__metadata=["room"])


def test_report_includes_additional_protocol(evaluation):
    assert "new rooms (speaker-confounded) %" in read_report_table(evaluation, "headline")


def test_comparison_uses_only_main_protocol(project, evaluation):
    compare = {"vary": {"select.method": "all"}}
    comparison = project.run_command("compare", corpus__metadata=["room"], compare=compare)
    assert set(read_csv(comparison["table"])["protocol"]) == {evaluation["protocol"]}
