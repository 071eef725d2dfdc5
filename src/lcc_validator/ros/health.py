"""The diagnostics topic. It runs on wall time, which never pauses."""

from __future__ import annotations

import threading
import time
from typing import Callable

import rospy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from lcc_validator.live.health import Status

# Several times within the two seconds for which a passing problem is reported.
_PERIOD_S = 0.5


def publish_diagnostics(statuses: Callable[[], list[Status]], hardware_id: str) -> None:
    """Start a thread that publishes the statuses until ROS shuts down."""
    publisher = rospy.Publisher("diagnostics", DiagnosticArray, queue_size=2)

    def run() -> None:
        while not rospy.is_shutdown():
            time.sleep(_PERIOD_S)
            try:
                messages = [_message(status, hardware_id) for status in statuses()]
                publisher.publish(DiagnosticArray(rospy.Header(stamp=rospy.Time.now()), messages))
            except Exception as error:  # The master is away or half-way through an answer, or the node is ending.
                rospy.logdebug("no diagnostics this time: %s", error)

    threading.Thread(target=run, name="health", daemon=True).start()


def _message(status: Status, hardware_id: str) -> DiagnosticStatus:
    return DiagnosticStatus(
        level=int(status.level),
        name=f"{rospy.get_name()[1:]}: {status.name}",
        message=status.message,
        hardware_id=hardware_id,
        values=[KeyValue(key, value) for key, value in status.values.items()],
    )
