"""The last few seconds of tf and odometry, as the solver's process holds them, and the LiDAR's poses from those."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from lcc_validator.errors import InputError
from lcc_validator.frames.motion import Trajectory
from lcc_validator.io.calibrations.tf_tree import TfTree
from lcc_validator.io.pose_sources import TF, PoseSource, first_usable
from lcc_validator.io.ros1_poses import odometry_sample, tf_samples
from lcc_validator.live.pose_inbox import MAX_LINKS, PoseNews

MAX_LAG_S = 0.5
"""Poses that are up to this far behind the clouds, as those of a scan matcher are, are worth waiting for."""

# Two seconds of a Livox's earlier scans, and a clock offset of one second either way.
_KEPT_S = 4.0
# Of one link: that time at 1 kHz. It holds where stamps stand still, too.
_MAX_SAMPLES = 4000


class Motion(NamedTuple):
    """The recorded poses around one frame."""

    trajectory: Trajectory | None
    origin: str
    """Where the motion comes from, and why not from elsewhere."""
    late: bool = False
    """Whether there is no trajectory only because the poses have not yet caught up with the frame."""


class Odometry:
    def __init__(self) -> None:
        self._tf, self._poses = TfTree(), TfTree()

    def around(self, news: PoseNews, lidar_frame: str, stamp: float) -> Motion:
        """Take in the news, and give the LiDAR's poses if they show its motion at this stamp."""
        self._take_in(news)
        sources, remarks = self._sources(news), [news.remark] if news.remark else []
        if news.topic and not len(self._poses) and not remarks:
            remarks.append(f"no message on {news.topic}")

        def covers(trajectory: Trajectory) -> bool:
            return trajectory.twist_at(stamp) is not None

        def lags(trajectory: Trajectory) -> bool:
            return bool(0 < stamp - trajectory.stamps[-1] <= MAX_LAG_S)

        choice = first_usable(sources, self._tf, lidar_frame, covers)
        late = not choice.source and bool(first_usable(sources, self._tf, lidar_frame, lags).source)
        return Motion(choice.trajectory, "; ".join([choice.source or "the scans", *remarks, *choice.refusals]), late)

    def newest(self, news: PoseNews, lidar_frame: str, stamp: float) -> Trajectory | None:
        """As `around`, but poses that lag will do."""
        self._take_in(news)

        def reaches(trajectory: Trajectory) -> bool:
            return bool(trajectory.stamps[0] - MAX_LAG_S <= stamp <= trajectory.stamps[-1] + MAX_LAG_S)

        return first_usable(self._sources(news), self._tf, lidar_frame, reaches).trajectory

    def _sources(self, news: PoseNews) -> list[PoseSource]:
        odometry = [PoseSource(news.topic, self._poses)] if news.topic and len(self._poses) else []
        return [*odometry, TF] if news.tf_may_serve else odometry

    def _take_in(self, news: PoseNews) -> None:
        """A damaged message is passed over: the poses on either side of it serve."""
        if news.afresh or len(self._tf) + len(self._poses) > 2 * MAX_LINKS:  # Half of them may be static.
            self._tf, self._poses = TfTree(), TfTree()
        for sample in news.static:
            self._tf.add_sample(sample, static=True)
        for message in news.tf:
            with suppress(InputError):
                for sample in tf_samples(message):
                    self._tf.add_sample(sample, static=False)
        for message in news.odometry:
            with suppress(InputError):
                self._poses.add_odometry(odometry_sample(message))
        for tree in (self._tf, self._poses):
            tree.keep_newest(_KEPT_S, _MAX_SAMPLES)
