"""The monitor as its own process holds it: frames go in, and reports come out."""

from __future__ import annotations

import math
import time
from typing import Any, NamedTuple

import numpy as np

from lcc_validator.frames.motion import Trajectory, Twist
from lcc_validator.frames.odometry import Odometry as TestedOdometry
from lcc_validator.frames.pairing import Message
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.frames.scans import Scans
from lcc_validator.geometry.camera import Calibration
from lcc_validator.live.budget import Work
from lcc_validator.live.monitor import Machine, Monitor, Report
from lcc_validator.live.odometry import Motion, Odometry
from lcc_validator.live.pose_inbox import PoseNews
from lcc_validator.settings import Settings

_POLL_S = 0.02


class Added(NamedTuple):
    """What came of a frame."""

    report: Report | None
    twist: Twist | None
    next_at: float
    """When the next frame is wanted."""
    solving: bool
    """Whether a solution is running, and so `poll` is worth calling."""


class Solver:
    """What the process can be asked to do."""

    def __init__(self, machine: Machine | None = None) -> None:
        self._machine, self._odometry = machine or Machine(), Odometry()
        self._booked_s = self._machine.cpu_clock()

    def reset(self, calibration: Calibration, settings: Settings, mask: np.ndarray | None) -> None:
        if hasattr(self, "_monitor"):
            self._monitor.cancel()
        self._monitor: Monitor = Monitor(calibration, settings, mask, self._machine)

    def move_to(self, calibration: Calibration, settings: Settings) -> None:
        self._monitor.move_to(calibration, settings)

    def motion(self, news: PoseNews, lidar_frame: str, stamp: float) -> Motion:
        """The recorded poses around a cloud. They are parsed here, where that cannot slow the overlay."""
        return self._odometry.around(news, lidar_frame, stamp)

    def add(
        self,
        image: np.ndarray,
        stamp: float | None,
        clouds: list[Cloud],
        index: int,
        time_s: float,
        trajectory: Trajectory | None = None,
    ) -> Added:
        """Take an image whose cloud is `clouds[index]`, and which arrived at this time on the machine's clock."""
        scans = Scans([Message.of(cloud, cloud.stamp) for cloud in clouds])
        twist = TestedOdometry(scans, [trajectory] * len(clouds)).twists([index])[index] if trajectory else None
        frame, monitor = scans.completed(Frame(image, clouds[index], stamp, twist=twist), index), self._monitor
        report = monitor.add(frame, time_s)
        return Added(report, frame.twist, max(time_s + monitor.frame_period_s, self._affordable_at()), monitor.solving)

    def poll(self) -> tuple[Report | None, bool]:
        """The report of a solution that has ended, and whether one is still running."""
        return self._monitor.poll(), self._monitor.solving

    def request(self, method: str) -> None:
        """Start a `check` or a `refine`. Frames may be added until `answer` has its outcome."""
        self._monitor.request(refinement=method == "refine")

    def answer(self) -> Any:
        return self._monitor.answer()

    def check(self) -> Any:
        """A report from a full check, for a caller that has no frames to add meanwhile."""
        return self._awaited("check")

    def refine(self) -> Any:
        """A `Refinement`, likewise."""
        return self._awaited("refine")

    def _awaited(self, method: str) -> Any:
        self.request(method)
        while (answer := self.answer()) is None:
            time.sleep(_POLL_S)
        return answer

    def _affordable_at(self) -> float:
        """Book all that this process has done since the last frame."""
        budget, before_s, self._booked_s = self._machine.budget, self._booked_s, self._machine.cpu_clock()
        if budget is None:
            return -math.inf
        budget.spend(Work.FRAMES, self._booked_s - before_s, self._machine.clock())
        return budget.affordable_at(Work.FRAMES, urgent=self._monitor.hurried)
