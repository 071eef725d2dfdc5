"""The drives and the knocks of bench/monitor.py, and what it makes of the verdicts."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from itertools import count, cycle
from typing import Any, Iterator, NamedTuple

import numpy as np

from lcc_validator.frames.records import Frame
from lcc_validator.frames.sweep import heading_rad, sweep_of
from lcc_validator.geometry.camera import Calibration
from lcc_validator.geometry.pose import AXES
from lcc_validator.io.recording import open_recording
from lcc_validator.sim.rig import EPOCH_S, Rig
from support.bumps import bumped

RIGS = {
    "drive": Rig(motion="turns", seed=21),
    "standing": Rig(motion="standing", seed=22),
    "stop_and_go": Rig(motion="stop_and_go", seed=23, size=(640, 360)),
}
DEGREE = [(axis, sign) for sign in (1, -1) for axis in AXES[:3]]
SMALL = [("x", 0.2), ("y", -0.2), ("z", 0.2), ("roll", -0.5), ("pitch", 0.5), ("yaw", -0.5)]
START_S, LEVEL_S, KNOCKED_S = 15.0, 7.0, 4.0
CHECKS_BEFORE_S = (None, 0.5, None, 4.0)  # So a knock falls into a full check, or comes just after one.


class Knock(NamedTuple):
    start_s: float
    axis: str
    size: float
    check_s: float | None
    """When the check service is called."""


class Drive(NamedTuple):
    calibration: Calibration
    period_s: float
    frames: Iterator[Frame]
    """Without an end."""


def schedule(sizes: list[tuple[str, float]], knocks: int, seed: int) -> list[Knock]:
    """Each knock comes at any moment between two frames."""
    rng, planned = np.random.default_rng(seed), []
    for index, (axis, size), before_s in zip(range(knocks), cycle(sizes), cycle(CHECKS_BEFORE_S)):
        start_s = START_S + index * (LEVEL_S + KNOCKED_S) + rng.uniform(0, 1)
        planned.append(Knock(start_s, axis, size, before_s and start_s - before_s))
    return planned


def drive_of(source: str, *, back_and_forth: bool) -> Drive:
    """A simulated rig, or a recording that is repeated."""
    if source in RIGS:
        rig, period_s = RIGS[source], 0.2 if source == "stop_and_go" else 0.1
        standing = rig.motion == "standing"
        return Drive(rig.calibration, period_s, cycle(rig.frames(20)) if standing else rig.frames(10**6, period_s))
    with open_recording(source) as recording:
        frames = [Frame(frame.image, frame.cloud, frame.stamp) for frame in recording.frames()]
        heading = heading_rad(recording.calibration().T_camera_lidar)
        frames = [_with_point_times(frame, heading) for frame in frames] if back_and_forth else frames
        back = [_played_backwards(frame) for frame in frames[-2:0:-1]] if back_and_forth else []
        return Drive(recording.calibration(), recording.duration_s / (len(frames) - 1), cycle(frames + back))


def _with_point_times(frame: Frame, heading: float) -> Frame:
    """Played backwards, a LiDAR spins the other way, which only times can say. These are the guessed ones."""
    cloud = frame.cloud
    if cloud.time_s is not None:
        return frame
    time_s = sweep_of(cloud, heading)[1] + np.float32(frame.stamp - cloud.stamp)
    return replace(frame, cloud=replace(cloud, time_s=time_s))


def _played_backwards(frame: Frame) -> Frame:
    return replace(
        frame, cloud=replace(frame.cloud, time_s=-frame.cloud.time_s), stamp=2 * frame.cloud.stamp - frame.stamp
    )


def played(drive: Drive, knocks: list[Knock], seconds: float) -> Iterator[Frame]:
    """The frames with rising stamps, and with the LiDAR knocked."""
    for time_s in count(0.0, drive.period_s):
        if time_s >= seconds:
            return
        frame, error = next(drive.frames), np.zeros(6)
        for knock in knocks:
            error[AXES.index(knock.axis)] += knock.size * (knock.start_s <= time_s < knock.start_s + KNOCKED_S)
        cloud = replace(frame.cloud, stamp=EPOCH_S + time_s)
        frame = replace(frame, cloud=cloud, stamp=cloud.stamp + frame.stamp - frame.cloud.stamp)
        yield bumped(frame, drive.calibration, error)


def alarms_of(report: dict[str, Any]) -> set[str]:
    return {name for name, axis in report["axes"].items() if axis["status"] in ("warn", "fail")}


def print_knocks(knocks: list[Knock], reports: list[dict[str, Any]]) -> None:
    """Each report has its `time_s` since the first frame."""
    delays_s, returns_s, wrong = [], [], 0
    for knock, until_s in zip(knocks, [*(later.start_s for later in knocks[1:]), np.inf]):
        since = [report for report in reports if knock.start_s <= report["time_s"] < until_s]
        undone_s = knock.start_s + KNOCKED_S
        flagged = [
            report["time_s"]
            for report in since
            if report["axes"][knock.axis]["error"] is not None
            and knock.axis in alarms_of(report)
            and report["axes"][knock.axis]["error"] * knock.size > 0
        ]
        passed = [report["time_s"] for report in since if report["time_s"] > undone_s and report["verdict"] == "pass"]
        others = sorted({name for report in since for name in alarms_of(report)} - {knock.axis})
        delays_s.append(min(flagged, default=np.inf) - knock.start_s)
        returns_s.append(min(passed, default=np.inf) - undone_s)
        wrong += bool(others)
        checked = f", {knock.start_s - knock.check_s:g} s after a call of check" if knock.check_s else ""
        print(
            f"{knock.axis:>5} {knock.size:+4g} at {knock.start_s:5.1f} s{checked}: alarm after {delays_s[-1]:.2f} s, "
            f"pass {returns_s[-1]:.2f} s after it is undone" + f"; also flagged: {', '.join(others)}" * bool(others)
        )
    for name, times_s in (("alarm", delays_s), ("pass", returns_s)):
        print(f"{name}: least {min(times_s):.2f} s, median {np.median(times_s):.2f} s, most {max(times_s):.2f} s")
    print(f"{sum(delay_s <= 1 for delay_s in delays_s)} of {len(knocks)} within 1 s; {wrong} with another axis")


def print_calm(reports: list[dict[str, Any]]) -> None:
    flagged = Counter(name for report in reports for name in alarms_of(report))
    found = Counter(finding["code"] for report in reports for finding in report["findings"])
    print(f"{dict(Counter(report['verdict'] for report in reports))}; axes {dict(flagged)}; findings {dict(found)}")
