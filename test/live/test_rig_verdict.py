import pytest

from lcc_validator.live.health import Level
from lcc_validator.live.rig_verdict import RigVerdict, rig_status
from support.results import result


def report(**errors):
    return {**result(**errors).to_json(), "waiting_for": "", "nudge": {}}


@pytest.fixture
def rig():
    rig = RigVerdict(["/front", "/rear"], "/points")
    rig.take_report("/front", report(), 0)
    return rig


def test_the_rig_passes_only_once_every_camera_has(rig):
    assert rig_status(rig.report(0))[1:3] == (
        Level.STALE,
        "inconclusive: /rear inconclusive: waiting for its node's first verdict",
    )
    rig.take_report("/rear", report(), 0)
    assert rig_status(rig.report(0))[1:3] == (Level.OK, "pass")
    rig.take_report("/rear", report(yaw=1), 0)
    assert rig_status(rig.report(0))[1:3] == (Level.ERROR, "fail: /rear fail: yaw +1.00 deg, fail")


@pytest.mark.parametrize(
    ("level", "heard_at", "verdict"),
    [(Level.OK, 9, "pass"), (Level.OK, 1, "inconclusive"), (Level.STALE, 9, "inconclusive"), (None, 9, "inconclusive")],
)
def test_a_pass_does_not_outlive_its_node_or_its_sensors(rig, level, heard_at, verdict):
    rig.take_report("/rear", report(), 9)
    rig.take_status("/front", level, heard_at)
    assert rig.report(10)["verdict"] == verdict


def test_an_alarm_does(rig):
    rig.take_report("/rear", report(yaw=1), 0)
    assert rig.report(1000)["verdict"] == "fail"
