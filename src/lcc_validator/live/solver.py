"""The monitor as its own process holds it: frames go in, and reports come out."""

from __future__ import annotations

from typing import Any

import numpy as np

from lcc_validator.frames.motion import Trajectory, Twist
from lcc_validator.frames.odometry import Odometry as TestedOdometry
from lcc_validator.frames.pairing import Message
from lcc_validator.frames.records import Cloud, Frame
from lcc_validator.frames.scans import Scans
from lcc_validator.geometry.camera import Calibration
from lcc_validator.live.monitor import Monitor
from lcc_validator.live.odometry import Motion, Odometry
from lcc_validator.live.pose_inbox import PoseNews
from lcc_validator.settings import Settings
from lcc_validator.verdict.refinement import Refinement


class Solver:
    """What the process can be asked to do."""

    def __init__(self) -> None:
        self._odometry = Odometry()
        self._twist: Twist | None = None

    def reset(self, calibration: Calibration, settings: Settings, mask: np.ndarray | None) -> None:
        self._monitor = Monitor(calibration, settings, mask)

    def move_to(self, calibration: Calibration, settings: Settings) -> None:
        self._monitor.move_to(calibration, settings)

    def twist(self) -> Twist | None:
        """That of the frame that was added last."""
        return self._twist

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
    ) -> tuple[dict[str, Any] | None, float]:
        """For an image whose cloud is `clouds[index]`: a report if one is due, and the time until the next frame."""
        scans = Scans([Message.of(cloud, cloud.stamp) for cloud in clouds])
        twist = TestedOdometry(scans, [trajectory] * len(clouds)).twists([index])[index] if trajectory else None
        frame = scans.completed(Frame(image, clouds[index], stamp, twist=twist), index)
        self._twist = frame.twist
        return self._monitor.add(frame, time_s), self._monitor.frame_period_s

    def check(self) -> dict[str, Any]:
        return self._monitor.check()

    def refine(self) -> Refinement:
        return self._monitor.refine()
