"""The LiDAR's motion for each frame of the overlay, which cannot wait for the solver."""

from __future__ import annotations

import threading
import time
from collections import deque

from lcc_validator.frames.disagreement import Comparison
from lcc_validator.frames.motion import Trajectory, Twist
from lcc_validator.frames.records import Cloud
from lcc_validator.live.host import Host
from lcc_validator.live.odometry import MAX_LAG_S, Odometry
from lcc_validator.live.pose_inbox import PoseInbox

_POLL_S = 0.1
_NEWEST_MESSAGES = 60  # Of each poll. Even on a /tf of 1 kHz these hold a pose at 20 Hz, and cost the overlay little.
_KEPT_TWISTS = 100  # Of the solver. Those of a lap before serve a bag that loops.
_OLDEST_SCAN_TWIST_S = 1.0  # The solver matches about three scans a second, and fewer while it searches.


class MotionWatch:
    """From odometry or tf as long as the solver's scans bear them out, else from those scans."""

    def __init__(self, host: Host, *, wanted: bool = True) -> None:
        self._host, self._inbox, self._odometry = host, PoseInbox(host), Odometry()
        self._asked: tuple[str, float] | None = None
        self._trajectory: Trajectory | None = None
        self._solved: deque[tuple[float, Twist]] = deque(maxlen=_KEPT_TWISTS)
        self._contradicted = False
        self.wanted = wanted

    def start(self) -> None:
        threading.Thread(target=self._run, name="motion", daemon=True).start()

    def twist_of(self, cloud: Cloud) -> Twist | None:
        stamp, before = cloud.middle_stamp, self._asked
        if before and stamp < before[1] - MAX_LAG_S:
            self._inbox.clear()
            self._trajectory = None
        self._asked = cloud.frame_id, stamp
        recorded = None if self._contradicted else self._recorded_at(stamp)
        if recorded or not self._solved:
            return recorded
        solved_at, twist = min(self._solved.copy(), key=lambda solved: abs(solved[0] - stamp))
        return twist if abs(solved_at - stamp) < _OLDEST_SCAN_TWIST_S else None

    def take_solved(self, stamp: float, twist: Twist | None) -> None:
        """The twist that the solver has used for a frame. It has tested the recorded one, if that is what it took."""
        if twist is not None:
            self._solved.append((stamp, twist))
            recorded = self._recorded_at(stamp)
            self._contradicted = recorded is not None and not Comparison(recorded, twist).agrees

    def poll(self, now: float) -> None:
        self._inbox.listen(self.wanted, now)
        news, asked = self._inbox.take(), self._asked
        if asked and (news.tf or news.odometry or news.afresh):
            news = news._replace(tf=news.tf[-_NEWEST_MESSAGES:], odometry=news.odometry[-_NEWEST_MESSAGES:])
            self._trajectory = self._odometry.newest(news, *asked)

    def _recorded_at(self, stamp: float) -> Twist | None:
        """Poses may lag behind the cloud, and then the latest serve."""
        trajectory = self._trajectory
        if trajectory is None or stamp > trajectory.stamps[-1] + MAX_LAG_S:
            return None
        return trajectory.twist_at(min(stamp, float(trajectory.stamps[-1])))

    def _run(self) -> None:
        while not self._host.shutting_down:
            try:
                self.poll(time.monotonic())
            except Exception as error:  # The master is away or half-way through an answer.
                self._host.debug(f"the overlay's motion is not looked for this time: {error}")
            time.sleep(_POLL_S)
