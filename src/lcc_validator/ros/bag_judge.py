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

from lcc_validator.errors import EXIT_BAD_INPUT, InputError
from lcc_validator.io.json_text import json_bytes
from lcc_validator.io.outputs import Outputs, write_file
from lcc_validator.live.bag_verdict import bag_verdict
from lcc_validator.live.verdict_text import summary
from lcc_validator.report.result_file import RESULT_JSON
from lcc_validator.settings import STARTUP_PARAMETERS

# For the last frame to be taken in.
_SETTLE_S = 1.0


def main() -> int:
    rospy.init_node("bag_judge")
    try:
        return _judge(Path(name) if (name := rospy.get_param("~result", "")) else None)
    except InputError as error:
        rospy.logfatal("%s", error)
        return EXIT_BAD_INPUT


def _judge(result: Path | None) -> int:
    if result:  # roslaunch passes no exit code on, so an earlier result would be taken for that of a run that fails.
        with Outputs(make_folders=False) as outputs:
            outputs.claim(result, RESULT_JSON)
            outputs.discard(result, RESULT_JSON)
    reports: list[dict[str, Any]] = []
    rospy.wait_for_service("validator_node/check")
    topic = rospy.get_param("validator_node/verdict_topic", STARTUP_PARAMETERS["verdict_topic"].default)
    rospy.Subscriber(topic, String, lambda message: reports.append(json.loads(message.data)))
    speed = str(rospy.get_param("~rate", 1.0))
    if subprocess.run(["rosbag", "play", "-q", "-d", "0.3", "-r", speed, rospy.get_param("~bag")]).returncode:
        return 1
    time.sleep(_SETTLE_S)
    if rospy.is_shutdown() or not rospy.ServiceProxy("validator_node/check", Trigger)().success:
        return 1
    while not any(report["requested"] for report in list(reports)) and not rospy.is_shutdown():
        time.sleep(0.01)
    report = bag_verdict(reports)
    rospy.loginfo("the bag's verdict is %s", summary(report))
    if result and (report["window"]["frames"] or report["findings"]):
        write_file(result, json_bytes(report), RESULT_JSON)
    return 0
