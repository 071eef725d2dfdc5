import time

import pytest

from lcc_validator.live.health import Health, Level
from support.hosts import FakeHost, FakeInputs
from support.results import result

SHOWN = {"valid_projections": 10, "total_points": 20, "processing_fps": 10.0}


@pytest.fixture
def host():
    return FakeHost()


@pytest.fixture
def health(host):
    return Health(host)


def stream(health, inputs, until, **how):
    """A second of both sensors at 10 Hz."""
    for step in range(-10, 1):
        for pair in inputs.send(1000 + step / 10, until + step / 10, **how):
            health.paired(pair)


def test_it_starts_and_runs_without_a_problem(health):
    inputs, now = FakeInputs(), time.monotonic()
    assert health.overlay_status(inputs, 0, now)[:3] == ("overlay", Level.OK, "starting")
    stream(health, inputs, now)
    status = health.overlay_status(inputs, 3, now)
    assert (status.level, status.message) == (Level.OK, "running")
    assert [status.values[key] for key in ("image_rate_hz", "pairs", "dropped_pairs")] == ["10.0", "11", "3"]


@pytest.mark.parametrize(
    ("published", "advice"),
    [
        ([], "start the driver or play a bag, or set image_topic"),
        (["/image"], "it has a publisher: is the driver stalled or the bag paused?"),
        (["/right", "/left", "/validator/fused_image"], "set image_topic to one of /left, /right"),
    ],
)
def test_a_silent_sensor_is_named_with_advice(host, health, published, advice):
    host.topics = [("/tf", "tf2_msgs/TFMessage"), *((name, "sensor_msgs/Image") for name in published)]
    status = health.overlay_status(FakeInputs(), 0, time.monotonic() + 3)
    assert status.level == Level.WARN and status.message.split(" | ")[0] == f"no message on /image; {advice}"


def test_clocks_that_differ_are_an_error_that_comes_before_a_nudge(health):
    inputs, now = FakeInputs(nudge_yaw=1.0), time.monotonic() + 3
    stream(health, inputs, now, image_lead_s=50.0)
    status = health.overlay_status(inputs, 0, now)
    clocks, nudge = status.message.split(" | ")
    assert status.level == Level.ERROR and "image stamps are 50.00 s ahead of cloud stamps" in clocks
    assert nudge.startswith("the extrinsic is nudged: yaw")


def test_a_frozen_camera_is_an_error(health):
    inputs, now = FakeInputs(), time.monotonic()
    stream(health, inputs, now, image_version=1)
    status = health.overlay_status(inputs, 0, now)
    assert status.level == Level.ERROR and "The camera (/image) repeats the same image" in status.message


def test_a_bad_message_is_reported_for_a_while(health):
    health.bad_message("/image: it is cut short")
    now = time.monotonic()
    assert health.overlay_status(FakeInputs(), 0, now)[1:3] == (Level.ERROR, "/image: it is cut short")
    later = health.overlay_status(FakeInputs(), 0, now + 3)
    assert "cut short" not in later.message and later.values["bad_messages"] == "1"


def test_a_lasting_problem_is_logged_every_half_minute(host, health):
    inputs, now, counts = FakeInputs(), time.monotonic(), []
    for seconds in (3, 4, 32, 34):
        health.overlay_status(inputs, 0, now + seconds)
        counts.append(sum("/image" in line for line in host.warnings))
    assert counts == [1, 1, 1, 2]


@pytest.mark.parametrize(("yaw_deg", "fresh", "stale"), [(0.0, Level.OK, Level.STALE), (1.0, Level.ERROR, Level.ERROR)])
def test_a_pass_goes_stale_and_a_failure_stands(health, yaw_deg, fresh, stale):
    report = {**result(yaw=yaw_deg).to_json(), "waiting_for": "", "nudge": None}
    health.shown(SHOWN)
    now = time.monotonic()
    assert health.verdict_status(report, idle_s=0, now=now).level == fresh
    assert health.verdict_status(report, idle_s=11, now=now).level == stale
    assert health.verdict_status(report, idle_s=0, now=now + 3).level == stale
