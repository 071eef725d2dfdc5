"""`bag_judge`: plays `~bag` once the validator is up, and writes the bag's verdict to `~result`."""

from __future__ import annotations

import json
import subprocess
import time
from pathlib import Path
from typing import Any

import rospy
from std_msgs.msg import String
from std_srvs.srv import Trigger

from lcc_validator.io.atomic import write_text
from lcc_validator.ros.verdict_text import summary
from lcc_validator.settings import STARTUP_PARAMETERS

# For the last frame to be taken in.
_SETTLE_S = 1.0


def main() -> int:
    rospy.init_node("bag_judge")
    reports: list[dict[str, Any]] = []
    rospy.wait_for_service("validator_node/check")
    topic = rospy.get_param("validator_node/verdict_topic", STARTUP_PARAMETERS["verdict_topic"].default)
    rospy.Subscriber(topic, String, lambda message: reports.append(json.loads(message.data)))
    speed = str(rospy.get_param("~rate", 1.0))
    if subprocess.run(["rosbag", "play", "-q", "-d", "0.3", "-r", speed, rospy.get_param("~bag")]).returncode:
        return 1
    time.sleep(_SETTLE_S)
    if not rospy.ServiceProxy("validator_node/check", Trigger)().success:
        return 1
    while not any(report["requested"] for report in list(reports)) and not rospy.is_shutdown():
        time.sleep(0.01)
    report = bag_verdict(reports)
    rospy.loginfo("the bag's verdict is %s", summary(report))
    if report["window"]["frames"] and (target := rospy.get_param("~result", "")):
        write_text(Path(target), json.dumps(report, indent=2) + "\n")
    return 0


def bag_verdict(reports: list[dict[str, Any]]) -> dict[str, Any]:
    """The last report, unless an earlier failure lasted two verdicts: a mount that moved and moved back is loose."""
    failures = [now for before, now in zip(reports, reports[1:]) if before["verdict"] == now["verdict"] == "fail"]
    return failures[-1] if failures else reports[-1]
