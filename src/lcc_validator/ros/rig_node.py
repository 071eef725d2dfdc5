"""`rig_node`: gathers the validators of several cameras into one verdict and one service."""

from __future__ import annotations

import json
import threading
import time
from functools import partial
from typing import Any

import rospy
from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import String
from std_srvs.srv import Trigger

from lcc_validator.errors import EXIT_BAD_INPUT, InputError
from lcc_validator.io.json_text import json_text
from lcc_validator.live.health import Level, Status
from lcc_validator.live.rig_verdict import RigVerdict, rig_status, rig_summary
from lcc_validator.ros.health import publish_diagnostics
from lcc_validator.ros.services import offer
from lcc_validator.settings import STARTUP_PARAMETERS

_CHECK_LIMIT_S = 120.0  # Many times what a full check takes, with every camera's solver running at once.
_DELIVERY_S = 2.0  # A node publishes its verdict before it answers, so the two arrive all but together.


class RigNode:
    """Each camera has a `validator_node` in the namespace of its name, as cameras.launch starts them."""

    def __init__(self, names: list[str], image_topics: str, cloud_topic: str) -> None:
        self._nodes = {image_topics.replace("{}", name): rospy.resolve_name(f"{name}/validator_node") for name in names}
        if not names or len(self._nodes) < len(names):
            raise InputError("~cameras needs different names, and ~image_topics a {} that stands for each")
        self._rig = RigVerdict(list(self._nodes), cloud_topic)
        self._answered = {camera: threading.Event() for camera in self._nodes}
        self._telling, self._checking, self._told = threading.Lock(), threading.Lock(), ""
        self._publisher = rospy.Publisher("validator/rig_verdict", String, queue_size=10, latch=True)
        for camera in self._nodes:
            threading.Thread(target=self._listen, args=(camera,), daemon=True).start()
        rospy.Subscriber("/diagnostics", DiagnosticArray, self._take_diagnostics)
        publish_diagnostics(self._statuses, hardware_id=cloud_topic)
        offer("~check", self._check)

    def _listen(self, camera: str) -> None:
        """A node's settings may name another topic, which is known once the node is up."""
        try:
            rospy.wait_for_service(f"{self._nodes[camera]}/check")
        except rospy.ROSInterruptException:
            return
        topic = rospy.get_param(f"{self._nodes[camera]}/verdict_topic", STARTUP_PARAMETERS["verdict_topic"].default)
        in_its_namespace = rospy.resolve_name(topic, caller_id=self._nodes[camera])
        rospy.Subscriber(in_its_namespace, String, partial(self._take_report, camera))

    def _take_report(self, camera: str, message: String) -> None:
        report = json.loads(message.data)
        self._rig.take_report(camera, report, time.monotonic())
        self._publish()
        if report["requested"]:
            self._answered[camera].set()

    def _take_diagnostics(self, message: DiagnosticArray) -> None:
        levels = {status.name: status.level for status in message.status}
        for camera, node in self._nodes.items():
            if any(name.startswith(f"{node[1:]}: ") for name in levels):
                level = levels.get(f"{node[1:]}: calibration")
                self._rig.take_status(camera, None if level is None else Level(level), time.monotonic())

    def _statuses(self) -> list[Status]:
        return [rig_status(self._publish())]

    def _publish(self) -> dict[str, Any]:
        """The verdict as it stands, which is sent if it is news."""
        with self._telling:
            report = self._rig.report(time.monotonic())
            if (text := json_text(report)) != self._told:
                self._told = text
                self._publisher.publish(text)
        return report

    def _check(self) -> str:
        """All cameras at once. It fails unless each has answered."""
        faults = dict.fromkeys(self._nodes, f"no answer in {_CHECK_LIMIT_S:g} s")

        def ask(camera: str) -> None:
            self._answered[camera].clear()
            try:
                answer = rospy.ServiceProxy(f"{self._nodes[camera]}/check", Trigger)()
            except rospy.ServiceException:
                faults[camera] = "its node is not running"
                return
            delivered = answer.success and self._answered[camera].wait(_DELIVERY_S)
            faults[camera] = "" if delivered else "its verdict has not arrived" if answer.success else answer.message

        with self._checking:
            threads = [threading.Thread(target=ask, args=(camera,), daemon=True) for camera in self._nodes]
            give_up_at = time.monotonic() + _CHECK_LIMIT_S
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join(max(give_up_at - time.monotonic(), 0))
        if unchecked := [f"{camera}: {fault}" for camera, fault in faults.items() if fault]:
            raise InputError(f"not every camera was checked: {'; '.join(unchecked)}")
        return rig_summary(self._publish())


def main() -> int:
    """Run the node, which has joined ROS, and return its exit code."""
    names, pattern = str(rospy.get_param("~cameras", "")).split(), rospy.get_param("~image_topics", "/{}/image_raw")
    try:
        RigNode(names, pattern, rospy.get_param("~cloud_topic", "the LiDAR"))
    except InputError as error:
        rospy.logfatal("%s", error)
        return EXIT_BAD_INPUT
    rospy.spin()
    return 0
