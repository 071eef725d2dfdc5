"""Which pairs go to the solver, with the clouds and the poses around them."""

from __future__ import annotations

import threading
import time
from typing import Callable

from lcc_validator.child_process import ChildProcess
from lcc_validator.frames.motion import Twist
from lcc_validator.frames.pairing import Pair
from lcc_validator.frames.records import Cloud
from lcc_validator.frames.scans import fills_in, has_few_rings
from lcc_validator.live.host import Host, Inputs
from lcc_validator.live.odometry import MAX_LAG_S, Motion
from lcc_validator.live.pose_inbox import PoseInbox
from lcc_validator.live.solver import Added

_POSE_POLL_S = 0.1
_NO_FRAME_YET = "not known before the first frame"


class Feeder:
    """One thread offers pairs, and another feeds them."""

    def __init__(self, inputs: Inputs, host: Host, take_twist: Callable[[float, Twist | None], None]) -> None:
        self._inputs, self._take_twist, self.poses = inputs, take_twist, PoseInbox(host)
        self._offered = threading.Condition()
        self._newest: Pair | None = None
        self._taken: Pair | None = None
        self._due_at = 0.0  # when the next frame is wanted
        self.start_afresh()

    def start_afresh(self) -> None:
        """For an empty window."""
        self.motion_origin = _NO_FRAME_YET
        """Where the newest frame's motion came from, in words."""
        self._fed_at: float | None = None
        self._sparse: bool | None = None

    def idle_s(self) -> float:
        """How long ago the newest frame joined the window; zero while it is empty."""
        fed_at = self._fed_at
        return 0.0 if fed_at is None else time.monotonic() - fed_at

    def offer(self, pair: Pair) -> None:
        """One that comes while the solver is busy is kept, as only its answer says whether it is due."""
        with self._offered:
            self._newest = pair
            self._offered.notify()

    def due_pair(self, timeout_s: float) -> Pair | None:
        def is_due() -> bool:
            pair = self._newest
            return pair is not None and pair is not self._taken and pair.image.arrival >= self._due_at

        with self._offered:
            if not self._offered.wait_for(is_due, timeout_s):
                return None
            self._taken = self._newest
            return self._taken

    def feed(self, solver: ChildProcess, pair: Pair, time_offset_s: float) -> Added:
        clouds, index = self._clouds_around(pair)
        trajectory, self.motion_origin, _ = self._motion_of(solver, clouds[index])
        image, stamp = pair.image.decode(), pair.exposure(time_offset_s)
        added: Added = solver.call("add", image, stamp, clouds, index, pair.image.arrival, trajectory)
        self._take_twist(clouds[index].middle_stamp, added.twist)
        self._fed_at, self._due_at = time.monotonic(), added.next_at
        return added

    def _motion_of(self, solver: ChildProcess, cloud: Cloud) -> Motion:
        """Hand over what has come of tf and odometry, and wait a little for poses that lag behind the cloud."""
        stamp, give_up_at = cloud.middle_stamp, time.monotonic() + MAX_LAG_S
        while True:
            motion: Motion = solver.call("motion", self.poses.take(), cloud.frame_id, stamp)
            if not motion.late or time.monotonic() >= give_up_at:
                return motion
            time.sleep(_POSE_POLL_S)

    def _clouds_around(self, pair: Pair) -> tuple[list[Cloud], int]:
        """The neighbours show the motion. A LiDAR whose scans are sparse brings all it has, to be merged."""
        with self._inputs.lock:
            messages = self._inputs.pairer.clouds_around(pair.clouds[0])
        index = messages.index(pair.clouds[0])
        if self._sparse is None and index:
            before, cloud = messages[index - 1].decode(), messages[index].decode()
            self._sparse = has_few_rings(cloud) or fills_in(before, cloud)
        first = 0 if self._sparse else max(index - 1, 0)
        return [message.decode() for message in messages[first : index + 2]], index - first
