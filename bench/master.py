"""A ROS master of the benchmark's own."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

import rosgraph
import rospy

from lcc_validator.ros.playback import use_private_master
from support.live import until
from support.processes import running


@contextmanager
def private_master() -> Iterator[None]:
    """On loopback, with this process as a node."""
    with running("roscore", "-p", str(use_private_master())):
        until(rosgraph.is_master_online, "the master")
        rospy.init_node("benchmark", disable_signals=True, disable_rosout=True)
        yield
        rospy.signal_shutdown("done")
