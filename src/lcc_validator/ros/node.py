"""`validator_node`: wires the sensors, the settings, the overlay and the services together."""

from __future__ import annotations

import os
import time
from contextlib import closing
from pathlib import Path

import rospy
from std_msgs.msg import String

from lcc_validator.compute.memory import return_idle_memory, reuse_freed_memory
from lcc_validator.compute.threads import leave_two_cores_to_the_overlay
from lcc_validator.errors import EXIT_BAD_INPUT, InputError
from lcc_validator.live.health import Health, Status
from lcc_validator.live.motion_watch import MotionWatch
from lcc_validator.live.rig import Rig
from lcc_validator.live.supervision import LiveMonitor
from lcc_validator.live.throttle import Throttle
from lcc_validator.live.tuning import Tuning
from lcc_validator.ros.health import publish_diagnostics
from lcc_validator.ros.host import RosHost
from lcc_validator.ros.outputs import Outputs
from lcc_validator.ros.overlay_worker import OverlayWorker
from lcc_validator.ros.pair_filter import PairFilter
from lcc_validator.ros.parameters import parameters_at_launch
from lcc_validator.ros.published_rig import LiveRig
from lcc_validator.ros.reconfigure import SettingsServer
from lcc_validator.ros.services import offer
from lcc_validator.settings import NO_NUDGE, Settings

_OUTPUTS = ("fused_topic", "colored_cloud_topic")


class ValidatorNode:
    """Everything that the node owns."""

    def __init__(self) -> None:
        names, settings = parameters_at_launch()
        host = RosHost()
        self._health = health = Health(host, own_topics=[rospy.resolve_name(names[name]) for name in _OUTPUTS])
        self._inputs = PairFilter(names["image_topic"], names["cloud_topic"], settings, health.bad_message)
        self._rig = Rig(LiveRig(self._inputs.image_topic, self._inputs.cloud_topic), settings, host)
        for note in self._rig.time_offset_notes():
            rospy.loginfo("%s", note)
        self._throttle = Throttle(settings.render_rate_hz)
        outputs = Outputs(names["fused_topic"], names["info_topic"], names["colored_cloud_topic"])
        verdicts = rospy.Publisher(names["verdict_topic"], String, queue_size=10, latch=True)
        self._motion = MotionWatch(host, wanted=settings.correct_motion)
        self._monitor = LiveMonitor(self._rig, self._inputs, host, verdicts.publish, self._motion.take_solved)
        tuning = Tuning(self._rig, self._monitor, host, lambda sliders: self._server.update_configuration(sliders))
        self._worker = OverlayWorker(self._rig, self._throttle, outputs, health, self._monitor, self._motion, tuning)
        self._server: SettingsServer = SettingsServer(settings, self._configure, tuning.tick)
        offer("~save_calibration", self._rig.save)
        offer("~reload_calibration", self._reload)
        offer("~check", self._monitor.check)
        offer("~refine", self._monitor.refine)
        self._inputs.registerCallback(self._throttle.put)
        self._inputs.registerCallback(health.paired)
        health.start_waiting()
        publish_diagnostics(self._statuses, hardware_id=self._inputs.image_topic)
        self._inputs.subscribe()

    def _statuses(self) -> list[Status]:
        now = time.monotonic()
        statuses = [self._health.overlay_status(self._inputs, self._throttle.dropped, now)]
        if (report := self._monitor.report()) is not None:
            idle_s, motion_origin = self._monitor.idle_s(), self._monitor.motion_origin
            statuses.append(self._health.verdict_status(report, idle_s, now, motion_origin))
        return statuses

    def _configure(self, settings: Settings) -> None:
        self._rig.configure(settings)
        self._inputs.configure(settings)
        self._throttle.rate_hz = settings.render_rate_hz
        self._motion.wanted = settings.correct_motion
        self._monitor.follow_sliders()

    def _reload(self) -> str:
        follows_the_file = self._server.settings.time_offset == self._rig.file_time_offset_s
        outcome = self._rig.reload()
        self._server.update_configuration(NO_NUDGE)
        if follows_the_file:
            self._server.rebase(time_offset=self._rig.file_time_offset_s)
        self._monitor.follow_sliders()
        return "; ".join([outcome, *self._rig.time_offset_notes()])

    def run(self) -> None:
        """Work until ROS shuts down."""
        self._motion.start()
        with self._monitor, closing(self._rig.saver):
            self._worker.run()


def main() -> int:
    """Run the node, which has joined ROS, and return its exit code."""
    reuse_freed_memory()
    return_idle_memory()
    leave_two_cores_to_the_overlay()
    if Path(launched_from := os.environ.get("LCC_WORKING_DIRECTORY") or ".").is_dir():  # Set by the launch file.
        os.chdir(launched_from)
    try:
        node = ValidatorNode()
    except InputError as error:
        rospy.logfatal("%s", error)
        return EXIT_BAD_INPUT
    node.run()
    return 0
